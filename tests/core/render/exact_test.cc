// Exact renders: right by the scalar judge, and the same however the work is cut up.

#include <array>
#include <cmath>

#include "tests/core/render/fixture.h"

namespace splatd {
namespace {

using absl::StatusCode;

class ExactTest : public RendererTest {
 protected:
  void ExpectRight(const TestScene& scene, const View& view) {
    const ExactPicture picture = Exact(view);
    EXPECT_TRUE(Alike(picture, RenderScalar(scene.cloud, view)));
    const double expected = CountSplatsInView(scene.cloud, view);
    EXPECT_GT(expected, 0);
    EXPECT_NEAR(picture.splats_in_view, expected, 1 + expected / 200);
  }
};
INSTANTIATE_FOR_BACKENDS(ExactTest);

ExactPicture Cropped(const ExactPicture& whole, const Rect& rect) {
  const std::vector<uint8_t> rgba = SelectChannels(SpanOf(whole).Crop(rect), 0, 4).pixels;
  ExactPicture part = {{rect, {rgba.begin(), rgba.end()}}};
  for (int y = rect.y; y < rect.bottom() && !whole.depth.empty(); ++y) {
    const auto row = whole.depth.begin() + y * whole.rect.width;
    part.depth.insert(part.depth.end(), row + rect.x, row + rect.right());
  }
  return part;
}

// The mean colour of each square of this side.
Image Shrunk(ImageSpan from, int side) {
  Image image = Image::Black(from.width / side, from.height / side, 3);
  for (size_t i = 0; i < image.pixels.size(); ++i) {
    const int x = i / 3 % image.width * side, y = i / 3 / image.width * side;
    int sum = 0;
    for (int k = 0; k < side * side; ++k) sum += from.at(x + k % side, y + k / side)[i % 3];
    image.pixels[i] = sum / (side * side);
  }
  return image;
}

TEST_P(ExactTest, DrawsEachDegreeAndPrecision) {
  for (const Precision precision : {Precision::kHalf, Precision::kFull, Precision::kCompact}) {
    ASSERT_OK(Start(Cube().file, {.device_bytes = 64 * kMiB, .precision = precision}));
    for (int degree = 0; degree <= kMaxShDegree; ++degree) {
      SCOPED_TRACE(testing::Message() << "degree " << degree);
      const TestScene scene =
          TestScene::Of(RandomCloud({.splats = 1500, .sh_degree = degree}), precision);
      ASSERT_OK_AND_ASSIGN(scene_, driver_->AddScene(scene.file));
      ExpectRight(scene, kCubeView);
    }
  }
}

TEST_P(ExactTest, KeepsLessOfASceneThanItsFileHas) {
  TestScene scene = TestScene::Of(RandomCloud({.sh_degree = 3}), Precision::kFull);
  ASSERT_OK(Start(scene.file, {.device_bytes = 64 * kMiB, .max_sh_degree = 1}));
  for (size_t i = 0; i < scene.cloud.sh.size(); ++i) {
    if (static_cast<int>(i % ShValues(3)) >= ShValues(1)) scene.cloud.sh[i] = 0;
  }
  ExpectRight(scene, kCubeView);
  EXPECT_LT(driver_->stats().arena_used_bytes, scene.file->info().bytes / 3);
}

TEST_P(ExactTest, DrawsAnAntialiasedScene) {
  SplatCloud cloud = RandomCloud({});
  const View view = ViewFrom({3, -2, -9});
  const Picture plain = RenderScalar(cloud, view);
  cloud.antialiased = true;
  const TestScene scene = TestScene::Of(cloud);
  ASSERT_OK(Start(scene.file));
  ExpectRight(scene, view);
  EXPECT_FALSE(Alike(Exact(view), plain));
}

TEST_P(ExactTest, DrawsASceneThroughItsOwnPixelFilter) {
  SplatCloud cloud = RandomCloud({});
  const View view = ViewFrom({3, -2, -9});
  const Picture usual = RenderScalar(cloud, view);
  cloud.filter_variance = 0.1f;
  const TestScene scene = TestScene::Of(cloud);
  ASSERT_OK(Start(scene.file));
  ExpectRight(scene, view);
  EXPECT_FALSE(Alike(Exact(view), usual));
}

TEST_P(ExactTest, DrawsOddSizes) {
  ASSERT_OK(Start(Cube().file));
  for (const auto& [width, height] :
       {std::pair(1, 1), {17, 15}, {65, 33}, {kMaxImageSide, 1}, {1, kMaxImageSide}}) {
    SCOPED_TRACE(testing::Message() << width << "x" << height);
    View view = kCubeView;
    view.camera = Resized(view.camera, width, height);
    ExpectRight(Cube(), view);
  }
}

// The judge would take long over every pixel, so it takes a strip along each edge and the middle.
TEST_P(ExactTest, DrawsLargeSizes) {
  const TestScene scene = TestScene::Of(RandomCloud({.splats = 40}));
  ASSERT_OK(Start(scene.file, {.device_bytes = 512 * kMiB}));
  for (const auto& [w, h] : {std::pair(1921, 1081), {7680, 4320}}) {
    const View view = ViewFrom({0.3, -0.2, -1.6}, {0, 0, 0}, w, h);
    const ExactPicture picture = Exact(view);
    ASSERT_EQ(picture.rect, Rect(0, 0, w, h));
    for (const Rect strip : {Rect(0, 0, w, 3), Rect(0, h / 2 - 40, w, 80), Rect(0, h - 3, w, 3),
                             Rect(0, 0, 3, h), Rect(w / 2 - 40, 0, 80, h), Rect(w - 3, 0, 3, h)}) {
      EXPECT_TRUE(Alike(Cropped(picture, strip), RenderScalar(scene.cloud, view, strip)))
          << w << "x" << h << " at " << strip.x << ", " << strip.y;
    }
  }
}

TEST_P(ExactTest, DrawsAnEmptyViewAsItsBackground) {
  ASSERT_OK(Start(Cube().file));
  View view = ViewFrom({0, 0, -5}, {0, 0, -9}, 17, 15);
  view.background = {1, 0.2f, 0};
  const ExactPicture picture = Exact(view, DepthMode::kExpected);
  EXPECT_EQ(picture.splats_in_view, 0);
  EXPECT_EQ(picture.depth, PixelVector<float>(17 * 15, 0));
  ASSERT_EQ(picture.rgba.size(), 17 * 15 * 4);
  for (size_t i = 0; i < picture.rgba.size(); ++i) {
    ASSERT_EQ(picture.rgba[i], (std::array{255, 51, 0, 0})[i % 4]);
  }
}

TEST_P(ExactTest, HonoursEveryPartOfAView) {
  ASSERT_OK(Start(Cube().file));
  const std::pair<const char*, void (*)(View&)> changes[] = {
      {"fx != fy", [](View& v) { v.camera.fx *= 1.7; }},
      {"off centre", [](View& v) { v.camera.cx = 31.25, v.camera.cy = 80.5; }},
      {"outside", [](View& v) { v.camera.cx = -20, v.camera.cy = 110; }},
      {"inside the scene", [](View& v) { v.camera.position = {0.1, 0.2, -0.3}; }},
      {"wide", [](View& v) { v.camera.fx = v.camera.fy = 25, v.camera.position = {0, 0, -1}; }},
      {"near and far", [](View& v) { v.near = 3.2f, v.far = 3.7f; }},
      {"background", [](View& v) { v.background = {0.2f, 1, 0.5f}; }}};
  for (const auto& [name, change] : changes) {
    SCOPED_TRACE(name);
    View view = kCubeView;
    change(view);
    ExpectRight(Cube(), view);
  }
}

TEST_P(ExactTest, DrawsASceneFarFromTheOrigin) {
  constexpr Vec3d kFar = {4e6, -3e5, 6e6};
  SplatCloud cloud = RandomCloud({});
  for (Splat& splat : cloud.splats) splat.position += kFar;
  const TestScene scene = TestScene::Of(cloud);
  ASSERT_OK(Start(scene.file));
  ExpectRight(scene, ViewFrom(kFar + Vec3d{1.5, -1, -3}, kFar));
}

TEST_P(ExactTest, DrawsBothKindsOfDepth) {
  ASSERT_OK(Start(Cube().file));
  for (const DepthMode mode : {DepthMode::kCenter, DepthMode::kExpected}) {
    const ExactPicture picture = Exact(kCubeView, mode);
    const Picture judged = RenderScalar(Cube().cloud, kCubeView, mode);
    EXPECT_EQ(picture.rgba, Exact(kCubeView).rgba);
    ASSERT_EQ(picture.depth.size(), judged.depth.size());
    // Where a splat is right at a threshold, rounding decides whether it counts.
    int covered = 0, wrong = 0;
    for (size_t i = 0; i < judged.depth.size(); ++i) {
      covered += judged.depth[i] > 0 ? 1 : 0;
      wrong += std::fabs(picture.depth[i] - judged.depth[i]) <= 0.01f ? 0 : 1;
    }
    EXPECT_GT(covered, 4000);
    EXPECT_LT(wrong, covered / 100);
  }
}

TEST_P(ExactTest, CropsAreThePixelsOfTheWholeView) {
  ASSERT_OK(Start(Cube().file));
  const ExactPicture whole = Exact(kCubeView, DepthMode::kMedian);
  uint64_t splats = 0;
  for (const Rect rect :
       {Rect(0, 0, 71, 45), Rect(71, 0, 89, 45), Rect(0, 45, 159, 51), Rect(159, 45, 1, 51)}) {
    const ExactPicture part = Exact(kCubeView, DepthMode::kMedian, rect);
    EXPECT_EQ(part.rgba, Cropped(whole, rect).rgba);
    EXPECT_EQ(part.depth, Cropped(whole, rect).depth);
    splats += part.splats_in_view;
  }
  EXPECT_EQ(splats, whole.splats_in_view);
}

TEST_P(ExactTest, ATinyPairBufferChangesNoPixel) {
  ASSERT_OK(Start(Cube().file));
  const ExactPicture median = Exact(kCubeView, DepthMode::kMedian);
  const ExactPicture expected = Exact(kCubeView, DepthMode::kExpected);
  ASSERT_OK(Start(Cube().file, {.device_bytes = 64 * kMiB, .pairs_per_round = 97}));
  EXPECT_TRUE(SamePixels(Exact(kCubeView, DepthMode::kMedian), median));
  EXPECT_TRUE(SamePixels(Exact(kCubeView, DepthMode::kExpected), expected));
  Converge(kCubeView);
  EXPECT_TRUE(SamePixels(canvas_, SelectChannels(SpanOf(median), 0, 3)));
}

TEST_P(ExactTest, ATinyBudgetChangesNoPixel) {
  View coarse = kGroundView;
  coarse.tau = 0.5f;
  // So far off that one bin has more splats than the list holds, and is drawn in slabs.
  const View distant = ViewFrom({0, -9, -9}, {0, 0, 0}, 64, 32);
  const View views[] = {kGroundView, coarse, distant};

  ASSERT_OK(Start(Ground().file));
  ExpectRight(Ground(), kGroundView);
  std::vector<ExactPicture> roomy;
  for (const View& view : views) roomy.push_back(Exact(view, DepthMode::kExpected));
  const uint64_t scene_bytes = driver_->stats().arena_used_bytes;

  ASSERT_OK(Start(Ground().file, TightBudgets()));
  ASSERT_LT(renderer().plan().arena_bytes, scene_bytes / 3);
  ASSERT_LT(renderer().plan().exact.splats, roomy.back().splats_in_view);
  for (size_t i = 0; i < roomy.size(); ++i) {
    EXPECT_TRUE(SamePixels(Exact(views[i], DepthMode::kExpected), roomy[i])) << i;
  }
  EXPECT_GT(driver_->stats().pages_evicted, 0);
  EXPECT_EQ(driver_->stats().pinned_pages, 0);
  EXPECT_LE(renderer().stats().device_bytes, TightBudgets().device_bytes);
}

TEST_P(ExactTest, SplatsAtOneDepthKeepTheirOrderInAnyBudget) {
  SplatCloud cloud = RandomCloud({.splats = 50000});
  for (Splat& splat : cloud.splats) {
    splat.position.z = 0;
    splat.gaussian.opacity *= 0.1f;
  }
  const TestScene scene = TestScene::Of(cloud);
  const View view = ViewFrom({0, 0, -2.5}, {0, 0, 0}, 64, 32);
  ASSERT_OK(Start(scene.file));
  const ExactPicture roomy = Exact(view);
  ASSERT_OK_AND_ASSIGN(const SplatCloud by_page, ReadLeaves(*scene.file));
  EXPECT_TRUE(Alike(roomy, RenderScalar(by_page, view)));

  ASSERT_OK(Start(scene.file, Least({})));
  ASSERT_LT(renderer().plan().exact.splats, roomy.splats_in_view);
  EXPECT_TRUE(SamePixels(Exact(view), roomy));
}

TEST_P(ExactTest, OtherWorkBetweenItsStepsChangesNoPixel) {
  ASSERT_OK(Start(Ground().file, TightBudgets()));
  const View views[] = {GroundCorner(0), GroundCorner(3)};
  const ExactPicture alone[] = {Exact(views[0]), Exact(views[1])};
  Converge(GroundCorner(1));

  std::unique_ptr<ExactRender> renders[2];
  for (int i = 0; i < 2; ++i) {
    ASSERT_OK_AND_ASSIGN(renders[i], driver_->Start(scene_, views[i]));
  }
  for (int step = 0, done = 0; done < 2; ++step) {
    ASSERT_LT(step, 100000);
    if (live_->CanStart(160, 96)) {
      ASSERT_OK(live_->Draw(GroundCorner(1 + step / 3 % 2), {.tiles = TileOutput::kNone}));
    }
    done = 0;
    for (const auto& render : renders) {
      ASSERT_OK_AND_ASSIGN(const ExactRender::Progress progress, render->Step());
      done += progress == ExactRender::Progress::kDone ? 1 : 0;
    }
  }
  for (int i = 0; i < 2; ++i) EXPECT_TRUE(SamePixels(renders[i]->TakePictures().at(0), alone[i]));
}

TEST_P(ExactTest, ALargerTauDrawsFewerSplatsAndIsNoFurtherFromTheTruth) {
  ASSERT_OK(Start(Ground().file));
  View view = kGroundView;
  // The truth is drawn large and averaged. At this size full detail is far from it, since the pixel
  // filter bloats every splat.
  const View large = {.camera = Resized(view.camera, 1280, 768), .near = view.near};
  const Image truth = Shrunk(SpanOf(RenderScalar(Ground().cloud, large)), 8);
  const ExactPicture full = Exact(view);
  uint64_t splats = full.splats_in_view;
  for (const float tau : {1.0f, 2.0f, 4.0f}) {
    view.tau = tau;
    const ExactPicture picture = Exact(view);
    EXPECT_LT(picture.splats_in_view, splats * 3 / 4) << tau;
    EXPECT_GT(Psnr(SpanOf(picture), truth.span()), Psnr(SpanOf(full), truth.span())) << tau;
    splats = picture.splats_in_view;
  }
}

TEST_P(ExactTest, AnAbandonedRenderGivesUpItsPages) {
  ASSERT_OK(Start(Ground().file, TightBudgets()));
  ASSERT_OK_AND_ASSIGN(auto render, driver_->Start(scene_, kGroundView));
  ASSERT_OK(driver_->Step(*render));
  EXPECT_GT(driver_->stats().pinned_pages, 0);
  render.reset();
  EXPECT_EQ(driver_->stats().pinned_pages, 0);
  ExpectRight(Ground(), GroundCorner(0));
}

TEST_P(ExactTest, RefusesABadRequestByName) {
  ASSERT_OK(Start(Cube().file));
  const std::pair<const char*, void (*)(View&)> mistakes[] = {
      {"size", [](View& v) { v.camera.width = 0; }},
      {"size", [](View& v) { v.camera.height = kMaxImageSide + 1; }},
      {"focal length", [](View& v) { v.camera.fy = 0; }},
      {"focal length", [](View& v) { v.camera.fx = NAN; }},
      {"principal point", [](View& v) { v.camera.cx = NAN; }},
      {"position", [](View& v) { v.camera.position.y = NAN; }},
      {"rotation", [](View& v) { v.camera.rotation.rows[1].x = NAN; }},
      {"rotation", [](View& v) { v.camera.rotation.rows[0] = -v.camera.rotation.rows[0]; }},
      {"tau", [](View& v) { v.tau = -1; }},
      {"near", [](View& v) { v.near = 0; }},
      {"far", [](View& v) { v.far = NAN; }},
      {"background", [](View& v) { v.background.z = kInfinity; }}};
  for (const auto& [name, mistake] : mistakes) {
    View view = kCubeView;
    mistake(view);
    EXPECT_THAT(driver_->Render(scene_, view).status(),
                FailsWith(StatusCode::kInvalidArgument, name));
    EXPECT_THAT(live_->Draw(view, {}).status(), FailsWith(StatusCode::kInvalidArgument, name));
  }
  for (const Rect rect : {Rect(-1, 0, 5, 5), Rect(0, 0, 0, 5), Rect(9, 9, INT32_MAX, 5)}) {
    EXPECT_THAT(driver_->Render(scene_, kCubeView, DepthMode::kNone, rect).status(),
                FailsWith(StatusCode::kInvalidArgument, "rectangle"));
  }
  ExpectRight(Cube(), kCubeView);
}

}  // namespace
}  // namespace splatd
