#include "core/math/footprint.h"

#include <gtest/gtest.h>

#include <bit>

#include "tests/core/math/dice.h"

namespace splatd {
namespace {

// The cells of a bin in which some pixel has at least `alpha`, pixel by pixel.
uint32_t PlainCellMask(const Footprint& f, int left, int top, double alpha) {
  const double edge = f.log2_opacity() - std::log2(alpha);
  uint32_t mask = 0;
  for (int y = 0; y < kBinHeight; ++y) {
    for (int x = 0; x < kBinWidth; ++x) {
      const double dx = left + x + 0.5 - f.x, dy = top + y + 0.5 - f.y;
      const double u = f.a * dx + f.b * dy, v = f.c * dy;
      if (u * u + v * v <= edge) mask |= 1U << (y / kCellSize * kCellsAcross + x / kCellSize);
    }
  }
  return mask;
}

TEST(CellMaskTest, HasEveryCellThatASplatReachesAndFewOthers) {
  constexpr int kLeft = 3 * kBinWidth, kTop = 50 * kBinHeight;
  Dice dice;
  int reached = 0, marked = 0;
  for (int i = 0; i < 4000; ++i) {
    const Footprint f = {.x = kLeft + dice.Between(-40, 100),
                         .y = kTop + dice.Between(-40, 70),
                         .a = dice.Size(0.01f, 1.5f),
                         .b = dice.Between(-1, 1) * dice.Size(0.01f, 1.5f),
                         .c = dice.Size(0.01f, 1.5f),
                         .blue_opacity = PackHalves(0, dice.Between(-7.9f, 2))};
    // Right on the ellipse, rounding decides.
    const uint32_t plain = PlainCellMask(f, kLeft, kTop, 1.001 * kMinAlpha);
    const uint32_t mask = CellMask(f, kLeft, kTop);
    ASSERT_EQ(plain & ~mask, 0) << i;
    reached += std::popcount(plain);
    marked += std::popcount(mask);
  }
  EXPECT_GT(reached, 10000);
  EXPECT_LT(marked, 1.02 * reached);
}

TEST(DepthKeyTest, KeepsOrderFitsItsBitsAndRoundTrips) {
  EXPECT_EQ(DepthKey(kMinDepth), 0);
  EXPECT_LT(DepthKey(kMaxDepth), 1U << kDepthKeyBits);
  for (int i = 0; i < 1000; ++i) {
    const float depth = kMinDepth * std::pow(1.08f, i);
    ASSERT_EQ(DepthOfKey(DepthKey(depth)), depth);
    ASSERT_LT(BlendOrder(DepthKey(depth), UINT32_MAX),
              BlendOrder(DepthKey(std::nextafter(depth, kInfinity)), 0));
  }
}

}  // namespace
}  // namespace splatd
