// Locally ordered clustering (Meister and Bittner, 2018), with the cost of partners.h.

#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

#include "core/hierarchy/curve.h"
#include "core/hierarchy/moments.h"
#include "core/hierarchy/partners.h"

namespace splatd {

// Binary trees. Nodes are numbered: first the inputs, then the merges in the order they were made.
struct Forest {
  std::vector<Moments> moments;
  std::vector<float> errors;                    // Lengths; never below a child's.
  std::vector<std::array<uint32_t, 2>> merges;  // The two children of each.
  std::vector<uint32_t> roots;

  uint32_t inputs() const { return moments.size() - merges.size(); }
};

// Keeps its buffers from one forest to the next.
class Clusterer {
 public:
  // Merges the nodes in forest.moments and forest.errors, under an error bound that rises each
  // round, until at most `roots` are left. Any input takes a logarithmic number of rounds.
  // `on_sorted` may change the nodes and errors, once forest.roots lists them along a curve.
  void Cluster(Forest& forest, size_t roots, const std::function<void()>& on_sorted = nullptr);

 private:
  float RoundBound() const;
  size_t MergeChosen(Forest& forest, float bound, bool mutual);

  CurveSorter sorter_;
  std::vector<Choice> choices_;
};

}  // namespace splatd
