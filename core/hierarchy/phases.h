// A build's phases: their progress and their times.

#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <utility>
#include <vector>

#include "core/hierarchy/builder.h"

namespace splatd {

struct Phase {
  const char* name;
  double share;  // Of a typical build's time.
};

class PhaseTracker {
 public:
  explicit PhaseTracker(std::function<void(const BuildProgress&)> on_progress)
      : on_progress_(std::move(on_progress)) {}

  // Ends the last phase, and starts one with this many units of work.
  void Start(Phase phase, uint64_t work);
  // Thread-safe.
  void Advance(uint64_t work);
  std::vector<PhaseTime> Finish();

 private:
  void EndPhase();

  std::function<void(const BuildProgress&)> on_progress_;
  std::mutex mutex_;
  std::vector<PhaseTime> times_;
  std::chrono::steady_clock::time_point started_;
  Phase phase_ = {"", 0};
  double earlier_shares_ = 0;
  uint64_t work_ = 0, done_ = 0;
};

}  // namespace splatd
