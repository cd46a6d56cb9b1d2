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

constexpr uint32_t kTileThreads = 512, kSplatsPerThread = 4, kTileBlocksPerSm = 3;
constexpr uint32_t kTile = kTileThreads * kSplatsPerThread;
constexpr uint32_t kPlanThreads = 1024;
constexpr uint32_t kMostSlices = 16, kSliceSamples = 128;

// Each bin has two to the power of this many slices.
__device__ uint32_t SliceBits(uint32_t bins) {
  return 31 - __clz(Clamp(kSlicesAtOnce / bins, 1U, kMostSlices));
}

// Slices are cut where they share the list's splats about equally. Every block finds the same cuts.
class SliceCuts {
 public:
  __device__ void Find(const LaneMemory& lane, uint32_t bits) {
    constexpr uint32_t kTeam = kTileThreads / kSliceSamples;
    if (threadIdx.x < kSliceSamples) {
      samples_[threadIdx.x] = lane.ranks[uint64_t{lane.splats()} * threadIdx.x / kSliceSamples];
    }
    __syncthreads();
    const uint32_t sample = threadIdx.x / kTeam, each = kSliceSamples >> bits;
    const uint32_t place = PlaceAmong<kSliceSamples, kTeam>(samples_, sample);
    if (threadIdx.x % kTeam == 0 && place % each == 0) cuts_[place / each] = samples_[sample];
    __syncthreads();
  }

  __device__ uint32_t SliceOf(Rank rank, uint32_t bits) const {
    uint32_t slice = 0;
    for (uint32_t step = 1 << bits >> 1; step > 0; step /= 2) {
      if (cuts_[slice + step] <= rank) slice += step;
    }
    return slice;
  }

 private:
  Rank samples_[kSliceSamples], cuts_[kMostSlices];
};

// Some consecutive bins, with a counter for each of their slices.
struct Window {
  uint32_t first, end, across, slice_bits;
  const float* limits;  // Null unless the task culls.

  __device__ Window(const LaneMemory& lane, uint32_t first_bin, uint32_t end_bin)
      : first(first_bin),
        end(end_bin),
        across(lane.task->atlas.across),
        slice_bits(SliceBits(lane.task->atlas.bins())),
        limits(lane.task->culls ? lane.limits : nullptr) {}

  __device__ uint32_t counters() const { return (end - first) << slice_bits; }
};

// A splat in a thread's registers.
struct Held {
  Rank rank = 0;
  // Of the rows of its box that the window has.
  uint32_t corner = 0;  // The first bin, and the slice above it.
  uint32_t shape = 0;   // The width, and the number of bins above it.

  static constexpr uint32_t kAbove = 16, kCountAbove = 9;

  Held() = default;
  __device__ Held(Rank its_rank, BinBox box, const Window& window, uint32_t top, uint32_t bottom,
                  uint32_t slice)
      : rank(its_rank) {
    top = Max<uint32_t>(top, box.top);
    const uint32_t rows = Max(Min<uint32_t>(bottom, box.bottom) + 1, top) - top;
    corner = (top * window.across + box.left) % (1 << kAbove) | slice << kAbove;
    shape = box.width() | rows * box.width() << kCountAbove;
  }
};

// A warp goes through the pairs of its 32 splats, a pair to a thread however large the boxes are.
// All its threads call `visit(counter, owner)` together. `owner` is the thread that holds the
// splat, and `counter` is kNoPair for a thread that has none in the window.
constexpr uint32_t kNoPair = UINT32_MAX;

