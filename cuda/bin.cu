// The bin pass: each splat is paired with the bins in its box, and the pairs are grouped by bin.
//
// Binning comes before sorting, so that the sort can run in shared memory. A bin on the horizon may
// hold fifty times the pairs of most, so a bin's pairs are also grouped into a few slices of depth.
// Within a slice they are in any order. A block counts a tile of splats in shared memory, and goes
// to global memory once for each slice that the tile touches.

#include <cub/block/block_scan.cuh>

#include "cuda/kernel.cuh"

namespace splatd::cuda {
namespace {

constexpr uint32_t kBinThreads = 512, kSplatsPerThread = 4, kTileBlocksPerSm = 2;
constexpr uint32_t kTile = kBinThreads * kSplatsPerThread;
// Large splats come together in the list, so a tile is made of stretches from all over it.
constexpr uint32_t kStretch = 128;
constexpr uint32_t kPlanThreads = 1024;

// Each bin has two to the power of this many slices.
__device__ uint32_t SliceBits(uint32_t bins) {
  return 31 - __clz(Clamp(kSlicesAtOnce / bins, 1U, kMostSlices));
}

// Some consecutive bins, with a counter for each of their slices.
struct Window {
  uint32_t first, bins, across, slice_bits;
  const float* limits;  // From its first bin. Null unless the task culls.

  __device__ Window(const LaneMemory& lane, uint32_t first_bin, uint32_t end_bin)
      : first(first_bin),
        bins(end_bin - first_bin),
        across(lane.task->atlas.across),
        slice_bits(SliceBits(lane.task->atlas.bins())),
        limits(lane.task->culls ? lane.limits + first_bin : nullptr) {}

  __device__ uint32_t counters() const { return bins << slice_bits; }
  // Bins are counted from the first, so those before it wrap round to large numbers.
  __device__ uint32_t BinAt(uint32_t x, uint32_t y) const { return y * across + x - first; }
  __device__ bool Takes(uint32_t bin, Rank rank) const {
    return bin < bins && (limits == nullptr || DepthOfKey(KeyOf(rank)) <= limits[bin]);
  }
};

struct TileScratch {
  alignas(16) uint32_t counts[kSlicesAtOnce];
  uint32_t cuts[kMostSlices];          // The first depth key of each slice.
  uint32_t large[kTile], large_count;  // Splats of more than two bins either way.

