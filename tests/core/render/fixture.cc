#include "tests/core/render/fixture.h"

#include <stdexcept>
#include <utility>

#include "tests/support/files.h"
#include "tests/support/gpu.h"

namespace splatd {

TestScene TestScene::Of(SplatCloud cloud, Precision precision) {
  static const TempDir kFolder;
  static int count = 0;
  const std::filesystem::path path = kFolder / absl::StrCat("scene", ++count, ".gsh");
  const auto file = BuildCloud(cloud, path, precision);
  if (!file.ok()) throw std::runtime_error(file.status().ToString());
  return {std::move(cloud), path, *file};
}

const TestScene& Cube() {
  static const TestScene kScene = TestScene::Of(RandomCloud({.splats = 3000, .sh_degree = 1}));
  return kScene;
}

const TestScene& Ground() {
  static const TestScene kScene = TestScene::Of(RollingGround({.splats = 70000, .sh_degree = 3}));
  return kScene;
}

Budgets RendererTest::Least(const Budgets& budgets) {
  return WithLeastDeviceMemory(budgets, NeedsOf(GetParam()));
}

Budgets RendererTest::TightBudgets() {
  return Least({.splats_per_frame = 100000, .live_pixels = 640 * 512});
}

View GroundCorner(int quarter) {
  const double x = quarter % 2 == 0 ? -0.6 : 0.6, z = quarter < 2 ? -0.6 : 0.6;
  return ViewFrom({x, -0.3, z - 0.05}, {x, 0, z});
}

void RendererTest::SetUp() {
  const absl::Status status = MakeNamedBackend(GetParam()).status();
  if (absl::IsFailedPrecondition(status) && !GpuRequired()) GTEST_SKIP() << status.message();
  ASSERT_OK(status);
}

std::unique_ptr<Device> RendererTest::NewDevice() {
#ifdef __SANITIZE_THREAD__
  constexpr int kThreads = 1;  // It cannot see into oneTBB.
#else
  constexpr int kThreads = 0;
#endif
  return MakeNamedBackend(GetParam(), kThreads).value();
}

absl::Status RendererTest::Start(const std::shared_ptr<const SceneFile>& file,
                                 const Budgets& budgets, std::function<bool()> may_allocate) {
  live_.reset();
  driver_.reset();
  ASSIGN_OR_RETURN(driver_, Driver::Create(NewDevice(), budgets, std::move(may_allocate)));
  ASSIGN_OR_RETURN(scene_, driver_->AddScene(file));
  live_ = renderer().OpenLive(scene_);
  return absl::OkStatus();
}

ExactPicture RendererTest::Exact(const View& view, DepthMode depth, std::optional<Rect> rect) {
  absl::StatusOr<ExactPicture> picture = driver_->Render(scene_, view, depth, rect);
  EXPECT_OK(picture);
  return std::move(picture).value_or(ExactPicture());
}

LiveFrame RendererTest::Converge(const View& view, const LiveOptions& options) {
  absl::StatusOr<LiveFrame> last = driver_->Converge(
      *live_, view, options, [this](LiveFrame& frame) { return ApplyTiles(frame.tiles, canvas_); });
  EXPECT_OK(last);
  return std::move(last).value_or(LiveFrame());
}

testing::AssertionResult SamePixels(const ExactPicture& a, const ExactPicture& b) {
  if (a.rect == b.rect && a.rgba == b.rgba && a.depth == b.depth && a.ids == b.ids &&
      a.splats_in_view == b.splats_in_view) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << Psnr(SpanOf(a), SpanOf(b)) << " dB apart, with " << a.splats_in_view << " and "
         << b.splats_in_view << " splats; depths " << (a.depth == b.depth ? "agree" : "differ");
}

testing::AssertionResult SamePixels(const Image& a, const Image& b) {
  if (a == b) return testing::AssertionSuccess();
  return testing::AssertionFailure() << Psnr(a.span(), b.span()) << " dB apart";
}

testing::AssertionResult Alike(const Picture& a, const Picture& b) {
  const double color = Psnr(SpanOf(a), SpanOf(b));
  const double alpha =
      Psnr(SelectChannels(SpanOf(a), 3, 1).span(), SelectChannels(SpanOf(b), 3, 1).span());
  if (color >= kAlikeDb && alpha >= kAlikeDb) return testing::AssertionSuccess();
  return testing::AssertionFailure() << color << " dB apart in colour, " << alpha << " in alpha";
}

}  // namespace splatd
