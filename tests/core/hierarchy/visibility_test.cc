#include "core/hierarchy/visibility.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <span>
#include <vector>

#include "tests/core/hierarchy/inputs.h"

namespace splatd {
namespace {

constexpr Vec3f kWhite = {1, 1, 1}, kBlack = {0, 0, 0};

std::vector<Moments> Measured(const SplatBatch& batch) {
  std::vector<Moments> nodes;
  nodes.reserve(batch.splats.size());
  for (const Splat& splat : batch.splats) nodes.push_back(MomentsOf(splat));
  MeasureVisibility(nodes);
  return nodes;
}

double MeanVisibility(std::span<const Moments> nodes) {
  double sum = 0;
  for (const Moments& node : nodes) sum += node.shown / node.weight;
  return sum / nodes.size();
}

TEST(VisibilityTest, TheMiddleOfThreeLayersIsHiddenButNotWholly) {
  SplatBatch layers;
  for (const double z : {-0.03, 0.0, 0.03}) {
    layers = Joined(layers, PlainWall(60, {0, 0, z}, kWhite));
  }
  const std::vector<Moments> nodes = Measured(layers);
  const auto layer = [&](size_t i) {
    return MeanVisibility(std::span(nodes).subspan(i * 3600, 3600));
  };
  EXPECT_NEAR(layer(0) / layer(2), 1, 0.05);
  EXPECT_LT(layer(1), layer(0) / 2);
  EXPECT_GT(layer(1), 0.03);
}

TEST(VisibilityTest, ASpotHasContrastOnlyOnAWallOfAnotherColor) {
  const auto contrast = [](Vec3f wall) {
    const SplatBatch spot = {{Ball({0, 0, 0.05}, 0.02, kWhite)}};
    return Measured(Joined(spot, PlainWall(60, {0, 0, 0}, wall))).front().contrast;
  };
  EXPECT_GT(contrast(kBlack), 0.7);
  EXPECT_LT(contrast(kWhite), 0.02);
}

TEST(VisibilityTest, DistantWallsHideNothing) {
  // A camera may stand between them, as in a room.
  const SplatBatch middle = PlainWall(128, {0, 0, 0}, kWhite);
  const std::vector<Moments> room = Measured(Joined(
      middle,
      Joined(PlainWall(128, {0, 0, -1.5}, kWhite),
             Joined(PlainWall(128, {0, 0, 1.5}, kWhite), PlainWall(128, {0, 0, 3}, kWhite)))));
  EXPECT_NEAR(MeanVisibility(std::span(room).first(middle.splats.size())) /
                  MeanVisibility(Measured(middle)),
              1, 0.05);
}

TEST(VisibilityTest, EveryInstructionSetAgrees) {
  const SplatBatch cloud = Cloud(2000, {3e4, -1e4, 5}, 0.01);
  const std::vector<Moments> usual = Measured(cloud);
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    const std::vector<Moments> nodes = Measured(cloud);
    hwy::SetSupportedTargetsForTest(0);
    for (size_t i = 0; i < nodes.size(); ++i) {
      ASSERT_NEAR(nodes[i].shown / usual[i].shown, 1, 0.01);
      ASSERT_NEAR(nodes[i].contrast, usual[i].contrast, 0.01);
    }
  }
}

}  // namespace
}  // namespace splatd
