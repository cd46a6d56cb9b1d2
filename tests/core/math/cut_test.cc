#include "core/math/cut.h"

#include <gtest/gtest.h>

#include <vector>

#include "core/math/projection.h"
#include "core/render/draw_setup.h"
#include "tests/core/math/arena_bytes.h"
#include "tests/core/math/dice.h"
#include "tests/support/sensors.h"

namespace splatd {
namespace {

// From narrow to very wide, off-centre, and far from the origin.
View RandomView(Dice& dice) {
  const Vec3d eye = dice.Vector(-1, 1).As<double>() * dice.Size(1, 1e7f);
  View view = {.camera = LookAt(eye, eye + dice.Vector(-1, 1).As<double>(), {0, -1, 0}, 256, 160,
                                dice.Between(10, 140)),
               .tau = 0,
               .near = dice.Size(0.01f, 1)};
  view.camera.cx += dice.Between(-100, 100);
  view.camera.fy *= dice.Between(0.7f, 1.4f);
  return view;
}

// A page of one splat is the hardest case, as its bounds have nothing to spare.
struct LoneSplat {
  // In or near a pinhole's view.
  static LoneSplat Before(Dice& dice, const Camera& camera) {
    const double z = dice.Size(0.005f, 50), size = z / camera.fx * dice.Size(0.01f, 60);
    const Vec3d seen = {(dice.Between(-200, 456) - camera.cx) / camera.fx * z,
                        (dice.Between(-200, 360) - camera.cy) / camera.fy * z, z};
    return {dice, camera, seen, size};
  }

  LoneSplat(Dice& dice, const Camera& camera, Vec3d seen, double size) {
    const Vec3f offset = dice.Vector(-3, 3);
    const float log_size = std::log(size);
    const Page page = {.origin = camera.position + camera.rotation * seen - offset.As<double>(),
                       .rows = {{offset,
                                 {dice.Vector(log_size - 2, log_size), dice.Rotation(),
                                  dice.Size(0.01f, kMaxOpacity)}}}};
    const EncodedPage encoded = EncodePage(page, {});
    bounds = encoded.ref.bounds;
    bytes = ArenaBytes(encoded, {}, {});
  }

  bool Project(const DrawParams& draw, Projected& out, bool echo = false) const {
    return PageProjector(draw, bytes.data(), draw.NumberOf(0, echo)).Project(0, /*share=*/1, out);
  }

