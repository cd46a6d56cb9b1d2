// Runs of tiles, and the images that pack them: see core/render/changed_tiles.h.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/image/image.h"
#include "core/render/changed_tiles.h"

namespace splatd {

// The tiles of an image, numbered row by row.
struct TileLayout {
  int width = 0, height = 0;  // Of the image.
  int tile_size = kTileSize;

  int columns() const { return DivideUp(width, tile_size); }
  uint32_t count() const { return static_cast<uint32_t>(columns()) * DivideUp(height, tile_size); }
  // Cut off at the image's right and bottom edges.
  Rect TileRect(uint32_t tile) const {
    const int x = tile % columns() * tile_size, y = tile / columns() * tile_size;
    return {x, y, Min(tile_size, width - x), Min(tile_size, height - y)};
  }
};

uint64_t CountTiles(std::span<const TileRun> runs);

// The part of `runs` that holds up to `count` tiles after the first `skip`, for sending a packed
// image in several bands.
std::vector<TileRun> SliceRuns(std::span<const TileRun> runs, uint64_t skip, uint64_t count);

// Puts the tiles that fill `packed` row by row at the places in `frame` that `runs` name. If the
// three do not agree, it fails and leaves the frame alone.
absl::Status UnpackTiles(ImageSpan packed, std::span<const TileRun> runs, int tile_size,
                         Image* frame);

}  // namespace splatd
