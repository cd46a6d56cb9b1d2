// Objects, their ids and cut-outs: against the same splats baked into one scene.

#include <algorithm>
#include <random>
#include <set>

#include "core/formats/transform.h"
#include "tests/core/render/fixture.h"
#include "tests/support/sensors.h"

namespace splatd {
namespace {

using testing::HasSubstr;

const TestScene& Shiny() {
  static const TestScene kScene =
      TestScene::Of(RandomCloud({.splats = 2500, .sh_degree = 3, .seed = 5}));
  return kScene;
}

const TestScene& Floor() {
  static const TestScene kScene = TestScene::Of(RollingGround({.splats = 8000, .sh_degree = 3}));
  return kScene;
}

// As a manifest does it.
void Bake(const SplatCloud& cloud, const Placement& placement, SplatCloud& into) {
  SplatBatch batch = {cloud.splats, cloud.sh};
  SplatTransform::Create({placement.rotation * placement.scale, placement.position})
      ->Apply(batch, cloud.sh_degree);
  into.sh_degree = cloud.sh_degree;
  into.splats.insert(into.splats.end(), batch.splats.begin(), batch.splats.end());
  into.sh.insert(into.sh.end(), batch.sh.begin(), batch.sh.end());
}

SplatCloud KeepWhere(const SplatCloud& cloud, const std::function<bool(Vec3d)>& keep) {
  SplatCloud kept = {.sh_degree = cloud.sh_degree};
  const size_t values = ShValues(cloud.sh_degree);
  for (size_t i = 0; i < cloud.splats.size(); ++i) {
    if (!keep(cloud.splats[i].position)) continue;
    kept.splats.push_back(cloud.splats[i]);
    kept.sh.insert(kept.sh.end(), &cloud.sh[i * values], &cloud.sh[i * values] + values);
  }
  return kept;
}

bool Holds(const CutOut& box, Vec3d point) {
  const Vec3d own = Abs(box.rotation.Transposed() * (point - box.position)) * 2;
  return own.x <= box.size.x && own.y <= box.size.y && own.z <= box.size.z;
}

double PsnrOf(const Picture& a, const Picture& b) { return Psnr(SpanOf(a), SpanOf(b)); }

class ObjectsTest : public RendererTest {
 protected:
  // With Shiny() to place.
  void Open(const TestScene& scene, const Budgets& budgets = kRoomyBudgets) {
    ASSERT_OK(Start(scene.file, budgets));
    ASSERT_OK_AND_ASSIGN(shiny_, driver_->AddScene(Shiny().file));
  }

  Object Placed(uint32_t id, const Placement& placement) const {
    return {.id = id, .placement = placement, .scene_id = shiny_};
  }
  // The first two cut into the floor and into each other.
  std::vector<Object> Three(Vec3d origin = {0, 0, 0}) const {
    return {Placed(7, {origin + Vec3d{0.2, -0.1, 0}, RotationMatrix(1, 2, 3, 4), 0.3}),
            Placed(4000000000, {origin + Vec3d{-0.1, -0.2, 0.1}, RotationMatrix(3, -1, 0, 1), 0.2}),
            Placed(9, {origin + Vec3d{-3, -1, 6}, RotationMatrix(0, 1, 1, 0), 2})};
  }
  static TestScene Baked(SplatCloud scene, const std::vector<Object>& objects) {
    for (const Object& object : objects) Bake(Shiny().cloud, object.placement, scene);
    return TestScene::Of(std::move(scene));
  }

  ExactPicture DrawScene(const TestScene& scene, View view) {
    view.objects = {};
    view.cut_outs = {};
    return driver_->Render(driver_->AddScene(scene.file).value(), view).value();
  }
  std::vector<ExactPicture> WithIds(const std::vector<View>& views, DepthMode depth) {
    std::vector<ExactView> whole;
    whole.reserve(views.size());
    for (const View& view : views) {
      whole.push_back({view, {0, 0, view.camera.width, view.camera.height}});
    }
    return driver_->Finish(*renderer().StartExact(scene_, whole, depth, true).value()).value();
  }

