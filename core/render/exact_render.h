// Exact pictures, in any budget.
//
// Pages stream through the arena and leave their splats in the exact lane's list, so no view needs
// more than a few pages resident at once. A region with more splats than the list holds is halved,
// down to one bin, and then cut into slabs that are blended front to back. Every pixel meets the
// same splats in the same order however the view is cut, so the cuts change no rounding.

#pragma once

#include <memory>

#include "core/render/render_context.h"

namespace splatd {

// `view` is valid, and `rect` lies within its image.
std::unique_ptr<ExactRender> MakeExactRender(RenderContext& context, SceneId scene,
                                             const View& view, Rect rect, DepthMode depth);

}  // namespace splatd
