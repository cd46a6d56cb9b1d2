// The select and project passes.

#include <tbb/parallel_for.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "core/cpu/footprints.h"
#include "core/cpu/passes.h"

namespace splatd::cpu {
namespace {

// Returns how many of `out` it filled.
uint32_t ProjectPage(const Table& table, const DrawParams& draw, const Slot& slot, Projected* out) {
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

  PageCut cut;
  for (uint32_t row = shape.entries; row < shape.rows(); ++row) {
    const float share = projector.Share(row, slacks.data(), resident);
    cut.rows[cut.count] = row;
    cut.shares[cut.count] = share;
    cut.count += share > 0 ? 1 : 0;
  }
  if (draw.display == Display::kColor) return ProjectCut(projector, cut, out);

  // False colours are for inspection, and need no speed.
  uint32_t count = 0;
  for (const uint32_t row : std::span(cut.rows).first(cut.count)) {
    if (projector.Project(row, slacks.data(), resident, out[count])) ++count;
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
