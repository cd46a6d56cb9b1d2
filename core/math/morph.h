// How merged nodes are drawn, and how one that opens gives way to its children without a pop.
//
// The node fades out while its children fade in. Nothing moves, so the order of blending stays as
// it is: a child that slid out of its parent would pop whenever it passed another splat in depth.

#pragma once

#include "core/math/cut.h"

namespace splatd {

// A node is gone when its slack has fallen this far below 1. A wider band draws more splats.
inline constexpr float kMorphBand = 0.125f;

inline constexpr float kMergedOpacityCap = 1.75f;
static_assert(kMergedOpacityCap <= kMaxOpacity);

// The pixel filter's variance for merged nodes, in square pixels. They were not trained under the
// usual 0.3, which would only blur them.
inline constexpr float kMergedFilterVariance = 0.15f;

// How far a node has given way to its children, from 0 to 1. A node is drawn with its opacity times
// its parent's openness less its own. Slacks nest, so these shares are never negative, and from the
// root to any leaf they add up to 1.
SPLATD_HD float Openness(float slack, bool morph) {
  if (!(slack < 1)) return 0;
  return morph ? Min(1.0f, (1 - slack) * (1 / kMorphBand)) : 1;
}

}  // namespace splatd
