#include "core/render/epoch_clock.h"

#include <algorithm>

namespace splatd {
namespace {

constexpr uint32_t kFramesPerEpoch = 4;

// A view that stops drawing holds the epoch, and so its claim on its pages, for this long.
constexpr std::chrono::milliseconds kIdleWhenConverged(250), kIdleWhenStalled(3000);

}  // namespace

void EpochClock::Tick(const void* view, bool converged) {
  Activity& activity = views_[view];
  ++activity.frames;
  activity.idle_after = Clock::now() + (converged ? kIdleWhenConverged : kIdleWhenStalled);
  Tick();
}

void EpochClock::Tick() {
  if (++ticks_ < kFramesPerEpoch) return;
  const Clock::time_point time = Clock::now();
  if (std::ranges::any_of(views_, [&](const auto& view) {
        return view.second.frames < kFramesPerEpoch && time < view.second.idle_after;
      })) {
    return;
  }
  ++epoch_;
  ticks_ = 0;
  for (auto& [view, activity] : views_) activity.frames = 0;
}

}  // namespace splatd
