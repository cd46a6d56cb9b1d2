// Closed surfaces of round splats. From inside one, every lens has something to see.

#pragma once

#include <functional>

#include "tests/support/splat_cloud.h"

namespace splatd {

// `radius` and `color` are functions of the direction from the origin.
SplatCloud Shell(int splats, const std::function<double(Vec3d)>& radius,
                 const std::function<Vec3f(Vec3d)>& color);

// Radii for it: a cave about 3 from its middle, and a cube of side 1.
double CaveRadius(Vec3d direction);
double CubeRadius(Vec3d direction);

// Colours for it: a sum of seeded waves, of which the shortest has `finest` radians for each
// radian.
std::function<Vec3f(Vec3d)> Waves(uint32_t seed, double finest);

}  // namespace splatd
