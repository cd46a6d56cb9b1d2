// How a tour's objects move between its keyframes.

#pragma once

#include <array>
#include <span>
#include <vector>

#include "client/splatctl/spline.h"
#include "core/view/objects.h"

namespace splatd {

// An object moves to the one with the same scene and id in the next keyframe, or stays put if there
// is none. Several that are alike pair up in order. It turns about one axis, the shorter way round.
class ObjectPaths {
 public:
  struct Keyframe {
    double time = 0;
    ObjectList objects;
  };

  ObjectPaths() = default;
  // Their times rise.
  explicit ObjectPaths(std::span<const Keyframe> keyframes);

  // The objects of `keyframe`, when `t` of the time to the next one has passed.
  ObjectList At(size_t keyframe, double t) const;

 private:
  enum Number { kX, kY, kZ, kLogScale, kAngle, kNumbers };
  struct Move {
    std::array<SplineLeg, kNumbers> changes;  // Each is from 0.
    Vec3d axis = {0, 0, 1};
  };
  struct Leg {
    double seconds = 0;
    ObjectList objects;
    std::vector<Move> moves;  // One for each.
  };

  static Move MoveBetween(const Placement& from, const Placement& to);
  // Carries an object's speed through the keyframe between two of its moves.
  static void Join(Move& in, double in_seconds, Move& out, double out_seconds);

  std::vector<Leg> legs_;
};

}  // namespace splatd