  PageBounds bounds;
  std::vector<std::byte> bytes;
};

DrawParams DrawOf(const View& view) {
  return DrawParamsOf(view, {0, {.bulk = {{0, 0, 0}, {1, 1, 1}}}, {}});
}

TEST(InViewTest, NeverCullsAPageThatWouldBeDrawn) {
  Dice dice;
  int drawn = 0, culled = 0;
  for (int i = 0; i < 20000; ++i) {
    const View view = RandomView(dice);
    DrawParams draw = DrawOf(view);
    if (i % 2 == 1) Narrow(draw, view, {kBinWidth, kBinHeight, 2 * kBinWidth, kBinHeight}, {});
    const LoneSplat splat = LoneSplat::Before(dice, view.camera);
    Projected projected;
    const bool projects = splat.Project(draw, projected);
    const bool in_view = InView(splat.bounds, draw.viewpoint);
    ASSERT_TRUE(in_view || !projects) << i;
    drawn += projects;
    culled += !in_view;
  }
  EXPECT_GT(drawn, 1000);
  EXPECT_GT(culled, 10000);
}

TEST(InViewTest, NorThroughAnyOtherLensStillOrRolling) {
  Dice dice;
  for (const auto& [name, lens] : EveryLens(256, 160)) {
    int drawn = 0, culled = 0, tried = 0;
    for (int i = 0; i < 60; ++i) {
      View view = RandomView(dice);
      view.camera = PlacedAt(lens, view.camera);
      if (i % 3 == 0) {
        view.camera = Rolling(view.camera, dice.Vector(-1, 1).As<double>() * dice.Size(0.001f, 1),
                              dice.Size(0.001f, 0.5f));
      }
      DrawParams draw = DrawOf(view);
      const Rect bin = {i / 2 % 4 * kBinWidth, i / 8 % 5 * kBinHeight, kBinWidth, kBinHeight};
      if (i % 2 == 1) Narrow(draw, view, bin, {0, BlendOrder(DepthKey(dice.Size(1, 100)), 0)});
      for (int k = 0; k < 100; ++k, ++tried) {
        const Vec3d seen = dice.Vector(-1, 1).As<double>() * dice.Size(0.05f, 50);
        const LoneSplat splat(dice, view.camera, seen, Length(seen) * dice.Size(0.0005f, 0.5f));
        Projected projected;
        const bool echoes = draw.copies() > 1 && splat.Project(draw, projected, true);
        const bool projects = echoes || splat.Project(draw, projected);
        const bool in_view = InView(splat.bounds, draw.viewpoint);
        ASSERT_TRUE(in_view || !projects) << name << " " << i << " " << k;
        ASSERT_TRUE(MayEcho(splat.bounds, draw) || !echoes) << name << " " << i << " " << k;
        drawn += projects;
        culled += !in_view;
      }
    }
    EXPECT_GT(drawn, tried / 50) << name;
    EXPECT_GT(culled, tried / 6) << name;
  }
}

TEST(ProjectTest, TheBoxOfBinsHoldsEveryCellOfTheFootprint) {
  Dice dice;
  int bins_hit = 0;
  for (int i = 0; i < 5000; ++i) {
    const View view = RandomView(dice);
    const DrawParams draw = DrawOf(view);
    Projected projected;
    if (!LoneSplat::Before(dice, view.camera).Project(draw, projected)) continue;
    // The footprint has its opacity as a half, which may be this much too high.
    Footprint footprint = projected.footprint;
    footprint.blue_opacity = PackHalves(0, footprint.log2_opacity() - 0x1p-8f);
    const BinBox box = projected.bins;
    for (int y = 0; y < draw.bins_down(); ++y) {
      for (int x = 0; x < draw.bins_across(); ++x) {
        if (CellMask(footprint, x * kBinWidth, y * kBinHeight) == 0) continue;
        ASSERT_TRUE(x >= box.left && x <= box.right && y >= box.top && y <= box.bottom) << i;
        ++bins_hit;
      }
    }
  }
  EXPECT_GT(bins_hit, 1000);
}

// Each entry is tried at the very tau at which its page is no longer wanted.
TEST(PageErrorTest, NoEntryOpensInAPageThatIsNotWanted) {
  Dice dice;
  int tight = 0;
  for (int i = 0; i < 20000; ++i) {
    const Viewpoint from = DrawOf(RandomView(dice)).viewpoint;
    const float distance = dice.Size(1e-2f, 1e5f);
    const Vec3d place = from.position + (dice.Vector(-1, 1) * distance).As<double>();
    Page page = {.origin = place + (dice.Vector(-1, 1) * distance).As<double>(),
                 .parent_origin = place + (dice.Vector(-1, 1) * distance).As<double>(),
                 .entries = 1};
    const PageRow entry = {.position = (place - page.parent_origin).As<float>(),
                           .error = dice.Size(1e-5f, 10),
                           .radius = distance * dice.Size(1e-3f, 2)};
    page.rows = {entry, {.position = (place - page.origin).As<float>(), .parent = 0}};
    const EncodedPage encoded = EncodePage(page, {});

    const float tau = PageError(encoded.ref.bounds, from);
    if (tau == kInfinity) continue;
    const DrawParams draw = {.tau_over_focal = tau / from.focal, .viewpoint = from};
    const std::vector<std::byte> bytes = ArenaBytes(encoded, {}, {});
    const float slack = PageProjector(draw, bytes.data(), 0).SlackOf(0);
    ASSERT_GE(slack, 1) << i;
    tight += slack < 1.01f;
  }
  EXPECT_GT(tight, 15000);
}

// A chain of nested nodes and a leaf. If `split`, the last node's children are in a missing page.
std::vector<std::byte> RandomChain(Dice& dice, uint16_t inner, bool split) {
  Page page = {.inner = inner, .rows = std::vector<PageRow>(inner + (split ? 0 : 1))};
  float radius = 0, error = 1e-3f;
  for (int i = page.rows.size() - 1; i >= 0; --i) {
    PageRow& row = page.rows[i];
    if (i > 0) row.parent = i - 1;
    if (i >= inner) continue;
    const Vec3f step = dice.Vector(-0.1f, 0.1f);
    row.position = i + 1U < page.rows.size() ? page.rows[i + 1].position + step : step;
    row.radius = radius = RoundUpBound(1.001f * (radius + Length(step)));
    row.error = error = RoundUpBound(error * dice.Between(1, 1.5f));
  }
  if (split) page.rows.back().child_page = 0;
  return ArenaBytes(EncodePage(page, {}), {}, {});
}

TEST(OpennessTest, SharesFromTheRootToALeafAreNeverNegativeAndSumToOne) {
  constexpr uint16_t kInner = 8;
  Dice dice;
  int morphing = 0;
  for (int i = 0; i < 4000; ++i) {
    const bool morph = i % 2 == 0, split = i % 3 == 0;
    const std::vector<std::byte> bytes = RandomChain(dice, kInner, split);
    const DrawParams draw = {.tau_over_focal = dice.Size(1e-4f, 1e-2f),
                             .morph = morph,
                             .viewpoint = {.position = dice.Vector(-3, 3).As<double>()}};
    const PageProjector projector(draw, bytes.data(), 0);
    float openness[kInner];
    for (uint32_t row = 0; row < kInner; ++row) openness[row] = projector.OpennessOf(row);

    float sum = 0;
    int drawn = 0;
    for (uint32_t row = 0; row < projector.page().shape().rows(); ++row) {
      const float share = projector.Share(row, openness, /*resident=*/0);
      ASSERT_GE(share, 0) << i;
      sum += share;
      drawn += share > 0 ? 1 : 0;
    }
    ASSERT_NEAR(sum, 1, 1e-6) << i;
    ASSERT_TRUE(morph || drawn == 1) << i;
    morphing += drawn > 1;
  }
  EXPECT_GT(morphing, 200);
}

TEST(OpennessTest, RisesWithoutAJumpAcrossTheBand) {
  EXPECT_EQ(Openness(1, true), 0);
  EXPECT_NEAR(Openness(std::nextafter(1.0f, 0.0f), true), 0, 1e-5);
  EXPECT_FLOAT_EQ(Openness(1 - kMorphBand / 2, true), 0.5);
  EXPECT_FLOAT_EQ(Openness(1 - kMorphBand, true), 1);
  EXPECT_EQ(Openness(0, true), 1);
  EXPECT_EQ(Openness(NAN, true), 0);
}

}  // namespace
}  // namespace splatd
