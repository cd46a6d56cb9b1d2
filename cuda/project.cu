// The project pass: cut, morph, project and shade, a block for each item. The nodes of the cut are
// gathered first, so that the arithmetic, which is most of the cost, runs in full warps.

#include "core/math/projection.h"
#include "core/render/occlusion.h"
#include "cuda/kernel.cuh"

namespace splatd::cuda {
namespace {

constexpr uint32_t kProjectThreads = kMaxRun, kProjectWarps = kProjectThreads / kWarp;
static_assert(kRunsPerPage * kProjectWarps == kWarp, "one warp scans a page's counts");

struct PageScratch {
  alignas(DrawParams) std::byte draw[sizeof(DrawParams)];
  float openness[kMaxPageEntries + kMaxPageNodes];
  uint16_t cut[kMaxPageNodes];
  float shares[kMaxPageNodes];  // Of each node, from the first.
  uint32_t cut_counts[kWarp], kept_counts[kProjectWarps];
  uint32_t resident;
  uint64_t first_splat;
  // Of the task.
  int across;
  bool surfaces, labels, culls, counts;

  __device__ Atlas atlas() const { return {across}; }
};

// The sum of the first `count` threads' values.
__device__ uint32_t SumOfThreads(uint32_t value, uint32_t count) {
  value = ThreadInWarp() < count ? value : 0;
#if __CUDA_ARCH__ >= 800
  return __reduce_add_sync(kWholeWarp, value);
#else
  for (uint32_t step = 1; step < kWarp; step *= 2) {
    value += __shfl_xor_sync(kWholeWarp, value, step);
  }
  return value;
#endif
}

// Fills `shares`, and `cut` with the rows to draw, in order. Returns how many those are.
__device__ uint32_t FindCut(const PageProjector& projector, const Table& table, bool exact,
                            PageScratch& scratch) {
  const ArenaPage& page = projector.page();
  const PageShape shape = page.shape();
  // All that the cut reads lies together, up to the positions of the inner nodes.
  constexpr uint32_t kLine = 64;
  const uint32_t end = page.layout().rows + shape.inner * sizeof(Word);
  for (uint32_t at = threadIdx.x * kLine; at < end; at += kProjectThreads * kLine) {
    Prefetch(page.At<std::byte>(at));
  }
  if (WarpIndex() == kProjectWarps - 1) {
    const bool resident =
        ThreadInWarp() < shape.children &&
        (exact || table.slots[page.ChildSlot(ThreadInWarp())].is(Slot::kResident));
    const uint32_t all = __ballot_sync(kWholeWarp, resident);
    if (ThreadInWarp() == 0) scratch.resident = all;
  }
  for (uint32_t row = threadIdx.x; row < shape.parents(); row += kProjectThreads) {
    scratch.openness[row] = projector.OpennessOf(row);
  }
  __syncthreads();

  uint32_t cut_out = 0;  // A bit for each run.
#pragma unroll 1
  for (uint32_t run = 0; projector.draw().cut_outs.count > 0 && run < kRunsPerPage; ++run) {
    const uint32_t row = shape.entries + run * kMaxRun + threadIdx.x;
    if (row < shape.rows() && projector.IsCutOut(row)) cut_out |= 1 << run;
  }

  uint32_t in_cut[kRunsPerPage];
  SPLATD_UNROLL
  for (uint32_t run = 0; run < kRunsPerPage; ++run) {
    const uint32_t row = shape.entries + run * kMaxRun + threadIdx.x;
    const float share = row < shape.rows() && (cut_out >> run & 1) == 0
                            ? projector.Share(row, scratch.openness, scratch.resident)
                            : 0;
    scratch.shares[run * kMaxRun + threadIdx.x] = share;
    const bool drawn = share > 0;
    if (drawn) {
      Prefetch(page.RowWord(row, 0));
      if (!shape.compact()) Prefetch(page.RowWord(row, 1));
    }
    in_cut[run] = __ballot_sync(kWholeWarp, drawn);
    if (ThreadInWarp() == 0) {
      scratch.cut_counts[run * kProjectWarps + WarpIndex()] = __popc(in_cut[run]);
    }
  }
  __syncthreads();

  const uint32_t count = scratch.cut_counts[ThreadInWarp()];
  SPLATD_UNROLL
  for (uint32_t run = 0; run < kRunsPerPage; ++run) {
    const uint32_t before = SumOfThreads(count, run * kProjectWarps + WarpIndex());
    if ((in_cut[run] >> ThreadInWarp() & 1) != 0) {
      scratch.cut[before + __popc(in_cut[run] & ThreadsBelow())] =
          shape.entries + run * kMaxRun + threadIdx.x;
    }
  }
  __syncthreads();
  return SumOfThreads(count, kWarp);
}

// Adds the splats that are `kept` to the list, in thread order, as one run.
__device__ void Append(bool kept, bool counted, const Projected& splat, uint32_t run,
                       const PageProjector& projector, const LaneMemory& lane,
                       PageScratch& scratch) {
  const uint32_t kept_threads = __ballot_sync(kWholeWarp, kept);
  if (ThreadInWarp() == 0) scratch.kept_counts[WarpIndex()] = __popc(kept_threads);
  const uint32_t in_view = __syncthreads_count(counted);
  const uint32_t count = scratch.kept_counts[ThreadInWarp() % kProjectWarps];
  const uint32_t before = SumOfThreads(count, WarpIndex()),
                 all = SumOfThreads(count, kProjectWarps);
  if (threadIdx.x == 0) {
    if (in_view > 0) atomicAdd(Atomic(lane.splats_in_view[projector.draw().view]), in_view);
    if (lane.size.streams) lane.run_counts[run] = all;
    if (all > 0) {
      lane.run_firsts[run] = scratch.first_splat =
          atomicAdd(Atomic(lane.counters->totals.splats), all);
    }
  }
  __syncthreads();

  if (!kept || scratch.first_splat + all > lane.size.splats) return;
  const uint32_t in_run = before + __popc(kept_threads & ThreadsBelow());
  const uint32_t at = scratch.first_splat + in_run;
  lane.footprints[at] = splat.footprint;
  lane.ranks[at] = RankOf(splat.depth_key, run * kMaxRun + in_run);
  lane.boxes[at] = splat.bins;
  if (scratch.labels) lane.splat_labels[at] = projector.draw().label;
  // The row is read again, so that frames without surfaces keep no registers for them.
  if (scratch.surfaces) lane.surfaces[at] = projector.SurfaceAt(splat.row);
}

__device__ void WidenSpan(Slab& span, uint32_t nearest, uint32_t farthest, uint32_t page) {
  for (uint32_t step = 1; step < kWarp; step *= 2) {
    nearest = Min(nearest, __shfl_xor_sync(kWholeWarp, nearest, step));
    farthest = Max(farthest, __shfl_xor_sync(kWholeWarp, farthest, step));
  }
  if (ThreadInWarp() != 0 || nearest > farthest) return;
  atomicMin(Atomic(span.first), BlendOrder(nearest, page));
  atomicMax(Atomic(span.last), BlendOrder(farthest, page));
}

// Other lenses need more registers, and so have fewer blocks at once.
template <bool kPlain>
__global__ void __launch_bounds__(kProjectThreads, (kPlain ? 1024 : 768) / kProjectThreads)
    ProjectKernel(Table table, LaneMemory lane) {
  __shared__ PageScratch scratch;
  Enter(lane.start_of(Pass::kProject));
  const uint32_t listed = Min<uint64_t>(lane.counters->totals.pages, lane.size.pages);
  if (blockIdx.x >= listed) return;
  // The first draw is fetched without waiting for the item, as most frames have no other.
  uint32_t held_draw = 0;
  CopyTogether(lane.draws, scratch.draw);
  if (threadIdx.x == kProjectThreads - 1) {
    const TaskParams& task = *lane.task;
    scratch.across = task.atlas.across;
    scratch.surfaces = task.surfaces;
    scratch.labels = task.labels;
    scratch.culls = task.culls;
    scratch.counts = !task.second_attempt;
  }
  const auto& draw = *reinterpret_cast<const DrawParams*>(scratch.draw);

  for (uint32_t i = blockIdx.x; i < listed; i += gridDim.x) {
    const ListedPage page = lane.pages[i];
    if (page.unit == ListedPage::kCulled) continue;
    const std::byte* const bytes = table.arena + page.unit * kArenaUnit;
    __syncthreads();
    if (page.draw != held_draw) {
      CopyTogether(&lane.draws[held_draw = page.draw], scratch.draw);
      __syncthreads();
    }
    const PageProjector projector(draw, bytes, page.number);
    const uint32_t cut = FindCut(projector, table, draw.exact, scratch);
    const PageShape shape = projector.page().shape();

    uint32_t nearest = UINT32_MAX, farthest = 0;
#pragma unroll 1
    for (uint32_t run = 0; run * kMaxRun < cut; ++run) {
      const uint32_t node = run * kMaxRun + threadIdx.x;
      Projected splat;
      const uint32_t row = node < cut ? scratch.cut[node] : 0;
      const bool seen =
          node < cut && projector.Project<kPlain>(row, scratch.shares[row - shape.entries], splat);
      if (seen) {
        nearest = Min(nearest, splat.depth_key);
        farthest = Max(farthest, splat.depth_key);
      }
      const bool kept = seen && !(scratch.culls && IsBeyondLimits(splat.bins, splat.footprint.depth,
                                                                  scratch.atlas(), lane.limits));
      Append(kept, seen && splat.counted && scratch.counts, splat, i * kRunsPerPage + run,
             projector, lane, scratch);
    }
    if (lane.size.streams && threadIdx.x < kRunsPerPage && threadIdx.x * kMaxRun >= cut) {
      lane.run_counts[i * kRunsPerPage + threadIdx.x] = 0;
    }
    if (draw.exact) WidenSpan(lane.counters->totals.span, nearest, farthest, page.number);
  }
}

}  // namespace

void Project(const Queue& queue, const Table& table, const LaneMemory& lane, bool plain) {
  const PassRange range(Pass::kProject);
  // Pages differ in cost, so there are enough blocks for the hardware to balance them.
  const uint32_t blocks =
      Min<uint32_t>(lane.size.pages, 6144 / kProjectThreads * queue.multiprocessors);
  Launch(queue, plain ? ProjectKernel<true> : ProjectKernel<false>, blocks, kProjectThreads, table,
         lane);
}

}  // namespace splatd::cuda
