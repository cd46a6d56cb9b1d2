// JPEG, by libjpeg-turbo.

#pragma once

#include <string>
#include <string_view>

#include "core/image/image.h"

namespace splatd {

// As 4:2:0 if `subsample`, and else 4:4:4. `quality` is from 1 to 100. Alpha is left out.
absl::StatusOr<std::string> EncodeJpeg(ImageSpan image, int quality, bool subsample);

// As RGB. A file that is cut short is an error.
absl::StatusOr<Image> DecodeJpeg(std::string_view bytes);

}  // namespace splatd
