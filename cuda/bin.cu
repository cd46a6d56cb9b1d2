// The bin pass: one round's pairs of a splat and a bin in its box, sorted by bin, each with the
// cells that the splat's ellipse really reaches.

#include <utility>

#include "cuda/radix_sort.cuh"

namespace splatd::cuda {
namespace {

constexpr uint32_t kBinThreads = CellHits::kWordsTogether * kWarp;
constexpr uint32_t kChunk = 2048;  // The most pairs that a block writes in one go.
constexpr uint32_t kScheduleThreads = 1024;
static_assert(kBinCells == kWarp);

struct RoundLength {
  LaneMemory lane;

  __device__ uint32_t operator()() const { return lane.pairs(); }
};

// Pairs `first` to `last` of the round, which all come from one stretch of splats.
struct Share {
  uint32_t stretch, first, last;
};

// The work is cut at the end of every stretch of splats and of every chunk of pairs, as in a merge
// path, so a share is bounded whether splats are tiny or fill the screen. A block searches
// together.
__device__ Share FindShare(const LaneMemory& lane, uint32_t index, uint32_t stretches) {
  const uint64_t first_pair = lane.first_pair(), last_pair = first_pair + lane.pairs();
  const auto in_round = [&](uint32_t stretch) -> uint32_t {
    return Clamp(lane.pairs_before[stretch], first_pair, last_pair) - first_pair;
  };
  uint32_t stretch = 0;
  for (uint32_t end = stretches; end - stretch > 1;) {
    const uint32_t step = DivideUp(end - stretch, kBinThreads);
    const uint32_t probe = stretch + threadIdx.x * step;
    const bool reached = probe < end && probe + in_round(probe) / kChunk <= index;
    stretch += (__syncthreads_count(reached) - 1) * step;
    end = Min(end, stretch + step);
  }
  const uint32_t chunk = (index - stretch) * kChunk;
  return {stretch, Max(chunk, in_round(stretch)), Min(chunk + kChunk, in_round(stretch + 1))};
}

// Which splat each pair of a share belongs to, without a search. Every splat has a pair.
struct Owners {
  static constexpr int kWords = kChunk / kWarp;

  uint32_t first_pairs[kWords];  // A bit for each pair that is its splat's first.
  uint16_t at_word[kWords];      // The owner of each word's first pair.

