// The start of a task that culls: each bin's limit, and the pages that lie beyond theirs.

#include "core/render/occlusion.h"
#include "cuda/kernel.cuh"

namespace splatd::cuda {
namespace {

constexpr uint32_t kLimitThreads = 128, kPageThreads = 256;

__global__ void __launch_bounds__(kLimitThreads) LimitsKernel(LaneMemory lane) {
  Enter();
  const TaskParams& task = *lane.task;
  for (int bin = GridThread(); bin < task.atlas.bins(); bin += GridThreads()) {
    lane.limits[bin] = task.second_attempt
                           ? SecondLimit(lane.limits[bin], lane.closing_depths[bin])
                           : GuessLimit(bin, task.atlas, *lane.draws, lane.closing_depths,
                                        task.motion, task.still);
  }
}

// A few threads share each page's bins.
__global__ void __launch_bounds__(kPageThreads) CullPagesKernel(Table table, LaneMemory lane) {
  constexpr uint32_t kTeam = 8;
  Enter();
  const uint32_t pages = Min<uint64_t>(lane.counters->totals.pages, lane.size.pages);
  const uint32_t team = (1U << kTeam) - 1 << ThreadInWarp() / kTeam * kTeam;
  for (uint32_t i = GridThread() / kTeam; i < pages; i += GridThreads() / kTeam) {
    ListedPage& page = lane.pages[i];
    const Slot& slot = table.slots[page.slot];
    const PageReach reach = PageReach::Of(slot.bounds, lane.draws[page.draw]);
    const bool beyond = __all_sync(
        team, reach.IsBeyondLimits(lane.task->atlas, lane.limits, threadIdx.x % kTeam, kTeam));
    if (threadIdx.x % kTeam == 0) page.unit = beyond ? ListedPage::kCulled : slot.unit;
  }
}

}  // namespace

void SetLimits(const Queue& queue, const Table& table, const LaneMemory& lane, bool cull_pages) {
  const PassRange range(Pass::kSelect);
  Launch(queue, LimitsKernel, queue.multiprocessors, kLimitThreads, lane);
  if (!cull_pages) return;
  Launch(queue, CullPagesKernel, 4 * queue.multiprocessors, kPageThreads, table, lane);
}

}  // namespace splatd::cuda
