// For a list that takes several tasks: its splats get their places in page order, so that the
// lane's runs are free for more pages.

#include "cuda/block_scan.cuh"

namespace splatd::cuda {
namespace {

constexpr uint32_t kScanThreads = 1024, kRunThreads = 256;

__device__ uint32_t RunsIn(const LaneMemory& lane) {
  return lane.fits() ? lane.counters->totals.pages * kRunsPerPage : 0;
}

// One block. It leaves in `run_counts` how many of the task's splats come before each run, and
// before the end.
__global__ void __launch_bounds__(kScanThreads) ScanRunsKernel(LaneMemory lane) {
  __shared__ BlockSum sum;
  Enter();
  const uint32_t runs = RunsIn(lane);
  uint32_t total = 0;
  for (uint32_t first = 0; first < runs; first += kScanThreads) {
    const uint32_t i = first + threadIdx.x;
    const auto [before, all] = sum.Of(i < runs ? lane.run_counts[i] : 0);
    if (i < runs) lane.run_counts[i] = total + before;
    total += all;
    __syncthreads();
  }
  if (threadIdx.x == 0) lane.run_counts[runs] = total;
}

// A warp for each run.
__global__ void SetAsideKernel(LaneMemory lane) {
  Enter();
  const uint32_t runs = RunsIn(lane), earlier = lane.splats() - lane.run_counts[runs];
  for (uint32_t i = GridThread() / kWarp; i < runs; i += GridThreads() / kWarp) {
    const uint32_t before = lane.run_counts[i], count = lane.run_counts[i + 1] - before;
    for (uint32_t k = ThreadInWarp(); k < count; k += kWarp) {
      const uint32_t splat = lane.run_firsts[i] + k, order = earlier + before + k;
      lane.ranks[splat] = RankOf(KeyOf(lane.ranks[splat]), order);
      lane.places[order] = splat;
    }
  }
}

}  // namespace

void SetAside(const Queue& queue, const LaneMemory& lane) {
  const PassRange range(Pass::kProject);
  Launch(queue, ScanRunsKernel, 1, kScanThreads, lane);
  Launch(queue, SetAsideKernel, queue.multiprocessors, kRunThreads, lane);
}

}  // namespace splatd::cuda
