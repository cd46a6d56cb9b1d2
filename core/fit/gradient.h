// A loss's derivatives by the poses of cameras and objects, from those by pixels.

#pragma once

#include <vector>

#include "core/fit/fit.h"
#include "core/render/backward.h"
#include "core/view/fitting.h"

namespace splatd {

// InvalidArgument, naming the channel, unless each is empty or has a finite number for each value.
absl::Status ValidateDerivatives(const GradientView& view);

// Draws the views again and runs the backward pass over them. Small views share a round, and a
// large one goes in bands.
class GradientFit final : public Fit {
 public:
  // There is at least one view, and each is valid. `depth` is how their depths were drawn.
  GradientFit(Renderer& renderer, SceneId scene, std::vector<GradientView> views, DepthMode depth);

  // One for each view, once it is done.
  std::vector<ViewGradient> TakeResult() { return std::move(gradients_); }

 private:
  struct Cursor {
    size_t view = 0;
    int row = 0;
  };

  absl::StatusOr<std::vector<ExactView>> BeginRound(Workspace& workspace) override;
  absl::Status StartPass(Workspace& workspace) override;
  Next EndPass(const Workspace& workspace) override;

  // Takes room for a band, and for a lidar's beams. It sets all but the band's lens and bodies.
  BackwardBand CarveBand(Carver& memory, Cursor from, int rows, float** beams) const;
  // The most rows from there on that have room in `bytes`.
  int RowsThatFit(Cursor from, size_t bytes) const;
  absl::StatusOr<BackwardBand> FillBand(Workspace& workspace, Carver& memory, Cursor from,
                                        int rows) const;

  std::vector<GradientView> views_;  // Each object's id is its number, from 1.
  std::vector<ViewGradient> gradients_;
  Cursor next_;  // The first row that is not yet summed.

  // The round in hand. Its bands are of views that follow each other, from `next_` on.
  std::vector<BackwardBand> bands_;
  std::span<BodySums> bodies_;
};

}  // namespace splatd
