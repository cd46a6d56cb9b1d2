// Keeps a live view within its splats per frame, by raising tau over the whole picture.

#pragma once

#include <algorithm>
#include <cmath>

namespace splatd {

// A frame's load is its splats as a share of those allowed. It falls about as tau squared once most
// of the cut is merged nodes, and more slowly before.
class SplatGovernor {
 public:
  // The least tau to draw with; 0 while the budget does not bind.
  float floor() const { return floor_; }

  // A frame drawn with `tau` did not fit, and is about to be drawn again.
  void Overflowed(float tau, double load) {
    floor_ = std::max(tau, kSmallestTau) * std::max(1.05, std::pow(load / kTarget, 0.6));
    has_overflowed_ = true;
  }

  // A frame fitted. Returns whether the floor is settled. While the view stands still the floor
  // is not lowered again after an overflow, so it cannot swing for ever.
  bool Fitted(float wanted_tau, double load, bool moved) {
    if (moved) has_overflowed_ = false;
    const float before = floor_;
    if (floor_ > 0 && load < kSlack && !has_overflowed_) {
      floor_ *= std::max(0.5, std::pow(load / kTarget, 0.4));
    }
    if (floor_ <= std::max(wanted_tau, kSmallestTau)) floor_ = 0;
    return floor_ == before;
  }

 private:
  static constexpr float kSmallestTau = 0.02f;
  static constexpr double kTarget = 0.93, kSlack = 0.85;

  float floor_ = 0;
  bool has_overflowed_ = false;
};

}  // namespace splatd