template <typename Visit>
__device__ __forceinline__ void ForEachPair(const Held& held, const Window& window, Visit visit) {
  const uint32_t count = held.shape >> Held::kCountAbove;
  const uint32_t end = InclusiveSum(count), start = end - count;
  const uint32_t total = __shfl_sync(kWholeWarp, end, kWarp - 1);
  for (uint32_t pair = ThreadInWarp(); pair - ThreadInWarp() < total; pair += kWarp) {
    uint32_t owner = 0;
    SPLATD_UNROLL
    for (uint32_t step = kWarp / 2; step > 0; step /= 2) {
      if (__shfl_sync(kWholeWarp, start, owner + step) <= pair) owner += step;
    }
    const uint32_t in_box = pair - __shfl_sync(kWholeWarp, start, owner);
    const uint32_t corner = __shfl_sync(kWholeWarp, held.corner, owner);
    const uint32_t width = __shfl_sync(kWholeWarp, held.shape, owner) % (1 << Held::kCountAbove);
    // Exact, as a box has at most kMaxBinsPerSide each way.
    const auto row = static_cast<uint32_t>(__fdividef(in_box + 0.5f, width));
    const uint32_t bin = corner % (1 << Held::kAbove) + row * (window.across - width) + in_box;
    bool taken = pair < total && bin >= window.first && bin < window.end;
    if (window.limits != nullptr) {
      const float depth = DepthOfKey(__shfl_sync(kWholeWarp, KeyOf(held.rank), owner));
      taken = taken && depth <= window.limits[bin];
    }
    visit(taken ? (bin - window.first) << window.slice_bits | corner >> Held::kAbove : kNoPair,
          owner);
  }
}

// Counts each tile's pairs, and adds the counts to the slices' `cursors`. With kScatter, what the
// cursors were is where the tile's pairs go.
template <bool kScatter>
__device__ void BinTiles(const LaneMemory& lane, const Window& window, const SliceCuts& cuts,
                         uint32_t* counts, uint32_t* cursors) {
  const uint32_t splats = lane.splats(), counters = window.counters();
  const uint32_t top = window.first / window.across, bottom = (window.end - 1) / window.across;
  for (uint32_t first = blockIdx.x * kTile; first < splats; first += gridDim.x * kTile) {
    Rank ranks[kSplatsPerThread];
    BinBox boxes[kSplatsPerThread];
    SPLATD_UNROLL
    for (uint32_t k = 0; k < kSplatsPerThread; ++k) {
      const uint32_t i = Min(first + k * kTileThreads + threadIdx.x, splats - 1);
      ranks[k] = lane.ranks[i];
      boxes[k] = lane.boxes[i];
    }
    for (uint32_t i = threadIdx.x; 4 * i < counters; i += kTileThreads) {
      reinterpret_cast<uint4*>(counts)[i] = {};
    }
    __syncthreads();
    Held held[kSplatsPerThread];
    SPLATD_UNROLL
    for (uint32_t k = 0; k < kSplatsPerThread; ++k) {
      if (first + k * kTileThreads + threadIdx.x < splats) {
        held[k] = {ranks[k], boxes[k], window,
                   top,      bottom,   cuts.SliceOf(ranks[k], window.slice_bits)};
      }
      ForEachPair(held[k], window, [&](uint32_t counter, uint32_t) {
        if (counter != kNoPair) atomicAdd(&counts[counter], 1);
      });
    }
    __syncthreads();

    // All the atomics are on their way before any result is needed.
    constexpr uint32_t kAtOnce = 8;
    for (uint32_t i = threadIdx.x; i < counters; i += kAtOnce * kTileThreads) {
      uint32_t found[kAtOnce];
      SPLATD_UNROLL
      for (uint32_t k = 0; k < kAtOnce; ++k) {
        const uint32_t counter = i + k * kTileThreads;
        found[k] = counter < counters ? counts[counter] : 0;
        if (found[k] > 0) found[k] = atomicAdd(&cursors[counter], found[k]);
      }
      SPLATD_UNROLL
      for (uint32_t k = 0; kScatter && k < kAtOnce; ++k) {
        if (i + k * kTileThreads < counters) counts[i + k * kTileThreads] = found[k];
      }
    }
    __syncthreads();
    if constexpr (kScatter) {
      SPLATD_UNROLL
      for (const Held& own : held) {
        ForEachPair(own, window, [&](uint32_t counter, uint32_t owner) {
          const Rank rank = __shfl_sync(kWholeWarp, own.rank, owner);
          const uint32_t place = TakePlace(counts, counter, counter != kNoPair);
          if (counter != kNoPair) lane.pairs[place] = rank;
        });
      }
      __syncthreads();
    }
  }
}

