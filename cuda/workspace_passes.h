// The workspace's passes on the GPU. They only queue work; a failure shows in cudaGetLastError.

#pragma once

#include <cuda_runtime_api.h>

#include <span>

#include "core/render/align.h"
#include "core/render/backward.h"

namespace splatd::cuda {

// The spans and `tiles` are of pinned memory.
void Align(cudaStream_t stream, const AlignParams& params, std::span<const Alignment> views,
           AlignSums<float>* tiles);
void Backward(cudaStream_t stream, std::span<const BackwardBand> bands);

}  // namespace splatd::cuda
