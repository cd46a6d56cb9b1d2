// All the device memory of a plan but the arena's and the encoder's, and the lanes' mailboxes.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "cuda/frame.h"
#include "cuda/runtime.h"

namespace splatd::cuda {

struct Scratch {
  static absl::StatusOr<Scratch> Create(const MemoryPlan& plan, std::byte* arena);

  DeviceMemory device;
  PinnedMemory host;
  uint64_t device_bytes = 0;

  Table table = {};
  Lane live = {}, exact = {};
  SortBuffers sort = {};
  std::byte* staging = nullptr;  // For one plan's pages, as they are stored.
  std::array<uint8_t*, kImageBuffers> images = {};
};

}  // namespace splatd::cuda
