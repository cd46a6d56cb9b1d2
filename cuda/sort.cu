// The sort pass: each segment of a bin's pairs is put in order by one block, in shared memory.
//
// It is a sample sort. A few of the segment's ranks cut it into intervals, and each interval is cut
// evenly into buckets, so that most buckets get one or two pairs however the depths crowd together.
// A pair's place is then its bucket's, and the number there that come before it. A segment that is
// too long for a block is first split by the same means.

#include <cub/block/block_scan.cuh>

#include "cuda/kernel.cuh"

namespace splatd::cuda {
namespace {

constexpr uint32_t kPairsPerThread = 8, kSortThreads = kSegmentPairs / kPairsPerThread;
constexpr uint32_t kSortBlocksPerSm = 1536 / kSortThreads;
constexpr uint32_t kSplitThreads = 1024;

// Gives ranks buckets that are in their order.
template <uint32_t kThreads, uint32_t kIntervals>
class Buckets {
 public:
  // For 2^`bits` buckets in each interval. All the threads of the block call it.
  __device__ void Choose(const Rank* ranks, uint32_t count, uint32_t bits) {
    constexpr uint32_t kTeam = kThreads / kIntervals;
    if (threadIdx.x < kIntervals) {
      samples_[threadIdx.x] = ranks[uint64_t{count} * (2 * threadIdx.x + 1) / (2 * kIntervals)];
    }
    __syncthreads();
    const uint32_t sample = threadIdx.x / kTeam;
    const uint32_t place = PlaceAmong<kIntervals, kTeam>(samples_, sample);
    if (threadIdx.x % kTeam == 0) starts_[place] = samples_[sample];
    __syncthreads();
    if (threadIdx.x < kIntervals) {
      // The last interval has no end, so it is taken to be as long as a few before it.
      constexpr uint32_t kFew = 3;
      const uint32_t i = threadIdx.x;
      const Rank length =
          i + 1 < kIntervals ? starts_[i + 1] - starts_[i] : starts_[i] - starts_[i - kFew];
      rates_[i] = __fdividef(1 << bits, static_cast<float>(length + 1));
    }
    __syncthreads();
  }

  // What is below every sample has the first bucket.
  __device__ uint32_t Of(Rank rank, uint32_t bits) const {
    uint32_t interval = 0;
    SPLATD_UNROLL
    for (uint32_t step = kIntervals / 2; step > 0; step /= 2) {
      if (starts_[interval + step] <= rank) interval += step;
    }
    const auto along = static_cast<float>(static_cast<int64_t>(rank - starts_[interval]));
    // The conversion takes what is negative to 0, and what is huge to the most.
    return (interval << bits) + Min(__float2uint_rz(along * rates_[interval]), (1U << bits) - 1);
  }

