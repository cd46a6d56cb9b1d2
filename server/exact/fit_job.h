// One Gradient or Locate call, as the render thread sees it.

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "core/fit/fit.h"
#include "server/exact/result_budget.h"
#include "server/scheduler/placed_scenes.h"
#include "server/scheduler/scheduler.h"

namespace splatd {

// It takes the memory for the call's input from the result budget, waits until the client has sent
// that input, and then steps a Fit of the type `Work`.
template <typename Work>
class FitJob final : public Job {
 public:
  using Result = decltype(std::declval<Work>().TakeResult());
  using MakeWork = std::function<std::unique_ptr<Work>(Renderer&, SceneId)>;

  // It is called on workers.
  class Sink {
   public:
    virtual ~Sink() = default;
    // The input's memory may be allocated now. Call Provide once it is filled.
    virtual void OnRoom() = 0;
    virtual void OnResult(const Result& result) = 0;
    virtual void End(const absl::Status& status) = 0;
  };

  FitJob(Scheduler& scheduler, ResultBudget& results, uint64_t input_bytes,
         std::shared_ptr<const Scene> scene, PlacedScenes placed, std::weak_ptr<Sink> sink)
      : Job(Kind::kBatch, scheduler),
        input_bytes_(input_bytes),
        sink_(std::move(sink)),
        memory_(results, [&scheduler] { scheduler.Wake(); }),
        scene_(std::move(scene)),
        placed_(std::move(placed)) {}

  // Thread-safe. `make` is called once, on the render thread.
  void Provide(MakeWork make) {
    {
      const std::lock_guard lock(mutex_);
      make_ = std::move(make);
    }
    scheduler().Wake();
  }

  Time ReadyAt(const Renderer& renderer) override {
    if (work_ != nullptr) {
      return waiting_since_event_ == scheduler().renderer_events() ? kNever : kAtOnce;
    }
    if (!has_room_) return IsOfferedRoom(renderer) ? kAtOnce : kNever;
    const std::lock_guard lock(mutex_);
    return make_ != nullptr ? kAtOnce : kNever;
  }

  absl::StatusOr<Outcome> Run(Renderer& renderer) override {
    if (!has_room_) {
      if (IsOfferedRoom(renderer)) TakeRoom();
      return Outcome::kGoOn;
    }
    if (work_ == nullptr) {
      const std::lock_guard lock(mutex_);
      work_ = std::exchange(make_, nullptr)(renderer, scene_->id);
    }
    // Read first, so that an event during the step is not missed.
    waiting_since_event_ = scheduler().renderer_events();
    ASSIGN_OR_RETURN(const Fit::Progress progress, work_->Step());
    if (progress != Fit::Progress::kWaiting) waiting_since_event_.reset();
    if (progress == Fit::Progress::kDrawing) return Outcome::kDrawing;
    if (progress != Fit::Progress::kDone) return Outcome::kGoOn;
    result_ = work_->TakeResult();
    return Outcome::kFinished;
  }

  bool TaskDone() const override { return work_->task_done(); }

  void Release() override {
    work_.reset();
    scene_.reset();
    placed_ = {};
    memory_.Close();
  }

  void End(const absl::Status& status) override {
    const std::shared_ptr<Sink> sink = sink_.lock();
    if (sink != nullptr) result_ ? sink->OnResult(*result_) : sink->End(status);
  }

 private:
  bool IsOfferedRoom(const Renderer& renderer) {
    return memory_.Offer(input_bytes_, renderer.plan().result_bytes) > 0;
  }

  void TakeRoom() {
    memory_.Take(input_bytes_);
    has_room_ = true;
    scheduler().workers(Kind::kBatch).Post([weak = sink_] {
      if (const std::shared_ptr<Sink> sink = weak.lock()) sink->OnRoom();
    });
  }

  const uint64_t input_bytes_;
  const std::weak_ptr<Sink> sink_;
  ResultBudget::Account memory_;

  std::mutex mutex_;
  MakeWork make_;

  // The render thread's own, until Release.
  std::shared_ptr<const Scene> scene_;
  PlacedScenes placed_;
  bool has_room_ = false;
  std::unique_ptr<Work> work_;
  std::optional<uint64_t> waiting_since_event_;
  std::optional<Result> result_;
};

}  // namespace splatd
