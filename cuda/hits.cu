// The end of the sort pass: which cells of its bin each pair's ellipse really reaches.

#include "cuda/kernel.cuh"

namespace splatd::cuda {
namespace {

constexpr uint32_t kHitThreads = CellHits::kWordsTogether * kWarp;
static_assert(kBinCells == kWarp);

// Bit c of thread r becomes bit r of thread c.
__device__ uint32_t TransposeBits(uint32_t bits) {
  uint32_t low = 0x0000ffff;
  SPLATD_UNROLL
  for (uint32_t step = kWarp / 2; step > 0; step /= 2, low ^= low << step) {
    const uint32_t other = __shfl_xor_sync(kWholeWarp, bits, step);
    bits = (ThreadInWarp() & step) == 0 ? (bits & low) | (other & low) << step
                                        : (bits & ~low) | (other & ~low) >> step;
  }
  return bits;
}

__global__ void __launch_bounds__(kHitThreads) HitsKernel(LaneMemory lane) {
  constexpr uint32_t kWords = CellHits::kWordsTogether;
  __shared__ uint32_t words[kBinCells][kWords + 1];  // Padded against bank conflicts.
  Enter();
  const uint32_t count = lane.counters->round.pairs;
  for (uint32_t first = blockIdx.x * kHitThreads; first < count; first += GridThreads()) {
    uint32_t cells = 0;
    if (first + threadIdx.x < count) {
      const SortedPair pair = lane.sorted_pairs()[first + threadIdx.x];
      const int2 corner = __ldg(reinterpret_cast<const int2*>(&lane.bins[pair.bin].pixels));
      const Footprint footprint = lane.footprints[pair.splat];
      cells = CellMask(footprint, corner.x, corner.y);
    }
    words[ThreadInWarp()][WarpIndex()] = TransposeBits(cells);
    __syncthreads();
    const uint32_t cell = threadIdx.x / kWords, word = threadIdx.x % kWords;
    lane.hits().Word(first / kWarp + word, cell) = words[cell][word];
    __syncthreads();
  }
}

}  // namespace

void FindHits(const Queue& queue, const LaneMemory& lane) {
  const PassRange range(Pass::kSort);
  Launch(queue, HitsKernel, 8 * queue.multiprocessors, kHitThreads, lane);
}

}  // namespace splatd::cuda
