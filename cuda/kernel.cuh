// What every kernel and its launcher have in common.

#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "cuda/passes.h"
#include "cuda/ptx.cuh"
#include "cuda/trace.h"

namespace splatd::cuda {

inline constexpr uint32_t kWarp = 32, kWholeWarp = 0xffffffff;

// The most that launch bounds may ask of a multiprocessor. Turing holds fewer than later GPUs.
#if __CUDA_ARCH__ >= 800
constexpr uint32_t kMostThreadsPerSm = 1536;
#else
constexpr uint32_t kMostThreadsPerSm = 1024;
#endif

class PassRange : public TraceRange {
 public:
  explicit PassRange(Pass pass) : TraceRange(kPassNames[static_cast<size_t>(pass)]) {}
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
__device__ __forceinline__ uint32_t ThreadInWarp() { return threadIdx.x % kWarp; }
__device__ __forceinline__ uint32_t WarpIndex() { return threadIdx.x / kWarp; }
__device__ __forceinline__ uint32_t ThreadsBelow() { return (1U << ThreadInWarp()) - 1; }

// A pass's first kernel notes the time. Unlike an event, that costs a graph nothing.
__device__ __forceinline__ void Enter(uint64_t* time = nullptr) {
  AwaitPreviousKernel();
  if (time != nullptr && GridThread() == 0) *time = Nanoseconds();
}

// CUDA's atomics know this 64-bit type only.
__device__ __forceinline__ unsigned long long* Atomic(uint64_t& value) {
  return reinterpret_cast<unsigned long long*>(&value);
}

// Where `values[index]` comes among them all in order. kTeam neighbouring threads work it out
// together.
template <uint32_t kCount, uint32_t kTeam, typename T>
__device__ __forceinline__ uint32_t PlaceAmong(const T* values, uint32_t index) {
  const T own = values[index];
  uint32_t place = 0;
  SPLATD_UNROLL
  for (uint32_t first = 0; first < kCount; first += kTeam) {
    const uint32_t i = first + threadIdx.x % kTeam;
    place += (i < index ? values[i] <= own : values[i] < own) ? 1 : 0;
  }
  SPLATD_UNROLL
  for (uint32_t step = 1; step < kTeam; step *= 2) {
    place += __shfl_xor_sync(kWholeWarp, place, step);
  }
  return place;
}

// Heat::Use for heat that other lanes may be using at the same time. Returns it as it then is.
__device__ __forceinline__ Heat UseAtomically(Heat& heat, uint32_t epoch, uint32_t worth) {
  auto* const word = reinterpret_cast<unsigned long long*>(&heat);
  for (unsigned long long seen = *word;;) {
    Heat used = BitCast<Heat>(seen);
    used.Use(epoch, worth);
    const auto wanted = BitCast<unsigned long long>(used);
    const auto found = wanted == seen ? seen : atomicCAS(word, seen, wanted);
    if (found == seen) return used;
    seen = found;
  }
}

// Calls `visit(slot, first, end)` for every slot of the table and every few of the task's draws
// from `first_draw` on. A thousand placements of a small scene then fill the GPU as one of a large
// does.
template <typename Visit>
__device__ __forceinline__ void ForSlotsAndDraws(const TaskParams& task, uint32_t first_draw,
                                                 Visit visit) {
  constexpr uint32_t kDrawsTogether = 8;
  const uint32_t slots = task.slots, draws = task.draws, tiles = DivideUp(slots, blockDim.x);
  const uint32_t shares = tiles * DivideUp(draws - first_draw, kDrawsTogether);
  for (uint32_t share = blockIdx.x; share < shares; share += gridDim.x) {
    const uint32_t slot = share % tiles * blockDim.x + threadIdx.x;
    const uint32_t first = first_draw + share / tiles * kDrawsTogether;
    if (slot < slots) visit(slot, first, Min(first + kDrawsTogether, draws));
  }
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