 private:
  Rank samples_[kIntervals], starts_[kIntervals];
  float rates_[kIntervals];
};

// A block for each long segment. It moves the pairs to the spare buffer, bucket by bucket, and
// makes segments of those.
__global__ void __launch_bounds__(kSplitThreads, 2) SplitKernel(LaneMemory lane) {
  using Scan = cub::BlockScan<uint32_t, kSplitThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  constexpr uint32_t kAtOnce = 4, kMostBits = 2;
  __shared__ Scan::TempStorage scan;
  __shared__ Buckets<kSplitThreads, (kSplitThreads >> kMostBits)> buckets;
  __shared__ uint32_t cursors[kSplitThreads], starts[kSplitThreads + 1], next;
  Enter(lane.start_of(Pass::kSort));
  Round& round = lane.counters->round;
  for (uint32_t index = blockIdx.x; index < round.long_segments; index = next) {
    const auto [bin, first, count, in_spare] = lane.long_segments[index];
    const Rank* const ranks = lane.pairs + first;
    // Buckets of a few hundred let a warp's pairs leave together.
    const uint32_t bits = Min<uint32_t>(kMostBits, 32 - __clz(count >> 16));
    cursors[threadIdx.x] = 0;
    buckets.Choose(ranks, count, bits);
    if (threadIdx.x == 0) next = gridDim.x + atomicAdd(&round.long_segments_taken, 1);
    const auto for_each_pair = [&](auto visit) {
      for (uint32_t i = threadIdx.x; i - ThreadInWarp() < count; i += kAtOnce * kSplitThreads) {
        Rank held[kAtOnce];
        SPLATD_UNROLL
        for (uint32_t k = 0; k < kAtOnce; ++k)
          held[k] = ranks[Min(i + k * kSplitThreads, count - 1)];
        SPLATD_UNROLL
        for (uint32_t k = 0; k < kAtOnce; ++k) {
          if (i + k * kSplitThreads - ThreadInWarp() >= count) break;
          visit(held[k], buckets.Of(held[k], bits), i + k * kSplitThreads < count);
        }
      }
    };
    for_each_pair([&](Rank, uint32_t bucket, bool exists) {
      if (exists) atomicAdd(&cursors[bucket], 1);
    });
    __syncthreads();
    uint32_t start = 0;
    Scan(scan).ExclusiveSum(cursors[threadIdx.x], start);
    starts[threadIdx.x] = cursors[threadIdx.x] = start;
    if (threadIdx.x == 0) starts[kSplitThreads] = count;
    __syncthreads();

    // Each segment takes as many buckets as fit, and at least one that has pairs.
    for (uint32_t bucket = 0; threadIdx.x == kSplitThreads - 1 && starts[bucket] < count;) {
      uint32_t end = bucket;
      for (uint32_t step = kSplitThreads; step > 0; step /= 2) {
        if (end + step <= kSplitThreads && starts[end + step] - starts[bucket] <= kSegmentPairs) {
          end += step;
        }
      }
      if (starts[end] == starts[bucket]) ++end;
      lane.segments[atomicAdd(&round.segments, 1)] = {bin, first + starts[bucket],
                                                      starts[end] - starts[bucket], true};
      bucket = end;
    }
    for_each_pair([&](Rank rank, uint32_t bucket, bool exists) {
      const uint32_t place = TakePlace(cursors, bucket, exists);
      if (exists) lane.spare[first + place] = rank;
    });
    __syncthreads();
  }
}

// Where the list has the splat of each rank.
class Places {
 public:
  __device__ Places(const LaneMemory& lane, bool set_aside)
      : firsts_(set_aside ? lane.places : lane.run_firsts), shift_(set_aside ? 0 : kRunBits) {}

  __device__ uint32_t Of(Rank rank) const {
    const auto order = static_cast<uint32_t>(rank);
    return firsts_[order >> shift_] + (order & ((1U << shift_) - 1));
  }

