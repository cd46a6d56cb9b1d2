// The end of the blend pass, for frames that need it: each pixel of the picture becomes the mean of
// its samples, and what is outside the lens's valid field is emptied.

#pragma once

#include "core/math/footprint.h"

namespace splatd {

// A frame's pixels, with rows Atlas::stride() apart.
struct Canvas {
  uint32_t* rgba;
  float* depths;     // Unused under DepthMode::kNone.
  uint32_t* labels;  // Null in a frame without them.

  // For the resolved pixels of a supersampled frame, which take at most half of its rows. `words`
  // has two for each of the frame's `pixels`.
  SPLATD_HD Canvas Spare(uint32_t* words, size_t pixels) const {
    return {words, reinterpret_cast<float*>(words + pixels / 2),
            labels != nullptr ? words + pixels : nullptr};
  }
  SPLATD_HD void CopyPixel(const Canvas& from, int64_t place, DepthMode mode) const {
    rgba[place] = from.rgba[place];
    if (mode != DepthMode::kNone) depths[place] = from.depths[place];
    if (labels != nullptr) labels[place] = from.labels[place];
  }
};

SPLATD_HD bool NeedsResolve(const DrawParams& draw) {
  return draw.samples > 1 || draw.lens.masks();
}

// The pixels of a view's picture whose first sample is in a bin.
SPLATD_HD Rect PixelsStartingIn(const Rect& bin, int samples) {
  const int x = DivideUp(bin.x, samples), y = DivideUp(bin.y, samples);
  return {x, y, DivideUp(bin.right(), samples) - x, DivideUp(bin.bottom(), samples) - y};
}

// Where a pixel of a draw's picture is in the canvas, once it is resolved. The whole atlas shrinks
// toward its top left, so all the draws of a frame must have the same samples.
SPLATD_HD int64_t PlaceOfPixel(const DrawParams& draw, const Atlas& atlas, int x, int y) {
  const Rect picture = draw.picture();
  return int64_t{draw.atlas_y * kBinHeight / draw.samples + y - picture.y} * atlas.stride() +
         draw.atlas_x * kBinWidth / draw.samples + x - picture.x;
}

// `from` and `to` may be the same only with one sample.
SPLATD_HD void ResolvePixel(const DrawParams& draw, const Atlas& atlas, DepthMode mode, int x,
                            int y, Canvas from, Canvas to) {
  const int n = draw.samples, left = x * n, top = y * n;
  const int64_t first = int64_t{draw.atlas_y * kBinHeight + top - draw.region.y} * atlas.stride() +
                        draw.atlas_x * kBinWidth + left - draw.region.x;
  const uint32_t empty = PackPixel({0, 0, 0}, 1, draw.background);
  uint32_t sums[4] = {};
  float depth_sum = 0;
  for (int row = 0; row < n; ++row) {
    for (int column = 0; column < n; ++column) {
      const int64_t at = first + row * atlas.stride() + column;
      const bool valid =
          !draw.lens.masks() || draw.lens.Sees(left + column + 0.5f, top + row + 0.5f);
      const uint32_t sample = valid ? from.rgba[at] : empty;
      SPLATD_UNROLL
      for (int i = 0; i < 4; ++i) sums[i] += sample >> 8 * i & 255;
      if (mode == DepthMode::kExpected) depth_sum += from.depths[at] * (sample >> 24);
    }
  }
  const int64_t place = PlaceOfPixel(draw, atlas, x, y);
  const auto mean = [&](int i) { return (sums[i] + n * n / 2) / (n * n) << 8 * i; };
  to.rgba[place] = mean(0) | mean(1) | mean(2) | mean(3);
  if (mode == DepthMode::kNone) return;

  // A mean of medians would lie between two surfaces, so a middle sample stands for them all.
  const int64_t middle = first + n / 2 * atlas.stride() + n / 2;
  float depth = from.depths[middle];
  if (mode == DepthMode::kExpected && n > 1 && sums[3] > 0) depth = depth_sum / sums[3];
  const bool valid = !draw.lens.masks() || draw.lens.Sees(left + n / 2.0f, top + n / 2.0f);
  to.depths[place] = valid ? depth : 0;
  if (to.labels != nullptr) to.labels[place] = valid ? from.labels[middle] : 0;
}

}  // namespace splatd
