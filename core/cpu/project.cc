// The select and project passes.

#include <tbb/parallel_for.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "core/cpu/passes.h"
#include "core/math/projection.h"

namespace splatd::cpu {
namespace {

// Returns how many of `out` it filled. It is compiled for the instructions that make rounding and
// fused multiply-adds single operations, and for the baseline. The loader chooses before
// ThreadSanitizer has started, which it does not survive.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
__attribute__((target_clones("arch=x86-64-v3", "default")))
#endif
uint32_t
ProjectPage(const Table& table, const DrawParams& draw, const Slot& slot, Projected* out) {
  const PageProjector projector(draw, table.arena + slot.offset(), slot.page);
  const PageShape shape = projector.page().shape();
  std::array<float, kMaxPageEntries + kMaxPageNodes> slacks;
  for (uint32_t row = 0; row < shape.parents(); ++row) slacks[row] = projector.SlackOf(row);
  uint32_t resident = 0;
  for (uint32_t i = 0; i < shape.children; ++i) {
    if (draw.exact || table.slots[projector.page().ChildSlot(i)].is(Slot::kResident)) {
      resident |= 1U << i;
    }
  }

  // Each step is a long chain of dependent instructions. In a loop of its own, a core works on
  // several nodes at once.
  std::array<uint16_t, kMaxPageNodes> rows;
  std::array<float, kMaxPageNodes> shares, log2_opacities;
  std::array<PageProjector::Shape, kMaxPageNodes> shapes;
  uint32_t cut = 0, count = 0;
  for (uint32_t row = shape.entries; row < shape.rows(); ++row) {
    rows[cut] = row;
    shares[cut] = projector.Share(row, slacks.data(), resident);
    cut += shares[cut] > 0 ? 1 : 0;
  }
  for (uint32_t i = 0; i < cut; ++i) shapes[i] = projector.ShapeOf(rows[i], shares[i]);
  std::array<uint16_t, kMaxPageNodes> seen;
  for (uint32_t i = 0; i < cut; ++i) {
    seen[count] = i;
    if (projector.Flatten(shapes[i], out[count], log2_opacities[i])) ++count;
  }
  for (uint32_t k = 0; k < count; ++k) {
    const uint32_t i = seen[k];
    projector.Paint(rows[i], shapes[i], log2_opacities[i], out[k].footprint);
  }
  return count;
}

}  // namespace

std::vector<uint32_t> Select(const Table& table, const DrawParams& draw) {
  std::vector<uint32_t> slots;
  for (uint32_t i = 0; i < table.slots.size(); ++i) {
    if (IsSelected(table.slots[i], draw)) slots.push_back(i);
  }
  std::ranges::sort(slots, {}, [&](uint32_t slot) { return table.slots[slot].page; });
  return slots;
}

void Project(const Table& table, const DrawParams& draw, std::span<const uint32_t> slots,
             Lane& lane) {
  const uint64_t first_run = lane.totals.pages;
  lane.totals.pages += slots.size();
  std::mutex totals_mutex;
  tbb::parallel_for(size_t{0}, slots.size(), [&](size_t i) {
    const Slot& slot = table.slots[slots[i]];
    std::array<Projected, kMaxPageNodes> projected;
    const std::span splats(projected.data(), ProjectPage(table, draw, slot, projected.data()));

    uint32_t counted = 0, nearest = UINT32_MAX, farthest = 0;
    for (const Projected& splat : splats) {
      counted += splat.counted ? 1 : 0;
      nearest = std::min(nearest, splat.depth_key);
      farthest = std::max(farthest, splat.depth_key);
    }
    std::unique_lock lock(totals_mutex);
    ListTotals& totals = lane.totals;
    uint64_t at = totals.splats;
    totals.splats += splats.size();
    totals.counted += counted;
    if (draw.exact && !splats.empty()) {
      totals.span = {std::min(totals.span.first, BlendOrder(nearest, slot.page)),
                     std::max(totals.span.last, BlendOrder(farthest, slot.page))};
    }
    lock.unlock();

    if (first_run + i >= lane.runs.size() || at + splats.size() > lane.keys.size()) return;
    lane.runs[first_run + i] = {static_cast<uint32_t>(at), static_cast<uint32_t>(splats.size())};
    for (const Projected& splat : splats) {
      lane.footprints[at] = splat.footprint;
      lane.keys[at] = splat.depth_key;
      lane.boxes[at++] = splat.bins;
    }
  });
}

}  // namespace splatd::cpu
