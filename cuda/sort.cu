// The sort pass: each segment of a bin's pairs is put in order by one block, in shared memory.
//
// It is a sample sort. A few of the segment's ranks cut it into intervals, and each interval is cut
// evenly into buckets, so that most buckets get one or two pairs however the depths crowd together.
// A pair's place is then its bucket's, and the number there that come before it. A segment that is
// too long for a block is first split by the same means.

#include "cuda/block_scan.cuh"

namespace splatd::cuda {
namespace {

constexpr uint32_t kSortThreads = 512, kSortBlocksPerSm = 3, kSplitThreads = 1024;
constexpr uint32_t kPairsPerThread = kSegmentPairs / kSortThreads;

// Gives ranks buckets that are in their order. It works on a rank's distance from one of the
// samples, as a float, which is coarse only where that is far.
template <uint32_t kThreads>
class Buckets {
 public:
  static constexpr uint32_t kIntervals = 64;

  // For 2^`bits` buckets in each interval. All the threads of the block call it. Returns the
  // `origin` for Of.
  __device__ Rank Choose(const Rank* ranks, uint32_t count, uint32_t bits) {
    constexpr uint32_t kTeam = kThreads / kIntervals;
    const auto sample_at = [&](uint32_t i) { return ranks[uint64_t{count} * i / kIntervals]; };
    const Rank origin = sample_at(kIntervals / 2);
    if (threadIdx.x < kIntervals) samples_[threadIdx.x] = Distance(sample_at(threadIdx.x), origin);
    __syncthreads();
    const uint32_t sample = threadIdx.x / kTeam;
    const uint32_t place = PlaceAmong<kIntervals, kTeam>(samples_, sample);
    if (threadIdx.x % kTeam == 0) starts_[place] = samples_[sample];
    __syncthreads();
    if (threadIdx.x < kIntervals) {
      // The outer intervals have no ends, so they are taken to be as long as a few beside them.
      constexpr uint32_t kFew = 4, kLast = kIntervals - 1;
      const uint32_t i = threadIdx.x;
      const float low = i == 0 ? 2 * starts_[1] - starts_[1 + kFew] : starts_[i];
      const float high = i == kLast ? 2 * starts_[kLast] - starts_[kLast - kFew] : starts_[i + 1];
      lines_[i] = {low, __fdividef(1 << bits, high - low + 1)};
    }
    __syncthreads();
    return origin;
  }

  __device__ uint32_t Of(Rank rank, Rank origin, uint32_t bits) const {
    const float distance = Distance(rank, origin);
    uint32_t interval = 0;
    SPLATD_UNROLL
    for (uint32_t step = kIntervals / 2; step > 0; step /= 2) {
      if (starts_[interval + step] <= distance) interval += step;
    }
    // The conversion takes what is negative to 0.
    const auto [low, rate] = lines_[interval];
    return (interval << bits) + Min(__float2uint_rz((distance - low) * rate), (1U << bits) - 1);
  }

 private:
  struct alignas(8) Line {
    float low, rate;
  };

  __device__ static float Distance(Rank rank, Rank origin) {
    return static_cast<float>(static_cast<int64_t>(rank - origin));
  }

  float samples_[kIntervals], starts_[kIntervals];
  Line lines_[kIntervals];
};

// Moves the pairs of a long segment to the other buffer, bucket by bucket, and makes segments of
// them.
struct Splitter {
  static constexpr uint32_t kMostBits = 4;
  static_assert(Buckets<kSplitThreads>::kIntervals << kMostBits == kSplitThreads);

  BlockSum sum;
  Buckets<kSplitThreads> buckets;
  uint32_t cursors[kSplitThreads], starts[kSplitThreads + 1];
  SplitAgain* waiting;

  // The samples differ, so every split leaves shorter segments.
  __device__ void SplitWholly(const LaneMemory& lane, const Segment& segment) {
    for (SplitAgain due = {segment, nullptr};; due = *waiting) {
      __syncthreads();
      if (threadIdx.x == 0) waiting = due.next;
      Split(lane, due.segment);
      if (waiting == nullptr) return;
    }
  }