  // `start` is from the share's first pair.
  __device__ void Add(uint32_t splat, int start, int pairs) {
    constexpr int kBits = kWarp;
    if (start > 0 && start < kWords * kBits) {
      atomicOr(&first_pairs[start / kBits], 1U << start % kBits);
    }
    const int end = Min(start + pairs, kWords * kBits);
    for (int word = DivideUp(Max(start, 0), kBits); word * kBits < end; ++word) {
      at_word[word] = splat;
    }
  }
  __device__ uint32_t Of(uint32_t pair) const {
    return at_word[pair / kWarp] + __popc(first_pairs[pair / kWarp] & ((2U << pair % kWarp) - 2));
  }
};

// Writes the pairs, and what each bin shows.
__global__ void __launch_bounds__(kBinThreads) ExpandKernel(LaneMemory lane, KeyValue* out) {
  using Scan = cub::BlockScan<uint32_t, kBinThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  constexpr uint32_t kEach = kStretch / kBinThreads;
  __shared__ Scan::TempStorage scan;
  __shared__ OrderedSplat splats[kStretch];
  __shared__ int starts[kStretch];
  __shared__ Owners owners;
  Enter(lane.start_of(Pass::kBin));
  // The last blocks do this, as they have the fewest shares.
  const Atlas atlas = lane.task->atlas;
  for (int bin = GridThreads() - 1 - GridThread(); bin < atlas.bins(); bin += GridThreads()) {
    lane.bins[bin] = PlaceOfBin(atlas, bin, lane.draws, lane.task->views);
  }
  const uint32_t count = lane.splats(), stretches = DivideUp(count, kStretch);
  const uint32_t shares = stretches + lane.pairs() / kChunk, across = atlas.across;

  for (uint32_t index = blockIdx.x; index < shares; index += gridDim.x) {
    const auto [stretch, first, last] = FindShare(lane, index, stretches);
    if (first >= last) continue;
    const uint32_t skipped = lane.first_pair() + first - lane.pairs_before[stretch];

    if (threadIdx.x < Owners::kWords) owners.first_pairs[threadIdx.x] = 0;
    uint32_t areas[kEach], sum = 0, before = 0;
    SPLATD_UNROLL
    for (uint32_t k = 0; k < kEach; ++k) {
      const uint32_t i = threadIdx.x * kEach + k;
      const OrderedSplat splat = lane.order[Min(stretch * kStretch + i, count - 1)];
      splats[i] = splat;
      sum += areas[k] = splat.box.area();
    }
    __syncthreads();
    Scan(scan).ExclusiveSum(sum, before);
    SPLATD_UNROLL
    for (uint32_t k = 0; k < kEach; ++k) {
      const uint32_t i = threadIdx.x * kEach + k;
      const int start = static_cast<int>(before - skipped);
      starts[i] = start;
      owners.Add(i, start, areas[k]);
      before += areas[k];
    }
    __syncthreads();

    for (uint32_t pair = threadIdx.x; pair < last - first; pair += kBinThreads) {
      const uint32_t i = owners.Of(pair), in_box = pair - starts[i];
      const auto [splat, box] = splats[i];
      // Exact, as a box has at most kMaxBinsPerSide each way.
      const auto row = static_cast<uint32_t>(__fdividef(in_box + 0.5f, box.width()));
      out[first + pair] = {(box.top + row) * across + box.left + in_box - row * box.width(), splat};
    }
    __syncthreads();
  }
}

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

// Finds where each bin's pairs start, and the cells that each pair hits.
__global__ void __launch_bounds__(kBinThreads) HitsKernel(LaneMemory lane, Pairs pairs) {
  constexpr uint32_t kWords = CellHits::kWordsTogether;
  __shared__ uint32_t words[kBinCells][kWords + 1];  // Padded against bank conflicts.
  Enter();
  const uint32_t count = lane.pairs(), bins = lane.task->atlas.bins();

  for (uint32_t first = blockIdx.x * kBinThreads; first <= count; first += GridThreads()) {
    const uint32_t i = first + threadIdx.x;
    uint32_t cells = 0;
    if (i <= count) {
      const KeyValue pair = i < count ? pairs.items[i] : KeyValue{bins, 0};
      const uint32_t first_new_bin = i > 0 ? pairs.items[i - 1].key + 1 : 0;
      if (i < count) {
        const int2 corner = __ldg(reinterpret_cast<const int2*>(&lane.bins[pair.key].pixels));
        const Footprint footprint = lane.footprints[pair.value];
        cells = CellMask(footprint, corner.x, corner.y);
      }
      for (uint32_t bin = first_new_bin; bin <= pair.key; ++bin) lane.bin_starts[bin] = i;
    }
    words[ThreadInWarp()][WarpIndex()] = TransposeBits(cells);
    __syncthreads();
    const uint32_t cell = threadIdx.x / kWords, word = threadIdx.x % kWords;
    pairs.hits.Word(first / kWarp + word, cell) = words[cell][word];
    __syncthreads();
  }
}

// Orders the bins by their number of pairs, roughly, so that the longest start first and the blend
// does not end with a few warps working alone.
__global__ void __launch_bounds__(kScheduleThreads) ScheduleKernel(LaneMemory lane) {
  using Scan = cub::BlockScan<uint32_t, kScheduleThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ Scan::TempStorage scan;
  __shared__ uint32_t cursors[kScheduleThreads];
  cursors[threadIdx.x] = 0;
  Enter();
  __syncthreads();
  const uint32_t bins = lane.task->atlas.bins();
  const auto span_of = [&](uint32_t bin) {
    return BinSpan{bin, lane.bin_starts[bin], lane.bin_starts[bin + 1]};
  };
  // Sixteen classes to a doubling, from the top bits of a float.
  const auto cursor_of = [&](const BinSpan& span) {
    const auto length = static_cast<float>(span.last - span.first + 1);
    return &cursors[(BitCast<uint32_t>(0x1p32f) - BitCast<uint32_t>(length)) >> 19];
  };

  for (uint32_t bin = threadIdx.x; bin < bins; bin += kScheduleThreads) {
    atomicAdd(cursor_of(span_of(bin)), 1);
    if (lane.first_round()) lane.opaque_depths[bin] = 0;
  }
  __syncthreads();
  uint32_t before = 0;
  Scan(scan).ExclusiveSum(cursors[threadIdx.x], before);
  cursors[threadIdx.x] = before;
  __syncthreads();
  for (uint32_t bin = threadIdx.x; bin < bins; bin += kScheduleThreads) {
    const BinSpan span = span_of(bin);
    lane.schedule[atomicAdd(cursor_of(span), 1)] = span;
  }
}

}  // namespace

Pairs Bin(const Queue& queue, const LaneMemory& lane, SortBuffers buffers, bool many_bins) {
  const PassRange range(Pass::kBin);
  const uint32_t blocks = 8 * queue.multiprocessors;
  Launch(queue, ExpandKernel, blocks, kBinThreads, lane, buffers.items);
  for (int digit = 0; digit < (many_bins ? 2 : 1); ++digit) {
    SortByDigit(queue, KeyValueArray<RoundLength>{buffers.items, {lane}}, digit * kDigitBits,
                buffers, buffers.spare);
    std::swap(buffers.items, buffers.spare);
  }
  const Pairs pairs = {buffers.items, {reinterpret_cast<uint32_t*>(buffers.spare)}};
  Launch(queue, HitsKernel, blocks, kBinThreads, lane, pairs);
  Launch(queue, ScheduleKernel, 1, kScheduleThreads, lane);
  return pairs;
}

}  // namespace splatd::cuda
