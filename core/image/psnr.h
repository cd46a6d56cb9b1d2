// How alike two pictures are.

#pragma once

#include "core/image/image.h"

namespace splatd {

// Peak signal-to-noise ratio in dB over the colour channels, so RGBA may be compared with RGB.
// Infinite for equal pictures, and 0 for ones of different sizes.
double Psnr(ImageSpan a, ImageSpan b);

}  // namespace splatd
