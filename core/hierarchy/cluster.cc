#include "core/hierarchy/cluster.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace splatd {
namespace {

// Only this share of the nodes, those with the cheapest partners, may merge in a round. The rest
// wait until their like comes within reach, here or across the bucket's border.
constexpr float kEligibleShare = 0.65f;
// The curve is laid afresh, and elsewhere, whenever the nodes have dwindled to this share.
constexpr float kResortShare = 0.5f;
// A round in which fewer nodes than this share find a mutual partner settles for one-sided choices.
constexpr float kStallShare = 0.04f;

// In Forest::roots, during a round: a node that was merged into its partner's place.
constexpr uint32_t kMergedAway = ~0u;

}  // namespace

float Clusterer::RoundBound() const {
  std::array<float, 255> costs;
  const size_t count = Min(costs.size(), choices_.size());
  for (size_t i = 0; i < count; ++i) costs[i] = choices_[i * choices_.size() / count].cost();
  const auto bound = costs.begin() + static_cast<size_t>(count * kEligibleShare);
  std::nth_element(costs.begin(), bound, costs.begin() + count);
  return *bound;
}

// Returns the number of merges. The choices of both partners are spent: they get no offset.
size_t Clusterer::MergeChosen(Forest& forest, float bound, bool mutual) {
  const size_t before = forest.merges.size();
  for (size_t i = 0; i < choices_.size(); ++i) {
    const Choice choice = choices_[i];
    const size_t j = i + choice.offset();
    const int answer = choices_[j].offset();
    if (answer == 0 || (mutual && j + answer != i) || choice.cost() > bound) continue;

    const uint32_t a = forest.roots[i], b = forest.roots[j];
    forest.roots[i] = forest.moments.size();
    forest.roots[j] = kMergedAway;
    choices_[i] = choices_[j] = {0};
    forest.moments.push_back(Merge(forest.moments[a], forest.moments[b]));
    forest.errors.push_back(
        std::max({std::sqrt(choice.cost()), forest.errors[a], forest.errors[b]}));
    forest.merges.push_back({a, b});
  }
  return forest.merges.size() - before;
}

void Clusterer::Cluster(Forest& forest, size_t roots, const std::function<void()>& on_sorted) {
  forest.merges.clear();
  forest.roots.resize(forest.moments.size());
  std::iota(forest.roots.begin(), forest.roots.end(), 0);

  uint32_t turn = 0;
  for (size_t resort_at = forest.roots.size(); forest.roots.size() > roots;) {
    if (forest.roots.size() <= resort_at) {
      sorter_.Sort(forest.moments, forest.roots, turn++);
      if (turn == 1 && on_sorted) on_sorted();
      resort_at = forest.roots.size() * kResortShare;
    }
    ChoosePartners(forest.moments, forest.roots, choices_);
    const float bound = RoundBound();
    if (MergeChosen(forest, bound, /*mutual=*/true) < forest.roots.size() * kStallShare / 2) {
      MergeChosen(forest, bound, /*mutual=*/false);
    }
    std::erase(forest.roots, kMergedAway);
  }
}

}  // namespace splatd
