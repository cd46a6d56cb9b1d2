#include "core/hierarchy/entry_sets.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/math/page_layout.h"

namespace splatd {
namespace {

using Set = std::span<Unopened>;

// Subtrees do not divide evenly, so a bottom page is planned a little short of full.
constexpr double kPlannedNodes = 0.94 * kMaxPageNodes;
// Fewer children a page would spend more rows on entries. More would leave each page more levels of
// detail, of which a view draws one but scans all.
constexpr double kFanOut = 10;
// The rest of kMaxPageChildren is kept for sets that have to be split again.
constexpr double kMaxPlannedSets = 24;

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

// Returns the axis.
int SortAlongLongestAxis(Set set) {
  const int axis = LongestAxis(BoxOf(set));
  std::ranges::sort(set, {},
                    [axis](const Unopened& n) { return std::pair(n.position[axis], n.row); });
  return axis;
}

// Each set is to be one page, or a page over kFanOut such sets, and so on. What does not come out
// even is absorbed here, at the top, where it makes no page short.
int PlanSets(uint64_t descendants) {
  const double pages = descendants / kPlannedNodes;
  if (pages <= kMaxPlannedSets) return std::ceil(pages);
  double pages_per_set = 1;
  while (pages / pages_per_set > kMaxPlannedSets) pages_per_set = pages_per_set * kFanOut + 1;
  return Max<int>(4, std::lround(pages / pages_per_set));
}

// Into at most `count` sets with about as many descendants each.
void SplitEvenly(Set set, int count, std::vector<Set>& sets) {
  if (count == 1 || set.size() == 1) {
    sets.push_back(set);
    return;
  }
  SortAlongLongestAxis(set);
  const double each = static_cast<double>(DescendantsOf(set)) / count;
  const int half = count / 2;
  double below = set[0].descendants;
  size_t split = 1;
  while (split + 1 < set.size() && below + set[split].descendants / 2.0 < half * each) {
    below += set[split++].descendants;
  }
  const int lower = Clamp<int>(std::lround(below / each), 1, count - 1);
  SplitEvenly(set.first(split), lower, sets);
  SplitEvenly(set.subspan(split), count - lower, sets);
}

bool HasTooManyEntries(Set set) { return set.size() > kMaxPageEntries; }

bool HasTooManyChildren(Set set) {
  uint32_t children = 0;
  for (const Unopened& node : set) children += node.children;
  return children > kMaxPageNodes;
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
void SplitWhile(bool (*unfit)(Set), size_t (*half)(Set), std::vector<Set>& sets) {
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
  SplitEvenly(nodes, PlanSets(DescendantsOf(nodes)), sets);
  // The first of these always has room. What the others cannot mend, the child page relays.
  SplitWhile(HasTooManyEntries, HalfByCount, sets);
  SplitWhile(HasTooManyChildren, HalfByCount, sets);
  SplitWhile(IsTooWide, HalfBySpace, sets);
  for (const Set set : sets) std::ranges::sort(set, {}, &Unopened::row);
  return sets;
}

}  // namespace splatd
