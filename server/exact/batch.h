// One Render or Pick call, as the render thread sees it.

#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "server/exact/exact_band.h"
#include "server/exact/result_budget.h"
#include "server/exact/running_render.h"
#include "server/scheduler/placed_scenes.h"
#include "server/scheduler/scene_catalog.h"
#include "server/scheduler/scheduler.h"

namespace splatd {

struct BatchRequest {
  std::shared_ptr<const Scene> scene;
  std::vector<ExactView> views;  // Valid, and each with the region to draw.
  ExactOutput output;
  PlacedScenes placed = {};  // Those of the views' objects.
  // A 1080p view is one band.
  int64_t band_pixels = 1920 * int64_t{1088};
  size_t strip_bytes = kMaxPayloadBytes;
};

struct ViewReport {
  float tau = 0;
  uint64_t splats_in_view = 0;
  double queue_ms = 0, draw_ms = 0, encode_ms = 0;  // The last is for the last strip alone.
  PassTimes passes;
};

struct EncodedStrip {
  uint64_t number = 0;  // In the batch, from 1.
  uint32_t view_index = 0;
  Rect region;
  std::vector<EncodedTile> tiles;
  std::optional<ViewReport> report;  // With a view's last strip.
};

// Where strips go. It is called on workers, so they may arrive out of order.
class BatchSink {
 public:
  virtual ~BatchSink() = default;
  // Call Batch::OnWritten for each strip, in order, once its memory is free.
  virtual void Send(EncodedStrip strip) = 0;
  virtual void End(const absl::Status& status) = 0;
};

// Draws exact views, about a band's worth of pixels at a time, while earlier ones are encoded and
// written. That is part of one large view, or many small ones, which then share frames. It takes
// their memory from the result budget before it starts, and only while no more than a band's worth
// is unwritten. So a slow reader holds little memory, and never a lane.
class Batch final : public Job, public std::enable_shared_from_this<Batch> {
 public:
  // What it has not been told is written stays in the budget until it is destroyed.
  Batch(Scheduler& scheduler, ResultBudget& results, BatchRequest request,
        std::weak_ptr<BatchSink> sink);

  // Thread-safe.
  void OnWritten();

  Time ReadyAt(const Renderer& renderer) override;
  absl::StatusOr<Outcome> Run(Renderer& renderer) override;
  bool TaskDone() const override { return render_.TaskDone(); }
  void Release() override;
  void End(const absl::Status& status) override;

 private:
  struct StartedBand {
    size_t view;
    uint64_t bytes;  // Of the result budget.
    double queue_ms;
  };

  bool AllStarted() const { return next_view_ == request_.views.size(); }
  // The memory that the next bands may take; 0 if they must wait.
  uint64_t RoomForBands(const Renderer& renderer);
  // The next band, as large as fits that much memory, or else the smallest.
  Rect BandOf(uint64_t bytes) const;
  absl::Status StartBands(Renderer& renderer);
  void FinishBand(ExactPicture picture);
  void Encode(const ExactBand& band, const Rect& rect, EncodedStrip strip);

  BatchRequest request_;  // Workers read its output; the rest is the render thread's.
  const std::weak_ptr<BatchSink> sink_;
  ResultBudget::Account memory_;

  std::mutex mutex_;
  std::deque<uint64_t> unwritten_;  // For each strip, the memory that writing it frees.

  // The render thread's own.
  size_t next_view_ = 0;
  int next_row_ = 0;  // Within that view's region.
  RunningRender render_{scheduler()};
  std::deque<StartedBand> bands_;  // Those that it has yet to finish.
  std::vector<float> depth_above_;
  ViewReport report_;
  Time asked_ = Clock::now();
  uint64_t strips_ = 0;
};

}  // namespace splatd
