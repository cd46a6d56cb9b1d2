// Many exact views at once: they share frames, always get further, and wait for no costly one.

#include <random>

#include "tests/core/render/fixture.h"
#include "tests/support/forwarding_device.h"

namespace splatd {
namespace {

class CountingDevice final : public ForwardingDevice {
 public:
  using ForwardingDevice::ForwardingDevice;
  absl::Status Start(int lane, const Task& task) override {
    frames += task.blend ? 1 : 0;
    return ForwardingDevice::Start(lane, task);
  }

  int frames = 0;
};

class BatchTest : public RendererTest {
 protected:
  int Below(int limit) { return random_() % limit; }
  double Within(double most) { return most * (random_() / 2147483648.0 - 1); }

  // From among the splats to so far off that all of them are in one bin.
  ExactView RandomView() {
    const int width = 1 + Below(150), height = 1 + Below(100);
    const double distance = 0.3 * (1 << Below(7));
    const Vec3d target = {Within(1), 0, Within(1)};
    View view = ViewFrom(target + Vec3d{Within(distance), -distance, 0.1 + Within(distance)},
                         target, width, height);
    view.tau = Below(2) == 0 ? 0 : 1.5 + Within(1);
    view.background = {0.1f * Below(10), 0.5f, 0};
    const int x = Below(2) * Below(width), y = Below(2) * Below(height);
    return {view, {x, y, width - x, height - y}};
  }

