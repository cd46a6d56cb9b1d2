// The blend pass, against a loop over every pixel and splat.

#include <gmock/gmock.h>

#include <cmath>
#include <random>
#include <vector>

#include "tests/core/cpu/instruction_sets.h"

namespace splatd::cpu {
namespace {

struct Blended {
  std::vector<uint32_t> pixels;
  std::vector<float> depths;

  bool operator==(const Blended&) const = default;
};

class BlendTest : public testing::TestWithParam<DepthMode> {
 protected:
  // Front to back: specks, needles and a few that cover a bin. The left becomes opaque.
  BlendTest() {
    std::mt19937 random(1);
    const auto between = [&](float low, float high) {
      return std::uniform_real_distribution(low, high)(random);
    };
    const Rect& r = draw_.region;
    for (int i = 0; i < 700; ++i) {
      const float a = std::exp2(between(-5, 1));
      splats_.push_back({r.x - 8 + r.width * between(0, 1) * between(0, 1),
                         r.y + between(-8, r.height + 8), a, a * between(-2, 2),
                         std::exp2(between(-5, 1)), 1 + i / 64.0f,
                         PackHalves(between(0, 1.2f), between(0, 1)),
                         PackHalves(between(0, 1), std::log2(between(0.01f, 1.3f)))});
    }
  }

  Blended Plainly() const {
    Blended out;
    for (int y = draw_.region.y; y < draw_.region.bottom(); ++y) {
      for (int x = draw_.region.x; x < draw_.region.right(); ++x) {
        Vec3f color = {0, 0, 0};
        float through = 1, depth = 0;
        for (const Footprint& f : splats_) {
          const float dx = x + 0.5f - f.x, dy = y + 0.5f - f.y;
          const float u = f.a * dx + f.b * dy, v = f.c * dy;
          const float power = f.log2_opacity() - u * u - v * v;
          if (power < kLog2MinAlpha) continue;
          const float weight = through * Min(std::exp2(power), kMaxAlpha);
          color += f.color() * weight;
          if (GetParam() == DepthMode::kExpected) depth += f.depth * weight;
          const bool crosses = through > 0.5f && through - weight <= 0.5f;
          if (GetParam() == DepthMode::kCenter && crosses) depth = f.depth;
          through -= weight;
          if (through < kMinTransmittance) {
            through = 0;
            break;
          }
        }
        out.pixels.push_back(PackPixel(color, through, draw_.background));
        out.depths.push_back(FinishDepth(GetParam(), depth, 1 - through));
      }
    }
    return out;
  }

  // Every splat is in every bin.
  Blended InRoundsOf(size_t round) {
    std::vector<uint64_t> pairs;
    for (uint64_t bin = 0; bin < opaque_depths_.size(); ++bin) {
      for (size_t i = 0; i < splats_.size(); ++i) pairs.push_back(bin << 32 | i);
    }
    const size_t size = opaque_depths_.size() * kBinPixels;
    std::vector<BinState> states(task_.atlas.bins());
    std::vector<uint32_t> pixels(size);
    std::vector<float> depth_states(size), depths(size);
    LaneMemory lane = {.footprints = splats_,
                       .states = states,
                       .depth_states = depth_states,
                       .pixels = pixels,
                       .depths = depths,
                       .opaque_depths = opaque_depths_,
                       .closing_depths = closing_depths_};
    for (size_t first = 0; first < pairs.size(); first += round) {
      const size_t count = std::min(round, pairs.size() - first);
      Blend(lane, task_, std::span(pairs).subspan(first, count), first == 0,
            first + count == pairs.size());
    }
    Blended out;
    for (int y = 0; y < draw_.region.height; ++y) {
      for (int i = y * task_.atlas.stride(); i < y * task_.atlas.stride() + draw_.region.width;
           ++i) {
        out.pixels.push_back(pixels[i]);
        out.depths.push_back(depths[i]);
      }
    }
    return out;
  }

  static constexpr size_t kAtOnce = 1 << 20;
  const DrawParams draw_ = {.region = {8192, 4096, 131, 37}, .background = {0.2f, 0.4f, 0.8f}};
  const Task task_ = {
      .draws = {&draw_, 1}, .atlas = Atlas::Around(draw_.region), .depth = GetParam()};
  std::vector<Footprint> splats_;
  std::vector<float> opaque_depths_ = std::vector<float>(task_.atlas.bins());
  std::vector<float> closing_depths_ = opaque_depths_;
};

TEST_P(BlendTest, MatchesThePlainLoop) {
  const Blended expected = Plainly();
  ForEachInstructionSet([&] {
    const Blended actual = InRoundsOf(kAtOnce);
    int largest = 0, other_bytes = 0, other_depths = 0;
    for (size_t i = 0; i < expected.pixels.size(); ++i) {
      for (const int shift : {0, 8, 16, 24}) {
        const int a = actual.pixels[i] >> shift & 255, b = expected.pixels[i] >> shift & 255;
        largest = std::max(largest, std::abs(a - b));
        other_bytes += a == b ? 0 : 1;
      }
      other_depths += std::abs(actual.depths[i] - expected.depths[i]) <= 0.01f ? 0 : 1;
    }
    EXPECT_LE(largest, 1);
    EXPECT_LE(other_bytes, expected.pixels.size() / 50);
    EXPECT_LE(other_depths, expected.pixels.size() / 500);  // Rounding can move a median.
    EXPECT_LT(opaque_depths_.front(), kInfinity);
    EXPECT_EQ(opaque_depths_.back(), kInfinity);
  });
}

TEST_P(BlendTest, RoundsChangeNoBit) {
  ForEachInstructionSet([&] { EXPECT_TRUE(InRoundsOf(101) == InRoundsOf(kAtOnce)); });
}

INSTANTIATE_TEST_SUITE_P(Depth, BlendTest,
                         testing::Values(DepthMode::kNone, DepthMode::kCenter,
                                         DepthMode::kExpected));

}  // namespace
}  // namespace splatd::cpu
