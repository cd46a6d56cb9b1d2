// What a live frame sends: the tiles that differ from the last frame's.

#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/status.h"
#include "core/view/tile_layout.h"

namespace splatd {

// An RGB image that is still in the device's memory. It holds one of a few buffers until it is
// destroyed. It may be used and destroyed on any one thread, while later frames are drawn.
class TileImage {
 public:
  virtual ~TileImage() = default;

  virtual int width() const = 0;
  virtual int height() const = 0;

  // All of it, 3 bytes a pixel, without padding.
  virtual absl::StatusOr<std::vector<uint8_t>> ReadRgb() = 0;

  // Whether EncodeJpeg may be called. If not, encode what ReadRgb returns.
  virtual bool has_encoder() const = 0;
  // The most that EncodeJpeg takes at once: all, or else some whole rows of tiles.
  virtual int encoder_rows() const { return height(); }
  // `rows` rows from `top` on, as 4:2:0 if `subsample` and else 4:4:4.
  virtual absl::StatusOr<std::string> EncodeJpeg(int top, int rows, int quality,
                                                 bool subsample) = 0;
};

struct ChangedTiles {
  // If set, `image` is the frame itself and `runs` is one run of every tile. If not, `image` is as
  // many whole tiles wide as the frame, and the tiles of `runs` fill it in order, row by row.
  bool whole = false;
  std::vector<TileRun> runs;
  std::unique_ptr<TileImage> image;  // Null if nothing changed.
};

}  // namespace splatd
