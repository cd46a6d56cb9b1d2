// From a view and an object, in doubles, to the draw that the passes read.

#pragma once

#include "core/math/draw_params.h"
#include "core/render/viewpoint.h"
#include "core/store/scene_file.h"
#include "core/view/view.h"

namespace splatd {

// A scene with a placement. A view's main scene is its object 0, and lies where it is.
struct ArenaScene {
  uint32_t scene;
  const SceneInfo& info;
  PageFormat format;  // In the arena.
  Placement placement;
};

// For a live frame of the whole image, alone in its atlas, unless the caller changes it. A lidar's
// draw points into `view`, which must outlive it.
DrawParams DrawParamsOf(const View& view, const ArenaScene& object);

// Restricts `draw` to a region of its samples and a slab.
void Narrow(DrawParams& draw, const View& view, const Rect& region, const Slab& slab,
            const Placement& placement = {});

}  // namespace splatd
