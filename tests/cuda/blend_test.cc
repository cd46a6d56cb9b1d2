// The blend pass. It works in half precision, so it is near the CPU's; but it must equal itself
// however a list is cut into rounds and slabs.

#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "tests/cuda/twin_passes.h"

namespace splatd {
namespace {

struct Blended {
  std::vector<uint8_t> rgba;
  std::vector<float> depths, opaque_depths;
};

class BlendPass : public TwinPasses, public testing::WithParamInterface<DepthMode> {
 protected:
  // Front to back. They crowd the region's left, which becomes opaque, and leave its right bare.
  std::vector<Projected> RandomSplats(int count) {
    const Rect& r = draw_.region;
    const BinBox everywhere = {0, 0, static_cast<uint8_t>(draw_.bins_across() - 1),
                               static_cast<uint8_t>(draw_.bins_down() - 1)};
    std::vector<Projected> splats;
    for (int i = 0; i < count; ++i) {
      const float depth = 1 + 9.0f * i / count, sharpness = std::exp2(Between(-3.5f, 0.5f));
      const Footprint footprint = {r.x - 8 + r.width * Between(0, 0.8f) * Between(0, 1),
                                   r.y + Between(-8, r.height + 8),
                                   sharpness * Between(0.7f, 1),
                                   sharpness * Between(-0.5f, 0.5f),
                                   sharpness * Between(0.7f, 1),
                                   depth,
                                   PackHalves(Between(0, 1.2f), Between(0, 1)),
                                   PackHalves(Between(0, 1), std::log2(Between(0.01f, 1.3f)))};
      splats.push_back({footprint, everywhere, DepthKey(depth)});
    }
    return splats;
  }

  Blended OnCpu(const std::vector<Projected>& splats) {
    SetList(splats);
    cpu::SortByDepth(cpu_lane_, task_.atlas, cpu_sort_);
    const auto pairs =
        cpu::Bin(cpu_lane_, task_.atlas, 0, cpu_lane_.pairs_before.back(), cpu_sort_);
    cpu::Blend(cpu_lane_, task_, pairs, true, true);
    return Crop(cpu_lane_.pixels, cpu_lane_.depths, cpu_lane_.opaque_depths);
  }

  Blended OnGpu(const std::vector<std::vector<Projected>>& slabs) {
    const cuda::LaneMemory& lane = gpu_.memory;
    for (const std::vector<Projected>& slab : slabs) {
      SetList(slab);
      Task task = task_;
      BlendStep& step = task.blend.emplace();
      step = {.first_slab = &slab == &slabs.front(), .last_slab = &slab == &slabs.back()};
      const auto round = [&] {
        Bin(queue_, lane, step.round == 0);
        Sort(queue_, lane);
        FindHits(queue_, lane);
        Blend(queue_, lane, task_.depth);
      };
      while (Run(task, round).task.bins_left > 0) ++step.round;
    }
    const size_t pixels = task_.atlas.bins() * kBinPixels;
    return Crop(CopyFromDevice(lane.pixels, pixels), CopyFromDevice(lane.depths, pixels),
                CopyFromDevice(lane.opaque_depths, task_.atlas.bins()));
  }

  Blended Crop(std::span<const uint32_t> pixels, std::span<const float> depths,
               std::span<const float> opaque_depths) const {
    Blended out = {
        .opaque_depths = {opaque_depths.begin(), opaque_depths.begin() + task_.atlas.bins()}};
    for (int y = 0; y < draw_.region.height; ++y) {
      for (int i = y * task_.atlas.stride(); i < y * task_.atlas.stride() + draw_.region.width;
           ++i) {
        for (const int shift : {0, 8, 16, 24}) out.rgba.push_back(pixels[i] >> shift);
        if (task_.depth != DepthMode::kNone) out.depths.push_back(depths[i]);
      }
    }
    return out;
  }

  // Far from the image's corner, where half precision could not hold a pixel's position.
  const DrawParams draw_ = {.region = {8192, 4096, 251, 37}, .background = {0.2f, 0.4f, 0.8f}};
  const Task task_ = {
      .draws = {&draw_, 1}, .atlas = Atlas::Around(draw_.region), .depth = GetParam()};
};

TEST_P(BlendPass, IsNearTheCpu) {
  const std::vector<Projected> splats = RandomSplats(3000);
  const Blended expected = OnCpu(splats), actual = OnGpu({splats});
  EXPECT_LE(LargestDifference(actual.rgba, expected.rgba), 3);
  double bias = 0;
  for (size_t i = 0; i < actual.rgba.size(); ++i) bias += actual.rgba[i] - expected.rgba[i];
  EXPECT_NEAR(bias / actual.rgba.size(), 0, 0.1);

  // The least change can move a median to another splat, or take a pixel's only splat away.
  size_t different = 0;
  for (size_t i = 0; i < actual.depths.size(); ++i) {
    different += std::abs(actual.depths[i] - expected.depths[i]) <= 0.02f ? 0 : 1;
  }
  EXPECT_LE(different, actual.depths.size() / 50);

  // A bin may be found opaque late, but never early. The CPU looks every 64 splats, so it is at
  // most that late; the GPU looks every 32 hits of a cell.
  ASSERT_LT(expected.opaque_depths.front(), kInfinity);
  ASSERT_EQ(expected.opaque_depths.back(), kInfinity);
  const float cpu_lateness = splats[64].footprint.depth - splats[0].footprint.depth;
  for (int bin = 0; bin < task_.atlas.bins(); ++bin) {
    EXPECT_GE(actual.opaque_depths[bin], expected.opaque_depths[bin] - cpu_lateness);
    EXPECT_LE(actual.opaque_depths[bin], expected.opaque_depths[bin] * 1.5f);
  }
}

TEST_P(BlendPass, RoundsAndSlabsChangeNoBit) {
  const std::vector<Projected> splats = RandomSplats(1000);
  const Blended whole = OnGpu({splats});
  MemoryPlan plan = kSmallPlan;
  plan.live.pairs = 3001;
  Reserve(plan);
  const auto middle = splats.begin() + 333;
  const Blended split = OnGpu({{splats.begin(), middle}, {}, {middle, splats.end()}});
  EXPECT_TRUE(SameElements(split.rgba, whole.rgba));
  EXPECT_TRUE(SameElements(split.depths, whole.depths));
}

TEST_P(BlendPass, AnEmptyListLeavesTheBackground) {
  const Blended expected = OnCpu({}), actual = OnGpu({{}});
  EXPECT_TRUE(SameElements(actual.rgba, expected.rgba));
  EXPECT_TRUE(SameElements(actual.depths, expected.depths));
  EXPECT_THAT(actual.opaque_depths, testing::Each(kInfinity));
}

std::string ModeName(const testing::TestParamInfo<DepthMode>& mode) {
  return std::array{"None", "Center", "Expected"}[mode.index];
}

INSTANTIATE_TEST_SUITE_P(Depth, BlendPass,
                         testing::Values(DepthMode::kNone, DepthMode::kCenter,
                                         DepthMode::kExpected),
                         ModeName);

}  // namespace
}  // namespace splatd
