// An ExactRender, as a job runs it.

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "server/exact/exact_band.h"
#include "server/scheduler/scheduler.h"

namespace splatd {

// Runs one render after another, and knows when each is worth a turn. It belongs to the render
// thread.
class RunningRender {
 public:
  explicit RunningRender(const Scheduler& scheduler) : scheduler_(scheduler) {}

  absl::Status Start(Renderer& renderer, SceneId scene, std::vector<ExactView> views,
                     const ExactOutput& output);
  // From Start until the step that gives the last picture, or until Stop.
  bool running() const { return render_ != nullptr; }
  void Stop() { render_.reset(); }

  // These three are as in Job, while it is running.
  Time ReadyAt() const;
  absl::StatusOr<Job::Outcome> Run(const std::function<void(ExactPicture)>& on_picture);
  bool TaskDone() const { return render_->task_done(); }

 private:
  const Scheduler& scheduler_;
  std::unique_ptr<ExactRender> render_;
  std::optional<uint64_t> waiting_since_event_;
};

}  // namespace splatd
