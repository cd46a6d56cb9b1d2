// From a view and a scene, in doubles, to the draw that the passes read.

#pragma once

#include "core/math/draw_params.h"
#include "core/render/viewpoint.h"
#include "core/store/scene_file.h"
#include "core/view/view.h"

namespace splatd {

struct ArenaScene {
  uint32_t id;
  const SceneInfo& info;
  PageFormat format;  // In the arena.
};

// Of the view's own scene, without its cut-outs: FrameDraws adds those and the objects. It is for a
// live frame of the whole image, alone in its atlas, unless the caller changes it. A lidar's draw
// points into `view`, which must outlive it.
DrawParams DrawParamsOf(const View& view, const ArenaScene& scene);

// Restricts that draw to a region of its samples and a slab.
void Narrow(DrawParams& draw, const View& view, const Rect& region, const Slab& slab);

// Turns that draw into one of an object. `from` is its viewpoint, carried into the object's axes.
void Place(DrawParams& draw, const ArenaScene& scene, const Placement& placement,
           const Viewpoint& from);

}  // namespace splatd
