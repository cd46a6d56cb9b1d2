// The pinhole camera.

#pragma once

#include "core/math/vec.h"

namespace splatd {

// Where Inria's rasterizer has it, in scene units.
inline constexpr float kDefaultNear = 0.2f;

// Axes are right, down, forward. The centre of the top left pixel is (0.5, 0.5).
struct Camera {
  int width = 0, height = 0;
  double fx = 0, fy = 0, cx = 0, cy = 0;  // In pixels.
  Vec3d position = {0, 0, 0};
  Mat3d rotation;  // Camera to world: its columns are the camera's axes.

  bool operator==(const Camera&) const = default;
};

// The same field of view at another size.
inline Camera Resized(Camera camera, int width, int height) {
  const double x = static_cast<double>(width) / camera.width;
  const double y = static_cast<double>(height) / camera.height;
  camera.fx *= x;
  camera.cx *= x;
  camera.fy *= y;
  camera.cy *= y;
  camera.width = width;
  camera.height = height;
  return camera;
}

// A camera at `eye` that looks at `target`, with a vertical field of view in degrees.
inline Camera LookAt(Vec3d eye, Vec3d target, Vec3d up, int width, int height, double fov = 50) {
  const Vec3d forward = Normalize(target - eye);
  const Vec3d right = Normalize(Cross(forward, up));
  const double focal = height / (2 * std::tan(fov * M_PI / 360));
  return {width,       height,
          focal,       focal,
          width / 2.0, height / 2.0,
          eye,         Mat3d{{right, Cross(forward, right), forward}}.Transposed()};
}

}  // namespace splatd
