// The atlas: the grid of bins on which the views of a frame lie side by side.
//
// Project gives each splat a box of the atlas's bins, but leaves its footprint in its own view's
// pixels. Sort, bin and blend then need only a BinPlace for each bin: they do not know how many
// views there are, and a view's pixels are the same wherever it lies.

#pragma once

#include <cstdint>

#include "core/math/draw_params.h"

namespace splatd {

inline constexpr int kMaxBinsPerSide = 256;  // So that a BinBox is four bytes.

struct Atlas {
  int across = 0, down = 0;  // In bins.

  // Of a frame with just this region in it.
  SPLATD_HD static Atlas Around(const Rect& region) {
    return {DivideUp(region.width, kBinWidth), DivideUp(region.height, kBinHeight)};
  }

  SPLATD_HD int bins() const { return across * down; }
  // The frame's pixels are one picture of whole bins, whose rows are this far apart.
  SPLATD_HD int stride() const { return across * kBinWidth; }
  SPLATD_HD int64_t pixels() const { return int64_t{across} * down * kBinPixels; }
  // Whether it can be drawn in a lane with room for this many pixels.
  bool Fits(int64_t room) const {
    return across <= kMaxBinsPerSide && down <= kMaxBinsPerSide && pixels() <= room;
  }
};

// What a bin of the atlas shows.
struct alignas(16) BinPlace {
  Rect pixels;  // Of its view's image. Smaller at a region's edge, and empty between views.
  Vec3f background = {0, 0, 0};
  int draw = 0;  // That of the view's scene.
};

SPLATD_HD BinPlace PlaceOfBin(const Atlas& atlas, int bin, const DrawParams* draws, int count) {
  for (const DrawParams* draw = draws; draw < draws + count; ++draw) {
    const int x = bin % atlas.across - draw->atlas_x, y = bin / atlas.across - draw->atlas_y;
    if (x < 0 || y < 0 || x >= draw->bins_across() || y >= draw->bins_down()) continue;
    const Rect& region = draw->region;
    const Rect whole = {region.x + x * kBinWidth, region.y + y * kBinHeight, kBinWidth, kBinHeight};
    return {Intersect(whole, region), draw->background, static_cast<int>(draw - draws)};
  }
  return {};
}

// Lays regions out in rows, called shelves, from the top left.
class AtlasPacker {
 public:
  explicit AtlasPacker(int64_t room) : room_(room) {}

  // Sets where the draw's region lies. Returns false, and does nothing, if there is no room for it.
  bool Add(DrawParams& draw) {
    const bool new_shelf = x_ > 0 && x_ + draw.bins_across() > kShelfBins;
    const int x = new_shelf ? 0 : x_, y = new_shelf ? atlas_.down : y_;
    const Atlas grown = {Max(atlas_.across, x + draw.bins_across()),
                         Max(atlas_.down, y + draw.bins_down())};
    if (!grown.Fits(room_)) return false;
    atlas_ = grown;
    draw.atlas_x = x;
    draw.atlas_y = y_ = y;
    x_ = x + draw.bins_across();
    return true;
  }

  const Atlas& atlas() const { return atlas_; }

 private:
  // Narrow, so that the last shelf wastes little; yet kMaxBinsPerSide of them hold a 4K frame.
  static constexpr int kShelfBins = 16;

  int64_t room_;  // In pixels.
  Atlas atlas_;
  int x_ = 0, y_ = 0;  // Where the open shelf goes on.
};

}  // namespace splatd
