// The align pass: how well a drawn view matches a photo, and which way to move it.
//
// Each drawn pixel is lifted to its depth, carried into a camera close by, and compared with the
// photo there. The pass sums the normal equations of a Gauss-Newton step for that camera, so one
// drawing serves for many steps. It sums each tile on its own, in a fixed order.

#pragma once

#include <span>

#include "core/math/lens.h"
#include "core/render/shared_memory.h"

namespace splatd {

// A step shifts the scene (3 numbers, in units of Alignment::distance) and turns it about the
// camera (3), in the camera's axes, and changes the logarithm of the focal length (1).
inline constexpr int kUnknowns = 7, kTriangle = kUnknowns * (kUnknowns + 1) / 2;
inline constexpr int kAlignTile = 32;

// One drawn view, and what is so far believed of the photo's camera. Colours go from 0 to 255.
struct alignas(16) Alignment {
  Lens<float> lens;
  Planes drawn;  // Colour, alpha, and depth or range as the lens goes.
  // From the drawn camera's axes to the photo's.
  Mat3f rotation;
  Vec3f shift;
  float zoom;      // The photo's focal length over the drawn one.
  float distance;  // To what the view typically shows.
  // gain x photo + offset is to match the drawn colour.
  float gain;
  Vec3f offset;
  float tolerance;  // The squared residual at which a pixel has lost most of its weight.
};

// Sums over pixels.
template <typename T>
struct AlignSums {
  enum : uint8_t {
    kNormal = 0,  // The lower triangle of JᵀWJ, row by row.
    // The same with one J from the drawing and one from the photo, so of the edges that both have.
    kShared = kNormal + kTriangle,
    kSlope = kShared + kTriangle,  // JᵀWr.
    // These are weighted by W too. The colours have three channels, and their squares one sum.
    kWeight = kSlope + kUnknowns,
    kPhoto,
    kDrawn = kPhoto + 3,
    kPhotoSquared = kDrawn + 3,
    kDrawnSquared,
    kResidualSquared,
    // These are not.
    kPixels,  // That show the scene and lie in the photo.
    kLogDepth,
    kEdges,         // How many of them are on an edge in the drawing.
    kMatchedEdges,  // How many are on the same edge in the photo.
    kCount
  };

  T of[kCount] = {};
};

struct AlignParams {
  const uint8_t* photo;  // RGB, of the same size as every drawn view.
  int width, height;
  // The photo's share in the image gradient. A half reaches furthest; none is deaf to its noise.
  float photo_share;

  SPLATD_HD int tiles_across() const { return DivideUp(width, kAlignTile); }
  SPLATD_HD int tiles() const { return tiles_across() * DivideUp(height, kAlignTile); }
  SPLATD_HD Rect Tile(int index) const {
    const int x = index % tiles_across() * kAlignTile, y = index / tiles_across() * kAlignTile;
    return Intersect({x, y, kAlignTile, kAlignTile}, {0, 0, width, height});
  }
};

// A colour, and how it changes from column to column and from row to row.
struct ColorSlopes {
  Vec3f color, by_x, by_y;

