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
  uint32_t children;
  uint32_t row;

  bool Reaches(Vec3d origin) const { return MaxComponent(Abs(position - origin)) <= reach; }
};

// The origin of the page that has these entries.
Vec3d OriginOf(std::span<const Unopened> entries);

// Reorders `nodes` and cuts them by space into sets, each in order of row, within the limits on a
// page's children and entries. The sets are sized so that the pages beneath come out nearly full.
std::vector<std::span<Unopened>> SplitIntoEntrySets(std::span<Unopened> nodes);

}  // namespace splatd