  __device__ uint32_t SliceOf(Rank rank, uint32_t bits) const {
    uint32_t slice = 0;
    SPLATD_UNROLL
    for (uint32_t step = kMostSlices / 2; step > 0; step /= 2) {
      if (cuts[slice + step] <= KeyOf(rank)) slice += step;
    }
    return slice << bits >> kMostSliceBits;
  }
};

// Slices are cut where they share the list's splats about equally. Every block finds the same cuts.
__device__ void FindCuts(const LaneMemory& lane, TileScratch& tile) {
  constexpr uint32_t kSamples = 64, kTeam = kBinThreads / kSamples, kEach = kSamples / kMostSlices;
  uint32_t* const samples = tile.large;
  if (threadIdx.x < kSamples) {
    samples[threadIdx.x] = KeyOf(lane.ranks[uint64_t{lane.splats()} * threadIdx.x / kSamples]);
  }
  __syncthreads();
  const uint32_t sample = threadIdx.x / kTeam, place = PlaceAmong<kSamples, kTeam>(samples, sample);
  if (threadIdx.x % kTeam == 0 && place % kEach == 0) tile.cuts[place / kEach] = samples[sample];
  __syncthreads();
}

// Calls `visit(counter, rank)` for each pair of the tile's large splats. A few threads share each.
template <typename Visit>
__device__ void ForLargePairs(const LaneMemory& lane, const Window& window, const TileScratch& tile,
                              Visit visit) {
  constexpr uint32_t kTeam = 8;
  const uint32_t top = window.first / window.across;
  const uint32_t bottom = (window.first + window.bins - 1) / window.across;
  for (uint32_t i = threadIdx.x / kTeam; i < tile.large_count; i += kBinThreads / kTeam) {
    const Rank rank = lane.ranks[tile.large[i]];
    const BinBox box = lane.boxes[tile.large[i]];
    const uint32_t slice = tile.SliceOf(rank, window.slice_bits), width = box.width();
    const uint32_t y = Max<uint32_t>(top, box.top), corner = window.BinAt(box.left, y);
    const int count = static_cast<int>((Min<uint32_t>(bottom, box.bottom) + 1 - y) * width);
    const float per_row = __fdividef(1, width);
    for (int k = threadIdx.x % kTeam; k < count; k += kTeam) {
      // Exact, as a box has at most kMaxBinsPerSide each way.
      const auto row = static_cast<uint32_t>((k + 0.5f) * per_row);
      const uint32_t bin = corner + row * (window.across - width) + k;
      if (window.Takes(bin, rank)) visit(bin << window.slice_bits | slice, rank);
    }
  }
}

// The same for a splat of at most two bins each way.
template <typename Visit>
__device__ __forceinline__ void ForSmallPairs(Rank rank, BinBox box, uint32_t slice,
                                              const Window& window, Visit visit) {
  const uint32_t corner = window.BinAt(box.left, box.top);
  SPLATD_UNROLL
  for (uint32_t k = 0; k < 4; ++k) {
    const uint32_t bin = corner + k % 2 + k / 2 * window.across;
    const bool in_box = (k % 2 == 0 || box.right > box.left) && (k < 2 || box.bottom > box.top);
    if (in_box && window.Takes(bin, rank)) visit(bin << window.slice_bits | slice, rank);
  }
}

// Adds a tile's counts to the slices' `cursors`. With kKeep, what those were takes their place.
template <bool kKeep>
__device__ void AddCounts(TileScratch& tile, uint32_t counters, uint32_t* cursors) {
  for (uint32_t i = 4 * threadIdx.x; i < counters; i += 4 * kBinThreads) {
    auto& four = reinterpret_cast<uint4&>(tile.counts[i]);
    const uint4 counts = four;
    if ((counts.x | counts.y | counts.z | counts.w) == 0) continue;
    const auto add = [&](uint32_t k, uint32_t count) {
      return count > 0 ? atomicAdd(&cursors[i + k], count) : 0;
    };
    const uint4 before = {add(0, counts.x), add(1, counts.y), add(2, counts.z), add(3, counts.w)};
    if (kKeep) four = before;
  }
}

// Counts each tile's pairs into `cursors`. With kScatter, it also writes them where those pointed.
template <bool kScatter>
__device__ void BinTiles(const LaneMemory& lane, const Window& window, TileScratch& tile,
                         uint32_t* cursors) {
  constexpr uint32_t kNotSmall = UINT32_MAX;
  const uint32_t splats = lane.splats(), tiles = DivideUp(splats, kTile);
  const auto count = [&](uint32_t counter, Rank) { atomicAdd(&tile.counts[counter], 1); };
  const auto write = [&](uint32_t counter, Rank rank) {
    lane.pairs[atomicAdd(&tile.counts[counter], 1)] = rank;
  };
  for (uint32_t index = blockIdx.x; index < tiles; index += gridDim.x) {
    const auto splat_of = [&](uint32_t k) {
      const uint32_t in_tile = k * kBinThreads + threadIdx.x;
      return (in_tile / kStretch * tiles + index) * kStretch + in_tile % kStretch;
    };
    Rank ranks[kSplatsPerThread];
    BinBox boxes[kSplatsPerThread];
    uint32_t slices[kSplatsPerThread];
    SPLATD_UNROLL
    for (uint32_t k = 0; k < kSplatsPerThread; ++k) {
      ranks[k] = lane.ranks[Min(splat_of(k), splats - 1)];
      boxes[k] = lane.boxes[Min(splat_of(k), splats - 1)];
    }
    for (uint32_t i = 4 * threadIdx.x; i < window.counters(); i += 4 * kBinThreads) {
      reinterpret_cast<uint4&>(tile.counts[i]) = {};
    }
    if (threadIdx.x == 0) tile.large_count = 0;
    __syncthreads();
    SPLATD_UNROLL
    for (uint32_t k = 0; k < kSplatsPerThread; ++k) {
      slices[k] = kNotSmall;
      if (splat_of(k) >= splats) continue;
      if (boxes[k].right - boxes[k].left > 1 || boxes[k].bottom - boxes[k].top > 1) {
        tile.large[atomicAdd(&tile.large_count, 1)] = splat_of(k);
        continue;
      }
      slices[k] = tile.SliceOf(ranks[k], window.slice_bits);
      ForSmallPairs(ranks[k], boxes[k], slices[k], window, count);
    }
    __syncthreads();
    ForLargePairs(lane, window, tile, count);
    __syncthreads();
    AddCounts<kScatter>(tile, window.counters(), cursors);
    __syncthreads();
    if constexpr (kScatter) {
      SPLATD_UNROLL
      for (uint32_t k = 0; k < kSplatsPerThread; ++k) {
        if (slices[k] != kNotSmall) ForSmallPairs(ranks[k], boxes[k], slices[k], window, write);
      }
      ForLargePairs(lane, window, tile, write);
      __syncthreads();
    }
  }
}

// Counts the pairs of every slice of every bin, for all the rounds. It also says what each bin
// shows.
__global__ void __launch_bounds__(kBinThreads, kTileBlocksPerSm) CountKernel(LaneMemory lane) {
  __shared__ TileScratch tile;
  Enter(lane.start_of(Pass::kBin));
  // The last blocks do this, as they have the fewest tiles.
  const Atlas atlas = lane.task->atlas;
  for (int bin = GridThreads() - 1 - GridThread(); bin < atlas.bins(); bin += GridThreads()) {
    lane.bins[bin] = PlaceOfBin(atlas, bin, lane.draws, lane.task->views);
  }
  if (blockIdx.x * kTile >= lane.splats()) return;
  FindCuts(lane, tile);
  if (GridThread() < kMostSlices) lane.slice_cuts[threadIdx.x] = tile.cuts[threadIdx.x];
  const uint32_t bins = atlas.bins();
  for (uint32_t first = 0; first < bins; first += kSlicesAtOnce) {
    BinTiles<false>(lane, {lane, first, Min(bins, first + kSlicesAtOnce)}, tile,
                    lane.slice_counts + first);
  }
}

__global__ void __launch_bounds__(kBinThreads, kTileBlocksPerSm) ScatterKernel(LaneMemory lane) {
  __shared__ TileScratch tile;
  Enter();
  const Round& round = lane.counters->round;
  if (threadIdx.x < kMostSlices) tile.cuts[threadIdx.x] = lane.slice_cuts[threadIdx.x];
  BinTiles<true>(lane, {lane, round.first_bin, round.end_bin}, tile, lane.slice_cursors);
}

// Sixteen classes to a doubling, from the top bits of a float, with the longest first.
__device__ uint32_t LengthClass(uint32_t pairs) {
  return (BitCast<uint32_t>(0x1p32f) - BitCast<uint32_t>(static_cast<float>(pairs + 1))) >> 19;
}

// A round's plan, while a block makes it.
struct Plan {
  using Scan = cub::BlockScan<uint64_t, kPlanThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  static constexpr uint32_t kEach = kSlicesAtOnce / kPlanThreads;

