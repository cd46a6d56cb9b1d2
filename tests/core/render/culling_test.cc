// Occlusion culling: it changes no pixel, leaves out what is hidden, and stops where it does not
// pay.

#include <random>

#include "core/render/culler.h"
#include "core/render/draw_setup.h"
#include "tests/core/render/fixture.h"
#include "tests/support/forwarding_device.h"
#include "tests/support/sensors.h"

namespace splatd {
namespace {

// What the tasks that blended have done.
struct Tally {
  int culled = 0, second_attempts = 0;
  uint64_t last_splats = 0;
};

class TallyingDevice final : public ForwardingDevice {
 public:
  TallyingDevice(std::unique_ptr<Device> inner, Tally& tally)
      : ForwardingDevice(std::move(inner)), tally_(tally) {}

  absl::Status Start(int lane, const Task& task) override {
    tally_.culled += task.culling ? 1 : 0;
    return ForwardingDevice::Start(lane, task);
  }
  absl::StatusOr<TaskResult> Finish(int lane) override {
    ASSIGN_OR_RETURN(TaskResult result, ForwardingDevice::Finish(lane));
    tally_.second_attempts += result.second_attempt ? 1 : 0;
    tally_.last_splats = result.totals.splats;
    return result;
  }

 private:
  Tally& tally_;
};

class CullingTest : public RendererTest {
 protected:
  struct Side {
    std::unique_ptr<Driver> driver;
    SceneId scene = 0;
    std::unique_ptr<LiveView> live;
  };

  double Within(double most) { return most * (random_() / 2147483648.0 - 1); }

  // A wall of discs across z, with a gap of this width down it at `gap_x`.
  void AddWall(SplatCloud& cloud, double z, float opacity, double gap_x, double gap) {
    constexpr int kSide = 36;
    constexpr double kPitch = 6.0 / kSide;
    for (int i = 0; i < 3 * kSide * kSide; ++i) {
      const Vec3d at = {(i % kSide + Within(0.4)) * kPitch - 3,
                        (i / kSide % kSide + Within(0.4)) * kPitch - 3, z + Within(0.02)};
      // Discs shrink toward the gap, so that its edges are sharp.
      const double size = std::min(0.8 * kPitch, (std::fabs(at.x - gap_x) - gap / 2) / 2);
      if (size < 0.01) continue;
      Splat splat = cloud.splats[random_() % 1000];
      splat.position = at;
      splat.gaussian.log_scale = Vec3d{std::log(size), std::log(0.8 * kPitch), -6}.As<float>();
      splat.gaussian.rotation = {};
      splat.gaussian.opacity = opacity;
      cloud.splats.push_back(splat);
    }
  }

  // Clutter behind a solid wall with a gap, and that behind one that lets some light through.
  TestScene Rooms(double gap) {
    SplatCloud cloud = RandomCloud({.splats = 12000, .seed = static_cast<uint32_t>(random_())});
    for (Splat& splat : cloud.splats) splat.position = splat.position * 0.7 + Vec3d{0, 0, 2};
    AddWall(cloud, -0.6, 0.2f + Within(0.15), Within(1), 0.3);
    AddWall(cloud, 0, 0.95f, gap > 0 ? Within(0.5) : 100, gap);
    return TestScene::Of(std::move(cloud));
  }

  Side Open(const TestScene& scene, Culling culling, const Budgets& budgets = kRoomyBudgets) {
    std::unique_ptr<Device> device = NewDevice();
    if (culling == Culling::kAlways) {
      device = std::make_unique<TallyingDevice>(std::move(device), tally_);
    }
    Side side = {
        Driver::CreateWith(std::move(device), {.budgets = budgets, .culling = culling}).value()};
    side.scene = side.driver->AddScene(scene.file).value();
    side.live = side.driver->renderer().OpenLive(side.scene);
    return side;
  }

  // Exact, and then live from the pages that that has loaded.
  static std::pair<ExactPicture, Image> Draw(Side& side, const View& view) {
    const ExactView whole = {view, {0, 0, view.camera.width, view.camera.height}};
    const auto render =
        side.driver->renderer().StartExact(side.scene, {whole}, DepthMode::kMedian, true);
    ExactPicture exact = side.driver->Finish(**render).value().front();
    return {std::move(exact),
            side.driver->Snapshot(*side.live, view, {.occlusion = false}).value()};
  }

