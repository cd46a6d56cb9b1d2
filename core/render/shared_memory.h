// Memory that the daemon shares with a client on its machine, and the pictures that go there.

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace splatd {

enum class MemoryPlace : uint8_t { kHost, kDevice };

// Shared memory comes in multiples of this: a page, or the GPU driver's unit.
constexpr uint64_t SharedGranule(MemoryPlace place) {
  return place == MemoryPlace::kHost ? 4096 : 2 << 20;
}

// It starts as zeros. Destroy it on the render thread, after any ExactRender that writes to it.
class SharedMemory {
 public:
  virtual ~SharedMemory() = default;

  // A memfd that cannot be resized, or an exported CUDA allocation. It stays this object's own.
  virtual int descriptor() const = 0;
  // What a client must map, which may be more than was asked for.
  virtual uint64_t bytes() const = 0;
  // The 16 bytes of the GPU's UUID; empty for host memory.
  virtual std::string gpu_uuid() const { return {}; }
  // Its first byte, as Planes name it. Only the back end may read or write there.
  virtual std::byte* address() const = 0;
};

// Where each channel of a picture goes, row by row without padding. Null leaves a channel out.
struct Planes {
  uint8_t* color = nullptr;  // RGB.
  uint8_t* alpha = nullptr;
  float* depth = nullptr;
  float* range = nullptr;
  uint32_t* ids = nullptr;

  bool operator==(const Planes&) const = default;
};

}  // namespace splatd
