// Projection on SIMD vectors, against the same arithmetic on plain floats, as the GPU runs it.

#include "core/cpu/footprints.h"

#include <cmath>
#include <vector>

#include "core/render/draw_setup.h"
#include "tests/core/cpu/instruction_sets.h"
#include "tests/support/flat_scene.h"
#include "tests/support/sensors.h"
#include "tests/support/status.h"

namespace splatd::cpu {
namespace {

bool Alike(const Projected& p, const Projected& q) {
  const Footprint &f = p.footprint, &g = q.footprint;
  const auto near = [](float a, float b, float by) { return std::abs(a - b) <= by; };
  const float shape = 0.002f * (g.a + g.c);
  return near(f.x, g.x, 0.01f) && near(f.y, g.y, 0.01f) && near(f.a, g.a, shape) &&
         near(f.b, g.b, shape) && near(f.c, g.c, shape) && near(f.depth, g.depth, 1e-5f) &&
         MaxComponent(Abs(f.color() - g.color())) < 0.003f &&
         near(f.log2_opacity(), g.log2_opacity(), 0.01f) && p.bins == q.bins &&
         p.depth_key == DepthKey(f.depth) && p.counted == q.counted;
}

class FootprintsTest : public testing::Test {
 protected:
  void Load(int sh_degree, Precision precision) {
    const SplatCloud cloud = RandomCloud({.splats = 2000, .sh_degree = sh_degree});
    ASSERT_OK_AND_ASSIGN(
        scene_, FlatScene::Build(cloud, precision, {precision, static_cast<uint8_t>(sh_degree)}));
    arena_.resize(scene_.arena_bytes / sizeof(Word));
    Compress(scene_.transfer.uploads, reinterpret_cast<std::byte*>(arena_.data()));
  }

  // Each node of the cut is projected plainly, alone in a vector, and among the rest of its page.
  void ExpectRight(const DrawParams& draw) {
    int seen = 0, wrong = 0;
    for (const SlotWrite& write : scene_.writes) {
      const auto* bytes = reinterpret_cast<const std::byte*>(arena_.data()) + write.value.offset();
      const PageProjector projector(draw, bytes, write.value.page);
      const PageShape shape = projector.page().shape();
      std::vector<float> openness(shape.parents());
      for (uint32_t row = 0; row < shape.parents(); ++row) {
        openness[row] = projector.OpennessOf(row);
      }

      PageCut all;
      std::vector<Footprint> singly;
      for (uint32_t row = shape.entries; row < shape.rows(); ++row) {
        const float share = projector.Share(row, openness.data(), ~0U);
        if (!(share > 0)) continue;
        all.rows[all.count] = row;
        all.shares[all.count++] = share;
        Projected plain, alone;
        const bool expected = projector.Project(row, share, plain);
        const bool kept =
            ProjectCut(projector, {1, {static_cast<uint16_t>(row)}, {share}}, &alone) == 1;
        if (kept) singly.push_back(alone.footprint);
        seen += expected ? 1 : 0;
        wrong += kept == expected && (!kept || Alike(alone, plain)) ? 0 : 1;
      }
      std::vector<Projected> together(all.count);
      together.resize(ProjectCut(projector, all, together.data()));
      EXPECT_TRUE(std::ranges::equal(together, singly, {}, &Projected::footprint));
    }
    EXPECT_GT(seen, 100);
    EXPECT_LE(wrong, 1);  // Rounding may take an edge to another pixel.
  }

  FlatScene scene_;
  std::vector<Word> arena_;
  View view_ = ViewFrom({0.4, -0.5, -1.2}, {0, 0, 0}, 300, 200);
};

TEST_F(FootprintsTest, AreRightInEveryFormat) {
  for (const Precision precision : {Precision::kHalf, Precision::kFull, Precision::kCompact}) {
    for (int degree = 0; degree <= kMaxShDegree; ++degree) {
      SCOPED_TRACE(testing::Message() << "SH degree " << degree);
      ASSERT_NO_FATAL_FAILURE(Load(degree, precision));
      ForEachInstructionSet([&] { ExpectRight(scene_.Draw(view_)); });
    }
  }
}

TEST_F(FootprintsTest, AreRightForMergedAndAntialiasedSplats) {
  ASSERT_NO_FATAL_FAILURE(Load(1, Precision::kHalf));
  view_.tau = 12;
  DrawParams draw = scene_.Draw(view_);
  ForEachInstructionSet([&] { ExpectRight(draw); });
  draw.antialiased = true;
  ForEachInstructionSet([&] { ExpectRight(draw); });
}

TEST_F(FootprintsTest, AreRightThroughEveryLens) {
  ASSERT_NO_FATAL_FAILURE(Load(0, Precision::kHalf));
  for (const auto& [name, lens] : EveryLens(300, 200)) {
    SCOPED_TRACE(name);
    view_.camera = Rolling(PlacedAt(lens, view_.camera), {0.002, 0, 0.001}, 0.01);
    view_.near = 0.2f;
    ForEachInstructionSet([&] { ExpectRight(scene_.Draw(view_)); });
  }
}

TEST_F(FootprintsTest, KeepToARegionAndASlab) {
  ASSERT_NO_FATAL_FAILURE(Load(0, Precision::kHalf));
  DrawParams draw = scene_.Draw(view_);
  draw.counted = {70, 40, 100, 100};
  Narrow(draw, view_, {64, 32, 150, 128},
         {BlendOrder(DepthKey(0.9f), 0), BlendOrder(DepthKey(1.8f), 0)});
  ForEachInstructionSet([&] { ExpectRight(draw); });
}

}  // namespace
}  // namespace splatd::cpu
