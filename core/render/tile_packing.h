// How both back ends find the changed tiles of a live frame and lay them out.

#pragma once

#include <cstdint>

#include "core/math/vec.h"
#include "core/render/changed_tiles.h"

namespace splatd {

struct TileGrid {
  int width, height;  // Of the frame.

  SPLATD_HD int across() const { return DivideUp(width, kTileSize); }
  SPLATD_HD int tiles() const { return across() * DivideUp(height, kTileSize); }

  // Packed tiles are coded at 4:4:4, so past this share the whole frame is the smaller.
  SPLATD_HD bool GoesWhole(uint32_t changed) const {
    return 5 * changed > 3 * static_cast<uint32_t>(tiles());
  }

  // Where pixel (x, y) of a tile is in a frame of this stride. Past the frame's edge the last
  // pixel repeats, which a JPEG coder likes better than black.
  SPLATD_HD int Source(int tile, int x, int y, int stride) const {
    return Min(tile / across() * kTileSize + y, height - 1) * stride +
           Min(tile % across() * kTileSize + x, width - 1);
  }
};

// A tile's hash is the sum of this over its pixels, so they can be taken in any order. A session
// remembers its last frame as these hashes alone, and so takes no device memory.
SPLATD_HD uint64_t HashPixel(uint32_t rgba, uint32_t index_in_tile) {
  uint64_t h = (uint64_t{index_in_tile + 1} << 24 | (rgba & 0xffffff)) * 0x9e3779b97f4a7c15;
  h = (h ^ h >> 32) * 0xd6e8feb86659fd93;
  return h ^ h >> 32;
}

}  // namespace splatd
