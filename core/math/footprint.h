// A splat on the screen, and the pixels that it can touch.

#pragma once

#include <cstdint>

#include "core/math/atlas.h"

namespace splatd {

inline constexpr float kMinAlpha = 1.0f / 255, kMaxAlpha = 0.99f;
inline constexpr float kLog2MinAlpha = -7.99435344f;

// At the offset (dx, dy) from its centre, log2(alpha) = log2(opacity) - (a dx + b dy)^2 - (c dy)^2.
// Unlike the usual conic, this sum of squares has no cancellation, so it survives half precision.
struct alignas(16) Footprint {
  float x, y;  // In the whole image.
  float a, b, c;
  float depth;
  uint32_t red_green, blue_opacity;  // Halves; the last is log2(opacity).

  bool operator==(const Footprint&) const = default;
  SPLATD_HD Vec3f color() const {
    return {HalfToFloat(red_green), HalfToFloat(red_green >> 16), HalfToFloat(blue_opacity)};
  }
  SPLATD_HD float log2_opacity() const { return HalfToFloat(blue_opacity >> 16); }
  // The sum of squares on the ellipse where alpha falls to kMinAlpha.
  SPLATD_HD float edge() const { return Max(0.0f, log2_opacity() - kLog2MinAlpha); }
};
static_assert(sizeof(Footprint) == 32);

// The bins of the atlas that a footprint's box touches, with both ends included.
struct alignas(4) BinBox {
  uint8_t left, top, right, bottom;

  bool operator==(const BinBox&) const = default;
  SPLATD_HD uint32_t width() const { return right - left + 1; }
  SPLATD_HD uint32_t area() const { return width() * (bottom - top + 1); }
};

// The first and last pixel with its centre in [low, high], for values near the image.
SPLATD_HD int FirstPixel(float low) {
  return static_cast<int>(std::ceil(Clamp(low - 0.5f, -1e6f, 1e6f)));
}
SPLATD_HD int LastPixel(float high) {
  return static_cast<int>(std::floor(Clamp(high - 0.5f, -1e6f, 1e6f)));
}

// One bit for each cell of the bin at (left, top) that the ellipse reaches, row by row.
SPLATD_HD uint32_t CellMask(const Footprint& f, int left, int top) {
  const float edge = f.edge(), half_height = std::sqrt(edge) / f.c;
  // The ellipse reaches furthest right at this dy, and furthest left at its negative.
  const float widest = -f.b * half_height / std::sqrt(f.b * f.b + f.c * f.c);
  // Across, this works in cells, from the centre of the bin's first pixel.
  const float width = 1 / (kCellSize * f.a), lean = -f.b * width;
  const float x = (f.x - left - 0.5f) / kCellSize, y = f.y - top;
  uint32_t mask = 0;
  SPLATD_UNROLL
  for (int row = 0; row < kCellsDown; ++row) {
    const float low = std::fmax(row * kCellSize + 0.5f - y, -half_height);
    const float high = std::fmin((row + 1) * kCellSize - 0.5f - y, half_height);
    // How many cells end before the ellipse's left side, or start before its right.
    const auto cells = [&](float dy, float side, float from) {
      dy = std::fmin(std::fmax(dy, low), high);
      const float across = std::sqrt(std::fabs(edge - (f.c * dy) * (f.c * dy)));
      const float reach = from + lean * dy + side * across;
      return static_cast<uint32_t>(std::fmin(std::fmax(reach, 0.0f), float{kCellsAcross}));
    };
    constexpr float kToNextPixel = 0.999f / kCellSize;
    const uint32_t first = cells(-widest, -width, x + kToNextPixel),
                   end = cells(widest, width, x + 1);
    const uint32_t bit = low <= high ? 1U << row * kCellsAcross : 0;
    mask |= ((bit << end) - bit) & -(bit << first);
  }
  return mask;
}

// A finished pixel: colour over the background, and alpha.
SPLATD_HD uint32_t PackPixel(Vec3f color, float transmittance, Vec3f background) {
  const auto byte = [](float v) {
    // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is never negative.
    return static_cast<uint32_t>(Clamp(v, 0.0f, 1.0f) * 255 + 0.5f);
  };
  color += background * transmittance;
  return byte(color.x) | byte(color.y) << 8 | byte(color.z) << 16 | byte(1 - transmittance) << 24;
}

// A finished pixel's depth, from the median or the weighted sum that blending left.
SPLATD_HD float FinishDepth(DepthMode mode, float depth, float alpha) {
  return mode == DepthMode::kExpected && alpha > 0 ? depth / alpha : depth;
}

// A pixel is finished once less than this shows through: a quarter of an 8-bit step.
inline constexpr float kMinTransmittance = 1.0f / 1024;
// What lies behind a depth where less than this shows through counts as hidden.
inline constexpr float kHiddenTransmittance = 1.0f / 64;

}  // namespace splatd
