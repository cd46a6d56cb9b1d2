// The bin pass: each splat is paired with the bins in its box, and the pairs are grouped by bin.
//
// Binning comes before sorting, so that the sort can run in shared memory. A bin on the horizon may
// hold fifty times the pairs of most, so a bin's pairs are also grouped into a few slices of depth.
// Within a slice they are in any order. A block counts a tile of splats in shared memory, and goes
// to global memory once for each slice that the tile touches.

#include "cuda/round_plan.cuh"

namespace splatd::cuda {
namespace {

constexpr uint32_t kBinThreads = RoundPlan::kThreads, kSplatsPerThread = 4, kTileBlocksPerSm = 2;
constexpr uint32_t kTile = kBinThreads * kSplatsPerThread;
// Large splats come together in the list, so a tile is made of stretches from all over it. A block
// with one tile needs them short to get its fair share; one with many reads long ones faster.
constexpr uint32_t kShortStretchBits = 5, kLongStretchBits = 7;
constexpr uint32_t kHugeArea = 48;  // In bins.
constexpr uint32_t kPlanners = 2;

// Tiles are not filled to the brim where that would leave blocks idle.
__device__ uint32_t TilesOf(uint32_t splats, uint32_t blocks) {
  return Min(RoundUp(DivideUp(splats, kTile), blocks), DivideUp(splats, kBinThreads));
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
  uint32_t cuts[kMostSlices];  // The first depth key of each slice.
  // Splats of more than two bins either way: the huge ones from the end, and the rest from the
  // start.
  uint32_t large[kTile], large_count, huge_count;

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

// Calls `visit(counter, rank)` for each pair of these splats. kTeam threads share each splat.
template <uint32_t kTeam, typename Visit>
__device__ void ForPairsOf(const uint32_t* splats, uint32_t length, const LaneMemory& lane,
                           const Window& window, const TileScratch& tile, Visit visit) {
  const uint32_t top = window.first / window.across;
  const uint32_t bottom = (window.first + window.bins - 1) / window.across;
  for (uint32_t i = threadIdx.x / kTeam; i < length; i += kBinThreads / kTeam) {
    const Rank rank = lane.ranks[splats[i]];
    const BinBox box = lane.boxes[splats[i]];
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

template <typename Visit>
__device__ void ForLargePairs(const LaneMemory& lane, const Window& window, const TileScratch& tile,
                              Visit visit) {
  ForPairsOf<2 * kWarp>(tile.large + kTile - tile.huge_count, tile.huge_count, lane, window, tile,
                        visit);
  ForPairsOf<4>(tile.large, tile.large_count, lane, window, tile, visit);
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
  // Two at a time. No sum reaches 2^32, so neither carries into the other.
  constexpr uint32_t kEach = kSlicesAtOnce / 2 / kBinThreads;
  auto* const own = reinterpret_cast<uint64_t*>(tile.counts) + threadIdx.x;
  auto* const all = reinterpret_cast<uint64_t*>(cursors) + threadIdx.x;
  uint64_t before[kEach];
  SPLATD_UNROLL
  for (uint32_t k = 0; k < kEach; ++k) {
    const uint32_t i = k * kBinThreads;
    const uint64_t counts = 2 * (i + threadIdx.x) < counters ? own[i] : 0;
    if (kKeep) before[k] = AddUnlessZero(&all[i], counts);
    if (!kKeep && counts != 0) atomicAdd(Atomic(all[i]), counts);
  }
  SPLATD_UNROLL
  for (uint32_t k = 0; kKeep && k < kEach; ++k) own[k * kBinThreads] = before[k];
}

// Counts each tile's pairs into `cursors`. With kScatter, it also writes them where those pointed.
template <bool kScatter>
__device__ void BinTiles(const LaneMemory& lane, const Window& window, uint32_t blocks,
                         TileScratch& tile, uint32_t* cursors) {
  constexpr uint32_t kNotSmall = UINT32_MAX;
  const uint32_t splats = lane.splats(), tiles = TilesOf(splats, blocks);
  const uint32_t stretch_bits = tiles > 2 * blocks ? kLongStretchBits : kShortStretchBits;
  const auto count = [&](uint32_t counter, Rank) { atomicAdd(&tile.counts[counter], 1); };
  const auto write = [&](uint32_t counter, Rank rank) {
    lane.pairs[atomicAdd(&tile.counts[counter], 1)] = rank;
  };
  for (uint32_t index = blockIdx.x; index < tiles; index += blocks) {
    const uint32_t stretch = (threadIdx.x >> stretch_bits) * tiles + index;
    const uint32_t first = (stretch << stretch_bits) + (threadIdx.x & ((1U << stretch_bits) - 1));
    const auto splat_of = [&](uint32_t k) { return first + k * kBinThreads * tiles; };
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
    if (threadIdx.x == 0) tile.large_count = tile.huge_count = 0;
    __syncthreads();
    SPLATD_UNROLL
    for (uint32_t k = 0; k < kSplatsPerThread; ++k) {
      slices[k] = kNotSmall;
      if (splat_of(k) >= splats) continue;
      if (boxes[k].right - boxes[k].left > 1 || boxes[k].bottom - boxes[k].top > 1) {
        const bool huge = boxes[k].area() >= kHugeArea;
        const uint32_t place = atomicAdd(huge ? &tile.huge_count : &tile.large_count, 1);
        tile.large[huge ? kTile - 1 - place : place] = splat_of(k);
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
      // The boxes are read again, as there are too few registers to keep them.
      SPLATD_UNROLL
      for (uint32_t k = 0; k < kSplatsPerThread; ++k) {
        boxes[k] = lane.boxes[Min(splat_of(k), splats - 1)];
      }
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
  if (blockIdx.x >= TilesOf(lane.splats(), gridDim.x)) return;
  FindCuts(lane, tile);
  if (GridThread() < kMostSlices) lane.slice_cuts[threadIdx.x] = tile.cuts[threadIdx.x];
  const uint32_t bins = atlas.bins();
  for (uint32_t first = 0; first < bins; first += kSlicesAtOnce) {
    BinTiles<false>(lane, {lane, first, Min(bins, first + kSlicesAtOnce)}, gridDim.x, tile,
                    lane.slice_counts + first);
  }
}

__global__ void __launch_bounds__(kBinThreads) BeginRoundKernel(LaneMemory lane, bool first_round) {
  __shared__ RoundPlan plan;
  Enter(first_round ? nullptr : lane.start_of(Pass::kBin));
  plan.Lay(lane);
  plan.Begin(lane);
}

// Meanwhile its last blocks plan the sort and the blend.
__global__ void __launch_bounds__(kBinThreads, kTileBlocksPerSm)
    ScatterKernel(LaneMemory lane, uint32_t blocks) {
  __shared__ union {
    TileScratch tile;
    RoundPlan plan;
  } shared;
  Enter();
  if (blockIdx.x >= blocks) {
    shared.plan.Lay(lane);
    return blockIdx.x == blocks ? shared.plan.MakeSegments(lane) : shared.plan.Schedule(lane);
  }
  const Round& round = lane.counters->round;
  if (threadIdx.x < kMostSlices) shared.tile.cuts[threadIdx.x] = lane.slice_cuts[threadIdx.x];
  BinTiles<true>(lane, {lane, round.first_bin, round.end_bin}, blocks, shared.tile,
                 lane.slice_cursors);
}

}  // namespace

void Bin(const Queue& queue, const LaneMemory& lane, bool first_round) {
  const PassRange range(Pass::kBin);
  const uint32_t blocks = kTileBlocksPerSm * queue.multiprocessors;
  if (first_round) Launch(queue, CountKernel, blocks, kBinThreads, lane);
  Launch(queue, BeginRoundKernel, 1, kBinThreads, lane, first_round);
  const uint32_t scatterers = Max(blocks - kPlanners, 1U);
  Launch(queue, ScatterKernel, scatterers + kPlanners, kBinThreads, lane, scatterers);
}

}  // namespace splatd::cuda
