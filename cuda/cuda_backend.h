// The back end for NVIDIA GPUs.

#pragma once

#include <memory>

#include "core/render/backend.h"
#include "core/status.h"

namespace splatd {

// FailedPrecondition, naming the cause, where there is no driver or no such GPU.
absl::StatusOr<std::unique_ptr<Backend>> MakeCudaBackend(int device = 0);

// Whether this build has nvJPEG.
bool CudaEncodesJpeg();

}  // namespace splatd
