// How a node that opens turns into its children without a pop.
//
// One child, the heir, starts as an exact copy of its parent and becomes itself. The others are
// themselves from the start, and fade in. So the picture at the moment of opening is unchanged.

#pragma once

#include "core/math/cut.h"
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

// A node as it is drawn, but for its colour.
struct Shape {
  Vec3f position;  // From the camera.
  Covariance covariance;
  float opacity;
  float filtered;  // How far the pixel filter's opacity factor applies: 0 to 1.
};

// The morph is over when the parent's slack has fallen by this much. Wider costs sharpness.
inline constexpr float kMorphBand = 0.2f;
inline constexpr float kMergedOpacityCap = 1.75f;
static_assert(kMergedOpacityCap <= kMaxOpacity);

SPLATD_HD Shape ShapeOf(Vec3f position, const Gaussian& gaussian, bool merged, bool antialiased) {
  return {position, CovarianceOf(gaussian),
          merged ? Min(gaussian.opacity, kMergedOpacityCap) : gaussian.opacity,
          merged || antialiased ? 1.0f : 0.0f};
}

// From 0, as the parent opens, to 1, before the node itself can open. A leaf's slack is infinite.
SPLATD_HD float MorphProgress(float parent_slack, float slack) {
  const float done = 1 - parent_slack, band = Min(kMorphBand, slack - parent_slack);
  return done >= band ? 1 : done / band;
}

SPLATD_HD Shape MorphHeir(const Shape& parent, const Shape& heir, float progress) {
  return {Lerp(parent.position, heir.position, progress),
          {Lerp(parent.covariance.diagonal, heir.covariance.diagonal, progress),
           Lerp(parent.covariance.off_diagonal, heir.covariance.off_diagonal, progress)},
          Lerp(parent.opacity, heir.opacity, progress),
          Lerp(parent.filtered, heir.filtered, progress)};
}

SPLATD_HD Shape MorphSibling(Shape sibling, float progress) {
  sibling.opacity *= progress;
  return sibling;
}

}  // namespace splatd
