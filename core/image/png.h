// PNG, by libpng.

#pragma once

#include <string>
#include <string_view>

#include "core/image/image.h"

namespace splatd {

// Favours speed over size.
absl::StatusOr<std::string> EncodePng(ImageSpan image);

absl::StatusOr<ImageHeader> ReadPngHeader(std::string_view bytes);

// Any PNG may be read as 3 or 4 channels; only a grey one as 1.
absl::StatusOr<Image> DecodePng(std::string_view bytes, int channels = 3);

}  // namespace splatd
