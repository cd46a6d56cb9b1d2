// Shared memory on the host: a memfd that is mapped here, and sealed so that no client can resize
// it.

#pragma once

#include <memory>

#include "core/render/shared_memory.h"
#include "core/status.h"

namespace splatd {

// All its pages are there from the start. ResourceExhausted if the system has not got them.
absl::StatusOr<std::unique_ptr<SharedMemory>> MakeMemoryFile(uint64_t bytes);

}  // namespace splatd
