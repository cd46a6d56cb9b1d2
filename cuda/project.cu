// The project pass: cut, morph, project and shade, a block for each page. The nodes of the cut are
// gathered first, so that the arithmetic, which is most of the cost, runs in full warps.

#include <cub/block/block_reduce.cuh>

#include "core/math/projection.h"
#include "cuda/kernel.cuh"

namespace splatd::cuda {
namespace {

constexpr uint32_t kProjectThreads = kMaxRun, kProjectWarps = kProjectThreads / kWarp;
static_assert(kRunsPerPage * kProjectWarps == kWarp, "one warp scans a page's counts");

using PageSum = cub::BlockReduce<uint32_t, kProjectThreads>;

struct PageScratch {
  alignas(DrawParams) std::byte draw[sizeof(DrawParams)];
  float slacks[kMaxPageEntries + kMaxPageNodes];
  uint16_t cut[kMaxPageNodes];
  uint32_t cut_counts[kWarp], seen_counts[kProjectWarps];
  uint32_t resident;
  uint64_t first_splat;
  PageSum::TempStorage sum;
};

// A page's place among those listed, in thread 0. Counting is quadratic, but for a few thousand
// pages it is far quicker than another kernel to sort them.
__device__ uint32_t RankOf(uint32_t number, const Lane& lane, uint32_t listed,
                           PageScratch& scratch) {
  uint32_t earlier = 0;
  for (uint32_t i = threadIdx.x; i < listed; i += kProjectThreads) {
    earlier += lane.pages[i].number < number ? 1 : 0;
  }
  return PageSum(scratch.sum).Sum(earlier);
}

// The sum of the first `count` lanes' values.
__device__ uint32_t SumOfLanes(uint32_t value, uint32_t count) {
  value = LaneIndex() < count ? value : 0;
#if __CUDA_ARCH__ >= 800
  return __reduce_add_sync(kAllLanes, value);
#else
  for (uint32_t step = 1; step < kWarp; step *= 2) value += __shfl_xor_sync(kAllLanes, value, step);
  return value;
#endif
}

// Fills `slacks`, and `cut` with the rows to draw, in order. Returns how many those are.
__device__ uint32_t FindCut(const PageProjector& projector, const Table& table, bool exact,
                            PageScratch& scratch) {
  const ArenaPage& page = projector.page();
  const PageShape shape = page.shape();
  constexpr uint32_t kLinksPerLine = 16;
  if (threadIdx.x * kLinksPerLine < shape.nodes()) {
    Prefetch(page.At<uint16_t>(page.layout().links) + threadIdx.x * kLinksPerLine);
  }
  if (WarpIndex() == kProjectWarps - 1) {
    const bool resident = LaneIndex() < shape.children &&
                          (exact || table.slots[page.ChildSlot(LaneIndex())].is(Slot::kResident));
    const uint32_t all = __ballot_sync(kAllLanes, resident);
    if (LaneIndex() == 0) scratch.resident = all;
  }
  for (uint32_t row = threadIdx.x; row < shape.parents(); row += kProjectThreads) {
    scratch.slacks[row] = projector.SlackOf(row);
  }
  __syncthreads();

  uint32_t in_cut[kRunsPerPage];
  SPLATD_UNROLL
  for (uint32_t run = 0; run < kRunsPerPage; ++run) {
    const uint32_t row = shape.entries + run * kMaxRun + threadIdx.x;
    const bool drawn = row < shape.rows() && projector.InCut(row, scratch.slacks, scratch.resident);
    if (drawn) {
      Prefetch(page.RowWord(row, 0));
      Prefetch(page.RowWord(row, 1));
    }
    in_cut[run] = __ballot_sync(kAllLanes, drawn);
    if (LaneIndex() == 0) {
      scratch.cut_counts[run * kProjectWarps + WarpIndex()] = __popc(in_cut[run]);
    }
  }
  __syncthreads();

  const uint32_t count = scratch.cut_counts[LaneIndex()];
  SPLATD_UNROLL
  for (uint32_t run = 0; run < kRunsPerPage; ++run) {
    const uint32_t before = SumOfLanes(count, run * kProjectWarps + WarpIndex());
    if ((in_cut[run] >> LaneIndex() & 1) != 0) {
      scratch.cut[before + __popc(in_cut[run] & LanesBelow())] =
          shape.entries + run * kMaxRun + threadIdx.x;
    }
  }
  __syncthreads();
  return SumOfLanes(count, kWarp);
}

// Adds the splats that are `seen` to the list, in thread order. Returns where they went.
__device__ Run Append(bool seen, const Projected& splat, const Lane& lane, PageScratch& scratch) {
  const uint32_t seen_lanes = __ballot_sync(kAllLanes, seen);
  if (LaneIndex() == 0) scratch.seen_counts[WarpIndex()] = __popc(seen_lanes);
  const uint32_t counted = __syncthreads_count(seen && splat.counted);
  const uint32_t count = scratch.seen_counts[LaneIndex() % kProjectWarps];
  const uint32_t before = SumOfLanes(count, WarpIndex()), all = SumOfLanes(count, kProjectWarps);
  if (threadIdx.x == 0 && all > 0) {
    scratch.first_splat = atomicAdd(Atomic(lane.progress->totals.splats), all);
    atomicAdd(Atomic(lane.progress->totals.counted), counted);
  }
  __syncthreads();

  if (all == 0 || scratch.first_splat + all > lane.size.splats) return {0, 0};
  const uint32_t first = scratch.first_splat;
  if (seen) {
    const uint32_t at = first + before + __popc(seen_lanes & LanesBelow());
    lane.footprints[at] = splat.footprint;
    lane.keys[at] = splat.depth_key;
    lane.boxes[at] = splat.bins;
  }
  return {first, all};
}

__device__ void WidenSpan(Slab& span, uint32_t nearest, uint32_t farthest, uint32_t page) {
  for (uint32_t step = 1; step < kWarp; step *= 2) {
    nearest = Min(nearest, __shfl_xor_sync(kAllLanes, nearest, step));
    farthest = Max(farthest, __shfl_xor_sync(kAllLanes, farthest, step));
  }
  if (LaneIndex() != 0 || nearest > farthest) return;
  atomicMin(Atomic(span.first), BlendOrder(nearest, page));
  atomicMax(Atomic(span.last), BlendOrder(farthest, page));
}

__global__ void __launch_bounds__(kProjectThreads, 4) ProjectKernel(Table table, Lane lane) {
  __shared__ PageScratch scratch;
  Enter(lane.start_of(Pass::kProject));
  const uint32_t new_pages = lane.progress->step.new_pages;
  const uint32_t listed = Min(new_pages, lane.size.pages);
  if (blockIdx.x >= listed) return;
  const uint64_t pages_before = lane.progress->totals.pages - new_pages;
  CopyTogether(&lane.job->draw, scratch.draw);
  const auto& draw = *reinterpret_cast<const DrawParams*>(scratch.draw);

  for (uint32_t i = blockIdx.x; i < listed; i += gridDim.x) {
    const ListedPage page = lane.pages[i];
    const std::byte* const bytes = table.arena + page.unit * kArenaUnit;
    __syncthreads();
    const uint64_t place = pages_before + RankOf(page.number, lane, listed, scratch);
    const PageProjector projector(draw, bytes, page.number);
    const uint32_t cut = FindCut(projector, table, draw.exact, scratch);

    uint32_t nearest = UINT32_MAX, farthest = 0;
#pragma unroll 1
    for (uint32_t run = 0; run < kRunsPerPage; ++run) {
      Run appended = {0, 0};
      if (run * kMaxRun < cut) {
        const uint32_t node = run * kMaxRun + threadIdx.x;
        Projected splat;
        const bool seen = node < cut && projector.Project(scratch.cut[node], scratch.slacks,
                                                          scratch.resident, splat);
        if (seen) {
          nearest = Min(nearest, splat.depth_key);
          farthest = Max(farthest, splat.depth_key);
        }
        appended = Append(seen, splat, lane, scratch);
      }
      if (threadIdx.x == 0 && place < lane.size.pages) {
        lane.runs[place * kRunsPerPage + run] = appended;
      }
    }
    if (draw.exact) WidenSpan(lane.progress->totals.span, nearest, farthest, page.number);
  }
}

}  // namespace

void Project(const Queue& queue, const Table& table, const Lane& lane) {
  const PassRange range(Pass::kProject);
  // Pages differ in cost, so there are enough blocks for the hardware to balance them.
  const uint32_t blocks = Min<uint32_t>(lane.size.pages, 24 * queue.multiprocessors);
  Launch(queue, ProjectKernel, blocks, kProjectThreads, table, lane);
}

}  // namespace splatd::cuda
