#include "core/fit/fit.h"

#include <utility>

#include "core/render/workspace.h"

namespace splatd {

absl::StatusOr<Fit::Progress> Fit::Step() {
  if (phase_ == Phase::kDone) return Progress::kDone;
  if (turn_ && turn_->revoked()) EndRound(Phase::kQueueing);
  if (!turn_) turn_.emplace(renderer_.workspace_queue());
  Workspace* const workspace = turn_->workspace();
  if (workspace == nullptr) return Progress::kWaiting;

  if (phase_ == Phase::kQueueing) {
    ASSIGN_OR_RETURN(std::vector<ExactView> views, BeginRound(*workspace));
    ASSIGN_OR_RETURN(render_, renderer_.StartExact(scene_, std::move(views), depth_, ids_));
    phase_ = Phase::kDrawing;
  }
  if (phase_ == Phase::kDrawing) {
    ASSIGN_OR_RETURN(const Progress progress, render_->Step());
    if (progress != Progress::kDone) return progress;
    render_.reset();
    phase_ = Phase::kDrawn;
    return Progress::kWorking;
  }
  if (phase_ == Phase::kDrawn) {
    RETURN_IF_ERROR(StartPass(*workspace));
    phase_ = Phase::kSumming;
    if (!workspace->done()) return Progress::kDrawing;
  }

  RETURN_IF_ERROR(workspace->Finish());
  phase_ = Phase::kDrawn;
  const Next next = EndPass(*workspace);
  if (next != Next::kPass) EndRound(next == Next::kRound ? Phase::kQueueing : Phase::kDone);
  return next == Next::kNothing ? Progress::kDone : Progress::kWorking;
}

bool Fit::task_done() const {
  if (render_ != nullptr) return render_->task_done();
  return phase_ != Phase::kSumming || turn_->revoked() || turn_->workspace()->done();
}

Planes Fit::CarvePlanes(Carver& memory, int64_t pixels, bool by_range) const {
  Planes planes = {.color = memory.Take<uint8_t>(3 * pixels).data(),
                   .alpha = memory.Take<uint8_t>(pixels).data()};
  (by_range ? planes.range : planes.depth) = memory.Take<float>(pixels).data();
  if (ids_) planes.ids = memory.Take<uint32_t>(pixels).data();
  return planes;
}

void Fit::EndRound(Phase next) {
  render_.reset();
  turn_.reset();
  phase_ = next;
}

}  // namespace splatd
