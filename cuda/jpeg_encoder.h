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

// Any thread may encode, with its device current, and calls take turns. One thread does the rest.
//
// nvJPEG takes half a second to start, whatever it is asked for. So it starts on a thread of its
// own, at the first Reserve, and the encoder outlives changes of budget.
class JpegEncoder {
 public:
  virtual ~JpegEncoder() = default;

  // Takes `device_bytes` now and no more later. No image will have more pixels than `largest`,
  // which it reads once, to size its buffers.
  virtual absl::Status Reserve(uint64_t device_bytes, const DeviceImage& largest) = 0;
  virtual void Release() = 0;

  // These two come between those. Until nvJPEG is ready, Encode waits.
  virtual bool ready() const = 0;
  virtual absl::StatusOr<std::string> Encode(const DeviceImage& image, int quality,
                                             bool subsample) = 0;
};

absl::StatusOr<std::unique_ptr<JpegEncoder>> MakeJpegEncoder(int device);

}  // namespace splatd::cuda
