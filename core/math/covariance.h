// The covariance of a Gaussian.

#pragma once

#include "core/math/splat.h"

namespace splatd {

// A symmetric 3x3 matrix.
struct Covariance {
  Vec3f diagonal;
  Vec3f off_diagonal;  // xy, xz, yz.

  SPLATD_HD Vec3f operator*(Vec3f v) const {
    const auto [xy, xz, yz] = off_diagonal;
    return {diagonal.x * v.x + xy * v.y + xz * v.z, xy * v.x + diagonal.y * v.y + yz * v.z,
            xz * v.x + yz * v.y + diagonal.z * v.z};
  }
};

SPLATD_HD Covariance CovarianceOf(const Gaussian& gaussian) {
  const Vec3f s = gaussian.log_scale * 2;
  const Vec3f variance = {std::exp(s.x), std::exp(s.y), std::exp(s.z)};
  const Mat3f r = ToMatrix(gaussian.rotation);
  const auto entry = [&](Vec3f a, Vec3f b) {
    return a.x * variance.x * b.x + a.y * variance.y * b.y + a.z * variance.z * b.z;
  };
  const Vec3f x = r.rows[0], y = r.rows[1], z = r.rows[2];
  return {{entry(x, x), entry(y, y), entry(z, z)}, {entry(x, y), entry(x, z), entry(y, z)}};
}

}  // namespace splatd
