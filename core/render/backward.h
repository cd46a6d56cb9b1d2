// The backward pass: from a loss's derivatives by pixels to those by rigid motions.
//
// As in DIRT (github.com/pmh47/dirt), nothing goes back through the rasterizer.
// A pixel moves with the surface that its depth and id show, so its derivative is the picture's
// gradient times that of the surface's projection. An occlusion edge moves with the nearer surface.
//
// Each pixel's term is a force on a point of one body: the scene or an object. The pass runs twice.
// The first run finds the largest term, and the second adds the terms up in fixed point, scaled by
// that. Integers add up the same in any order.

#pragma once

#include "core/math/lens.h"
#include "core/math/packing.h"
#include "core/render/shared_memory.h"

namespace splatd {

// The pass reads drawn pixels this far outside those that it sums.
inline constexpr int kBackwardMargin = 3;
// A thread sums this many rows of one column.
inline constexpr int kBackwardRun = 8;

// A loss's derivatives by the pixels of each channel, row by row. Null stands for zeros. Colour
// and alpha go from 0 to 1.
struct PixelDerivatives {
  const float* color = nullptr;  // RGB.
  const float* alpha = nullptr;
  const float* depth = nullptr;
  const float* range = nullptr;
};

// The derivatives by a body's shift (3), by its turn about the camera (3), and by its growth about
// the camera (1), in the camera's axes.
inline constexpr int kMotions = 7;

struct BodySums {
  int64_t of[kMotions];
  uint64_t largest;  // In a band's first body: the bits of the largest term, as a float.

  // What a term is multiplied by. A sum then has room for 2^24 of the largest.
  SPLATD_HD double scale() const {
    const float term = BitCast<float>(static_cast<uint32_t>(largest));
    return term > 0 ? 0x1p38 / term : 1;
  }
};

// Some whole rows of one view.
struct alignas(16) BackwardBand {
  Lens<float> lens;
  Rect rect;  // What `by` holds, and what is summed.
  PixelDerivatives by;
  Rect drawn_rect;   // The same with its margins, as far as the image goes.
  Planes drawn;      // Colour, alpha, ids, and depth or range as the lens goes.
  BodySums* bodies;  // By id. They start as zeros.

