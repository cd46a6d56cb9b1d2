// What built scenes look like. Each limit sits just short of what the builder reaches, so that a
// change which loses quality or spends more splats fails here. Instruction sets round differently,
// and so choose other pairs to merge: a limit must hold for the worst of AVX-512, AVX2 and SSE4.

#include <algorithm>
#include <cmath>
#include <optional>

#include <numeric>

#include "tests/bench/quality.h"
#include "tests/core/hierarchy/inputs.h"
#include "tests/support/files.h"
#include "tests/support/pictures.h"
#include "tests/support/status.h"

namespace splatd {
namespace {

using testing::FieldsAre;
using testing::Gt;
using testing::Lt;

constexpr int kSide = 128;

struct Score {
  double decibels;
  uint64_t splats;
};

View Facing(Vec3d target, double distance, double fov = 50) {
  View view = {LookAt(target - Vec3d{0, 0, distance}, target, {0, -1, 0}, kSide, kSide, fov)};
  view.near = distance / 100;
  return view;
}

class PictureTest : public testing::Test {
 protected:
  void Build(const SplatBatch& splats, const BuildOptions& options = {}) {
    ASSERT_OK(BuildFrom(splats, dir_ / "scene.gsh", options));
    ASSERT_OK_AND_ASSIGN(
        meter_, QualityMeter::Open(dir_ / "scene.gsh", "cpu", {.device_bytes = 256 * kMiB}));
  }

  Shot Draw(const View& view) { return meter_.value().Draw(view).value(); }
  Image Truth(const View& view) { return meter_.value().Truth(view).value(); }

  Score Measure(const View& view) {
    const Image truth = Truth(view);
    const Shot shot = Draw(view);
    EXPECT_LT(Psnr(Image::Black(kSide, kSide, 3).span(), truth.span()), 20)
        << "it shows too little";
    return {Psnr(shot.image.span(), truth.span()), shot.splats_in_view};
  }

  // The wall looks as good, for as few splats, as it does alone and through a normal lens.
  void ExpectAsThePlainWall(const SplatBatch& extra, const View& view) {
    const SplatBatch wall = Wall(200);
    Build(wall);
    const Score plain = Measure(Facing({0, 0, 0}, 2));
    Build(Joined(wall, extra), {kLittleMemory});
    const Score score = Measure(view);
    // A fine pattern, at about one node for every eight pixels.
    EXPECT_GT(plain.decibels, 23.6);
    EXPECT_LT(plain.splats, 2400);
    EXPECT_GT(score.decibels, plain.decibels - 0.25);
    EXPECT_LT(score.splats, plain.splats * 1.1);
  }