  std::mt19937 random_;
};
INSTANTIATE_FOR_BACKENDS(BatchTest);

TEST_P(BatchTest, SmallViewsShareFramesAndAreTheSameAsAlone) {
  auto device = std::make_unique<CountingDevice>(NewDevice());
  const CountingDevice& counter = *device;
  ASSERT_OK_AND_ASSIGN(driver_, Driver::Create(std::move(device), {.device_bytes = 512 * kMiB}));
  ASSERT_OK_AND_ASSIGN(scene_, driver_->AddScene(Cube().file));
  std::vector<ExactView> views(40);
  for (ExactView& view : views) view = RandomView();

  for (const DepthMode mode : {DepthMode::kMedian, DepthMode::kExpected}) {
    std::vector<ExactPicture> alone;
    alone.reserve(views.size());
    for (const auto& [view, rect, into] : views) alone.push_back(Exact(view, mode, rect));
    const int before = counter.frames;
    ASSERT_OK_AND_ASSIGN(const auto together, driver_->Render(scene_, views, mode));
    EXPECT_LE(counter.frames - before, 3);
    ASSERT_EQ(together.size(), views.size());
    for (size_t i = 0; i < views.size(); ++i) EXPECT_TRUE(SamePixels(together[i], alone[i])) << i;
  }
}

TEST_P(BatchTest, AnyViewsEndWithTheSamePixelsInAnyBudget) {
  for (uint32_t seed = 1; seed <= 3; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    const CloudOptions cloud = {
        .splats = 20000 + Below(40000), .sh_degree = Below(4), .seed = seed};
    const TestScene scene = TestScene::Of(seed == 2 ? RandomCloud(cloud) : RollingGround(cloud));
    std::vector<ExactView> views(6);
    for (ExactView& view : views) view = RandomView();
    ASSERT_OK(Start(scene.file, {.device_bytes = 256 * kMiB}));
    ASSERT_OK_AND_ASSIGN(const auto roomy, driver_->Render(scene_, views, DepthMode::kExpected));

    for (int i = 0; i < 2; ++i) {
      ASSERT_OK(Start(scene.file, Least({.host_bytes = (16 << Below(3)) * kMiB,
                                         .splats_per_frame = 2048U << Below(7),
                                         .pairs_per_round = 8000U << Below(5),
                                         .live_pixels = 2048U << Below(8)})));
      ASSERT_OK_AND_ASSIGN(const auto tight, driver_->Render(scene_, views, DepthMode::kExpected));
      for (size_t k = 0; k < views.size(); ++k) EXPECT_TRUE(SamePixels(tight[k], roomy[k])) << k;
      EXPECT_EQ(driver_->stats().pinned_pages, 0);
    }
  }
}

// Both views are listed at once, but their samples keep them to a frame each. Other renders come
// between the two frames.
TEST_P(BatchTest, AViewThatWasListedAheadNoticesThatItsPagesHaveGone) {
  const View plain = ViewFrom({-0.6, -0.1, -0.61}, {-0.6, 0, -0.6}, 64, 32);
  View sampled = plain;
  sampled.samples = 2;
  ASSERT_OK(Start(Ground().file, TightBudgets()));
  Exact(plain);
  const ExactPicture expected = Exact(sampled);

  const Rect whole = {0, 0, 64, 32};
  ASSERT_OK_AND_ASSIGN(
      const auto render,
      renderer().StartExact(scene_, {{plain, whole}, {sampled, whole}}, DepthMode::kNone));
  while (render->TakePictures().empty()) ASSERT_OK(driver_->Step(*render));
  const uint64_t evicted = driver_->stats().pages_evicted;
  for (const int quarter : {1, 2, 3}) Exact(GroundCorner(quarter));
  Exact(kGroundView);
  EXPECT_GT(driver_->stats().pages_evicted, evicted);

  ASSERT_OK_AND_ASSIGN(const auto rest, driver_->Finish(*render));
  ASSERT_EQ(rest.size(), 1);
  EXPECT_TRUE(SamePixels(rest[0], expected));
}

// A task has room for 1,024 pages. All of this scene's lie in one bin and reach into every slab, so
// no cut can bring their number down. Their splats fit, so one pass over them is enough.
TEST_P(BatchTest, ABinWithMorePagesThanATaskHoldsEnds) {
  SplatCloud cloud = RandomCloud({.splats = 1'000'000});
  for (size_t i = 0; i < cloud.splats.size(); ++i) {
    cloud.splats[i].position.z = 0;
    cloud.splats[i].gaussian.log_scale = {-6, -6, -6};
    cloud.splats[i].gaussian.opacity = i % 40 == 0 ? 0.05f : 0.002f;  // Too faint to be drawn.
  }
  const TestScene scene = TestScene::Of(std::move(cloud));
  const View view = ViewFrom({0, 0, -3}, {0, 0, 0}, 64, 32);
  ASSERT_OK(Start(scene.file, Least({})));
  ASSERT_GT(scene.file->info().pages(), renderer().plan().exact.pages);
  const ExactPicture picture = Exact(view);
  EXPECT_GT(picture.splats_in_view, 20000);
  EXPECT_LT(driver_->stats().pages_compressed, 1.5 * scene.file->info().pages());
  EXPECT_TRUE(Alike(picture, RenderScalar(ReadLeaves(*scene.file).value(), view)));
}

TEST_P(BatchTest, ASmallViewDoesNotWaitForACostlyOne) {
  ASSERT_OK(Start(Ground().file, TightBudgets()));
  View small = kGroundView;
  small.tau = 4;
  const Rect pixel = {80, 48, 1, 1};
  const ExactPicture expected = Exact(small, DepthMode::kMedian, pixel);

  ASSERT_OK(Start(Ground().file, TightBudgets()));
  const View costly = ViewFrom({0, -9, -9}, {0, 0, 0}, 64, 32);
  ASSERT_OK_AND_ASSIGN(const auto render, driver_->Start(scene_, costly));
  int steps = 0;
  for (bool done = false; !done; ++steps) {
    ASSERT_OK_AND_ASSIGN(done, driver_->Step(*render));
    if (steps % 5 != 0) continue;
    // The costly view gets no step meanwhile.
    ASSERT_TRUE(SamePixels(Exact(small, DepthMode::kMedian, pixel), expected)) << steps;
  }
  EXPECT_GT(steps, 20);
}

}  // namespace
}  // namespace splatd
