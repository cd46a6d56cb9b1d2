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
  Lane lane;

  __device__ uint32_t operator()() const { return lane.pairs(); }
};

// Writes the pairs. The work is cut at the end of every stretch of splats and of every chunk of
// pairs, as in a merge path, so a block's share is bounded whether splats are tiny or fill the
// screen.
__global__ void __launch_bounds__(kBinThreads) ExpandKernel(Lane lane, Item* out) {
  using Scan = cub::BlockScan<uint32_t, kBinThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  constexpr uint32_t kEach = kStretch / kBinThreads;
  __shared__ Scan::TempStorage scan;
  __shared__ OrderedSplat splats[kStretch];
  __shared__ uint32_t starts[kStretch];
  Enter(lane.start_of(Pass::kBin));
  const uint32_t count = lane.splats(), stretches = DivideUp(count, kStretch), pairs = lane.pairs();
  const uint32_t across = lane.job->draw.bins_across();
  const uint64_t first_pair = lane.first_pair();
  const auto in_round = [&](uint32_t stretch) -> uint32_t {
    return Clamp(lane.pairs_before[stretch], first_pair, first_pair + pairs) - first_pair;
  };

  for (uint32_t share = blockIdx.x; share < stretches + pairs / kChunk; share += gridDim.x) {
    uint32_t stretch = 0;
    for (uint32_t end = stretches; end - stretch > 1;) {
      const uint32_t step = DivideUp(end - stretch, kBinThreads);
      const uint32_t probe = stretch + threadIdx.x * step;
      const bool reached = probe < end && probe + in_round(probe) / kChunk <= share;
      stretch += (__syncthreads_count(reached) - 1) * step;
      end = Min(end, stretch + step);
    }
    const uint32_t chunk = (share - stretch) * kChunk;
    const uint32_t first = Max(chunk, in_round(stretch));
    const uint32_t last = Min(chunk + kChunk, in_round(stretch + 1));
    if (first >= last) continue;

    uint32_t areas[kEach], sum = 0, before = 0;
    SPLATD_UNROLL
    for (uint32_t k = 0; k < kEach; ++k) {
      const uint32_t i = threadIdx.x * kEach + k;
      const OrderedSplat splat = lane.order[Min(stretch * kStretch + i, count - 1)];
      splats[i] = splat;
      sum += areas[k] = splat.box.area();
    }
    Scan(scan).ExclusiveSum(sum, before);
    SPLATD_UNROLL
    for (uint32_t k = 0; k < kEach; ++k) {
      starts[threadIdx.x * kEach + k] = before;
      before += areas[k];
    }
    __syncthreads();

    const uint32_t to_stretch = first_pair - lane.pairs_before[stretch];
    for (uint32_t pair = first + threadIdx.x; pair < last; pair += kBinThreads) {
      uint32_t i = 0;
      SPLATD_UNROLL
      for (uint32_t step = kStretch / 2; step > 0; step /= 2) {
        if (starts[i + step] <= pair + to_stretch) i += step;
      }
      const auto [splat, box] = splats[i];
      const uint32_t in_box = pair + to_stretch - starts[i], row = in_box / box.width();
      out[pair] = {(box.top + row) * across + box.left + in_box - row * box.width(), splat};
    }
    __syncthreads();
  }
}

// Bit c of lane r becomes bit r of lane c.
__device__ uint32_t TransposeBits(uint32_t bits) {
  uint32_t low = 0x0000ffff;
  SPLATD_UNROLL
  for (uint32_t step = kWarp / 2; step > 0; step /= 2, low ^= low << step) {
    const uint32_t other = __shfl_xor_sync(kAllLanes, bits, step);
    bits = (LaneIndex() & step) == 0 ? (bits & low) | (other & low) << step
                                     : (bits & ~low) | (other & ~low) >> step;
  }
  return bits;
}