  // The pairs before each slice from the round's first bin on, and the end. They stop at the most.
  alignas(16) uint32_t starts[kSlicesAtOnce + 4];
  uint32_t classes[kPlanThreads];
  uint32_t bins, segments, long_segments;
  Scan::TempStorage scan;

  __device__ void Sum(const uint32_t* counts, uint32_t slices) {
    uint32_t own[kEach];
    uint64_t sum = 0, before = 0;
    SPLATD_UNROLL
    for (uint32_t k = 0; k < kEach; ++k) {
      sum += own[k] = kEach * threadIdx.x + k < slices ? counts[kEach * threadIdx.x + k] : 0;
    }
    Scan(scan).ExclusiveSum(sum, before);
    SPLATD_UNROLL
    for (uint32_t k = 0; k < kEach; before += own[k++]) {
      starts[kEach * threadIdx.x + k] = Min<uint64_t>(before, UINT32_MAX);
    }
    if (threadIdx.x == kPlanThreads - 1) starts[kSlicesAtOnce] = Min<uint64_t>(before, UINT32_MAX);
  }

  // Joins each bin's slices into segments for the sort.
  __device__ void MakeSegments(const LaneMemory& lane, uint32_t first_bin, uint32_t bits) {
    for (uint32_t i = threadIdx.x; i < bins; i += kPlanThreads) {
      const uint32_t end = (i + 1) << bits;
      for (uint32_t slice = i << bits, first = starts[slice]; slice++ < end;) {
        if (slice < end && starts[slice + 1] - first <= kSegmentPairs) continue;
        const Segment segment = {first_bin + i, first, starts[slice] - first};
        if (segment.count > kSegmentPairs) {
          lane.long_segments[atomicAdd(&long_segments, 1)] = segment;
        } else if (segment.count > 0) {
          lane.segments[atomicAdd(&segments, 1)] = segment;
        }
        first = starts[slice];
      }
    }
  }

