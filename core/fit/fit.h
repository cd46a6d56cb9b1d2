// What Gradient and Locate have in common: work that goes in rounds. A round waits its turn for the
// workspace, draws some exact views into it, and runs passes over them. Nothing stays there from
// one round to the next, so other work can come between.

#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/render/renderer.h"
#include "core/render/workspace_queue.h"

namespace splatd {

class Carver;

// It belongs to the renderer's thread, and must be destroyed before the renderer.
class Fit {
 public:
  using Progress = ExactRender::Progress;

  virtual ~Fit() = default;

  // These two are as in ExactRender. An error ends the work.
  absl::StatusOr<Progress> Step();
  bool task_done() const;

 protected:
  enum class Next { kPass, kRound, kNothing };

  Fit(Renderer& renderer, SceneId scene, DepthMode depth, bool ids)
      : renderer_(renderer), scene_(scene), depth_(depth), ids_(ids) {}

  // Lays the workspace out, fills it, and returns the views to deliver there. If the budgets change
  // in the middle of a round, it is called again for the same one.
  virtual absl::StatusOr<std::vector<ExactView>> BeginRound(Workspace& workspace) = 0;
  virtual absl::Status StartPass(Workspace& workspace) = 0;
  // Takes a pass's sums from the mailbox.
  virtual Next EndPass(const Workspace& workspace) = 0;

  // Room for colour, alpha, the depth that the lens goes by, and the ids if they are drawn.
  Planes CarvePlanes(Carver& memory, int64_t pixels, bool by_range) const;

 private:
  enum class Phase { kQueueing, kDrawing, kDrawn, kSumming, kDone };

  void EndRound(Phase next);

  Renderer& renderer_;
  const SceneId scene_;
  const DepthMode depth_;
  const bool ids_;

  Phase phase_ = Phase::kQueueing;
  std::optional<WorkspaceQueue::Turn> turn_;
  std::unique_ptr<ExactRender> render_;  // It writes to the workspace, so it ends before the turn.
};

}  // namespace splatd
