// The end of the sort pass: which cells of its bin each pair's ellipse really reaches.

#include "cuda/kernel.cuh"

namespace splatd::cuda {
namespace {

constexpr uint32_t kHitThreads = 128, kHitBlocksPerSm = 10;
static_assert(kBinCells == kWarp);

// Bit c of thread r becomes bit r of thread c.
__device__ uint32_t TransposeBits(uint32_t bits) {
  uint32_t low = 0x0000ffff;
  SPLATD_UNROLL
  for (uint32_t step = kWarp / 2; step > 0; step /= 2, low ^= low << step) {
    const uint32_t other = __shfl_xor_sync(kWholeWarp, bits, step);
    const bool upper = (ThreadInWarp() & step) != 0;
    const uint32_t kept = upper ? ~low : low;
    bits = (bits & kept) | (__funnelshift_l(other, other, upper ? kWarp - step : step) & ~kept);
  }
  return bits;
}

// A warp takes four words of every cell. Gathering the footprints is what takes the time, so a
// thread has four on their way at once.
__global__ void __launch_bounds__(kHitThreads, kHitBlocksPerSm) HitsKernel(LaneMemory lane) {
  constexpr uint32_t kWords = 4;
  Enter();
  const uint32_t count = lane.counters->round.pairs;
  for (uint32_t word = GridThread() / kWarp * kWords; word * kWarp < count;
       word += GridThreads() / kWarp * kWords) {
    SortedPair pairs[kWords];
    Footprint footprints[kWords];
    SPLATD_UNROLL
    for (uint32_t k = 0; k < kWords; ++k) {
      pairs[k] = lane.sorted_pairs()[Min((word + k) * kWarp + ThreadInWarp(), count - 1)];
    }
    SPLATD_UNROLL
    for (uint32_t k = 0; k < kWords; ++k) footprints[k] = lane.footprints[pairs[k].splat];
    uint32_t hits[kWords];
    SPLATD_UNROLL
    for (uint32_t k = 0; k < kWords; ++k) {
      const int2 corner = __ldg(reinterpret_cast<const int2*>(&lane.bins[pairs[k].bin].pixels));
      hits[k] = TransposeBits(CellMask(footprints[k], corner.x, corner.y));
    }
    reinterpret_cast<uint4&>(lane.hits().Word(word, ThreadInWarp())) = {hits[0], hits[1], hits[2],
                                                                        hits[3]};
  }
}

}  // namespace

void FindHits(const Queue& queue, const LaneMemory& lane) {
  const PassRange range(Pass::kSort);
  Launch(queue, HitsKernel, kHitBlocksPerSm * queue.multiprocessors, kHitThreads, lane);
}

}  // namespace splatd::cuda
