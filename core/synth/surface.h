// The surfaces that the scene is made of, and how any number of splats covers one.

#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "core/synth/landscape.h"

namespace splatd::synth {

struct Surface {
  enum Kind : uint8_t {
    // Between four corners: bottom left, bottom right, top left, top right.
    kPlain,
    kFacade,
    kNave,
    kBelfry,
    kRoof,
    // About corners[0], with a radius and a height.
    kBroadleaf,
    kConifer,
    // A ring about the origin.
    kGround,
    kSky,
  };

  Kind kind = kPlain;
  std::array<Vec3f, 4> corners = {};
  Vec3f color = {};
  float radius = 0;  // Of a tree, or of a ring's inner edge; for the sky, an elevation.
  float height = 0;  // Of a tree, or a ring's width.
  uint32_t seed = 0;
  // The lake reflects as it does in a capture: the world stands again beneath it, upside down.
  bool mirrored = false;
};

// What one splat covers.
struct Patch {
  Vec3f position;
  Vec3f across, up;  // Its sides.
  Vec3f normal;      // For lighting.
  Vec3f color;
  float opacity = 1;
  bool lit = true;  // Otherwise `color` is final.
};

// A place in the unit square, and the size of its cell.
struct Cell {
  float u, v, du, dv;
};

// Rows of nearly equal length, so that any count tiles a rectangle with nearly square cells.
Cell CellOf(uint64_t index, uint64_t count, float width, float height);

// How much of a cell of size `grain` at `x` lies within `half_width` of zero.
inline float Overlap(float x, float half_width, float grain) {
  return Max(0.0f, Min(x + grain / 2, half_width) - Max(x - grain / 2, -half_width)) / grain;
}

// A surface's share of the splats. They are densest in the town, and thin out with distance.
double Weight(const Surface& surface);

// Patch `index` of the `count` that cover `surface`.
Patch Cover(const Surface& surface, uint64_t index, uint64_t count, const Landscape& landscape);

}  // namespace splatd::synth
