// JPEG encoding on the GPU, beside the frames.

#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "core/status.h"

namespace splatd::cuda {

// Tightly packed RGB in device memory.
struct DeviceImage {
  const uint8_t* rgb;
  int width, height;
};

// Any thread may call it, with its device current. Calls take turns.
class JpegEncoder {
 public:
  virtual ~JpegEncoder() = default;

  virtual absl::StatusOr<std::string> Encode(const DeviceImage& image, int quality,
                                             bool subsample) = 0;
};

// It takes `device_bytes` now and no more later. `largest` is encoded once, to prove them enough.
absl::StatusOr<std::unique_ptr<JpegEncoder>> MakeJpegEncoder(uint64_t device_bytes,
                                                             const DeviceImage& largest);

}  // namespace splatd::cuda
