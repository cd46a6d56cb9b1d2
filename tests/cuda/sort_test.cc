// The bin and sort passes. They are exact, so each bin must get the CPU's pairs in the CPU's order.

#include <algorithm>
#include <functional>
#include <vector>

#include "tests/cuda/twin_passes.h"

namespace splatd {
namespace {

using cuda::SortedPair;

constexpr uint32_t kKeys = 1U << kDepthKeyBits;

class SortPass : public TwinPasses {
 protected:
  void UseLane(const Rect& region, uint32_t splats, uint32_t pairs) {
    draw_ = {.region = region};
    MemoryPlan plan = kSmallPlan;
    plan.live.splats = splats;
    plan.live.pages = splats / 64 + 256;
    plan.live.pairs = pairs;
    plan.live.pixels = plan.live.exact_pixels = Atlas::Around(region).pixels();
    Reserve(plan);
  }

  // Most are a bin or two wide, and every `large`-th covers the region.
  void SetSplats(uint32_t count, uint32_t large, const std::function<uint32_t()>& key) {
    const uint32_t across = draw_.bins_across(), down = draw_.bins_down();
    std::vector<Projected> splats(count);
    for (uint32_t i = 0; i < count; ++i) {
      const uint8_t x = Below(across), y = Below(down);
      const uint8_t last_x = across - 1, last_y = down - 1;
      splats[i] = {.footprint = {.x = draw_.region.x + (x + Between(0, 1)) * kBinWidth,
                                 .y = draw_.region.y + (y + Between(0, 1)) * kBinHeight,
                                 .a = Between(0.05f, 1),
                                 .b = Between(-0.3f, 0.3f),
                                 .c = Between(0.05f, 1)},
                   .bins = {x, y, static_cast<uint8_t>(Min(across - 1, x + Below(2))),
                            static_cast<uint8_t>(Min(down - 1, y + Below(2)))},
                   .depth_key = key()};
      if (i % large == large - 1) splats[i].bins = {0, 0, last_x, last_y};
    }
    SetList(splats);
  }
  void SetSplats(uint32_t count, uint32_t large = UINT32_MAX) {
    SetSplats(count, large, [&] { return Below(kKeys); });
  }

  // Returns how many rounds it took.
  uint32_t ExpectSamePairs() {
    const cuda::LaneMemory& lane = gpu_.memory;
    Task task = TaskOf(draw_);
    cpu::SortByDepth(cpu_lane_, task.atlas, cpu_sort_);
    const uint64_t total = cpu_lane_.pairs_before.back();
    std::vector<uint64_t> items(total), spare(total);
    std::vector<SortedPair> expected;
    for (const uint64_t pair : cpu::Bin(cpu_lane_, task.atlas, 0, total, {items, spare})) {
      expected.push_back({static_cast<uint32_t>(pair >> 32), static_cast<uint32_t>(pair)});
    }

    std::vector<SortedPair> actual;
    uint32_t next_bin = 0;
    for (task.blend.emplace(); std::cmp_less(next_bin, task.atlas.bins()); ++task.blend->round) {
      const auto [totals, round, counts] = Run(task, [&] {
        Bin(queue_, lane, task.blend->round == 0);
        Sort(queue_, lane);
        FindHits(queue_, lane);
      });
      if (round.first_bin != next_bin || round.end_bin <= next_bin) {
        ADD_FAILURE() << "round " << task.blend->round << " does not go on from the last";
        break;
      }
      next_bin = round.end_bin;
      const std::vector<SortedPair> pairs = CopyFromDevice(lane.sorted_pairs(), round.pairs);
      EXPECT_TRUE(pairs.size() <= lane.size.pairs || pairs.front().bin == pairs.back().bin);
      EXPECT_EQ(counts.bins_due, round.end_bin - round.first_bin);
      ExpectSchedule(round, pairs);
      ExpectHits(pairs);
      actual.insert(actual.end(), pairs.begin(), pairs.end());
    }
    EXPECT_TRUE(SameElements(actual, expected));
    return task.blend->round;
  }

  DrawParams draw_ = {.region = {128, 64, 300, 170}};

 private:
  void ExpectSchedule(const cuda::Round& round, const std::vector<SortedPair>& pairs) {
    std::vector<int> seen(round.end_bin - round.first_bin);
    double shortest = kInfinity;
    for (const cuda::BinSpan& span : CopyFromDevice(gpu_.memory.schedule, seen.size())) {
      const auto own = std::ranges::equal_range(pairs, span.bin, {}, &SortedPair::bin);
      ASSERT_EQ(seen.at(span.bin - round.first_bin)++, 0);
      ASSERT_EQ(span.first, own.begin() - pairs.begin());
      ASSERT_EQ(span.last, own.end() - pairs.begin());
      ASSERT_LE(own.size() + 1, shortest * 17 / 16) << "a long bin comes late";
      shortest = Min<double>(shortest, own.size() + 1);
    }
  }

