// Drives a renderer as the daemon's render thread would, but waits for each result.

#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "core/image/image.h"
#include "core/render/device.h"
#include "core/render/renderer.h"

namespace splatd {

inline ImageSpan SpanOf(const Picture& picture) {
  return {picture.rgba.data(), picture.rect.width, picture.rect.height, 4};
}

// Brings a client's copy of a live view up to date, and gives the frame's image buffer back.
absl::Status ApplyTiles(ChangedTiles& tiles, Image& canvas);

// A wake that never comes, or work that never ends, is a DeadlineExceeded error.
class Driver {
 public:
  using OnFrame = std::function<absl::Status(LiveFrame&)>;

  static absl::StatusOr<std::unique_ptr<Driver>> Create(
      std::unique_ptr<Device> device, const Budgets& budgets,
      std::function<bool()> may_allocate = [] { return true; });
  // It has its own `wake` and `on_page_error`.
  static absl::StatusOr<std::unique_ptr<Driver>> CreateWith(std::unique_ptr<Device> device,
                                                            RendererOptions options);

  Renderer& renderer() { return *renderer_; }
  ResidencyStats stats() const { return renderer_->stats().residency; }
  const std::vector<absl::Status>& page_errors() const { return page_errors_; }

  absl::StatusOr<SceneId> AddScene(const std::shared_ptr<const SceneFile>& file);

  absl::StatusOr<ExactPicture> Render(SceneId scene, const View& view,
                                      DepthMode depth = DepthMode::kNone,
                                      std::optional<Rect> rect = std::nullopt);
  absl::StatusOr<std::vector<ExactPicture>> Render(SceneId scene, std::vector<ExactView> views,
                                                   DepthMode depth);
  // Of a whole view.
  absl::StatusOr<std::unique_ptr<ExactRender>> Start(SceneId scene, const View& view);
  // One step, and the wait that it asks for. Returns whether the render is done.
  absl::StatusOr<bool> Step(ExactRender& render);
  absl::StatusOr<std::vector<ExactPicture>> Finish(ExactRender& render);

  // One frame, and the wait until another is worth drawing.
  absl::StatusOr<LiveFrame> Refine(LiveView& live, const View& view, const LiveOptions& options);
  // Returns the first converged frame. `on_frame` sees each frame, that one too.
  absl::StatusOr<LiveFrame> Converge(LiveView& live, const View& view, const LiveOptions& options,
                                     const OnFrame& on_frame = nullptr);
  // Draws one whole frame.
  absl::StatusOr<Image> Snapshot(LiveView& live, const View& view, LiveOptions options);

  // As the daemon does between turns. Step and Refine begin with it.
  absl::Status FitScratch();
  // Returns once there has been a wake since it last returned.
  absl::Status AwaitWake();

 private:
  Driver() = default;

  std::mutex mutex_;
  std::condition_variable wake_;
  bool woken_ = false;
  std::vector<absl::Status> page_errors_;
  std::unique_ptr<Renderer> renderer_;
};

}  // namespace splatd