// Counts the pairs of every slice of every bin, for all the rounds. It also says what each bin
// shows.
__global__ void __launch_bounds__(kTileThreads, kTileBlocksPerSm) CountKernel(LaneMemory lane) {
  __shared__ alignas(16) uint32_t counts[kSlicesAtOnce];
  __shared__ SliceCuts cuts;
  Enter(lane.start_of(Pass::kBin));
  // The last blocks do this, as they have the fewest tiles.
  const Atlas atlas = lane.task->atlas;
  for (int bin = GridThreads() - 1 - GridThread(); bin < atlas.bins(); bin += GridThreads()) {
    lane.bins[bin] = PlaceOfBin(atlas, bin, lane.draws, lane.task->views);
  }
  if (blockIdx.x * kTile >= lane.splats()) return;
  const uint32_t bins = atlas.bins(), bits = SliceBits(bins);
  cuts.Find(lane, bits);
  for (uint32_t first = 0; first < bins; first += kSlicesAtOnce) {
    BinTiles<false>(lane, {lane, first, Min(bins, first + kSlicesAtOnce)}, cuts, counts,
                    lane.slice_counts + first);
  }
}

__global__ void __launch_bounds__(kTileThreads, kTileBlocksPerSm) ScatterKernel(LaneMemory lane) {
  __shared__ alignas(16) uint32_t counts[kSlicesAtOnce];
  __shared__ SliceCuts cuts;
  Enter();
  const Round& round = lane.counters->round;
  if (blockIdx.x * kTile >= lane.splats() || round.pairs == 0) return;
  const Window window(lane, round.first_bin, round.end_bin);
  cuts.Find(lane, window.slice_bits);
  BinTiles<true>(lane, window, cuts, counts, lane.slice_cursors);
}

// A bin's counts, in a thread's registers.
struct BinCounts {
  uint32_t of_slice[kMostSlices];
  uint32_t all = 0;

  __device__ BinCounts(const LaneMemory& lane, uint32_t bin, uint32_t bits, bool exists) {
    SPLATD_UNROLL
    for (uint32_t slice = 0; slice < kMostSlices; ++slice) {
      of_slice[slice] = exists && slice >> bits == 0 ? lane.slice_counts[(bin << bits) + slice] : 0;
      all += of_slice[slice];
    }
  }
};

// Gives each slice of a bin its place from `first` on, and joins them into segments for the sort.
__device__ void LayOutBin(const LaneMemory& lane, const BinCounts& counts, uint32_t bin,
                          uint32_t bits, uint32_t first, Round& round) {
  Segment open = {bin, first, 0};
  const auto close = [&] {
    if (open.count > kSegmentPairs) {
      lane.long_segments[atomicAdd(&round.long_segments, 1)] = open;
    } else if (open.count > 0) {
      lane.segments[atomicAdd(&round.segments, 1)] = open;
    }
    open = {bin, open.first + open.count, 0};
  };
  SPLATD_UNROLL
  for (uint32_t slice = 0; slice < kMostSlices; ++slice) {
    if (slice >> bits != 0) break;
    if (open.count + counts.of_slice[slice] > kSegmentPairs) close();
    lane.slice_cursors[((bin - round.first_bin) << bits) + slice] = open.first + open.count;
    open.count += counts.of_slice[slice];
  }
  close();
}

// Sixteen classes to a doubling, from the top bits of a float, with the longest first.
__device__ uint32_t LengthClass(uint32_t pairs) {
  return (BitCast<uint32_t>(0x1p32f) - BitCast<uint32_t>(static_cast<float>(pairs + 1))) >> 19;
}

