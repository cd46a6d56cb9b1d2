// Images of 8-bit channels: 1 is grey, 3 is RGB and 4 is RGBA.

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "core/math/vec.h"
#include "core/status.h"

namespace splatd {

// Pixels that belong to someone else.
struct ImageSpan {
  const uint8_t* pixels = nullptr;
  int width = 0, height = 0, channels = 0;
  size_t stride = row_bytes();  // From one row to the next.

  size_t row_bytes() const { return static_cast<size_t>(width) * channels; }
  const uint8_t* at(int x, int y) const { return pixels + y * stride + x * channels; }
  // `rect` must be inside the image.
  ImageSpan Crop(const Rect& rect) const {
    return {at(rect.x, rect.y), rect.width, rect.height, channels, stride};
  }
};

// Row by row from the top, without padding.
struct Image {
  int width = 0, height = 0, channels = 0;
  std::vector<uint8_t> pixels;

  static Image Black(int width, int height, int channels) {
    return {width, height, channels,
            std::vector<uint8_t>(static_cast<size_t>(width) * height * channels)};
  }

  bool operator==(const Image&) const = default;
  ImageSpan span() const { return {pixels.data(), width, height, channels}; }
  uint8_t* at(int x, int y) { return &pixels[(static_cast<size_t>(y) * width + x) * channels]; }
};

// What the start of an image file says.
struct ImageHeader {
  int width = 0, height = 0;
  std::string exif;  // Of a PNG, which keeps it in a chunk of its own.
};

// Copies `from`, which must fit and have as many channels, with its top left corner at (x, y).
void Paste(ImageSpan from, int x, int y, Image* to);

// A copy of `count` channels from `first` on: (0, 3) is the colour of RGBA and (3, 1) its alpha.
Image SelectChannels(ImageSpan image, int first, int count);

// What a decoder asks before it takes memory for the size that a header states.
absl::Status CheckImageSize(int64_t width, int64_t height);

}  // namespace splatd