  __device__ void Split(const LaneMemory& lane, const Segment& segment) {
    constexpr uint32_t kAtOnce = 8;
    const uint32_t count = segment.count;
    const Rank* const from = (segment.in_spare ? lane.spare : lane.pairs) + segment.first;
    Rank* const to = (segment.in_spare ? lane.pairs : lane.spare) + segment.first;
    // Buckets of a few hundred let a warp's pairs leave together.
    const uint32_t bits = Min<uint32_t>(kMostBits, 32 - __clz(count >> 15));
    cursors[threadIdx.x] = 0;
    const Rank origin = buckets.Choose(from, count, bits);
    const auto for_each_pair = [&](auto visit) {
      for (uint32_t i = threadIdx.x; i < count; i += kAtOnce * kSplitThreads) {
        Rank held[kAtOnce];
        SPLATD_UNROLL
        for (uint32_t k = 0; k < kAtOnce; ++k) {
          held[k] = LoadNow(&from[Min(i + k * kSplitThreads, count - 1)]);
        }
        uint32_t found[kAtOnce];
        SPLATD_UNROLL
        for (uint32_t k = 0; k < kAtOnce; ++k) found[k] = buckets.Of(held[k], origin, bits);
        SPLATD_UNROLL
        for (uint32_t k = 0; k < kAtOnce; ++k) {
          if (i + k * kSplitThreads < count) visit(held[k], &cursors[found[k]]);
        }
      }
    };
    for_each_pair([](Rank, uint32_t* cursor) { atomicAdd(cursor, 1); });
    __syncthreads();
    starts[threadIdx.x] = cursors[threadIdx.x] = sum.Of(cursors[threadIdx.x]).before;
    if (threadIdx.x == 0) starts[kSplitThreads] = count;
    __syncthreads();
    for_each_pair([&](Rank rank, uint32_t* cursor) { to[atomicAdd(cursor, 1)] = rank; });
    __syncthreads();
    MakeSegments(lane, segment);
    __syncthreads();
  }