// Finds where each bin's pairs start, and the cells that each pair hits.
__global__ void __launch_bounds__(kBinThreads) HitsKernel(Lane lane, Pairs pairs) {
  constexpr uint32_t kWords = CellHits::kWordsTogether;
  __shared__ uint32_t words[kBinCells][kWords + 1];  // Padded against bank conflicts.
  Enter();
  const DrawParams& draw = lane.job->draw;
  const uint32_t count = lane.pairs(), bins = draw.bins(), across = draw.bins_across();
  const int left = draw.region.x, top = draw.region.y;

  for (uint32_t first = blockIdx.x * kBinThreads; first <= count; first += GridThreads()) {
    const uint32_t i = first + threadIdx.x;
    uint32_t cells = 0;
    if (i <= count) {
      const Item pair = i < count ? pairs.items[i] : Item{bins, 0};
      const uint32_t first_new_bin = i > 0 ? pairs.items[i - 1].key + 1 : 0;
      if (i < count) {
        const Footprint footprint = lane.footprints[pair.value];
        cells = CellMask(footprint, left + pair.key % across * kBinWidth,
                         top + pair.key / across * kBinHeight);
      }
      for (uint32_t bin = first_new_bin; bin <= pair.key; ++bin) lane.bin_starts[bin] = i;
    }
    words[LaneIndex()][WarpIndex()] = TransposeBits(cells);
    __syncthreads();
    const uint32_t cell = threadIdx.x / kWords, word = threadIdx.x % kWords;
    pairs.hits.Word(first / kWarp + word, cell) = words[cell][word];
    __syncthreads();
  }
}

// Orders the bins by their number of pairs, roughly, so that the longest start first and the blend
// does not end with a few warps working alone.
__global__ void __launch_bounds__(kScheduleThreads) ScheduleKernel(Lane lane) {
  using Scan = cub::BlockScan<uint32_t, kScheduleThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ Scan::TempStorage scan;
  __shared__ uint32_t cursors[kScheduleThreads];
  cursors[threadIdx.x] = 0;
  Enter();
  __syncthreads();
  const uint32_t bins = lane.job->draw.bins();
  const auto task_of = [&](uint32_t bin) {
    return BinTask{bin, lane.bin_starts[bin], lane.bin_starts[bin + 1]};
  };
  // Sixteen classes to a doubling, from the top bits of a float.
  const auto cursor_of = [&](const BinTask& task) {
    const auto length = static_cast<float>(task.last - task.first + 1);
    return &cursors[(BitCast<uint32_t>(0x1p32f) - BitCast<uint32_t>(length)) >> 19];
  };

  for (uint32_t bin = threadIdx.x; bin < bins; bin += kScheduleThreads) {
    atomicAdd(cursor_of(task_of(bin)), 1);
    if (lane.first_round()) lane.opaque_depths[bin] = 0;
  }
  __syncthreads();
  uint32_t before = 0;
  Scan(scan).ExclusiveSum(cursors[threadIdx.x], before);
  cursors[threadIdx.x] = before;
  __syncthreads();
  for (uint32_t bin = threadIdx.x; bin < bins; bin += kScheduleThreads) {
    const BinTask task = task_of(bin);
    lane.tasks[atomicAdd(cursor_of(task), 1)] = task;
  }
}

}  // namespace

Pairs Bin(const Queue& queue, const Lane& lane, SortBuffers buffers, bool many_bins) {
  const PassRange range(Pass::kBin);
  const uint32_t blocks = 8 * queue.multiprocessors;
  Launch(queue, ExpandKernel, blocks, kBinThreads, lane, buffers.items);
  for (int digit = 0; digit < (many_bins ? 2 : 1); ++digit) {
    SortByDigit(queue, ItemArray<RoundLength>{buffers.items, {lane}}, digit * kDigitBits, buffers,
                buffers.spare);
    std::swap(buffers.items, buffers.spare);
  }
  const Pairs pairs = {buffers.items, {reinterpret_cast<uint32_t*>(buffers.spare)}};
  Launch(queue, HitsKernel, blocks, kBinThreads, lane, pairs);
  Launch(queue, ScheduleKernel, 1, kScheduleThreads, lane);
  return pairs;
}

}  // namespace splatd::cuda
