// The merge: one Gaussian that stands for several.

#pragma once

#include "core/math/covariance.h"
#include "core/math/splat.h"

namespace splatd {

// A mixture of splats.
struct Moments {
  Vec3d mean;             // By weight.
  Covariance covariance;  // By weight.
  Vec3f color;            // By what is shown.
  float weight;           // Opacity times area; above zero.

  // MeasureVisibility sets these two.
  float shown;     // The part of the weight that its neighbours do not hide; above zero.
  float contrast;  // The mean squared difference of RGB from what is behind it.
};

// All of it is shown, and it has no contrast.
Moments MomentsOf(const Splat& splat);

// Weight over area, which may be more than 1.
float OpacityOf(const Moments& moments);

// The covariance is the mixture's, with the part that comes from the distance between the two means
// multiplied by at least kSpreadGain. A patch of surface is flat-topped and a Gaussian is not, so
// at their exact variance neighbouring nodes leave cracks. The gain rises to kSolidSpreadGain for a
// patch that is opaque and in plain view, since nothing else may be there to fill them.
inline constexpr float kSpreadGain = 1.1f, kSolidSpreadGain = 1.7f;
Moments Merge(const Moments& a, const Moments& b);

// The splat with these moments. Its axes run from the thinnest to the longest.
Splat SplatOf(const Moments& moments);

// What a scene file holds for a merged node, given its SplatOf and the number of nodes beneath it.
// Further merges start from the moments, so these corrections do not add up from level to level.
Gaussian AsDrawn(Gaussian merged, uint64_t descendants);

}  // namespace splatd