  TempDir dir_;
  std::optional<QualityMeter> meter_;
};

// Guards the opacity and the filter of merged nodes, which must not thicken what is thin.
TEST_F(PictureTest, FromAfarItIsBetterThanTheFullSceneWithFewerSplats) {
  // As with foliage, the pixel filter thickens these splats at full detail.
  Build(Cloud(60000));
  View view = Facing({0, 0, 0}, 6);
  view.tau = 0.6f;
  const Score cut = Measure(view);
  view.tau = 0;
  const Score full = Measure(view);
  EXPECT_GT(cut.decibels, full.decibels + 1);
  EXPECT_LT(cut.splats, full.splats * 0.29);
}

// Guards the weighting by visibility. Without it, this view takes four times as many splats.
TEST_F(PictureTest, WhatIsHiddenTakesFewSplats) {
  SplatBatch bush = Cloud(60000);
  for (Splat& splat : bush.splats) {
    const bool core = MaxComponent(Abs(splat.position)) < 0.8;
    splat = Ball(splat.position, 0.03, splat.gaussian.color * (core ? 0.3f : 1));
  }
  Build(bush);
  const Score score = Measure(Facing({0, 0, 0}, 6));
  EXPECT_GT(score.decibels, 28.3);
  EXPECT_LT(score.splats, 9000);
}

// Guards kSolidSpreadGain. The background is black, so a crack is a dark pixel.
TEST_F(PictureTest, AWallOneSplatThickHasNoCracks) {
  Build(PlainWall(200, {0, 0, 0}, {1, 1, 1}));
  const auto darkest = [&](float tau) {
    View view = Facing({0, 0, 0}, 2);
    view.tau = tau;
    const Image middle = SelectChannels(Draw(view).image.span().Crop({16, 16, 96, 96}), 0, 1);
    std::vector<uint8_t> levels = middle.pixels;
    std::ranges::sort(levels);
    return levels[levels.size() / 100];
  };
  EXPECT_GT(darkest(kDefaultTau), 195);
  EXPECT_GT(darkest(3), 190);
}

// Guards morphing, and that errors are spread out so that nodes do not all open at once.
TEST_F(PictureTest, NothingPopsAsTauFalls) {
  Build(Wall(150));
  View view = Facing({0, 0, 0}, 2);
  view.tau = 3;
  ASSERT_OK_AND_ASSIGN(const Pops morphing, meter_.value().Sweep(view, 80));
  view.morph = false;
  ASSERT_OK_AND_ASSIGN(const Pops switching, meter_.value().Sweep(view, 80));
  EXPECT_LT(morphing.unevenness, 1.12);
  EXPECT_LT(5 * morphing.largest_change, switching.largest_change);
}

// Guards the joining of buckets: nodes at a border must wait for their neighbours across it.
TEST_F(PictureTest, SmallBucketsLeaveNoSeam) {
  // Borders are planes across the wall, so a seam would be a row or column that stands out.
  const auto worst_line = [&](float tau) {
    View view = Facing({0, 0, 0}, 2);
    view.tau = tau;
    const Image truth = Truth(view), image = Draw(view).image;
    double worst = kInfinity;
    for (int i = 0; i < kSide; i += 2) {
      for (const Rect line : {Rect{i, 0, 2, kSide}, Rect{0, i, kSide, 2}}) {
        worst = Min(worst, Psnr(image.span().Crop(line), truth.span().Crop(line)));
      }
    }
    return worst;
  };
  const SplatBatch wall = Wall(300);
  Build(wall);  // In one bucket.
  const double fine = worst_line(kDefaultTau), coarse = worst_line(2);
  Build(wall, {kLittleMemory});  // In 32.
  EXPECT_GT(worst_line(kDefaultTau), fine - 0.75);
  EXPECT_GT(worst_line(2), coarse - 0.75);
}

// Guards that a root which is a leaf gets none of the corrections of a merged node.
TEST_F(PictureTest, OneSplat) {
  Build({{Ball({1, 2, 3}, 0.4)}});
  EXPECT_THAT(Measure(Facing({1, 2, 3}, 2)), FieldsAre(Gt(60), 1));
}

// Guards kStackingCost: at no cost they would all become one soft blob.
TEST_F(PictureTest, IdenticalSplatsStayASolidDisc) {
  Build({std::vector(20000, Ball({0, 0, 0}, 0.1))});
  EXPECT_GT(Measure(Facing({0, 0, 0}, 1)).decibels, 29.5);
}

// Guards thin things, such as poles and wires: a few long nodes, no fatter than the line.
TEST_F(PictureTest, ALine) {
  SplatBatch line;
  for (int i = -5000; i < 5000; ++i) {
    line.splats.push_back(Ball({i * 2e-4, 0, 0}, 0.05, {1, 1, 1}, 0.02f));
  }
  Build(line);
  EXPECT_THAT(Measure(Facing({0, 0, 0}, 3)), FieldsAre(Gt(26.3), Lt(45)));
}

// Guards specks.h: a converted point cloud must not fade as it merges.
TEST_F(PictureTest, SpecksAreAboutAsBrightAsAtFullDetail) {
  const auto brightness = [&](View view, float tau) {
    view.tau = tau;
    const Image image = Draw(view).image;
    return std::accumulate(image.pixels.begin(), image.pixels.end(), 0.0);
  };
  SplatBatch scattered = Cloud(6400);
  for (Splat& splat : scattered.splats) splat.position.z = 0;
  for (SplatBatch specks : {Wall(80), scattered}) {
    for (Splat& splat : specks.splats) splat = Ball(splat.position, 1e-5, splat.gaussian.color);
    Build(specks);
    // The gaps are from 3.4 pixels down to a fifth of one.
    for (const double distance : {1, 2, 4, 8, 16}) {
      const View view = Facing({0, 0, 0}, distance);
      EXPECT_NEAR(brightness(view, kDefaultTau) / brightness(view, 0), 1, 0.25) << distance;
    }
    EXPECT_LT(Draw(Facing({0, 0, 0}, 16)).splats_in_view, specks.splats.size() / 50);
  }
}

// Guards that outliers stretch neither the buckets, the curve nor the pictures of visibility.h.
TEST_F(PictureTest, FarFloatersChangeNothingNearby) {
  SplatBatch floaters = Cloud(20, {0, 0, 0}, 4000);
  for (Splat& splat : floaters.splats) splat = Ball(splat.position, 1);
  ExpectAsThePlainWall(floaters, Facing({0, 0, 0}, 2));
}

// Guards that huge splats neither swallow small ones nor count as hiding them.
TEST_F(PictureTest, SkySplatsAsLargeAsTheScene) {
  SplatBatch sky;
  for (int i = 0; i < 12; ++i) {
    sky.splats.push_back(
        Ball({2 * std::cos(i), 2 * std::sin(i), 0.5 + i * 0.1}, 2, {0.08f * i, 0.5f, 1}));
  }
  ExpectAsThePlainWall(sky, Facing({0, 0, 0}, 2));
}

// Guards that the cut goes by pixels, and not by distance alone.
TEST_F(PictureTest, ATwoDegreeLens) {
  // From where it frames as much of the wall.
  const double distance = 2 * std::tan(25 * M_PI / 180) / std::tan(M_PI / 180);
  ExpectAsThePlainWall({}, Facing({0, 0, 0}, distance, 2));
}

// Guards the pages' origins, without which fp32 would scatter these splats.
TEST_F(PictureTest, MillimetresAtBothEndsOfTenKilometres) {
  Build(Wall(60, {0, 0, 0}, 0.06));
  const Image truth = Truth(Facing({0, 0, 0}, 0.03));
  const Vec3d ends[] = {{-5000.1, 0.3, 7}, {5000.7, 0, 0.1}};
  Build(Joined(Wall(60, ends[0], 0.06), Wall(60, ends[1], 0.06)));
  for (const Vec3d end : ends) {
    EXPECT_GT(Psnr(Draw(Facing(end, 0.03)).image.span(), truth.span()), 48);
  }
}

}  // namespace
}  // namespace splatd
