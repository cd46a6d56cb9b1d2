// Exact pictures, in any budget.
//
// A view is cut into regions that fit a lane. Usually a region's pages and splats fit too: then
// it is drawn in one task, beside as many more regions as there is room for, and holds no lane
// between its steps. A region with too many splats is halved, down to one bin.
//
// What still does not fit is streamed, on the exact lane. Its pages pass through the arena, object
// by object, and leave their splats in the lane's list. If a bin has more than the list holds, it
// is cut into slabs that are blended front to back.
//
// Every pixel meets the same splats in the same order however a view is cut, so the cuts change no
// rounding. And every step gets further: it loads a page that stays pinned, moves a stream's
// cursor, blends a round, or cuts a region or a slab so that it has less in it.

#pragma once

#include <memory>
#include <vector>

#include "core/render/culler.h"
#include "core/render/pager.h"

namespace splatd {

// The views are valid, and each rectangle lies within its image.
std::unique_ptr<ExactRender> MakeExactRender(Pager& pager, LanePool& lanes, CullerPool& cullers,
                                             SceneId scene, std::vector<ExactView> views,
                                             DepthMode depth, bool ids);

}  // namespace splatd
