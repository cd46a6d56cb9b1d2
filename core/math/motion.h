// How a surface has moved against the camera since an earlier frame.

#pragma once

#include "core/math/camera.h"

namespace splatd {

// Takes a point from this frame's camera's axes to where it was in those of the earlier one.
struct alignas(16) Motion {
  Mat3f turn;
  Vec3f shift = {0, 0, 0};

  // Of a point that stands still.
  static Motion Between(const Pose& before, const Pose& now) {
    const Mat3d back = before.rotation.Transposed();
    return {(back * now.rotation).As<float>(),
            (back * (now.position - before.position)).As<float>()};
  }
};

}  // namespace splatd
