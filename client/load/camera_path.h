// Where a simulated client looks as time goes by.

#pragma once

#include <span>
#include <utility>
#include <vector>

#include "core/math/camera.h"
#include "core/status.h"

namespace splatd::load {

// Legs that each take the same time. After the last, the path starts again.
class CameraPath {
 public:
  // Glides from each camera to the next and back to the first, at the size of the first.
  static CameraPath Loop(std::span<const Camera> cameras);

  // Straight lines through `waypoints`, looking ahead and 20 degrees down through `lens`.
  static absl::StatusOr<CameraPath> Flight(std::span<const Vec3d> waypoints, Vec3d up,
                                           const Camera& lens);

  static CameraPath Around(const Boxd& bulk, Vec3d up, const Camera& lens);
  // A flight that criss-crosses low over the scene.
  static absl::StatusOr<CameraPath> Across(const Boxd& bulk, Vec3d up, const Camera& lens);

  // `laps` is 0 at the start and 1 at the end, and may be any number.
  Camera At(double laps) const;

 private:
  struct Leg {
    Camera from, to;
  };

  explicit CameraPath(std::vector<Leg> legs) : legs_(std::move(legs)) {}

  std::vector<Leg> legs_;
};

// A camera at the origin with square pixels and a horizontal field of view in degrees.
Camera Lens(int width, int height, double field_of_view);

}  // namespace splatd::load