  std::mt19937 random_;
  Tally tally_;
};
INSTANTIATE_FOR_BACKENDS(CullingTest);

TEST_P(CullingTest, ChangesNoPixelThroughAnyLensAsTheCameraAndObjectsMove) {
  uint32_t round = 0;
  for (const double gap : {0.02, 0.15}) {
    const TestScene scene = Rooms(gap);
    const Budgets budgets = {.device_bytes = 128 * kMiB, .pairs_per_round = gap > 0.1 ? 9000U : 0};
    Side culled = Open(scene, Culling::kAlways, budgets),
         plain = Open(scene, Culling::kNever, budgets);
    for (const auto& [name, lens] : EveryLens(256, 128)) {
      Vec3d eye = {Within(0.6), Within(0.3), -1.3};
      ++round;
      for (int frame = 0; frame < 3; ++frame) {
        SCOPED_TRACE(testing::Message() << name << ", gap " << gap << ", frame " << frame);
        eye += Vec3d{Within(0.08), Within(0.02), Within(0.02)};
        View view = ViewFrom(eye, eye + Vec3d{Within(0.05), Within(0.05), 1});
        view.camera = PlacedAt(lens, view.camera);
        if (round % 4 == 0) view.camera = Rolling(view.camera, {0.03, 0, 0}, 0.02);
        view.tau = round % 2;
        // The object and the hole come and go, so that guesses are wrong.
        if (frame == 1) {
          view.objects = {{.id = 3, .placement = {{0, 0, -0.9}, {}, 0.1}, .scene_id = 1}};
        }
        if (frame == 2 && round % 3 == 0) view.cut_outs = {{{eye.x, 0, 0}, {}, {0.9, 0.9, 0.2}}};
        const auto [exact, live] = Draw(culled, view);
        const auto [expected_exact, expected_live] = Draw(plain, view);
        ASSERT_TRUE(SamePixels(exact, expected_exact));
        ASSERT_TRUE(SamePixels(live, expected_live));
      }
    }
  }
  EXPECT_GT(tally_.second_attempts, 10);
  EXPECT_GT(tally_.culled, tally_.second_attempts + 10);
}

TEST_P(CullingTest, LeavesOutWhatIsBehindAWallAlsoWhileTheCameraMoves) {
  Side side = Open(Rooms(0), Culling::kAlways);
  const auto view_at = [](double x) { return ViewFrom({x, 0, -1.3}, {x, 0, 0}, 640, 320); };
  const uint64_t in_view = Draw(side, view_at(0)).first.splats_in_view;
  ASSERT_EQ(tally_.last_splats, in_view);
  for (const double x : {0.0, 0.005, 0.01}) {
    ASSERT_OK_AND_ASSIGN(const ExactPicture exact, side.driver->Render(side.scene, view_at(x)));
    EXPECT_LT(tally_.last_splats, in_view / 4);
    EXPECT_GT(exact.splats_in_view, in_view * 0.9);
    ASSERT_OK_AND_ASSIGN(const LiveFrame live, side.live->Draw(view_at(x), {.occlusion = false}));
    EXPECT_LT(live.splats_in_view, in_view * 3 / 4) << "whole pages should be culled";
  }
  EXPECT_EQ(tally_.second_attempts, 0);
}

// Returns how many of 1,000 frames are culled, if those take this share of a plain one's time.
int CulledFrames(double share, uint64_t splats = 1'000'000, float closing_depth = 5) {
  Culler culler(Culling::kWhereItPays);
  const DrawParams draw = DrawParamsOf(kCubeView, {1, SceneInfo(), {}});
  int culled = 0;
  for (int frame = 0; frame < 1000; ++frame) {
    Task task = {.draws = {&draw, 1}};
    culler.Prepare(kCubeView, task);
    TaskResult result = {.totals = {.splats = splats, .pages = 1000}};
    result.closing_depths.assign(task.read_closing_depths ? 9 : 0, closing_depth);
    result.passes[Pass::kBlend] = task.culling ? share : 1;
    culler.Learn(result);
    culled += task.culling ? 1 : 0;
  }
  return culled;
}

TEST(CullerTest, CullsOnlyWhileThatPays) {
  EXPECT_GT(CulledFrames(0.7), 970);
  EXPECT_THAT(CulledFrames(1.2), testing::AllOf(testing::Gt(5), testing::Lt(25)));
  EXPECT_EQ(CulledFrames(0.7, 1000), 0);
  EXPECT_EQ(CulledFrames(0.7, 1'000'000, kInfinity), 0);
}

TEST(CullerTest, ARestEndsOnceAStillCameraHasAllItsPages) {
  Culler culler(Culling::kWhereItPays);
  const DrawParams draw = DrawParamsOf(kCubeView, {1, SceneInfo(), {}});
  const auto culls = [&](uint64_t pages, double share) {
    Task task = {.draws = {&draw, 1}};
    culler.Prepare(kCubeView, task);
    TaskResult result = {.totals = {.splats = 1'000'000, .pages = pages}};
    result.closing_depths.assign(task.read_closing_depths ? 9 : 0, 5);
    result.passes[Pass::kBlend] = task.culling ? share : 1;
    culler.Learn(result);
    return task.culling.has_value();
  };
  // While pages come in, the guesses are wrong.
  EXPECT_FALSE(culls(1000, 2));
  EXPECT_TRUE(culls(1001, 2));
  for (const int pages : {1002, 1003, 1003, 1003}) EXPECT_FALSE(culls(pages, 0.7));
  EXPECT_TRUE(culls(1003, 0.7));
}

}  // namespace
}  // namespace splatd
