// Shared memory that kernels write to: an exported allocation, or a memfd that is pinned.

#pragma once

#include <memory>

#include "core/render/shared_memory.h"
#include "core/status.h"

namespace splatd::cuda {

// `device` is the current one, and `bytes` a multiple of SharedGranule(place).
absl::StatusOr<std::unique_ptr<SharedMemory>> MakeSharedMemory(int device, MemoryPlace place,
                                                               uint64_t bytes);

}  // namespace splatd::cuda
