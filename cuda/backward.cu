// The backward pass, a thread for each run of a column. Copying the client's derivatives to the
// device takes longer than both of its launches.

#include <algorithm>

#include "cuda/kernel.cuh"
#include "cuda/workspace_passes.h"

namespace splatd::cuda {
namespace {

constexpr int kBackwardThreads = 128;

struct Atomics {
  __device__ static void Add(int64_t& sum, int64_t value) {
    atomicAdd(reinterpret_cast<unsigned long long*>(&sum), value);
  }
  __device__ static void Raise(uint64_t& most, uint64_t value) { atomicMax(Atomic(most), value); }
};

__global__ void __launch_bounds__(kBackwardThreads)
    BackwardKernel(const BackwardBand* bands, bool measuring) {
  alignas(BackwardBand) __shared__ std::byte bytes[sizeof(BackwardBand)];
  CopyTogether(&bands[blockIdx.y], bytes);
  __syncthreads();
  const auto& band = *reinterpret_cast<const BackwardBand*>(bytes);
  const int run = GridThread();
  if (run < band.runs()) BackwardRun<Atomics>(band, run, measuring);
}

}  // namespace

void Backward(cudaStream_t stream, std::span<const BackwardBand> bands) {
  int runs = 0;
  for (const BackwardBand& band : bands) runs = std::max(runs, band.runs());
  const dim3 blocks(DivideUp(runs, kBackwardThreads), bands.size());
  for (const bool measuring : {true, false}) {
    Launch({stream}, BackwardKernel, blocks, kBackwardThreads, bands.data(), measuring);
  }
}

}  // namespace splatd::cuda
