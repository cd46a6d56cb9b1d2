// NumPy's .npy files, version 1.0.

#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace splatd {

// A float32 array of shape (height, width), or (height, width, channels) with more than one.
std::string EncodeNpy(std::span<const float> values, int width, int height, int channels = 1);
// The same of uint32.
std::string EncodeNpy(std::span<const uint32_t> values, int width, int height, int channels = 1);

}  // namespace splatd
