// What part of space a camera sees, in the form that pages are culled with.

#pragma once

#include "core/math/cut.h"
#include "core/view/view.h"

namespace splatd {

// Through a rectangle of the view's samples, which may reach past its image.
Viewpoint ViewpointOf(const View& view, const Rect& rect);

// The same in the axes and units of an object.
Viewpoint CarryIn(Viewpoint from, const Placement& placement);

}  // namespace splatd