  SPLATD_HD int runs() const { return rect.width * DivideUp(rect.height, kBackwardRun); }
  SPLATD_HD const float* depths() const { return lens.by_range() ? drawn.range : drawn.depth; }
  // Of the drawn pixel that is nearest to (x, y).
  SPLATD_HD int PlaceOf(int x, int y) const {
    return Clamp(y - drawn_rect.y, 0, drawn_rect.height - 1) * drawn_rect.width +
           Clamp(x, 0, drawn_rect.width - 1);
  }
};

// The place of the pixel whose surface moves the picture at (x, y): its own, or a neighbour's that
// hides it. The faint rim of a surface has no depth, so an empty pixel looks further.
SPLATD_HD int MoverOf(const BackwardBand& band, int x, int y) {
  constexpr float kClearlyNearer = 0.95f;
  const float* const depths = band.depths();
  const int own = band.PlaceOf(x, y);
  const bool empty = !(depths[own] > 0);
  const int reach = empty ? kBackwardMargin : 1;
  int mover = own;
  float nearest = empty ? kInfinity : depths[own];
  for (int j = -reach; j <= reach; ++j) {
    for (int i = -reach; i <= reach; ++i) {
      const int other = band.PlaceOf(x + i, y + j);
      const float depth = depths[other];
      const bool apart = empty || band.drawn.ids[other] != band.drawn.ids[own] ||
                         depth < kClearlyNearer * depths[own];
      if (apart && depth > 0 && depth < nearest) {
        mover = other;
        nearest = depth;
      }
    }
  }
  return mover;
}

// Calls `push(id, point, force)` for each of a pixel's terms.
template <typename Push>
SPLATD_HD void BackwardPixel(const BackwardBand& band, int x, int y, Push push) {
  const Lens<float>& lens = band.lens;
  const Planes& drawn = band.drawn;
  const float* const depths = band.depths();
  const int own = band.PlaceOf(x, y), at = (y - band.rect.y) * band.rect.width + x;
  const float center_x = x + 0.5f, center_y = y + 0.5f;
  const auto given = [](const float* plane, int i) { return plane != nullptr ? plane[i] : 0.0f; };
  const Vec3f by_color = {given(band.by.color, 3 * at), given(band.by.color, 3 * at + 1),
                          given(band.by.color, 3 * at + 2)};
  const float by_alpha = given(band.by.alpha, at);
  // Depth and range are each a fixed multiple of the one that was drawn.
  const Vec3f direction = lens.OwnRay(center_x, center_y).direction;
  const float by_drawn_depth =
      given(band.by.depth, at) * direction.z + given(band.by.range, at) * Length(direction);

  // A surface that comes closer changes its own pixel's depth.
  const Ray<float> ray = lens.RayAt(center_x, center_y);
  if (by_drawn_depth != 0 && depths[own] > 0) {
    const auto turn =
        SinCos<float>::Of(lens.shutter().TimeAt(center_x, center_y) * lens.shutter().angle);
    const Vec3f deeper =
        lens.by_range() ? ray.direction : Turned({0, 0, 1}, lens.shutter().axis, turn);
    push(drawn.ids[own], ray.At(depths[own]), deeper * by_drawn_depth);
  }

  // Scharr's gradient, of the loss that this pixel would have with its neighbours' values.
  float by_x = 0, by_y = 0;
  for (int j = -1; j <= 1; ++j) {
    for (int i = -1; i <= 1; ++i) {
      // The rim of a lens's field is an edge that nothing moves.
      if (lens.masks() && !lens.Sees(center_x + 1.5f * i, center_y + 1.5f * j)) return;
      const int other = band.PlaceOf(x + i, y + j);
      float change = by_alpha * (drawn.alpha[other] - drawn.alpha[own]);
      for (int c = 0; c < 3; ++c) {
        change += by_color[c] * (drawn.color[3 * other + c] - drawn.color[3 * own + c]);
      }
      change = change / 255 + by_drawn_depth * (depths[other] - depths[own]);
      by_x += change * i * (j == 0 ? 10 : 3) / 32;
      by_y += change * j * (i == 0 ? 10 : 3) / 32;
    }
  }
  if (by_x == 0 && by_y == 0) return;
  // At the image's border the differences span one pixel and not two.
  if (x == 0 || x + 1 == band.drawn_rect.width) by_x *= 2;
  if (y == band.drawn_rect.y || y + 1 == band.drawn_rect.bottom()) by_y *= 2;

  const int mover = MoverOf(band, x, y);
  if (!(depths[mover] > 0)) return;
  const Vec3f point = ray.At(depths[mover]);
  const ImagePoint<float> seen = lens.Sight(point).point;
  push(drawn.ids[mover], point, -(seen.x_gradient * by_x + seen.y_gradient * by_y));
}

// One of a band's runs. `Atomics` has Raise(uint64_t&, value) and Add(int64_t&, value).
template <typename Atomics>
SPLATD_HD void BackwardRun(const BackwardBand& band, int run, bool measuring) {
  const int x = run % band.rect.width, top = band.rect.y + run / band.rect.width * kBackwardRun;
  const double scale = measuring ? 0 : band.bodies->scale();
  float largest = 0;
  uint32_t body = 0;
  int64_t sums[kMotions] = {};
  const auto hand_in = [&] {
    SPLATD_UNROLL
    for (int i = 0; i < kMotions; ++i) {
      if (sums[i] != 0) Atomics::Add(band.bodies[body].of[i], sums[i]);
      sums[i] = 0;
    }
  };
  const auto push = [&](uint32_t id, Vec3f point, Vec3f force) {
    const Vec3f torque = Cross(point, force);
    const float terms[kMotions] = {force.x,  force.y,  force.z,          torque.x,
                                   torque.y, torque.z, Dot(point, force)};
    if (id != body) hand_in();
    body = id;
    SPLATD_UNROLL
    for (int i = 0; i < kMotions; ++i) {
      if (!(std::fabs(terms[i]) < kInfinity)) continue;
      largest = Max(largest, std::fabs(terms[i]));
      sums[i] += static_cast<int64_t>(terms[i] * scale);
    }
  };
  for (int y = top; y < Min(top + kBackwardRun, band.rect.bottom()); ++y) {
    BackwardPixel(band, x, y, push);
  }
  hand_in();
  if (measuring) Atomics::Raise(band.bodies->largest, BitCast<uint32_t>(largest));
}

}  // namespace splatd
