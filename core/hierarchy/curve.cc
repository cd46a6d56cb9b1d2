#include "core/hierarchy/curve.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace splatd {
namespace {

// A key is a cell's place on the curve, above a node's index.
constexpr int kAxisBits = 11;
constexpr int kIndexBits = 64 - 3 * kAxisBits;
constexpr uint32_t kCells = 1 << kAxisBits;

// Each coordinate with its bits three places apart.
constexpr std::array<uint64_t, kCells> kSpread = [] {
  std::array<uint64_t, kCells> spread = {};
  for (uint32_t i = 1; i < kCells; ++i) spread[i] = spread[i / 2] << 3 | (i & 1);
  return spread;
}();

// By cell, in three counting passes. The result is in `to`.
void RadixSort(std::span<uint64_t> from, std::span<uint64_t> to) {
  for (int shift = kIndexBits; shift < 64; shift += kAxisBits) {
    std::array<uint32_t, kCells> starts = {};
    for (const uint64_t key : from) ++starts[(key >> shift) % kCells];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0u);
    for (const uint64_t key : from) to[starts[(key >> shift) % kCells]++] = key;
    std::swap(from, to);
  }
}

}  // namespace

void CurveSorter::Sort(std::span<const Moments> nodes, std::span<uint32_t> order, uint32_t turn) {
  keys_.resize(order.size());
  spare_.resize(order.size());
  // Multiples of irrational numbers, which never put two turns' jumps in one place.
  const auto shift = [turn](double step) { return std::fmod(turn * step, 1.0); };
  SortRange(nodes, order, 0, {shift(0.8191725), shift(0.6710436), shift(0.5497005)});
}

void CurveSorter::SortRange(std::span<const Moments> nodes, std::span<uint32_t> order, size_t first,
                            Vec3d shift) {
  Boxd box;
  for (const uint32_t node : order) box.Add(nodes[node].mean);
  const double side = MaxComponent(box.size());
  if (side < 1e-30) return;

  // The nodes take up half of the grid's side, and the shift moves them within it.
  constexpr double kHalf = kCells / 2.0 - 1;
  const std::span keys(&keys_[first], order.size()), spare(&spare_[first], order.size());
  const bool few = order.size() < 512;
  for (size_t i = 0; i < order.size(); ++i) {
    const Vec3d place = (nodes[order[i]].mean - box.min) * (kHalf / side) + shift * kHalf;
    const auto [x, y, z] = place.As<uint32_t>();
    (few ? keys : spare)[i] =
        (kSpread[x] | kSpread[z] << 1 | kSpread[y] << 2) << kIndexBits | order[i];
  }
  if (few) {
    std::ranges::sort(keys);
  } else {
    RadixSort(spare, keys);
  }
  for (size_t i = 0; i < order.size(); ++i) order[i] = keys[i] % (uint64_t{1} << kIndexBits);

  for (size_t start = 0, end = 0; start < order.size(); start = end) {
    while (end < order.size() && keys[end] >> kIndexBits == keys[start] >> kIndexBits) ++end;
    if (end - start > 4) SortRange(nodes, order.subspan(start, end - start), first + start, shift);
  }
}

}  // namespace splatd
