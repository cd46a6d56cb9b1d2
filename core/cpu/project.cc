// The select and project passes.

#include <tbb/parallel_for.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <mutex>

#include "core/cpu/footprints.h"
#include "core/cpu/passes.h"

namespace splatd::cpu {
namespace {

// Returns how many of `out` it filled.
uint32_t ProjectPage(const Table& table, const PageProjector& projector, Projected* out) {
  const PageShape shape = projector.page().shape();
  std::array<float, kMaxPageEntries + kMaxPageNodes> openness;
  // This is OpennessOf in two loops, so that its branch does not wait for each division.
  const std::span parents(openness.data(), shape.parents());
  for (uint32_t row = 0; row < parents.size(); ++row) parents[row] = projector.SlackOf(row);
  for (float& each : parents) each = Openness(each, projector.draw().morph);
  uint32_t resident = 0;
  for (uint32_t i = 0; i < shape.children; ++i) {
    if (projector.draw().exact || table.slots[projector.page().ChildSlot(i)].is(Slot::kResident)) {
      resident |= 1U << i;
    }
  }

  PageCut cut;
  const bool cuts_out = projector.draw().cut_outs.count > 0;
  for (uint32_t row = shape.entries; row < shape.rows(); ++row) {
    const float share = projector.Share(row, openness.data(), resident);
    cut.rows[cut.count] = row;
    cut.shares[cut.count] = share;
    cut.count += share > 0 ? 1 : 0;
    if (cuts_out && share > 0 && projector.IsCutOut(row)) --cut.count;
  }
  return ProjectCut(projector, cut, out);
}

}  // namespace

std::vector<Item> Select(const Table& table, const Task& task) {
  std::vector<Item> items;
  for (const bool placed : {false, true}) {
    const std::span draws = placed ? task.objects : task.draws;
    for (uint32_t draw = 0; draw < draws.size(); ++draw) {
      for (uint32_t slot = 0; slot < table.slots.size(); ++slot) {
        if (!IsSelected(table.slots[slot], draws[draw])) continue;
        items.push_back({draw, slot, false, placed});
        if (MayEcho(table.slots[slot].bounds, draws[draw])) {
          items.push_back({draw, slot, true, placed});
        }
      }
    }
  }
  std::ranges::sort(items, {}, [&](const Item& item) {
    return task.DrawOf(item).NumberOf(table.slots[item.slot].page, item.echo);
  });
  return items;
}

std::vector<Item> CullPages(const Table& table, const Task& task, std::span<const Item> items,
                            const LaneMemory& lane) {
  std::vector<Item> kept;
  std::ranges::copy_if(items, std::back_inserter(kept), [&](const Item& item) {
    return !PageReach::Of(table.slots[item.slot].bounds, task.DrawOf(item))
                .IsBeyondLimits(task.atlas, lane.limits.data());
  });
  return kept;
}

void Project(const Table& table, const Task& task, std::span<const Item> items, LaneMemory& lane) {
  if (task.listing != Listing::kAppend) {
    lane.totals = {};
    lane.in_page_order = 0;
    lane.splats_in_view.assign(task.draws.size(), 0);
  }
  lane.totals.pages = items.size();
  std::mutex totals_mutex;
  tbb::parallel_for(size_t{0}, items.size(), [&](size_t i) {
    const DrawParams& draw = task.DrawOf(items[i]);
    const Slot& slot = table.slots[items[i].slot];
    const uint32_t number = draw.NumberOf(slot.page, items[i].echo);
    const PageProjector projector(draw, table.arena + slot.offset(), number);
    std::array<Projected, kMaxPageNodes> projected;
    std::span splats(projected.data(), ProjectPage(table, projector, projected.data()));

    uint32_t counted = 0, nearest = UINT32_MAX, farthest = 0;
    for (const Projected& splat : splats) {
      counted += splat.counted ? 1 : 0;
      nearest = std::min(nearest, splat.depth_key);
      farthest = std::max(farthest, splat.depth_key);
    }
    if (!lane.limits.empty()) {
      const auto hidden = std::ranges::remove_if(splats, [&](const Projected& splat) {
        return IsBeyondLimits(splat.bins, splat.footprint.depth, task.atlas, lane.limits.data());
      });
      splats = splats.first(splats.size() - hidden.size());
    }
    std::unique_lock lock(totals_mutex);
    ListTotals& totals = lane.totals;
    uint64_t at = totals.splats;
    totals.splats += splats.size();
    lane.splats_in_view[draw.view] += counted;
    if (draw.exact && !splats.empty()) {
      totals.span = {std::min(totals.span.first, BlendOrder(nearest, number)),
                     std::max(totals.span.last, BlendOrder(farthest, number))};
    }
    lock.unlock();

    if (i >= lane.runs.size() || at + splats.size() > lane.keys.size()) return;
    lane.runs[i] = {static_cast<uint32_t>(at), static_cast<uint32_t>(splats.size())};
    if (task.labels) std::ranges::fill(lane.splat_labels.subspan(at, splats.size()), draw.label);
    if (task.depth == DepthMode::kMedian) {
      for (size_t k = 0; k < splats.size(); ++k) {
        lane.surfaces[at + k] = projector.SurfaceAt(splats[k].row);
      }
    }
    for (const Projected& splat : splats) {
      lane.footprints[at] = splat.footprint;
      lane.keys[at] = splat.depth_key;
      lane.boxes[at++] = splat.bins;
    }
  });

  if (lane.totals.pages > lane.runs.size() || lane.totals.splats > lane.keys.size()) return;
  for (const Run& run : lane.runs.first(lane.totals.pages)) {
    for (uint32_t i = 0; i < run.count; ++i) lane.order[lane.in_page_order++] = run.first + i;
  }
}

}  // namespace splatd::cpu