// One block. It takes as many of the next bins as the round has room for, and lays their pairs out.
// It schedules the longest first, so that the blend does not end with a few warps working alone.
__global__ void __launch_bounds__(kPlanThreads) PlanKernel(LaneMemory lane, bool first_round) {
  using Scan = cub::BlockScan<uint64_t, kPlanThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  constexpr uint32_t kTurns = kSlicesAtOnce / kPlanThreads;
  __shared__ Scan::TempStorage scan;
  __shared__ uint32_t classes[kPlanThreads], ends[kTurns * kPlanThreads];
  __shared__ uint32_t storage[sizeof(Round) / sizeof(uint32_t)];
  auto& round = reinterpret_cast<Round&>(storage);
  classes[threadIdx.x] = 0;
  Enter(first_round ? nullptr : lane.start_of(Pass::kBin));
  const TaskParams& task = *lane.task;
  const uint32_t bins = task.atlas.bins(), bits = SliceBits(bins);
  const uint32_t first_bin = first_round ? 0 : lane.counters->round.end_bin;
  const uint32_t last_bin = Min(bins, first_bin + (kSlicesAtOnce >> bits));
  if (threadIdx.x == 0) round = {.first_bin = first_bin};
  __syncthreads();
  const auto is_due = [&](uint32_t bin) { return !task.culls || lane.limits[bin] != kFinishedBin; };

  uint32_t end_bin = first_bin;
  uint64_t total = 0;
  for (uint32_t first = first_bin; first < last_bin && end_bin == first; first += kPlanThreads) {
    const uint32_t bin = first + threadIdx.x;
    const BinCounts counts(lane, bin, bits, bin < last_bin);
    uint64_t before = 0, all = 0;
    Scan(scan).ExclusiveSum(counts.all, before, all);
    before += total;
    total += all;
    // The buffers have room for any one bin, whatever the limit on a round.
    const bool taken = bin < last_bin && (before + counts.all <= lane.size.pairs || before == 0);
    if (taken) {
      LayOutBin(lane, counts, bin, bits, before, round);
      ends[bin - first_bin] = before + counts.all;
      if (is_due(bin)) atomicAdd(&classes[LengthClass(counts.all)], 1);
    }
    end_bin += __syncthreads_count(taken);
  }

  uint64_t before = 0, due = 0;
  Scan(scan).ExclusiveSum(classes[threadIdx.x], before, due);
  classes[threadIdx.x] = before;
  __syncthreads();
  for (uint32_t i = threadIdx.x; i < end_bin - first_bin; i += kPlanThreads) {
    const BinSpan span = {first_bin + i, i > 0 ? ends[i - 1] : 0, ends[i]};
    if (!is_due(span.bin)) continue;
    lane.schedule[atomicAdd(&classes[LengthClass(span.last - span.first)], 1)] = span;
    if (task.step.first_slab) lane.opaque_depths[span.bin] = lane.closing_depths[span.bin] = 0;
  }
  // A first attempt has one round. It leaves the bins that do not fit as if they had stayed open.
  for (uint32_t bin = end_bin + threadIdx.x; task.first_attempt() && bin < bins;
       bin += kPlanThreads) {
    lane.limits[bin] = kMaxDepth;
    lane.closing_depths[bin] = kInfinity;
    lane.counters->task.stayed_open = 1;
  }
  if (threadIdx.x != 0) return;
  round.end_bin = end_bin;
  lane.counters->task.bins_left = bins - end_bin;
  round.bins_due = due;
  round.pairs = ends[end_bin - first_bin - 1];
  lane.counters->round = round;
}

}  // namespace

void Bin(const Queue& queue, const LaneMemory& lane, bool first_round) {
  const PassRange range(Pass::kBin);
  const uint32_t blocks = kTileBlocksPerSm * queue.multiprocessors;
  if (first_round) Launch(queue, CountKernel, blocks, kTileThreads, lane);
  Launch(queue, PlanKernel, 1, kPlanThreads, lane, first_round);
  Launch(queue, ScatterKernel, blocks, kTileThreads, lane);
}

}  // namespace splatd::cuda
