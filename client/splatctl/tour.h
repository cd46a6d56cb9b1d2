// A smooth flight through keyframes. The viewer's tour.js plays the same curve.

#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "client/splatctl/object_paths.h"
#include "core/formats/cameras/cameras.h"

namespace splatd {

// Each of a camera's numbers follows a monotone cubic spline (Fritsch and Butland). So the flight
// starts and ends at rest, never overshoots a keyframe into a wall, and waits between two that are
// equal. Turns are in yaw and pitch about `up`, so that a level horizon stays level.
class Tour {
 public:
  // There are two or more keyframes, all of one size. `near_plane` is for those that state none.
  Tour(std::span<const NamedCamera> keyframes, Vec3d up, double near_plane);

  double seconds() const { return stops_.back().time; }
  // It has the finest tau that any keyframe states, and the first one's kind of lens. Its
  // objects and cut-outs are those of the last keyframe that was reached.
  NamedCamera At(double time) const;

 private:
  enum Number { kX, kY, kZ, kYaw, kPitch, kRoll, kLogFx, kLogFy, kCx, kCy, kLogNear, kNumbers };
  using Numbers = std::array<double, kNumbers>;
  struct Stop {
    double time = 0;
    Numbers values = {}, slopes = {};
    std::vector<CutOut> cut_outs = {};
  };

  // Camera to world.
  Mat3d Rotation(double yaw, double pitch, double roll) const;
  Numbers NumbersOf(const Camera& camera, double near_plane) const;

  Mat3d level_;  // Its columns are east, north and up.
  int width_, height_;
  Optics optics_;
  std::optional<double> tau_;
  std::vector<Stop> stops_;
  ObjectPaths objects_;
};

}  // namespace splatd
