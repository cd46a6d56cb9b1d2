// The merge: one Gaussian that stands for several.

#pragma once

#include "core/math/covariance.h"
#include "core/math/splat.h"

namespace splatd {

// A mixture's weight, and its mean, covariance and colour by that weight. One cache line.
struct alignas(64) Moments {
  Vec3d mean;
  Covariance covariance;
  Vec3f color;
  float weight;  // Opacity times area; above zero.
};

Moments MomentsOf(const Splat& splat);

// The covariance is the mixture's, with the part that comes from the distance between the two means
// multiplied by kSpreadGain. A patch of surface is flat-topped and a Gaussian is not, so at their
// exact variance neighbouring nodes leave cracks, and a wall turns see-through.
inline constexpr float kSpreadGain = 1.5f;
Moments Merge(const Moments& a, const Moments& b);

// The splat with these moments. Its opacity is weight over area, and may be more than 1.
Splat SplatOf(const Moments& moments);

}  // namespace splatd
