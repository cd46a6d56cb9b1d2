#include "core/residency/arena.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <iterator>
#include <random>

namespace splatd {
namespace {

enum class Byte { kFree, kTaken, kRetired };

std::map<uint64_t, uint64_t> HolesOf(const std::vector<Byte>& bytes, uint64_t size) {
  std::map<uint64_t, uint64_t> holes;
  for (uint64_t i = 0, start = 0; i < size; ++i) {
    if (bytes[i] == Byte::kFree) {
      ++holes[start];
    } else {
      start = i + 1;
    }
  }
  return holes;
}

TEST(ArenaTest, AgreesWithAByteByByteModel) {
  constexpr uint64_t kMostBytes = 300;
  std::mt19937 random(1);
  Arena arena(kMostBytes);
  std::vector<Byte> model(kMostBytes);
  for (int step = 0; step < 20000; ++step) {
    const auto holes = HolesOf(model, arena.size());
    ASSERT_EQ(arena.holes(), holes) << step;
    ASSERT_EQ(arena.used(), std::ranges::count(model, Byte::kTaken));

    const uint64_t bytes = 1 + random() % 20, from = random() % kMostBytes;
    std::optional<uint64_t> best, between;
    for (const auto& [start, size] : holes) {
      if (size >= bytes && (!best || size < holes.at(*best))) best = start;
      if (size < bytes || start < from || start >= from + 100) continue;
      if (!between || size < holes.at(*between)) between = start;
    }
    ASSERT_EQ(arena.BestFit(bytes), best);
    ASSERT_EQ(arena.FitBetween(bytes, from, from + 100), between);

    const int roll = random() % 100;
    if (roll < 50 && best) {
      arena.Take(*best, bytes, step);
      std::fill_n(&model[*best], bytes, Byte::kTaken);
    } else if (roll < 85 && !arena.blocks().empty()) {
      const auto [offset, block] =
          *std::next(arena.blocks().begin(), random() % arena.blocks().size());
      arena.Retire(offset);
      std::fill_n(&model[offset], block.bytes, Byte::kRetired);
    } else if (roll < 98) {
      arena.Reclaim();
      std::ranges::replace(model, Byte::kRetired, Byte::kFree);
    } else {
      arena.Resize(kMostBytes - random() % 200);
    }
  }
}

}  // namespace
}  // namespace splatd
