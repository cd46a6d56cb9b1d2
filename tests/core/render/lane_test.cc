// A lane alone, given frames of several draws.

#include "core/render/draw_setup.h"
#include "tests/core/render/fixture.h"
#include "tests/support/flat_scene.h"

namespace splatd {
namespace {

class LaneTest : public RendererTest {
 protected:
  void Load(const SplatCloud& cloud) {
    ASSERT_OK_AND_ASSIGN(flat_, FlatScene::Build(cloud));
    device_ = NewDevice();
    ASSERT_OK_AND_ASSIGN(plan_, PlanMemory({.device_bytes = 256 * kMiB}, device_->needs()));
    ASSERT_OK(device_->Reserve(plan_));
    ASSERT_OK(device_->Apply(flat_.transfer, false));
  }

  DrawParams DrawOf(const View& view) const { return flat_.Draw(view); }

  // Numbers the draws' pages, and returns the last one's region.
  ExactPicture Draw(std::vector<DrawParams> draws, const Atlas& atlas) {
    for (uint32_t first = 0; DrawParams & draw : draws) {
      draw.view = &draw - draws.data();
      draw.first_page = first;
      first = draw.end_page += first;
    }
    Lane& lane = device_->lane(0);
    EXPECT_OK(lane.Start({.writes = flat_.writes,
                          .slots = flat_.slots,
                          .draws = draws,
                          .atlas = atlas,
                          .listing = Listing::kSelect,
                          .blend = BlendStep(),
                          .depth = DepthMode::kExpected,
                          .read_colors = true,
                          .read_depths = true}));
    const TaskResult result = lane.Finish().value();
    const DrawParams& last = draws.back();
    ExactPicture picture = {{last.region}, result.splats_in_view.back()};
    for (int y = 0; y < last.region.height; ++y) {
      const int first = (last.atlas_y * kBinHeight + y) * atlas.stride() + last.atlas_x * kBinWidth;
      const auto* const row = reinterpret_cast<const uint8_t*>(result.rgba + first);
      picture.rgba.insert(picture.rgba.end(), row, row + 4 * last.region.width);
      picture.depth.insert(picture.depth.end(), result.depths + first,
                           result.depths + first + last.region.width);
    }
    return picture;
  }

  FlatScene flat_;
  MemoryPlan plan_;
  std::unique_ptr<Device> device_;
};
INSTANTIATE_FOR_BACKENDS(LaneTest);

TEST_P(LaneTest, AViewIsTheSameWhereverItLiesInTheAtlas) {
  ASSERT_NO_FATAL_FAILURE(Load(RandomCloud({.sh_degree = 1})));
  const DrawParams alone = DrawOf(ViewFrom({1.5, -1, -3}, {0, 0, 0}, 150, 70));
  const ExactPicture expected = Draw({alone}, Atlas::Around(alone.region));
  AtlasPacker packer(plan_.live.exact_pixels);
  std::vector<DrawParams> draws = {DrawOf(ViewFrom({0, 0, 3}, {0, 0, 0}, 900, 33)),
                                   DrawOf(ViewFrom({3, 0, 0}, {0, 0, 0}, 130, 20)), alone};
  for (DrawParams& draw : draws) ASSERT_TRUE(packer.Add(draw));
  ASSERT_TRUE(draws.back().atlas_x > 0 && draws.back().atlas_y > 0);
  EXPECT_TRUE(SamePixels(Draw(draws, packer.atlas()), expected));
}

}  // namespace
}  // namespace splatd
