// What part of space a camera sees, in the form that pages are culled with.

#pragma once

#include "core/math/cut.h"
#include "core/view/view.h"

namespace splatd {

// A pose in an object's axes and units.
inline Pose CarryIn(const Placement& placement, const Pose& pose) {
  const Mat3d back = placement.rotation.Transposed();
  return {back * (pose.position - placement.position) / placement.scale, back * pose.rotation};
}

// Through a rectangle of the view's samples, which may reach past its image.
Viewpoint ViewpointOf(const View& view, const Rect& rect, const Placement& placement = {});

}  // namespace splatd
