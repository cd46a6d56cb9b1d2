#include "core/math/packing.h"

#include <gtest/gtest.h>

#include <vector>

#include "core/math/covariance.h"
#include "tests/core/math/dice.h"

namespace splatd {
namespace {

constexpr uint32_t kLargestHalf = 0x7bff, kHalfSign = 0x8000;

TEST(HalfTest, EveryFiniteValueIsAsIeeeDefinesItAndRoundTrips) {
  for (uint32_t half = 0; half <= kLargestHalf; ++half) {
    const int exponent = half >> 10, mantissa = half & 0x3ff;
    const float value =
        exponent == 0 ? std::ldexp(mantissa, -24) : std::ldexp(1024 + mantissa, exponent - 25);
    ASSERT_EQ(HalfToFloat(half), value);
    ASSERT_EQ(HalfToFloat(half | kHalfSign), -value);
    ASSERT_EQ(FloatToHalf(value), half);
    ASSERT_EQ(FloatToHalf(-value), half | kHalfSign);
  }
}

TEST(HalfTest, RoundsToNearestWithTiesToEven) {
  for (uint32_t half = 0; half < kLargestHalf; ++half) {
    const float middle = (HalfToFloat(half) + HalfToFloat(half + 1)) / 2;
    ASSERT_EQ(FloatToHalf(std::nextafter(middle, 0.0f)), half);
    ASSERT_EQ(FloatToHalf(middle), half + half % 2);
    ASSERT_EQ(FloatToHalf(std::nextafter(middle, kInfinity)), half + 1);
  }
}

TEST(HalfTest, NeverMakesAnInfinityOrANan) {
  for (const float value : {65520.0f, 1e30f, kInfinity}) {
    EXPECT_EQ(FloatToHalf(value), kLargestHalf);
    EXPECT_EQ(FloatToHalf(-value), kLargestHalf | kHalfSign);
  }
  EXPECT_EQ(FloatToHalf(NAN) & ~kHalfSign, kLargestHalf);
}

TEST(NodeBoundTest, RoundsUpByUnderOneStepAndThenStays) {
  Dice dice;
  for (int i = 0; i < 20000; ++i) {
    const float error = dice.Size(1e-29f, 1e37f), radius = dice.Size(1e-29f, 1e37f);
    const NodeBound bound = NodeBound::Of(error, radius);
    ASSERT_TRUE(bound.error() >= error && bound.error() < 1.008f * error) << error;
    ASSERT_TRUE(bound.radius() >= radius && bound.radius() < 1.008f * radius) << radius;
    ASSERT_EQ(NodeBound::Of(bound.error(), bound.radius()).bits, bound.bits);
  }
}

TEST(NodeBoundTest, IsAlwaysPositiveAndFinite) {
  for (const float length : {0.0f, -1.0f, 1e-44f, 3.4e38f, kInfinity, NAN}) {
    EXPECT_TRUE(RoundUpBound(length) > 0 && RoundUpBound(length) < kInfinity) << length;
  }
}

Row RandomRow(Dice& dice) {
  return {dice.Vector(-1e4f, 1e4f),
          {dice.Vector(-kMaxLogScale, kMaxLogScale), dice.Rotation(), dice.Size(1e-3f, 4),
           dice.Vector(-1, 2)}};
}

Row Repacked(const Row& row, Precision precision) {
  constexpr uint32_t kStride = 3;
  Word words[4 * kStride] = {};
  PackRow(row, precision, words, kStride);
  return UnpackRow(words, kStride, precision);
}

TEST(RowTest, FullPrecisionLosesNothing) {
  Dice dice;
  for (int i = 0; i < 1000; ++i) {
    const Row row = RandomRow(dice), back = Repacked(row, Precision::kFull);
    ASSERT_TRUE(back.position == row.position && back.gaussian == row.gaussian) << i;
  }
}

TEST(RowTest, HalfPrecisionKeepsPositionsAndRoundsTheRestToHalfAStep) {
  Dice dice;
  for (int i = 0; i < 10000; ++i) {
    const Row row = RandomRow(dice), back = Repacked(row, Precision::kHalf);
    const Gaussian &was = row.gaussian, &is = back.gaussian;
    ASSERT_TRUE(back.position == row.position) << i;
    ASSERT_LE(MaxComponent(Abs(is.log_scale - was.log_scale)), 0x1p-11f) << i;
    ASSERT_LE(MaxComponent(Abs(is.color - was.color)), 0x1p-11f) << i;
    ASSERT_NEAR(is.opacity, was.opacity, was.opacity * 0x1p-11f) << i;
  }
}

// The quaternion that comes back may be another one, of the same Gaussian.
TEST(RowTest, HalfPrecisionKeepsTheCovarianceAtAnyRotation) {
  constexpr float kRoot = 0.70710678f;
  std::vector<Quat> rotations = {{-1, 0, 0, 0},         {0, 1, 0, 0},         {0, 0, -1, 0},
                                 {0, 0, 0, 1},          {kRoot, kRoot, 0, 0}, {0, kRoot, 0, -kRoot},
                                 {0.5, -0.5, 0.5, -0.5}};
  Dice dice;
  while (rotations.size() < 10000) rotations.push_back(dice.Rotation());
  for (size_t i = 0; i < rotations.size(); ++i) {
    const Row row = {.gaussian = {.log_scale = {0, -0.5, -3}, .rotation = rotations[i]}};
    const Covariance was = CovarianceOf(row.gaussian);
    const Covariance is = CovarianceOf(Repacked(row, Precision::kHalf).gaussian);
    ASSERT_LT(MaxComponent(Abs(is.diagonal - was.diagonal)), 1e-4f) << i;
    ASSERT_LT(MaxComponent(Abs(is.off_diagonal - was.off_diagonal)), 1e-4f) << i;
  }
}

}  // namespace
}  // namespace splatd
