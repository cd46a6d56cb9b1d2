// Ordering nodes along a space-filling curve.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/hierarchy/moments.h"

namespace splatd {

// Keeps its buffers from one sort to the next.
class CurveSorter {
 public:
  // Sorts `order`, which indexes `nodes`, along a Morton curve. Crowded cells get a curve of their
  // own, so far outliers cost the rest no resolution. The curve's jumps move with `turn`.
  void Sort(std::span<const Moments> nodes, std::span<uint32_t> order, uint32_t turn);

 private:
  void SortRange(std::span<const Moments> nodes, std::span<uint32_t> order, size_t first,
                 Vec3d shift);

  std::vector<uint64_t> keys_, spare_;
};

}  // namespace splatd
