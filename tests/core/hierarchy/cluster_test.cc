#include "core/hierarchy/cluster.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <numeric>

#include "core/hierarchy/visibility.h"
#include "tests/core/hierarchy/inputs.h"

namespace splatd {
namespace {

Forest Unmerged(const SplatBatch& batch) {
  Forest forest = {.errors = std::vector<float>(batch.splats.size())};
  for (const Splat& splat : batch.splats) forest.moments.push_back(MomentsOf(splat));
  return forest;
}

Mat3d Blurred(const Covariance& covariance, double blur) {
  const auto [xx, yy, zz] = covariance.diagonal;
  const auto [xy, xz, yz] = covariance.off_diagonal;
  return {{{xx + blur, xy, xz}, {xy, yy + blur, yz}, {xz, yz, zz + blur}}};
}

double Det(Vec3d a, Vec3d b, Vec3d c) { return Dot(a, Cross(b, c)); }

double MeanArea(Vec3d x, Vec3d y, Vec3d z) {
  return std::sqrt(Cross(y, z).x + Cross(z, x).y + Cross(x, y).z);
}

// The formula of partners.h, in doubles.
double PlainCost(const Moments& a, const Moments& b) {
  const Vec3d d = a.mean - b.mean;
  const double share = a.shown / (a.shown + b.shown);
  const Vec3f within =
      Lerp(b.covariance.diagonal, a.covariance.diagonal, static_cast<float>(share));
  const double trace = within.x + within.y + within.z + share * (1 - share) * Dot(d, d);
  const auto [p] = Blurred(a.covariance, kShapeBlur * trace);
  const auto [q] = Blurred(b.covariance, kShapeBlur * trace);
  const Vec3d x = (p[0] + q[0]) / 2, y = (p[1] + q[1]) / 2, z = (p[2] + q[2]) / 2;
  const Vec3d solved = Vec3d{Det(d, y, z), Det(x, d, z), Det(x, y, d)} / Det(x, y, z);
  const double overlap = std::pow(Det(p[0], p[1], p[2]) * Det(q[0], q[1], q[2]), 0.25) /
                         std::sqrt(Det(x, y, z)) * std::exp(-Dot(d, solved) / 8);
  const double color = Dot(a.color - b.color, a.color - b.color) / 3;
  const double unlike = 1 - overlap, contrast = (1 - share) * a.contrast + share * b.contrast;
  const double damage = (color * (kMixingShare + (1 - kMixingShare) * unlike) +
                         (kShapeCost + kContrastCost * contrast) * unlike + kStackingCost) *
                        a.shown * b.shown / (a.shown + b.shown);
  const double layers = (a.weight + b.weight) / (share * MeanArea(p[0], p[1], p[2]) +
                                                 (1 - share) * MeanArea(q[0], q[1], q[2]));
  return kCostScale * std::pow(damage, 0.75) * std::pow(trace * (1 + layers), 0.25);
}

TEST(MomentsTest, AMergeHasTheMixturesMomentsWithItsSpreadWidened) {
  const Moments merged = Merge(MomentsOf(Ball({0, 0, 0}, 0.5, {1, 0, 0}, 0.75f)),
                               MomentsOf(Ball({4, 4, 0}, 0.5, {0, 1, 0}, 0.25f)));
  const float spread = 3 * kSpreadGain;
  EXPECT_NEAR(merged.weight, std::sqrt(3) / 4, 1e-6);
  EXPECT_LT(Length(merged.mean - Vec3d{1, 1, 0}), 1e-6);
  EXPECT_LT(Length(merged.color - Vec3f{0.75f, 0.25f, 0}), 1e-6);
  EXPECT_LT(Length(merged.covariance.diagonal - Vec3f{0.25f + spread, 0.25f + spread, 0.25f}),
            1e-5);
  EXPECT_LT(Length(merged.covariance.off_diagonal - Vec3f{spread, 0, 0}), 1e-5);
}

TEST(MomentsTest, AHiddenNodeAddsToTheShapeButLittleToTheColor) {
  Moments hidden = MomentsOf(Ball({2, 0, 0}, 1, {0, 0, 0}));
  hidden.shown /= 9;
  const Moments merged = Merge(MomentsOf(Ball({0, 0, 0}, 1, {1, 1, 1})), hidden);
  EXPECT_NEAR(merged.mean.x, 1, 1e-6);
  EXPECT_NEAR(merged.color.x, 0.9, 1e-6);
}

TEST(MomentsTest, AnOpaquePatchIsWidenedFurtherUnlessItIsBuried) {
  const auto gain = [](float visibility) {
    Moments a = MomentsOf(Ball({-1, 0, 0}, 1, {1, 1, 1}, 3));
    a.shown *= visibility;
    Moments b = a;
    b.mean.x = 1;
    return Merge(a, b).covariance.diagonal.x - 1;
  };
  EXPECT_NEAR(gain(1), kSolidSpreadGain, 1e-5);
  EXPECT_NEAR(gain(1e-3f), kSpreadGain, 0.01);
}

TEST(MomentsTest, ComeBackFromTheirSplat) {
  SplatBatch cloud = Cloud(900);
  for (size_t i = 0; i < 600; ++i) {  // Discs, needles and balls have equal eigenvalues.
    Vec3f& log_scale = cloud.splats[i].gaussian.log_scale;
    log_scale = {log_scale.x, log_scale.x, i < 300 ? log_scale.x : log_scale.z};
  }
  for (const Moments& before : Unmerged(cloud).moments) {
    const Moments after = MomentsOf(SplatOf(before));
    const float tolerance = 1e-4f * Length(before.covariance.diagonal);
    ASSERT_LT(Length(after.covariance.diagonal - before.covariance.diagonal), tolerance);
    ASSERT_LT(Length(after.covariance.off_diagonal - before.covariance.off_diagonal), tolerance);
    ASSERT_NEAR(after.weight / before.weight, 1, 1e-4);
  }
}

TEST(PartnersTest, EveryInstructionSetFindsThePlainFormulasCheapest) {
  // Far from the origin, and more than two tiles.
  std::vector<Moments> nodes = Unmerged(Cloud(601, {3e4, -1e4, 5}, 0.01)).moments;
  MeasureVisibility(nodes);
  std::vector<uint32_t> order(nodes.size());
  std::iota(order.begin(), order.end(), 0);
  CurveSorter().Sort(nodes, order, 0);
  const int count = order.size();
  std::vector<double> least(count, kInfinity);
  for (int i = 0; i < count; ++i) {
    for (int j = Max(0, i - kPartnerWindow); j < Min(count, i + kPartnerWindow + 1); ++j) {
      if (j != i) least[i] = Min(least[i], PlainCost(nodes[order[i]], nodes[order[j]]));
    }
  }
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    std::vector<Choice> choices;
    hwy::SetSupportedTargetsForTest(target);
    ChoosePartners(nodes, order, choices);
    hwy::SetSupportedTargetsForTest(0);
    for (int i = 0; i < count; ++i) {
      const Moments& partner = nodes[order.at(i + choices[i].offset())];
      ASSERT_NEAR(choices[i].cost() / least[i], 1, 1e-3);
      ASSERT_NEAR(PlainCost(nodes[order[i]], partner) / least[i], 1, 1e-3);
    }
  }
}

TEST(CurveTest, AFarOutlierCostsTheRestNoLocality) {
  const auto median_step = [](const SplatBatch& batch) {
    const std::vector<Moments> nodes = Unmerged(batch).moments;
    std::vector<uint32_t> order(nodes.size());
    std::iota(order.begin(), order.end(), 0);
    CurveSorter().Sort(nodes, order, 1);
    std::vector<double> steps;
    for (size_t i = 1; i < order.size(); ++i) {
      steps.push_back(Length(nodes[order[i]].mean - nodes[order[i - 1]].mean));
    }
    std::ranges::sort(steps);
    return steps[steps.size() / 2];
  };
  // Neighbours are about 0.1 apart, and two splats taken at random about 1.3.
  EXPECT_LT(median_step(Cloud(8000)), 0.15);
  EXPECT_LT(median_step(Joined(Cloud(8000), {{Ball({1e9, 0, 0}, 1)}})), 0.15);
}

TEST(ClusterTest, TreesAreShallowEvenWhereNoChoiceIsMutual) {
  SplatBatch chain;
  for (int i = 0; i < 4096; ++i) chain.splats.push_back(Ball({std::pow(1.003, i), 0, 0}, 1e-4));
  for (const SplatBatch& batch : {chain, SplatBatch{std::vector(4096, Ball({0, 0, 0}, 1))}}) {
    Forest forest = Unmerged(batch);
    Clusterer().Cluster(forest, 1);
    ASSERT_EQ(forest.roots.size(), 1);
    ASSERT_EQ(forest.merges.size(), 4095);
    std::vector<int> heights(forest.inputs());
    for (const auto [a, b] : forest.merges) heights.push_back(1 + Max(heights[a], heights[b]));
    EXPECT_LE(heights.back(), 48);
  }
}

TEST(ClusterTest, ALargeOrContrastingSplatOutlastsItsNeighbours) {
  SplatBatch wall = Wall(40);
  for (Splat& splat : wall.splats) splat.gaussian.color = {0.1f, 0.1f, 0.1f};
  wall.splats[820].gaussian.color = {1, 1, 1};
  wall.splats.push_back(Ball({0.3, 0.3, 0}, 1, {0.1f, 0.1f, 0.1f}));
  Forest forest = Unmerged(wall);
  Clusterer().Cluster(forest, 400);
  EXPECT_EQ(std::ranges::count(forest.roots, 820), 1);
  EXPECT_EQ(std::ranges::count(forest.roots, 1600), 1);
}

}  // namespace
}  // namespace splatd