  // Each takes as many buckets as fit, and at least one that has pairs.
  __device__ void MakeSegments(const LaneMemory& lane, const Segment& whole) {
    uint32_t* const ends = cursors;  // Of a segment that started with each bucket.
    uint32_t end = threadIdx.x;
    for (uint32_t step = kSplitThreads; step > 0; step /= 2) {
      if (end + step <= kSplitThreads &&
          starts[end + step] - starts[threadIdx.x] <= kSegmentPairs) {
        end += step;
      }
    }
    ends[threadIdx.x] = starts[end] == starts[threadIdx.x] ? end + 1 : end;
    __syncthreads();
    // Thread n takes the nth.
    uint32_t bucket = 0;
    for (uint32_t n = 0; n < threadIdx.x && starts[bucket] < whole.count; ++n) {
      bucket = ends[bucket];
    }
    if (starts[bucket] == whole.count) return;
    const Segment part = {whole.bin, whole.first + starts[bucket],
                          starts[ends[bucket]] - starts[bucket], !whole.in_spare};
    if (part.count <= kSegmentPairs) {
      lane.segments[atomicAdd(&lane.counters->round.segments, 1)] = part;
      return;
    }
    SplitAgain* const entry = &lane.split_again[part.first / kSegmentPairs];
    const auto earlier = atomicExch(reinterpret_cast<unsigned long long*>(&waiting),
                                    reinterpret_cast<uintptr_t>(entry));
    *entry = {part, reinterpret_cast<SplitAgain*>(earlier)};  // NOLINT(performance-no-int-to-ptr)
  }
};

// A block for each long segment. Where there are very many, the list is gone through twice,
// first for the longest, so that the pass does not end with a few blocks working alone.
__global__ void __launch_bounds__(kSplitThreads, 1) SplitKernel(LaneMemory lane) {
  __shared__ Splitter splitter;
  __shared__ uint32_t next;
  Enter(lane.start_of(Pass::kSort));
  Round& round = lane.counters->round;
  const uint32_t count = round.long_segments, passes = count > 2 * gridDim.x ? 2 : 1;
  const uint32_t longest = 2 * (round.pairs / Max(count, 1U));
  for (uint32_t index = blockIdx.x; index < passes * count; index = next) {
    const Segment segment = lane.long_segments[index % count];
    if (passes == 1 || (segment.count >= longest) == (index < count)) {
      splitter.SplitWholly(lane, segment);
    }
    __syncthreads();
    if (threadIdx.x == 0) next = gridDim.x + atomicAdd(&round.long_segments_taken, 1);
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

// A block for each segment. Its sorted pairs take its place in the lane's `pairs`.
__global__ void __launch_bounds__(kSortThreads, kMostThreadsPerSm / kSortThreads)
    SortKernel(LaneMemory lane, bool set_aside) {
  constexpr uint32_t kBits = 5, kBuckets = Buckets<kSortThreads>::kIntervals << kBits,
                     kIndexAbove = 16;
  static_assert(kBuckets == 4 * kSortThreads);
  __shared__ BlockSum sum;
  __shared__ Buckets<kSortThreads> buckets;
  alignas(16) __shared__ uint32_t starts[kBuckets + 4];
  __shared__ Rank bucketed[kSegmentPairs];
  __shared__ uint16_t bucket_of[kSegmentPairs];
  __shared__ uint32_t next;
  Enter();
  Round& round = lane.counters->round;
  const uint32_t segments = round.segments;
  uint4& own_starts = reinterpret_cast<uint4*>(starts)[threadIdx.x];

  // From the last, which are those that were split, and so the fullest.
  for (uint32_t index = blockIdx.x; index < segments; index = next) {
    const Segment segment = lane.segments[segments - 1 - index];
    const uint32_t count = segment.count;
    const Rank* const ranks = (segment.in_spare ? lane.spare : lane.pairs) + segment.first;
    Rank held[kPairsPerThread];
    SPLATD_UNROLL
    for (uint32_t k = 0; k < kPairsPerThread; ++k) {
      if (k * kSortThreads + threadIdx.x < count) held[k] = ranks[k * kSortThreads + threadIdx.x];
    }
    uint32_t ticket = 0;
    if (threadIdx.x == 0) ticket = atomicAdd(&round.segments_taken, 1);
    own_starts = {};
    const Rank origin = buckets.Choose(ranks, count, kBits);
    if (threadIdx.x == 0) next = gridDim.x + ticket;

    uint32_t found[kPairsPerThread];  // A pair's bucket, and its index there above that.
    SPLATD_UNROLL
    for (uint32_t k = 0; k < kPairsPerThread && k * kSortThreads + threadIdx.x < count; ++k) {
      const uint32_t bucket = buckets.Of(held[k], origin, kBits);
      found[k] = bucket | atomicAdd(&starts[bucket], 1) << kIndexAbove;
    }
    __syncthreads();
    const uint4 counts = own_starts;
    const uint32_t start = sum.Of(counts.x + counts.y + counts.z + counts.w).before;
    own_starts = {start, start + counts.x, start + counts.x + counts.y,
                  start + counts.x + counts.y + counts.z};
    if (threadIdx.x == 0) starts[kBuckets] = count;
    __syncthreads();
    SPLATD_UNROLL
    for (uint32_t k = 0; k < kPairsPerThread && k * kSortThreads + threadIdx.x < count; ++k) {
      const uint32_t bucket = found[k] % (1 << kIndexAbove);
      const uint32_t at = starts[bucket] + (found[k] >> kIndexAbove);
      bucketed[at] = held[k];
      bucket_of[at] = bucket;
    }
    __syncthreads();

    // Now neighbouring threads take neighbouring pairs, so that they read and write together.
    const Places places(lane, set_aside);
#pragma unroll 1
    for (uint32_t i = threadIdx.x; i < count; i += kSortThreads) {
      const Rank rank = bucketed[i];
      const uint32_t splat = places.Of(rank), bucket = bucket_of[i], end = starts[bucket + 1];
      uint32_t place = starts[bucket];
#pragma unroll 1
      for (uint32_t other = place; other < end; ++other) place += bucketed[other] < rank ? 1 : 0;
      lane.sorted_pairs()[segment.first + place] = {segment.bin, splat};
    }
    __syncthreads();
  }
}

}  // namespace

void Sort(const Queue& queue, const LaneMemory& lane, bool set_aside) {
  const PassRange range(Pass::kSort);
  Launch(queue, SplitKernel, queue.multiprocessors, kSplitThreads, lane);
  Launch(queue, SortKernel, kSortBlocksPerSm * queue.multiprocessors, kSortThreads, lane,
         set_aside);
}

}  // namespace splatd::cuda