  SPLATD_HD float steepness() const { return Dot(by_x, by_x) + Dot(by_y, by_y); }
};

SPLATD_HD Vec3f ColorAt(const uint8_t* rgb, int pixel) {
  return Vec3<uint8_t>{rgb[3 * pixel], rgb[3 * pixel + 1], rgb[3 * pixel + 2]}.As<float>();
}

// Interpolates the photo at a place that lies between the centres of its outer pixels.
SPLATD_HD ColorSlopes SamplePhoto(const AlignParams& params, float x, float y) {
  const int left = static_cast<int>(x - 0.5f), top = static_cast<int>(y - 0.5f);
  const float across = x - 0.5f - left, down = y - 0.5f - top;
  const auto texel = [&](int i, int j) {
    return ColorAt(params.photo, Clamp(top + j, 0, params.height - 1) * params.width +
                                     Clamp(left + i, 0, params.width - 1));
  };
  const auto in_row = [&](int j) { return Lerp(texel(0, j), texel(1, j), across); };
  const auto in_column = [&](int i) { return Lerp(texel(i, 0), texel(i, 1), down); };
  const Vec3f upper = in_row(0), lower = in_row(1);
  return {Lerp(upper, lower, down),
          Lerp(in_column(1) - in_column(-1), in_column(2) - in_column(0), across) * 0.5f,
          Lerp(lower - in_row(-1), in_row(2) - upper, down) * 0.5f};
}

// Adds one drawn pixel to `sums`.
SPLATD_HD void AlignPixel(const AlignParams& params, const Alignment& view, int x, int y,
                          AlignSums<float>& sums) {
  using Sums = AlignSums<float>;
  // Where the scene is see-through, a photo shows something else, such as the sky.
  constexpr float kThinAlpha = 180, kSolidAlpha = 240;
  // The steepness of the faintest edge that counts.
  constexpr float kFaintEdge = 60;
  // On an edge, a residual that this many squared pixels of misalignment explain is no outlier.
  constexpr float kEdgeSlack = 0.5f;
  // What is nearer than this share of the distance moves too fast to be trusted in full.
  constexpr float kClose = 0.4f;

  const int at = y * params.width + x;
  const int left = at - (x > 0), right = at + (x + 1 < params.width);
  const int up = y > 0 ? at - params.width : at;
  const int down = y + 1 < params.height ? at + params.width : at;
  const uint8_t *const alpha = view.drawn.alpha, *const rgb = view.drawn.color;
  const float thinnest = Min(Min(alpha[left], alpha[right]), Min(alpha[up], alpha[down]));
  const float solid = Min(1.0f, (thinnest - kThinAlpha) / (kSolidAlpha - kThinAlpha));
  const float depth = (view.lens.by_range() ? view.drawn.range : view.drawn.depth)[at];
  if (solid <= 0 || !(depth > 0)) return;

  const Vec3f point = view.rotation * view.lens.RayAt(x + 0.5f, y + 0.5f).At(depth) + view.shift;
  const auto [seen, seen_depth] = view.lens.Sight(point);
  const float center_x = view.lens.axes().x.center, center_y = view.lens.axes().y.center;
  const float off_x = (seen.x - center_x) * view.zoom, off_y = (seen.y - center_y) * view.zoom;
  const float photo_x = center_x + off_x, photo_y = center_y + off_y;
  if (!(seen_depth > 0 && photo_x >= 0.5f && photo_x <= params.width - 0.5f && photo_y >= 0.5f &&
        photo_y <= params.height - 0.5f && view.lens.Sees(seen.x, seen.y))) {
    return;
  }

  const ColorSlopes drawn = {ColorAt(rgb, at), (ColorAt(rgb, right) - ColorAt(rgb, left)) * 0.5f,
                             (ColorAt(rgb, down) - ColorAt(rgb, up)) * 0.5f};
  const ColorSlopes raw = SamplePhoto(params, photo_x, photo_y);
  const ColorSlopes photo = {raw.color * view.gain + view.offset, raw.by_x * view.gain,
                             raw.by_y * view.gain};
  const Vec3f residual = photo.color - drawn.color;
  const float squared = Dot(residual, residual), steepness = drawn.steepness();
  // Geman and McClure's weight, under which what is not in the scene has almost no say.
  const float fit = 1 / (1 + squared / (view.tolerance + kEdgeSlack * steepness));
  const float far_enough = Min(1.0f, depth / (kClose * view.distance));
  const float weight = solid * fit * fit * far_enough * far_enough;

  // How the pixel's place in the photo goes with each unknown.
  const Vec3f gx = seen.x_gradient * view.zoom, gy = seen.y_gradient * view.zoom;
  const Vec3f sx = gx * view.distance, sy = gy * view.distance;
  const Vec3f tx = Cross(point, gx), ty = Cross(point, gy);
  const float dx[kUnknowns] = {sx.x, sx.y, sx.z, tx.x, tx.y, tx.z, off_x};
  const float dy[kUnknowns] = {sy.x, sy.y, sy.z, ty.x, ty.y, ty.z, off_y};
  const Vec3f by_x = Lerp(drawn.by_x, photo.by_x, params.photo_share);
  const Vec3f by_y = Lerp(drawn.by_y, photo.by_y, params.photo_share);
  // Adds [dx dy] [xx xy; xy yy] [dx dy]ᵀ.
  const auto add_triangle = [&](int first, float xx, float xy, float yy) {
    SPLATD_UNROLL
    for (int i = 0; i < kUnknowns; ++i) {
      const float a = weight * (xx * dx[i] + xy * dy[i]), b = weight * (xy * dx[i] + yy * dy[i]);
      SPLATD_UNROLL
      for (int j = 0; j <= i; ++j) sums.of[first + i * (i + 1) / 2 + j] += a * dx[j] + b * dy[j];
    }
  };
  add_triangle(Sums::kNormal, Dot(by_x, by_x), Dot(by_x, by_y), Dot(by_y, by_y));
  const float shared_x = Dot(drawn.by_x, photo.by_x), shared_y = Dot(drawn.by_y, photo.by_y);
  add_triangle(Sums::kShared, shared_x,
               (Dot(drawn.by_x, photo.by_y) + Dot(drawn.by_y, photo.by_x)) / 2, shared_y);
  const float xr = weight * Dot(by_x, residual), yr = weight * Dot(by_y, residual);
  SPLATD_UNROLL
  for (int i = 0; i < kUnknowns; ++i) sums.of[Sums::kSlope + i] += xr * dx[i] + yr * dy[i];

  sums.of[Sums::kWeight] += weight;
  SPLATD_UNROLL
  for (int channel = 0; channel < 3; ++channel) {
    sums.of[Sums::kPhoto + channel] += weight * raw.color[channel];
    sums.of[Sums::kDrawn + channel] += weight * drawn.color[channel];
  }
  sums.of[Sums::kPhotoSquared] += weight * Dot(raw.color, raw.color);
  sums.of[Sums::kDrawnSquared] += weight * Dot(drawn.color, drawn.color);
  sums.of[Sums::kResidualSquared] += weight * squared;
  sums.of[Sums::kPixels] += 1;
  sums.of[Sums::kLogDepth] += std::log(depth);
  sums.of[Sums::kEdges] += 2 * steepness / (2 * steepness + kFaintEdge);
  sums.of[Sums::kMatchedEdges] +=
      2 * (shared_x + shared_y) / (steepness + photo.steepness() + kFaintEdge);
}

}  // namespace splatd
