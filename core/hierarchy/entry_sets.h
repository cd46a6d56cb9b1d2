// Sharing out a page's unopened nodes among its child pages.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/math/vec.h"

namespace splatd {

struct Unopened {
  Vec3d position;
  // Its children keep their precision in a page whose origin is no farther from it than this.
  double reach;
  uint64_t descendants;
  float error;
  uint32_t children;
  uint32_t row;

  bool Reaches(Vec3d origin) const { return MaxComponent(Abs(position - origin)) <= reach; }
};

// The origin of the page that has these entries.
Vec3d OriginOf(std::span<const Unopened> entries);

// Reorders `nodes` and cuts them into sets that are needed at about the same time: near each other
// and alike in error. Each is in order of row, and within the limits on a page's children and
// entries.
std::vector<std::span<Unopened>> SplitIntoEntrySets(std::span<Unopened> nodes);

}  // namespace splatd
