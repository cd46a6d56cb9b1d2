// The end of the sort pass: which cells of its bin each pair's ellipse really reaches.

#include "cuda/kernel.cuh"

namespace splatd::cuda {
namespace {

constexpr uint32_t kHitThreads = 128, kHitBlocksPerSm = 6;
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

// A gather costs by the sectors that each instruction touches. So two neighbouring threads load
// one's footprint together, a half each, and then the other's.
class SharedGather {
 public:
  __device__ void Start(const Footprint* footprints, uint32_t splat) {
    const uint32_t other = __shfl_xor_sync(kWholeWarp, splat, 1);
    const auto* const halves = reinterpret_cast<const uint4*>(footprints);
    of_even_ = LoadNow(&halves[odd() ? 2 * other + 1 : 2 * splat]);
    of_odd_ = LoadNow(&halves[odd() ? 2 * splat : 2 * other + 1]);
  }

  // Without its colour and depth.
  __device__ Footprint Finish() const {
    const auto own = [](uint32_t even, uint32_t of_odd) { return odd() ? of_odd : even; };
    const auto others = [](uint32_t even, uint32_t of_odd) {
      return __shfl_xor_sync(kWholeWarp, odd() ? even : of_odd, 1);
    };
    return {.x = BitCast<float>(own(of_even_.x, of_odd_.x)),
            .y = BitCast<float>(own(of_even_.y, of_odd_.y)),
            .a = BitCast<float>(own(of_even_.z, of_odd_.z)),
            .b = BitCast<float>(own(of_even_.w, of_odd_.w)),
            .c = BitCast<float>(others(of_even_.x, of_odd_.x)),
            .blue_opacity = others(of_even_.w, of_odd_.w)};
  }

 private:
  __device__ static bool odd() { return threadIdx.x % 2 == 1; }

  uint4 of_even_, of_odd_;
};

// A warp takes four words of every cell. Gathering the footprints is what takes the time, so a
// thread has four on their way at once. Warps take their words in turn: at a fixed stride they
// would drift apart, and fewer footprints would be found in the L2 cache.
__global__ void __launch_bounds__(kHitThreads, kHitBlocksPerSm) HitsKernel(LaneMemory lane) {
  constexpr uint32_t kWords = 4;
  Enter();
  const uint32_t count = lane.counters->round.pairs;
  uint32_t ticket = 0;
  for (uint32_t word = GridThread() / kWarp * kWords; word * kWarp < count;
       word = (GridThreads() / kWarp + __shfl_sync(kWholeWarp, ticket, 0)) * kWords) {
    if (ThreadInWarp() == 0) ticket = atomicAdd(&lane.counters->round.words_taken, 1);
    SortedPair pairs[kWords];
    SharedGather footprints[kWords];
    SPLATD_UNROLL
    for (uint32_t k = 0; k < kWords; ++k) {
      pairs[k] = lane.sorted_pairs()[Min((word + k) * kWarp + ThreadInWarp(), count - 1)];
    }
    SPLATD_UNROLL
    for (uint32_t k = 0; k < kWords; ++k) footprints[k].Start(lane.footprints, pairs[k].splat);
    uint32_t hits[kWords];
    SPLATD_UNROLL
    for (uint32_t k = 0; k < kWords; ++k) {
      const int2 corner = __ldg(reinterpret_cast<const int2*>(&lane.bins[pairs[k].bin].pixels));
      hits[k] = TransposeBits(CellMask(footprints[k].Finish(), corner.x, corner.y));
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
