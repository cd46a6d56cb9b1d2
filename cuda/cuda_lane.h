// A lane on the GPU: a stream, and the passes of a task queued on it.

#pragma once

#include <chrono>
#include <memory>

#include "core/render/device.h"
#include "cuda/graph_cache.h"
#include "cuda/scratch.h"
#include "cuda/uploader.h"

namespace splatd::cuda {

class CudaLane final : public Lane {
 public:
  // `gpu` says what the GPU can do; the lane makes its own stream. `scratch` and `uploader` must
  // outlive it.
  static absl::StatusOr<std::unique_ptr<CudaLane>> Create(Queue gpu, const Scratch& scratch,
                                                          int index, Uploader& uploader);

  absl::Status Start(const Task& given) override;
  bool done() override;
  absl::StatusOr<TaskResult> Finish() override;

 private:
  using Clock = std::chrono::steady_clock;

  // What decides which kernels a task runs. All else reaches them through the mailbox.
  struct Shape {
    bool writes = false;
    Listing listing = Listing::kKeep;
    bool blends = false, first_round = false, set_aside = false;
    bool culls = false, culls_pages = false, second_attempt = false;
    DepthMode depth = DepthMode::kNone;
    bool rest = false, objects = false, labels = false;
    bool plain = true, resolves = false, supersampled = false;
    size_t colors_read = 0, depths_read = 0, labels_read = 0;
    bool delivers = false, tiles = false, request = false;
    bool video = false, key_frame = false, plain_motion = true;

    bool operator==(const Shape&) const = default;
    // Whether it is a whole frame, of a kind that is likely to come again.
    bool recurs() const {
      return listing != Listing::kKeep && blends && !key_frame &&
             colors_read + depths_read + labels_read == 0;
    }
  };

  CudaLane(const Scratch& scratch, int index, Uploader& uploader)
      : scratch_(scratch), own_(scratch.lanes[index]), uploader_(uploader) {}

  Shape ShapeOf(const Task& task, const TaskParams& posted) const;
  absl::Status WriteSurplus(Task& task);
  absl::Status Launch();
  absl::Status StartSecondAttempt();
  void Enqueue(const Shape& shape) const;
  bool published() const;

  const Scratch& scratch_;
  const LaneScratch& own_;
  Uploader& uploader_;
  Stream stream_;
  Queue queue_;
  GraphCache<Shape> graphs_;
  uint64_t transfers_awaited_ = 0;
  uint32_t slots_ = 0;
  bool set_aside_ = false;  // Of the list.

  // Of the last task.
  uint32_t number_ = 0;
  Shape shape_;
  Clock::time_point ask_driver_at_;
  absl::Status error_;
  ListTotals first_totals_;  // These two are of its first attempt, if it has had a second.
  PassTimes first_times_;
};

// The halves of Start and Finish that the host does, for tests that queue single passes.
void PostTask(const Task& task, uint32_t slots, uint8_t* image, const LaneMemory& lane);
Feedback FeedbackIn(const Mailbox& mailbox);
std::vector<TileRun> TileRunsIn(const Mailbox& mailbox);

}  // namespace splatd::cuda
