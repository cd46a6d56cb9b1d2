// What every kernel and its launcher have in common.

#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <nvtx3/nvtx3.hpp>

#include "cuda/passes.h"
#include "cuda/ptx.cuh"

namespace splatd::cuda {

inline constexpr uint32_t kWarp = 32, kAllLanes = 0xffffffff;

class PassRange : public nvtx3::scoped_range {
 public:
  explicit PassRange(Pass pass) : nvtx3::scoped_range(kPassNames[static_cast<size_t>(pass)]) {}
};

// The kernel must call Enter before it touches memory.
template <typename... Parameters, typename... Arguments>
void Launch(const Queue& queue, void (*kernel)(Parameters...), dim3 blocks, uint32_t threads,
            const Arguments&... arguments) {
  cudaLaunchAttribute overlap = {};
  overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  overlap.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config = {};
  config.gridDim = blocks;
  config.blockDim = threads;
  config.stream = queue.stream;
  config.attrs = &overlap;
  config.numAttrs = queue.overlaps_launches ? 1 : 0;
  cudaLaunchKernelEx(&config, kernel, arguments...);
}

__device__ __forceinline__ uint32_t GridThread() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ __forceinline__ uint32_t GridThreads() { return gridDim.x * blockDim.x; }
__device__ __forceinline__ uint32_t LaneIndex() { return threadIdx.x % kWarp; }
__device__ __forceinline__ uint32_t WarpIndex() { return threadIdx.x / kWarp; }
__device__ __forceinline__ uint32_t LanesBelow() { return (1U << LaneIndex()) - 1; }

// A pass's first kernel notes the time. Unlike an event, that costs a graph nothing.
__device__ __forceinline__ void Enter(uint64_t* time = nullptr) {
  AwaitPreviousKernel();
  if (time != nullptr && GridThread() == 0) *time = Nanoseconds();
}

// CUDA's atomics know this 64-bit type only.
__device__ __forceinline__ unsigned long long* Atomic(uint64_t& value) {
  return reinterpret_cast<unsigned long long*>(&value);
}

// The threads of a block copy a struct between them.
template <typename T>
__device__ __forceinline__ void CopyTogether(const T* from, void* to) {
  static_assert(sizeof(T) % sizeof(uint32_t) == 0);
  for (uint32_t i = threadIdx.x; i < sizeof(T) / sizeof(uint32_t); i += blockDim.x) {
    static_cast<uint32_t*>(to)[i] = reinterpret_cast<const uint32_t*>(from)[i];
  }
}

}  // namespace splatd::cuda