  double Within(double most) { return most * (random_() / 2147483648.0 - 1); }
  Mat3d AnyRotation() { return RotationMatrix(Within(1), Within(1), Within(1), Within(1)); }

  SceneId shiny_ = 0;
  View view_ = ViewFrom({0.5, -0.8, -1.4}, {0, -0.1, 0});
  std::mt19937 random_;
};
INSTANTIATE_FOR_BACKENDS(ObjectsTest);

TEST_P(ObjectsTest, MatchTheirSplatsBakedIntoTheSceneHoweverFarOut) {
  for (const Vec3d origin : {Vec3d{0, 0, 0}, Vec3d{3.7e6, -3.7e6, 3.7e6}}) {
    SplatCloud floor;
    Bake(Floor().cloud, {origin}, floor);
    ASSERT_NO_FATAL_FAILURE(Open(TestScene::Of(floor)));
    View view = view_;
    view.camera.position += origin;
    const ExactPicture baked = DrawScene(Baked(floor, Three(origin)), view);
    EXPECT_LT(PsnrOf(Exact(view), baked), 25);
    view.objects = Three(origin);
    EXPECT_GE(PsnrOf(Exact(view), baked), kAlikeDb);
  }
}

TEST_P(ObjectsTest, OneWhoseOwnSplatsAreFarOutLandsWhereItsRoundedRotationSays) {
  const Vec3d far = {6.4e6, 0, 0};
  SplatCloud remote;
  Bake(Shiny().cloud, {far}, remote);
  ASSERT_NO_FATAL_FAILURE(Open(Floor()));
  const Mat3d rounded = RotationMatrix(1, 2, 3, 4).As<float>().As<double>();
  view_.objects = {Placed(1, {{0, 0, 0}, rounded, 0.3})};
  const ExactPicture expected = Exact(view_);
  ASSERT_OK_AND_ASSIGN(shiny_, driver_->AddScene(TestScene::Of(remote).file));
  view_.objects = {Placed(1, {rounded * far * -0.3, rounded, 0.3})};
  EXPECT_GE(PsnrOf(Exact(view_), expected), kAlikeDb);
}

TEST_P(ObjectsTest, MatchThemThroughEveryLensAndARollingShutter) {
  ASSERT_NO_FATAL_FAILURE(Open(Floor()));
  std::vector<Object> objects = Three();
  // Behind the camera, on a panorama's seam.
  objects.push_back(Placed(2, {view_.camera.position * 1.8, AnyRotation(), 0.4}));
  ASSERT_OK_AND_ASSIGN(const SceneId baked, driver_->AddScene(Baked(Floor().cloud, objects).file));
  for (const auto& [name, lens] : EveryLens(128, 64)) {
    const Camera still = PlacedAt(lens, view_.camera);
    for (const Camera& camera : {still, Rolling(still, {0.05, 0, 0.02}, 0.05)}) {
      View view = view_;
      view.camera = camera;
      ASSERT_OK_AND_ASSIGN(const ExactPicture expected, driver_->Render(baked, view));
      view.objects = objects;
      EXPECT_GE(PsnrOf(Exact(view), expected), 45) << name;
    }
  }
}

TEST_P(ObjectsTest, PixelsAndIdsAreTheSameInAnyBudgetInABatchOrAlone) {
  const auto views = [&] {
    random_.seed(1);
    std::vector<View> all;
    for (const int count : {3, 0, 300, 12}) {
      View view =
          ViewFrom({Within(1), -1, -2}, {0, 0, 0}, count == 300 ? 60 : 150, 30 + count % 7 * 9);
      view.tau = count == 3 ? 0 : 1;
      view.samples = count == 12 ? 2 : 1;
      std::vector<Object> objects;
      for (int i = 0; i < count; ++i) {
        objects.push_back(Placed(
            i + 1,
            {{Within(0.7), Within(0.3), Within(0.7)}, AnyRotation(), count == 300 ? 0.03 : 0.2}));
        if (i % 5 == 0) objects.back().cut_outs = {{{1, 0, 0}, AnyRotation(), {2, 2, 2}}};
      }
      view.objects = objects;
      view.cut_outs = {{{Within(1), 0, 0}, AnyRotation(), {0.5, 0.5, 0.5}}};
      all.push_back(view);
    }
    return all;
  };
  for (const DepthMode mode : {DepthMode::kMedian, DepthMode::kExpected}) {
    ASSERT_NO_FATAL_FAILURE(Open(Ground(), {.device_bytes = 512 * kMiB}));
    std::vector<ExactPicture> alone;
    for (const View& view : views()) alone.push_back(WithIds({view}, mode).front());
    ASSERT_GT(std::set(alone[2].ids.begin(), alone[2].ids.end()).size(), 30);
    const std::vector<ExactPicture> together = WithIds(views(), mode);
    ASSERT_NO_FATAL_FAILURE(Open(
        Ground(), Least({.splats_per_frame = 4096, .pairs_per_round = 4000, .live_pixels = 4096})));
    ASSERT_LT(renderer().plan().exact.objects, 300);
    const std::vector<ExactPicture> tight = WithIds(views(), mode);
    for (size_t i = 0; i < alone.size(); ++i) {
      EXPECT_TRUE(SamePixels(together[i], alone[i])) << i;
      EXPECT_TRUE(SamePixels(tight[i], alone[i])) << i;
    }
  }
}

TEST_P(ObjectsTest, IdsAreOfWhatTheMedianDepthIsOn) {
  ASSERT_NO_FATAL_FAILURE(Open(Floor()));
  const std::vector<Object> objects = {Placed(7, {{0.3, -0.55, -0.4}, AnyRotation(), 0.12}),
                                       Placed(4000000000, {{0, -0.55, 0.2}, AnyRotation(), 0.15})};
  view_.objects = objects;
  const ExactPicture picture = WithIds({view_}, DepthMode::kCenter).front();
  const SceneRays rays(view_.camera);
  std::map<uint32_t, int> pixels;
  for (int i = 0; i < picture.rect.area(); ++i) {
    const int x = i % picture.rect.width, y = i / picture.rect.width;
    const Vec3d point = rays.AtDepth(x + 0.5, y + 0.5, picture.depth[i]);
    uint32_t expected = 0;
    for (const auto& object : objects) {
      const bool near = Length(point - object.placement.position) < 2 * object.placement.scale;
      if (near && picture.depth[i] > 0) expected = object.id;
    }
    ASSERT_EQ(picture.ids[i], expected) << x << ", " << y;
    ++pixels[expected];
  }
  EXPECT_GT(std::min(pixels[7], pixels[4000000000]), 200);
  for (const DepthMode mode : {DepthMode::kNone, DepthMode::kMedian, DepthMode::kExpected}) {
    const ExactPicture other = WithIds({view_}, mode).front();
    EXPECT_EQ(other.ids, picture.ids);
    EXPECT_EQ(other.depth, Exact(view_, mode).depth);
  }
}

TEST_P(ObjectsTest, EachHasItsOwnLevelOfDetailAndAllShareTheirPages) {
  ASSERT_NO_FATAL_FAILURE(Open(Floor()));
  View view = ViewFrom({0, -50, -4}, {0, -50, 0});  // The floor is out of sight.
  view.tau = kDefaultTau;
  const auto splats = [&](double distance, double scale) {
    view.objects = {Placed(1, {{0, -50, distance - 4}, {}, scale})};
    return Exact(view).splats_in_view;
  };
  EXPECT_LT(splats(40, 1), splats(4, 1) / 4);
  EXPECT_NEAR(splats(40, 10), splats(4, 1), 3);

  const uint64_t loaded = driver_->stats().pages_compressed;
  view.objects = std::vector(20, Placed(1, {{0, -50, 0}}));
  EXPECT_GT(Exact(view).splats_in_view, 10 * Shiny().cloud.splats.size());
  EXPECT_EQ(driver_->stats().pages_compressed, loaded);
}

TEST_P(ObjectsTest, CutOutsHideTheSplatsWhoseCentresTheySay) {
  ASSERT_NO_FATAL_FAILURE(Open(Floor()));
  const CutOut hole = {{0.1, 0, -0.2}, AnyRotation(), {0.5, 0.6, 0.3}};
  const CutOut left = {{-0.4, 0, 0}, AnyRotation(), {1, 1, 1.2}, true};
  const CutOut right = {{0.5, 0, 0}, AnyRotation(), {0.6, 1, 1}, true};
  const CutOut half = {{0, 1, 0}, {}, {3, 2, 3}};
  Object object = Three().front();
  object.cut_outs = {half};
  view_.objects = {object};
  view_.cut_outs = {left, hole, right};

  SplatCloud kept = KeepWhere(Floor().cloud, [&](Vec3d p) {
    return !Holds(hole, p) && (Holds(left, p) || Holds(right, p));
  });
  Bake(KeepWhere(Shiny().cloud, [&](Vec3d p) { return !Holds(half, p); }), object.placement, kept);
  const ExactPicture picture = Exact(view_), expected = DrawScene(TestScene::Of(kept), view_);
  EXPECT_EQ(picture.splats_in_view, expected.splats_in_view);
  EXPECT_GE(PsnrOf(picture, expected), kAlikeDb);
  Converge(view_);
  EXPECT_TRUE(SamePixels(canvas_, ExactRgb(view_)));
}

TEST_P(ObjectsTest, PagesThatAreCutAwayAreNotLoaded) {
  View view = kGroundView;
  view.cut_outs = {{{0.5, 0, 0.5}, {}, {0.2, 1, 0.2}, true}};
  for (const bool live : {false, true}) {
    ASSERT_OK(Start(Ground().file));
    EXPECT_GT(live ? Converge(view).splats_in_view : Exact(view).splats_in_view, 300);
    EXPECT_LT(driver_->stats().resident_pages, Ground().file->info().pages() / 4);
  }
}

TEST_P(ObjectsTest, ALiveViewConvergesToTheExactPictureAndIds) {
  for (const char* const lens : {"pinhole", "fisheye", "equirectangular"}) {
    ASSERT_NO_FATAL_FAILURE(Open(Shiny()));
    ASSERT_OK_AND_ASSIGN(const SceneId ground, driver_->AddScene(Ground().file));
    View view = view_;
    view.camera = PlacedAt(EveryLens(160, 96).at(lens), ViewFrom({0, -2, -4}).camera);
    std::vector<Object> objects = Three({1, -1, -1});
    objects.push_back({.id = 3, .placement = {{0, 1, 0}, {}, 4}, .scene_id = ground});
    objects.push_back(Placed(5, {{0, -2, -400}}));
    view.objects = objects;
    const LiveFrame frame =
        Converge(view, {.occlusion = false, .depth = DepthMode::kMedian, .ids = true});
    const ExactPicture exact = WithIds({view}, DepthMode::kMedian).front();
    EXPECT_TRUE(SamePixels(canvas_, SelectChannels(SpanOf(exact), 0, 3))) << lens;
    EXPECT_EQ(frame.ids, exact.ids) << lens;
    EXPECT_EQ(frame.depth, exact.depth) << lens;
    EXPECT_EQ(frame.pages_missing, 0);
  }
}

TEST_P(ObjectsTest, OnlyObjectsInViewCountAgainstALiveLane) {
  ASSERT_NO_FATAL_FAILURE(Open(Floor(), TightBudgets()));
  const size_t many = renderer().plan().live.objects + 1;
  view_.tau = 4;
  view_.objects = std::vector(many, Placed(1, {{0, 0, -90}, {}, 0.01}));
  EXPECT_OK(live_->Draw(view_, {}));
  view_.objects = std::vector(many, Placed(1, {{0, 0, 0}, {}, 0.01}));
  const absl::Status status = live_->Draw(view_, {}).status();
  EXPECT_TRUE(absl::IsResourceExhausted(status));
  EXPECT_THAT(std::string(status.message()), HasSubstr("objects are in view"));
}

TEST_P(ObjectsTest, ASceneThatIsRemovedEndsTheViewsThatPlaceIt) {
  ASSERT_NO_FATAL_FAILURE(Open(Floor()));
  view_.objects = Three();
  ASSERT_OK_AND_ASSIGN(const auto render, driver_->Start(scene_, view_));
  ASSERT_OK(driver_->Step(*render));
  renderer().RemoveScene(shiny_);
  EXPECT_TRUE(absl::IsNotFound(driver_->Finish(*render).status()));
  EXPECT_TRUE(absl::IsNotFound(live_->Draw(view_, {}).status()));
  view_.objects = {};
  EXPECT_OK(live_->Draw(view_, {}));
}

TEST_P(ObjectsTest, VideoFollowsAnObjectThatMoves) {
  if (!video::kBuilt) GTEST_SKIP() << "this build has no video";
  ASSERT_OK(Start(Floor().file, {.device_bytes = 128 * kMiB, .video_streams = 1}));
  ASSERT_OK_AND_ASSIGN(const SceneId ground, driver_->AddScene(Ground().file));
  View view = ViewFrom({0, -2, -0.1}, {0, 0, 0}, 320, 192);
  // The bytes of the frames after the first. An object with a new id is a stranger to the encoder.
  const auto bytes = [&](bool known) {
    size_t sum = 0;
    live_->EndVideo();
    EXPECT_TRUE(live_->ReserveVideo(320, 192));
    for (uint32_t i = 0; i < 4; ++i) {
      const Placement placement = {{0.13 * i - 0.2, -0.6, 0.05 * i}, {}, 0.9};
      view.objects = {{.id = known ? 1 : i, .placement = placement, .scene_id = ground}};
      Exact(view);  // Loads its pages.
      const VideoOptions video = {.bytes = kInfinity, .finest_qp = 26};
      const LiveFrame frame = live_->Draw(view, {.video = video}).value();
      sum += frame.video->key ? 0 : frame.video->bytes.size();
    }
    return sum;
  };
  EXPECT_LT(bytes(true), bytes(false) * 0.6);
}

TEST(ObjectsViewTest, WhatCannotBePlacedIsRefusedByName) {
  const auto refusal = [](const std::function<void(Object&)>& spoil, size_t count = 2) {
    std::vector<Object> objects(count);
    std::for_each(objects.begin() + 1, objects.end(), spoil);
    View view = kCubeView;
    view.objects = objects;
    return std::string(ValidateView(view).message());
  };
  const CutOut box = {.size = {1, 1, 1}};
  EXPECT_EQ(refusal([](Object&) {}, kMaxObjects), "");
  EXPECT_THAT(refusal([](Object&) {}, kMaxObjects + 1), HasSubstr("4097 objects"));
  EXPECT_THAT(refusal([](Object& o) { o.placement.scale = 0; }),
              HasSubstr("objects[1]: scale is 0"));
  EXPECT_THAT(refusal([](Object& o) { o.placement.scale = NAN; }), HasSubstr("scale"));
  EXPECT_THAT(refusal([](Object& o) { o.placement.position.y = NAN; }), HasSubstr("position"));
  EXPECT_THAT(refusal([](Object& o) { o.placement.rotation.rows[1].y = -1; }),
              HasSubstr("mirrored"));
  EXPECT_THAT(refusal([](Object& o) { o.placement.rotation.rows[1].y = 2; }),
              HasSubstr("orthonormal"));
  EXPECT_THAT(refusal([](Object& o) { o.cut_outs = {{.size = {1, 0, 1}}}; }),
              HasSubstr("objects[1]: cut_outs[0]: size"));
  EXPECT_EQ(refusal([&](Object& o) { o.cut_outs = {box}; }, kMaxCutOuts + 1), "");
  EXPECT_THAT(refusal([&](Object& o) { o.cut_outs = {box}; }, kMaxCutOuts + 2),
              HasSubstr("257 cut_outs"));
}

}  // namespace
}  // namespace splatd