  // The longest bins go first, so that the blend does not end with a few warps working alone.
  // Returns how many are not finished.
  __device__ uint32_t Schedule(const LaneMemory& lane, uint32_t first_bin, uint32_t bits) {
    const TaskParams& task = *lane.task;
    const auto for_each_bin = [&](auto visit) {
      for (uint32_t i = threadIdx.x; i < bins; i += kPlanThreads) {
        const BinSpan span = {first_bin + i, starts[i << bits], starts[(i + 1) << bits]};
        if (task.culls && lane.limits[span.bin] == kFinishedBin) continue;
        visit(span, atomicAdd(&classes[LengthClass(span.last - span.first)], 1));
      }
    };
    for_each_bin([](const BinSpan&, uint32_t) {});
    __syncthreads();
    uint64_t before = 0, due = 0;
    Scan(scan).ExclusiveSum(classes[threadIdx.x], before, due);
    classes[threadIdx.x] = before;
    __syncthreads();
    for_each_bin([&](const BinSpan& span, uint32_t place) {
      lane.schedule[place] = span;
      if (task.step.first_slab) lane.opaque_depths[span.bin] = lane.closing_depths[span.bin] = 0;
    });
    return due;
  }
};

// Takes as many of the next bins as the round has room for. Both blocks work that out; then one
// lays the pairs out while the other schedules the blend.
__global__ void __launch_bounds__(kPlanThreads) PlanKernel(LaneMemory lane, bool first_round) {
  __shared__ Plan plan;
  plan.classes[threadIdx.x] = 0;
  if (threadIdx.x == 0) plan.bins = plan.segments = plan.long_segments = 0;
  Enter(first_round ? nullptr : lane.start_of(Pass::kBin));
  const TaskParams& task = *lane.task;
  const uint32_t all_bins = task.atlas.bins(), bits = SliceBits(all_bins),
                 first_bin = task.first_bin;
  const uint32_t offered = Min(all_bins - first_bin, kSlicesAtOnce >> bits);
  plan.Sum(lane.slice_counts + (first_bin << bits), offered << bits);
  __syncthreads();
  // The buffers have room for any one bin, whatever the limit on a round.
  const auto fits = [&](uint32_t i) {
    return i < offered &&
           (plan.starts[(i + 1) << bits] <= lane.size.pairs || plan.starts[i << bits] == 0);
  };
  for (uint32_t i = threadIdx.x; fits(i); i += kPlanThreads) {
    if (!fits(i + 1)) plan.bins = i + 1;
  }
  __syncthreads();

  Round& round = lane.counters->round;
  const uint32_t end_bin = first_bin + plan.bins;
  if (blockIdx.x == 0) {
    for (uint32_t i = 4 * threadIdx.x; i < plan.bins << bits; i += 4 * kPlanThreads) {
      reinterpret_cast<uint4&>(lane.slice_cursors[i]) = reinterpret_cast<uint4&>(plan.starts[i]);
    }
    plan.MakeSegments(lane, first_bin, bits);
    __syncthreads();
    if (threadIdx.x != 0) return;
    round = {first_bin, end_bin, plan.starts[plan.bins << bits], plan.segments, plan.long_segments};
    lane.counters->task.bins_left = all_bins - end_bin;
    return;
  }
  const uint32_t due = plan.Schedule(lane, first_bin, bits);
  if (threadIdx.x == 0) lane.counters->task.bins_due = due;
  // A first attempt has one round. It leaves the bins that do not fit as if they had stayed open.
  for (uint32_t bin = end_bin + threadIdx.x; task.first_attempt() && bin < all_bins;
       bin += kPlanThreads) {
    lane.limits[bin] = kMaxDepth;
    lane.closing_depths[bin] = kInfinity;
    lane.counters->task.stayed_open = 1;
  }
}

}  // namespace

void Bin(const Queue& queue, const LaneMemory& lane, bool first_round) {
  const PassRange range(Pass::kBin);
  const uint32_t blocks = kTileBlocksPerSm * queue.multiprocessors;
  if (first_round) Launch(queue, CountKernel, blocks, kBinThreads, lane);
  Launch(queue, PlanKernel, 2, kPlanThreads, lane, first_round);
  Launch(queue, ScatterKernel, blocks, kBinThreads, lane);
}

}  // namespace splatd::cuda
