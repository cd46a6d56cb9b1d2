// How much happens each second.

#pragma once

#include <cmath>

#include "server/scheduler/clock.h"

namespace splatd {

// A sum that decays by e each second, which makes it a rate over about the last second.
class RateMeter {
 public:
  void Add(double amount, Time now) {
    sum_ = PerSecond(now) + amount;
    updated_ = now;
  }
  double PerSecond(Time now) const { return sum_ * std::exp(-Seconds(now - updated_)); }

 private:
  double sum_ = 0;
  Time updated_;
};

}  // namespace splatd
