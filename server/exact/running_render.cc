#include "server/exact/running_render.h"

#include <algorithm>
#include <utility>

namespace splatd {

absl::Status RunningRender::Start(Renderer& renderer, SceneId scene, std::vector<ExactView> views,
                                  const ExactOutput& output) {
  const bool needs_depth = std::ranges::any_of(output.channels, [](Channel channel) {
    return channel != Channel::kColor && channel != Channel::kAlpha;
  });
  ASSIGN_OR_RETURN(render_, renderer.StartExact(scene, std::move(views),
                                                needs_depth ? output.depth_mode : DepthMode::kNone,
                                                output.Has(Channel::kIds)));
  return absl::OkStatus();
}

Time RunningRender::ReadyAt() const {
  return waiting_since_event_ == scheduler_.renderer_events() ? kNever : kAtOnce;
}

absl::StatusOr<Job::Outcome> RunningRender::Run(
    const std::function<void(ExactPicture)>& on_picture) {
  // Read first, so that an event during the step is not missed.
  waiting_since_event_ = scheduler_.renderer_events();
  ASSIGN_OR_RETURN(const ExactRender::Progress progress, render_->Step());
  if (progress != ExactRender::Progress::kWaiting) waiting_since_event_.reset();
  for (ExactPicture& picture : render_->TakePictures()) on_picture(std::move(picture));
  if (progress == ExactRender::Progress::kDone) Stop();
  return progress == ExactRender::Progress::kDrawing ? Job::Outcome::kDrawing : Job::Outcome::kGoOn;
}

}  // namespace splatd
