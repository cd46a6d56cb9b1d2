// The simulated clients. Each runs on a thread of its own until its part in the test is over.

#pragma once

#include <chrono>

#include "client/library/client.h"
#include "client/load/load_test.h"

namespace splatd::load {

// Seconds from the end of the warm-up.
class TestClock {
 public:
  using TimePoint = std::chrono::steady_clock::time_point;

  explicit TestClock(double now) : zero_(std::chrono::steady_clock::now()) { zero_ = At(-now); }

  double Now() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - zero_).count();
  }
  TimePoint At(double time) const {
    return zero_ + std::chrono::round<TimePoint::duration>(std::chrono::duration<double>(time));
  }

 private:
  TimePoint zero_;
};

struct SimulatedClient {
  const LoadPlan& plan;
  const TestClock& clock;
  PictureChecker& checker;
  Recorder& recorder;
  client::Client client;
  double first_due = 0;   // Of its first pose.
  double head_start = 0;  // Along the path, in laps.
};

void RunWatchClient(const SimulatedClient& self);
void RunRenderClient(const SimulatedClient& self);

}  // namespace splatd::load
