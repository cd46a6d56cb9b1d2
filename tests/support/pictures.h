// How two pictures differ.

#pragma once

#include <span>
#include <vector>

#include "core/image/image.h"
#include "core/render/changed_tiles.h"

namespace splatd {

// Peak signal-to-noise ratio in dB over the colour channels, so RGBA may be compared with RGB.
// Infinite for equal pictures, and 0 for ones of different sizes.
double Psnr(ImageSpan a, ImageSpan b);

// The runs of the tiles whose entry in `marked` is not 0.
std::vector<TileRun> FindRuns(std::span<const uint8_t> marked);

}  // namespace splatd
