// Occlusion culling that changes no pixel, as the passes do it.
//
// A bin *closes* at the depth behind which none of its pixels lets any light through. Where an
// earlier frame says that a bin will close, the bin gets a *limit*, and what lies beyond is left
// out of it. If the bin then does close, all that was left out would have added nothing. If it
// stays open, it is drawn again without a limit. So a wrong guess costs time, and never a pixel.

#pragma once

#include <span>

#include "core/math/motion.h"
#include "core/render/request.h"

namespace splatd {

// The limit of a bin that is finished, and takes no part in the second attempt.
inline constexpr float kFinishedBin = 0;

// What a task guesses its limits from. It has one view, and draws all of it in one slab.
struct CullingHint {
  std::span<const float> closing_depths;  // Of each bin, in an earlier frame of the same region.
  Motion motion;                          // Back to that frame.
  bool still = false;                     // There has been none.
};

SPLATD_HD float GuessLimit(int bin, const Atlas& atlas, const DrawParams& draw,
                           const float* closing_depths, const Motion& motion, bool still) {
  // Splats change as the camera moves, so a bin closes a little sooner or later than its surfaces
  // say.
  constexpr float kDepthMargin = 1.04f, kPixelMargin = 4;
  const float depth = closing_depths[bin];
  if (still || !(depth < kInfinity)) return depth;

  // Where the bin's corners were, if they are about as deep as what was in its place.
  const Rect own = PlaceOfBin(atlas, bin, &draw, 1).pixels;
  Boxf was;
  for (int corner = 0; corner < 4; ++corner) {
    const Ray<float> ray =
        draw.lens.RayAt(corner % 2 == 0 ? own.x : own.right(), corner < 2 ? own.y : own.bottom());
    const auto [point, its_depth] = draw.lens.Sight(motion.turn * ray.At(depth) + motion.shift);
    if (!(its_depth > 0 && std::fabs(point.x) + std::fabs(point.y) < kInfinity)) return kInfinity;
    was.Add(Vec3f{point.x - draw.region.x, point.y - draw.region.y, its_depth});
  }
  if (was.min.x < -kPixelMargin || was.max.x > draw.region.width + kPixelMargin ||
      was.min.y < -kPixelMargin || was.max.y > draw.region.height + kPixelMargin) {
    return kInfinity;
  }
  const int right = Min(atlas.across - 1, LastPixel(was.max.x + kPixelMargin) / kBinWidth);
  const int bottom = Min(atlas.down - 1, LastPixel(was.max.y + kPixelMargin) / kBinHeight);
  float deepest = depth;
  for (int y = Max(0, FirstPixel(was.min.y - kPixelMargin)) / kBinHeight; y <= bottom; ++y) {
    for (int x = Max(0, FirstPixel(was.min.x - kPixelMargin)) / kBinWidth; x <= right; ++x) {
      deepest = Max(deepest, closing_depths[y * atlas.across + x]);
    }
  }
  return deepest * Max(1.0f, depth / was.min.z) * kDepthMargin;
}

// For the second attempt, given a bin's limit in the first and where it closed there.
SPLATD_HD float SecondLimit(float limit, float closing_depth) {
  return limit < kInfinity && !(closing_depth < kInfinity) ? kInfinity : kFinishedBin;
}

// Whether a splat is beyond the limit of every bin in its box. A large one is not worth the test.
SPLATD_HD bool IsBeyondLimits(BinBox box, float depth, const Atlas& atlas, const float* limits) {
  constexpr uint32_t kMostBins = 12;
  if (box.area() > kMostBins) return false;
  bool beyond = true;
  for (int y = box.top; y <= box.bottom; ++y) {
    for (int x = box.left; x <= box.right; ++x) beyond &= depth > limits[y * atlas.across + x];
  }
  return beyond;
}

// The bins that a page's splats can reach, and a depth that all of them are beyond.
struct PageReach {
  Rect bins;
  float depth;

  // Only a plain lens has a cover that is sure to hold. Without one, the depth is 0.
  SPLATD_HD static PageReach Of(const PageBounds& bounds, const DrawParams& draw) {
    if (!draw.lens.plain()) return {};
    const auto [columns, rows, nearest] = CoverOf(bounds, draw);
    if (!(nearest > draw.near)) return {};
    const int left = FirstPixel(columns.low - kFilterReach),
              top = FirstPixel(rows.low - kFilterReach);
    const Rect pixels = Intersect({left, top, LastPixel(columns.high + kFilterReach) - left + 1,
                                   LastPixel(rows.high + kFilterReach) - top + 1},
                                  draw.region);
    if (pixels.area() == 0) return {{}, nearest};
    const int x = (pixels.x - draw.region.x) / kBinWidth,
              y = (pixels.y - draw.region.y) / kBinHeight;
    return {{x, y, DivideUp(pixels.right() - draw.region.x, kBinWidth) - x,
             DivideUp(pixels.bottom() - draw.region.y, kBinHeight) - y},
            nearest};
  }

  // Whether the page is beyond the limits of these bins: every `step`th from the `first`.
  SPLATD_HD bool IsBeyondLimits(const Atlas& atlas, const float* limits, int first = 0,
                                int step = 1) const {
    // Several limits are read before any is looked at, so that a GPU waits once for them all.
    constexpr int kAtOnce = 4;
    const int count = bins.width * bins.height;
    const float per_row = 1.0f / bins.width;
    bool beyond = depth > 0;
    for (int i = first; i < count && beyond; i += kAtOnce * step) {
      SPLATD_UNROLL
      for (int k = 0; k < kAtOnce; ++k) {
        // Exact, as there are at most kMaxBinsPerSide each way.
        const int bin = Min(i + k * step, count - 1),
                  row = static_cast<int>((bin + 0.5f) * per_row);
        beyond &= depth > limits[(bins.y + row) * atlas.across + bins.x + bin - row * bins.width];
      }
    }
    return beyond;
  }
};

}  // namespace splatd
