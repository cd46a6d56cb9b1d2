// JPEG, by libjpeg-turbo.

#pragma once

#include <string>
#include <string_view>

#include "core/image/image.h"

namespace splatd {

// As 4:2:0 if `subsample`, and else 4:4:4. `quality` is from 1 to 100. Alpha is left out.
absl::StatusOr<std::string> EncodeJpeg(ImageSpan image, int quality, bool subsample);

absl::StatusOr<ImageHeader> ReadJpegHeader(std::string_view bytes);

// As RGB. A file that is cut short is an error. A `shrink` of 2, 4 or 8 divides each side, which is
// rounded up, and saves time and memory.
absl::StatusOr<Image> DecodeJpeg(std::string_view bytes, int shrink = 1);

}  // namespace splatd
