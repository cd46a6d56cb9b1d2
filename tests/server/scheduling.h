// What the tests of the scheduler and of its jobs share.

#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <utility>

#include "core/cpu/cpu_device.h"
#include "server/scheduler/scheduler.h"
#include "tests/support/process.h"

namespace splatd {

// How a job ended, for another thread to wait on.
class Ending {
 public:
  void Set(const absl::Status& status) {
    status_ = status;
    set_ = true;
  }
  absl::Status Wait() const {
    return Eventually([&] { return set_.load(); }) ? status_ : absl::UnknownError("no end");
  }

 private:
  absl::Status status_;
  std::atomic<bool> set_ = false;
};

// With a small renderer on the CPU.
inline std::unique_ptr<Scheduler> StartScheduler(std::function<void(const absl::Status&)> on_fatal,
                                                 std::function<Time()> now) {
  const auto make_renderer = [](std::function<void()> wake) {
    return Renderer::Create(MakeCpuDevice(1),
                            {.budgets = {.device_bytes = 48 * kMiB}, .wake = std::move(wake)});
  };
  return Scheduler::Start({.make_renderer = make_renderer,
                           .on_fatal = std::move(on_fatal),
                           .now = std::move(now)})
      .value();
}

}  // namespace splatd