  // The GPU's roots are approximate, so an ellipse that grazes a cell may count either way.
  void ExpectHits(const std::vector<SortedPair>& pairs) {
    std::vector<uint32_t> words =
        CopyFromDevice(gpu_.memory.hits().words,
                       RoundUp<size_t>(pairs.size(), 32 * cuda::CellHits::kWordsTogether));
    const cuda::CellHits hits = {words.data()};
    size_t different = 0;
    for (uint32_t i = 0; i < pairs.size(); ++i) {
      uint32_t cells = 0;
      for (int cell = 0; cell < cuda::kBinCells; ++cell) {
        cells |= (hits.Word(i / 32, cell) >> i % 32 & 1) << cell;
      }
      ASSERT_LT(pairs[i].splat, cpu_lane_.totals.splats);
      const int left = draw_.region.x + pairs[i].bin % draw_.bins_across() * kBinWidth;
      const int top = draw_.region.y + pairs[i].bin / draw_.bins_across() * kBinHeight;
      different += cells != CellMask(cpu_lane_.footprints[pairs[i].splat], left, top) ? 1 : 0;
    }
    EXPECT_LE(different, pairs.size() / 1000);
  }
};

TEST_F(SortPass, MatchesTheCpuAtAwkwardLengths) {
  for (const uint32_t count : {0, 1, 33, 1024, 5000, 19999}) {
    SCOPED_TRACE(count);
    SetSplats(count, 100);
    EXPECT_EQ(ExpectSamePairs(), 1);
  }
}

TEST_F(SortPass, KeepsEqualDepthsInPageOrder) {
  for (const uint32_t mask : {0U, 1U << 29 | 1U << 10 | 1U}) {
    SetSplats(15000, 50, [&] { return random_() & mask; });
    ExpectSamePairs();
  }
}

// Their slices are far longer than a block sorts at once.
TEST_F(SortPass, SplitsDeepBinsHoweverTheirDepthsCrowd) {
  UseLane({0, 0, 2 * kBinWidth, kBinHeight}, 300000, 600000);
  SetSplats(300000);
  ExpectSamePairs();
  SetSplats(300000, 3, [&] { return Below(200) == 0 ? Below(kKeys) : kKeys / 2 + Below(2000); });
  ExpectSamePairs();
}

// One bin has them all, in one slice.
TEST_F(SortPass, SplitsAgainWhatIsStillTooLong) {
  UseLane({0, 0, 64 * kBinWidth, 65 * kBinHeight}, 1200000, 1200000);
  std::vector<Projected> splats(1200000, {.footprint = {.a = 1, .c = 1}});
  for (Projected& splat : splats) splat.depth_key = Below(2) == 0 ? Below(kKeys) : Below(3) << 28;
  SetList(splats);
  ExpectSamePairs();
}

// On a small GPU each block goes round its loop several times.
TEST_F(SortPass, SortsWithFewBlocks) {
  queue_.multiprocessors = 1;
  UseLane({0, 0, 4 * kBinWidth, kBinHeight}, 200000, 400000);
  SetSplats(200000, 40);
  ExpectSamePairs();
  // Most lie at one depth, so some segments are far longer than the rest.
  SetSplats(200000, 40, [&] { return Below(3) == 0 ? Below(kKeys) : kKeys / 2; });
  ExpectSamePairs();
}

TEST_F(SortPass, TakesAListThatOverflowedAsEmpty) {
  const cuda::LaneMemory& lane = gpu_.memory;
  const ListTotals totals = {.splats = uint64_t{1} << 32, .pages = 1};
  CopyToDevice(std::array{cuda::Counters{.totals = totals, .round = {.pairs = 1}}}, lane.counters);
  Task task = TaskOf(draw_);
  task.blend.emplace();
  EXPECT_EQ(Run(task, [&] { Bin(queue_, lane, true); }).round.pairs, 0);
}

TEST_F(SortPass, ARoundTakesTheBinsThatFitAndAtLeastOne) {
  UseLane(draw_.region, 2500, 7001);
  SetSplats(2500, 5);
  EXPECT_EQ(ExpectSamePairs(), 3);
  UseLane(draw_.region, 2500, 32);
  SetSplats(2500, 5);
  EXPECT_EQ(ExpectSamePairs(), Atlas::Around(draw_.region).bins());
}

TEST_F(SortPass, TakesMoreBinsThanABlockCounts) {
  for (const auto& [rows, rounds] : {std::pair{5, 1}, {33, 2}}) {
    UseLane({0, 0, kMaxBinsPerSide * kBinWidth, rows * kBinHeight}, 5000, 200000);
    SetSplats(5000, 300);
    EXPECT_EQ(ExpectSamePairs(), rounds);
  }
}

}  // namespace
}  // namespace splatd
