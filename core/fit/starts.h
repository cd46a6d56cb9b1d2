// Poses to start from, spread evenly over all that a guess allows.

#pragma once

#include <vector>

#include "core/view/fitting.h"

namespace splatd {

class Starts {
 public:
  static constexpr int kMostAtOnce = 2048;

  // `pose` is the guess's, midway through its picture, and `distance` how far away what it sees
  // is, or 0 if it sees nothing. A start finds a photo that is turned by up to `reach` radians.
  Starts(const Guess& guess, const Pose& pose, double distance, double reach);

  // Whether the guess allows so much that a place which looks alike might be within it.
  bool wide() const { return wide_; }

  // Enough to cover the guess once. Each further call fills the gaps between the earlier ones.
  std::vector<Pose> Next();

 private:
  Pose At(int index) const;

  const Pose center_;
  const std::optional<Vec3d> up_;
  double pan_ = 0, roll_ = 0, shift_ = 0;  // How far the starts spread.
  bool wide_ = false;
  int count_ = 0, taken_ = 0;
};

}  // namespace splatd
