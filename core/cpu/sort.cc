// The sort and bin passes: one radix sort by depth, then a stable one by bin.

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <utility>

#include "core/cpu/passes.h"

namespace splatd::cpu {
namespace {

constexpr size_t kStretch = 2048;  // Splats between two entries of LaneMemory::pairs_before.
constexpr size_t kLookAhead = 24;  // In depth order, each splat's box is a cache miss.

// Sorts the first `count` items stably by the low `bits` of their keys.
std::span<uint64_t> RadixSort(SortBuffers buffers, size_t count, int bits) {
  constexpr int kDigitBits = 10;
  const size_t parts = std::min<size_t>(tbb::this_task_arena::max_concurrency(), count / 16384 + 1);
  std::vector<std::array<uint32_t, 1 << kDigitBits>> cursors(parts);
  for (int shift = 32; shift < 32 + bits; shift += kDigitBits) {
    const auto for_each_item = [&](auto visit) {
      tbb::parallel_for(size_t{0}, parts, [&](size_t part) {
        const size_t begin = count * part / parts, end = count * (part + 1) / parts;
        for (const uint64_t item : buffers.items.subspan(begin, end - begin)) {
          visit(item, cursors[part][item >> shift & ((1 << kDigitBits) - 1)]);
        }
      });
    };
    for (auto& part : cursors) part.fill(0);
    for_each_item([](uint64_t, uint32_t& cursor) { ++cursor; });
    uint32_t before = 0;
    for (size_t digit = 0; digit < 1 << kDigitBits; ++digit) {
      for (auto& part : cursors) before += std::exchange(part[digit], before);
    }
    for_each_item(
        [out = buffers.spare.data()](uint64_t item, uint32_t& cursor) { out[cursor++] = item; });
    std::swap(buffers.items, buffers.spare);
  }
  return buffers.items.first(count);
}

// Calls `visit` with each bin of a splat's box whose limit the splat is within.
template <typename Visit>
void ForBinsOf(const LaneMemory& lane, const Atlas& atlas, uint32_t splat, Visit visit) {
  const BinBox box = lane.boxes[splat];
  const float* const limits = lane.limits.empty() ? nullptr : lane.limits.data();
  const float depth = limits != nullptr ? DepthOfKey(lane.keys[splat]) : 0;
  for (int y = box.top; y <= box.bottom; ++y) {
    for (int bin = y * atlas.across + box.left; bin <= y * atlas.across + box.right; ++bin) {
      if (limits == nullptr || depth <= limits[bin]) visit(bin);
    }
  }
}

}  // namespace

void SortByDepth(LaneMemory& lane, const Atlas& atlas, SortBuffers buffers) {
  const size_t count = lane.totals.splats;
  for (size_t i = 0; i < count; ++i) {
    buffers.items[i] = uint64_t{lane.keys[lane.order[i]]} << 32 | lane.order[i];
  }
  const std::span<const uint64_t> sorted = RadixSort(buffers, count, kDepthKeyBits);

  lane.pairs_before.assign(DivideUp(count, kStretch) + 1, 0);
  tbb::parallel_for(size_t{0}, lane.pairs_before.size() - 1, [&](size_t stretch) {
    uint64_t pairs = 0;
    for (size_t i = stretch * kStretch; i < std::min(count, (stretch + 1) * kStretch); ++i) {
      const auto ahead = static_cast<uint32_t>(sorted[std::min(i + kLookAhead, count - 1)]);
      __builtin_prefetch(&lane.boxes[ahead]);
      lane.order[i] = static_cast<uint32_t>(sorted[i]);
      if (lane.limits.empty()) {
        pairs += lane.boxes[lane.order[i]].area();
      } else {
        ForBinsOf(lane, atlas, lane.order[i], [&](int) { ++pairs; });
      }
    }
    lane.pairs_before[stretch + 1] = pairs;
  });
  std::partial_sum(lane.pairs_before.begin(), lane.pairs_before.end(), lane.pairs_before.begin());
}

std::span<const uint64_t> Bin(const LaneMemory& lane, const Atlas& atlas, uint64_t first,
                              uint64_t last, SortBuffers buffers) {
  const uint64_t last_splat = lane.totals.splats - 1;
  tbb::parallel_for(size_t{0}, lane.pairs_before.size() - 1, [&](size_t stretch) {
    uint64_t pair = lane.pairs_before[stretch];
    const uint64_t end = std::min(last, lane.pairs_before[stretch + 1]);
    for (size_t i = stretch * kStretch; pair < end && first < end; ++i) {
      __builtin_prefetch(&lane.boxes[lane.order[std::min(i + kLookAhead, last_splat)]]);
      const uint32_t splat = lane.order[i];
      if (lane.limits.empty() && pair + lane.boxes[splat].area() <= first) {
        pair += lane.boxes[splat].area();
        continue;
      }
      ForBinsOf(lane, atlas, splat, [&](uint64_t bin) {
        if (pair >= first && pair < end) buffers.items[pair - first] = bin << 32 | splat;
        ++pair;
      });
    }
  });
  return RadixSort(buffers, last - first, std::bit_width<uint32_t>(atlas.bins() - 1));
}

}  // namespace splatd::cpu
