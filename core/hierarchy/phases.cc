#include "core/hierarchy/phases.h"

#include <malloc.h>

namespace splatd {

void PhaseTracker::EndPhase() {
  // The memory plan gives the same bytes to each phase in turn, so the allocator must let them go.
  malloc_trim(0);
  const auto now = std::chrono::steady_clock::now();
  if (!times_.empty()) {
    times_.back().seconds = std::chrono::duration<double>(now - started_).count();
  }
  started_ = now;
  earlier_shares_ += phase_.share;
}

void PhaseTracker::Start(Phase phase, uint64_t work) {
  EndPhase();
  times_.push_back({phase.name});
  phase_ = phase;
  work_ = Max<uint64_t>(work, 1);
  done_ = 0;
  Advance(0);
}

void PhaseTracker::Advance(uint64_t work) {
  if (!on_progress_) return;
  const std::lock_guard lock(mutex_);
  done_ += work;
  const double part = Min(1.0, static_cast<double>(done_) / work_);
  on_progress_({phase_.name, Min(1.0, earlier_shares_ + phase_.share * part)});
}

std::vector<PhaseTime> PhaseTracker::Finish() {
  EndPhase();
  if (on_progress_) on_progress_({phase_.name, 1});
  return std::move(times_);
}

}  // namespace splatd
