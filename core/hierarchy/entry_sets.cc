#include "core/hierarchy/entry_sets.h"

#include <absl/functional/function_ref.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "core/math/page_layout.h"

namespace splatd {
namespace {

using Set = std::span<Unopened>;

// A page is planned to be about full with its entries' own children. So it spans one level of
// detail, and a view that needs it draws much of it.
constexpr uint32_t kPlannedChildren = kMaxPageNodes * 9 / 10;
static_assert(kPlannedChildren / 2 < kMaxPageEntries);

// How much a set's largest error weighs against its extent. It is far less than the distance at
// which a node opens, since a compact page is also more often out of view or hidden.
constexpr double kErrorExtent = 64;

uint64_t DescendantsOf(Set set) {
  uint64_t sum = 0;
  for (const Unopened& node : set) sum += node.descendants;
  return sum;
}

Boxd BoxOf(std::span<const Unopened> set) {
  Boxd box;
  for (const Unopened& node : set) box.Add(node.position);
  return box;
}

constexpr int kByError = 3;  // Beside the three axes.

void SortBy(Set set, int axis) {
  std::ranges::sort(set, {}, [axis](const Unopened& node) {
    return std::pair(axis == kByError ? node.error : node.position[axis], node.row);
  });
}

// Returns the axis.
int SortAlongLongestAxis(Set set) {
  const int axis = LongestAxis(BoxOf(set));
  SortBy(set, axis);
  return axis;
}

uint32_t ChildrenOf(Set set) {
  uint32_t sum = 0;
  for (const Unopened& node : set) sum += node.children;
  return sum;
}

// The rows that a view can expect to keep resident for this set, up to a factor. As in a ray
// tracer's surface-area heuristic, the chance of needing it goes with the area of its box.
double CostOf(Set set) {
  const double error = std::ranges::max(set, {}, &Unopened::error).error;
  const Vec3d size = BoxOf(set).size() + Vec3d{1, 1, 1} * (kErrorExtent * error);
  return ChildrenOf(set) * (size.x * size.y + size.y * size.z + size.z * size.x);
}

// How many of the first nodes have about this many children. Neither side is left empty.
size_t CountWithChildren(Set set, uint32_t children) {
  size_t count = 1;
  for (uint32_t sum = set[0].children;
       count + 1 < set.size() && sum + set[count].children / 2 < children; ++count) {
    sum += set[count].children;
  }
  return count;
}

// Into `count` sets with about as many children each, by space or by error, whichever costs less.
void SplitEvenly(Set set, uint32_t count, std::vector<Set>& sets) {
  if (count == 1) {
    sets.push_back(set);
    return;
  }
  struct Cut {
    double cost;
    int axis;
    uint32_t sets_below;
    size_t nodes_below;
  };
  std::optional<Cut> best;
  const uint32_t children = ChildrenOf(set);
  for (const int axis : {kByError, LongestAxis(BoxOf(set))}) {
    SortBy(set, axis);
    for (const uint32_t below : {count / 2, count - count / 2}) {
      const size_t nodes = CountWithChildren(set, children * below / count);
      const double cost = CostOf(set.first(nodes)) + CostOf(set.subspan(nodes));
      if (!best || cost < best->cost) best = {cost, axis, below, nodes};
    }
  }
  if (best->axis == kByError) SortBy(set, kByError);
  SplitEvenly(set.first(best->nodes_below), best->sets_below, sets);
  SplitEvenly(set.subspan(best->nodes_below), count - best->sets_below, sets);
}

bool IsTooWide(Set set) {
  const Vec3d origin = OriginOf(set);
  return set.size() > 1 &&
         !std::ranges::all_of(set, [&](const Unopened& node) { return node.Reaches(origin); });
}

size_t HalfByCount(Set set) {
  SortAlongLongestAxis(set);
  return set.size() / 2;
}

size_t HalfBySpace(Set set) {
  const int axis = SortAlongLongestAxis(set);
  const double middle = (set.front().position[axis] + set.back().position[axis]) / 2;
  const auto below = [&](const Unopened& node) { return node.position[axis] < middle; };
  return Clamp<size_t>(std::ranges::count_if(set, below), 1, set.size() - 1);
}

// Halves the sets that are `unfit`, breadth first, for as long as a page may have more children.
void SplitWhile(absl::FunctionRef<bool(Set)> unfit, size_t (*half)(Set), std::vector<Set>& sets) {
  for (size_t before = 0; before != sets.size();) {
    before = sets.size();
    for (size_t i = 0; i < before && sets.size() < kMaxPageChildren; ++i) {
      const Set set = sets[i];
      if (!unfit(set)) continue;
      sets[i] = set.first(half(set));
      sets.push_back(set.subspan(sets[i].size()));
    }
  }
}

}  // namespace

Vec3d OriginOf(std::span<const Unopened> entries) {
  // A round number, so that most positions that came in fp32 are stored exactly.
  const Boxd box = BoxOf(entries);
  const double reach = std::ranges::min(entries, {}, &Unopened::reach).reach;
  const double step = std::exp2(std::ilogb(Max(MaxComponent(box.size()), reach * 0x1p-15)) - 3);
  const Vec3d steps = box.center() / step;
  return Vec3d{std::round(steps.x), std::round(steps.y), std::round(steps.z)} * step;
}

std::vector<Set> SplitIntoEntrySets(Set nodes) {
  std::vector<Set> sets;
  if (nodes.empty()) return sets;
  SplitEvenly(nodes, DivideUp(ChildrenOf(nodes), kPlannedChildren), sets);
  // No set keeps most of what is beneath, so the page tree is shallow whatever the hierarchy's
  // shape.
  const uint64_t most = Max<uint64_t>(DescendantsOf(nodes) / 2, 4 * kMaxPageNodes);
  SplitWhile([most](Set set) { return set.size() > 1 && DescendantsOf(set) > most; }, HalfByCount,
             sets);
  // What this cannot mend, the child page relays.
  SplitWhile(IsTooWide, HalfBySpace, sets);
  for (const Set set : sets) std::ranges::sort(set, {}, &Unopened::row);
  return sets;
}

}  // namespace splatd
