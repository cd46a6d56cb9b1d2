#include "tests/support/driver.h"

#include <chrono>
#include <utility>

#include "core/image/tiles.h"

namespace splatd {
namespace {

constexpr std::chrono::seconds kLongestWait(60);
constexpr int kMostSteps = 1'000'000, kMostFrames = 5'000;

}  // namespace

absl::Status ApplyTiles(ChangedTiles& tiles, Image& canvas) {
  const std::unique_ptr<TileImage> image = std::move(tiles.image);
  if (image == nullptr) return absl::OkStatus();
  Image packed = {image->width(), image->height(), 3};
  ASSIGN_OR_RETURN(packed.pixels, image->ReadRgb());
  if (!tiles.whole) return UnpackTiles(packed.span(), tiles.runs, kTileSize, &canvas);
  canvas = std::move(packed);
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Driver>> Driver::Create(std::unique_ptr<Device> device,
                                                       const Budgets& budgets,
                                                       std::function<bool()> may_allocate) {
  return CreateWith(std::move(device),
                    {.budgets = budgets, .may_allocate = std::move(may_allocate)});
}

absl::StatusOr<std::unique_ptr<Driver>> Driver::CreateWith(std::unique_ptr<Device> device,
                                                           RendererOptions options) {
  std::unique_ptr<Driver> driver(new Driver);
  Driver* const self = driver.get();
  options.wake = [self] {
    const std::lock_guard lock(self->mutex_);
    self->woken_ = true;
    self->wake_.notify_one();
  };
  options.on_page_error = [self](const absl::Status& error) {
    self->page_errors_.push_back(error);
  };
  ASSIGN_OR_RETURN(driver->renderer_, Renderer::Create(std::move(device), options));
  return driver;
}

absl::StatusOr<SceneId> Driver::AddScene(const std::shared_ptr<const SceneFile>& file) {
  ASSIGN_OR_RETURN(std::vector<std::byte> root, file->ReadPage(file->info().root));
  return renderer_->AddScene(file, std::move(root));
}

absl::StatusOr<ExactPicture> Driver::Render(SceneId scene, const View& view, DepthMode depth,
                                            std::optional<Rect> rect) {
  const Rect whole = {0, 0, view.camera.width, view.camera.height};
  ASSIGN_OR_RETURN(std::vector<ExactPicture> pictures,
                   Render(scene, {{view, rect.value_or(whole)}}, depth));
  return std::move(pictures.front());
}

absl::StatusOr<std::vector<ExactPicture>> Driver::Render(SceneId scene,
                                                         std::vector<ExactView> views,
                                                         DepthMode depth) {
  ASSIGN_OR_RETURN(const auto render, renderer_->StartExact(scene, std::move(views), depth));
  return Finish(*render);
}

absl::StatusOr<std::unique_ptr<ExactRender>> Driver::Start(SceneId scene, const View& view) {
  return renderer_->StartExact(scene, {{view, {0, 0, view.camera.width, view.camera.height}}},
                               DepthMode::kNone);
}

absl::StatusOr<bool> Driver::Step(ExactRender& render) {
  RETURN_IF_ERROR(FitScratch());
  auto progress = ExactRender::Progress::kDrawing;
  while (progress == ExactRender::Progress::kDrawing) {
    ASSIGN_OR_RETURN(progress, render.Step());
  }
  if (progress == ExactRender::Progress::kWaiting) RETURN_IF_ERROR(AwaitWake());
  return progress == ExactRender::Progress::kDone;
}

absl::StatusOr<std::vector<ExactPicture>> Driver::Finish(ExactRender& render) {
  for (int step = 0; step < kMostSteps; ++step) {
    ASSIGN_OR_RETURN(const bool done, Step(render));
    if (done) return render.TakePictures();
  }
  return absl::DeadlineExceededError("the exact render does not end");
}

absl::StatusOr<LiveFrame> Driver::Refine(LiveView& live, const View& view,
                                         const LiveOptions& options) {
  RETURN_IF_ERROR(FitScratch());
  ASSIGN_OR_RETURN(LiveFrame frame, live.Draw(view, options));
  while (!frame.converged && !live.CanRefine()) RETURN_IF_ERROR(AwaitWake());
  return frame;
}

absl::StatusOr<LiveFrame> Driver::Converge(LiveView& live, const View& view,
                                           const LiveOptions& options, const OnFrame& on_frame) {
  for (int i = 0; i < kMostFrames; ++i) {
    ASSIGN_OR_RETURN(LiveFrame frame, Refine(live, view, options));
    if (on_frame) RETURN_IF_ERROR(on_frame(frame));
    if (frame.converged) return frame;
  }
  return absl::DeadlineExceededError("the live view does not converge");
}

absl::StatusOr<Image> Driver::Snapshot(LiveView& live, const View& view, LiveOptions options) {
  options.tiles = TileOutput::kAll;
  ASSIGN_OR_RETURN(LiveFrame frame, live.Draw(view, options));
  Image image;
  RETURN_IF_ERROR(ApplyTiles(frame.tiles, image));
  return image;
}

absl::Status Driver::FitScratch() {
  return renderer_->FitScratch(std::chrono::steady_clock::now());
}

absl::Status Driver::AwaitWake() {
  std::unique_lock lock(mutex_);
  if (!wake_.wait_for(lock, kLongestWait, [this] { return std::exchange(woken_, false); })) {
    return absl::DeadlineExceededError("the renderer waits for a wake that does not come");
  }
  return absl::OkStatus();
}

}  // namespace splatd
