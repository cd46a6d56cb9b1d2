// Seeded values for the property tests.

#pragma once

#include <cmath>
#include <random>

#include "core/math/splat.h"

namespace splatd {

class Dice {
 public:
  float Between(float low, float high) { return low + (high - low) * (engine_() >> 8) * 0x1p-24f; }
  // Every doubling is as likely as any other.
  float Size(float low, float high) { return std::exp(Between(std::log(low), std::log(high))); }
  Vec3f Vector(float low, float high) {
    return {Between(low, high), Between(low, high), Between(low, high)};
  }
  Quat Rotation() {
    const Vec3f v = Vector(-1, 1);
    const float w = Between(-1, 1), length = std::sqrt(w * w + Dot(v, v));
    return {w / length, v.x / length, v.y / length, v.z / length};
  }

 private:
  std::mt19937 engine_{1};
};

}  // namespace splatd