 private:
  const uint32_t* firsts_;
  uint32_t shift_;
};

// For a bucket that is longer than a segment should be, which takes millions of splats in one bin.
__device__ void SortSlowly(const Rank* ranks, const Segment& segment, const Places& places,
                           SortedPair* out) {
  for (uint32_t i = threadIdx.x; i < segment.count; i += kSortThreads) {
    const Rank rank = ranks[i];
    uint32_t place = 0;
    for (uint32_t other = 0; other < segment.count; ++other) place += ranks[other] < rank ? 1 : 0;
    out[place] = {segment.bin, places.Of(rank)};
  }
}

// A block for each segment. Its sorted pairs take its place in the lane's `pairs`.
__global__ void __launch_bounds__(kSortThreads, kSortBlocksPerSm)
    SortKernel(LaneMemory lane, bool set_aside) {
  using Scan = cub::BlockScan<uint32_t, kSortThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  constexpr uint32_t kBuckets = 4 * kSortThreads, kIntervals = 64;
  constexpr uint32_t kBits = kSortThreads == 512 ? 5 : 4, kIndexAbove = 16;
  static_assert(kIntervals << kBits == kBuckets);
  __shared__ Scan::TempStorage scan;
  __shared__ Buckets<kSortThreads, kIntervals> buckets;
  __shared__ alignas(16) uint32_t starts[kBuckets + 4];
  __shared__ Rank bucketed[kSegmentPairs];
  __shared__ uint32_t next;
  Enter();
  Round& round = lane.counters->round;
  const uint32_t segments = round.segments;
  const Places places(lane, set_aside);
  uint4& own_starts = reinterpret_cast<uint4*>(starts)[threadIdx.x];

  // From the last, which are those that were split, and so the fullest.
  for (uint32_t index = blockIdx.x; index < segments; index = next) {
    const Segment segment = lane.segments[segments - 1 - index];
    const uint32_t count = segment.count;
    const Rank* const ranks = (segment.in_spare ? lane.spare : lane.pairs) + segment.first;
    SortedPair* const out = lane.sorted_pairs() + segment.first;
    Rank held[kPairsPerThread];
    SPLATD_UNROLL
    for (uint32_t k = 0; k < kPairsPerThread; ++k) {
      if (k * kSortThreads + threadIdx.x < count) held[k] = ranks[k * kSortThreads + threadIdx.x];
    }
    uint32_t ticket = 0;
    if (threadIdx.x == 0) ticket = atomicAdd(&round.segments_taken, 1);
    own_starts = {};
    buckets.Choose(ranks, count, kBits);
    if (threadIdx.x == 0) next = gridDim.x + ticket;
    if (count > kSegmentPairs) {
      SortSlowly(ranks, segment, places, out);
      __syncthreads();
      continue;
    }

    uint32_t found[kPairsPerThread];  // A pair's bucket, and its index there above that.
    SPLATD_UNROLL
    for (uint32_t k = 0; k < kPairsPerThread; ++k) {
      if (k * kSortThreads + threadIdx.x >= count) break;
      const uint32_t bucket = buckets.Of(held[k], kBits);
      found[k] = bucket | atomicAdd(&starts[bucket], 1) << kIndexAbove;
    }
    __syncthreads();
    const uint4 counts = own_starts;
    uint32_t start = 0;
    Scan(scan).ExclusiveSum(counts.x + counts.y + counts.z + counts.w, start);
    own_starts = {start, start + counts.x, start + counts.x + counts.y,
                  start + counts.x + counts.y + counts.z};
    if (threadIdx.x == 0) starts[kBuckets] = count;
    __syncthreads();
    SPLATD_UNROLL
    for (uint32_t k = 0; k < kPairsPerThread; ++k) {
      if (k * kSortThreads + threadIdx.x >= count) break;
      bucketed[starts[found[k] % (1 << kIndexAbove)] + (found[k] >> kIndexAbove)] = held[k];
    }
    __syncthreads();

    // Now neighbouring threads take neighbouring pairs, so that they read and write together.
    for (uint32_t i = threadIdx.x; i < count; i += kSortThreads) {
      const Rank rank = bucketed[i];
      const uint32_t splat = places.Of(rank), bucket = buckets.Of(rank, kBits);
      uint32_t place = starts[bucket];
      for (uint32_t other = place, end = starts[bucket + 1]; other < end; ++other) {
        place += bucketed[other] < rank ? 1 : 0;
      }
      out[place] = {segment.bin, splat};
    }
    __syncthreads();
  }
}

}  // namespace

void Sort(const Queue& queue, const LaneMemory& lane, bool set_aside) {
  const PassRange range(Pass::kSort);
  Launch(queue, SplitKernel, 2 * queue.multiprocessors, kSplitThreads, lane);
  Launch(queue, SortKernel, kSortBlocksPerSm * queue.multiprocessors, kSortThreads, lane,
         set_aside);
}

}  // namespace splatd::cuda
