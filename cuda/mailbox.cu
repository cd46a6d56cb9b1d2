// The two ends of a task: it comes from the host, and its results go back.

#include "cuda/kernel.cuh"

namespace splatd::cuda {
namespace {

constexpr uint32_t kReceiveThreads = 1024, kRestThreads = 256;
constexpr uint32_t kTaskWords = sizeof(TaskParams) / sizeof(uint32_t);
constexpr uint32_t kDrawWords = sizeof(DrawParams) / sizeof(uint32_t);
constexpr uint32_t kWriteWords = sizeof(SlotWrite) / sizeof(Word);
static_assert(kTaskWords + kDrawWords <= kReceiveThreads);

template <typename T>
__device__ uint32_t& WordOf(T* array, uint32_t index) {
  return reinterpret_cast<uint32_t*>(array)[index];
}

// A thread takes one Word of one write, so that reads across the bus are coalesced.
__device__ void WriteSlots(const Table& table, const Mailbox& mailbox, uint32_t thread) {
  __shared__ uint32_t count, epoch;
  if (threadIdx.x == 0) count = mailbox.task->writes, epoch = mailbox.task->epoch;
  __syncthreads();
  if (thread / kWriteWords >= count) return;
  const SlotWrite& write = mailbox.writes[thread / kWriteWords];
  const uint32_t slot = write.slot, word = thread % kWriteWords;
  if (word < sizeof(Slot) / sizeof(Word)) {
    reinterpret_cast<Word*>(&table.slots[slot])[word] = reinterpret_cast<const Word*>(&write)[word];
  } else if (write.fresh) {
    table.heat[slot] = {.epoch = epoch};
  }
}

// The first block takes the task. The others write to the table: a
// launch of their own would delay every frame that follows a change by ten microseconds.
__global__ void __launch_bounds__(kReceiveThreads) ReceiveKernel(Table table, LaneMemory lane) {
  Enter();
  if (blockIdx.x > 0) return WriteSlots(table, lane.mailbox, GridThread() - kReceiveThreads);
  if (threadIdx.x == kReceiveThreads - 1) lane.counters->task = {};
  // The first draw is fetched before it is known how many there are, so that a frame with one draw
  // crosses the bus in one round trip.
  const bool of_task = threadIdx.x < kTaskWords;
  if (const uint32_t word = threadIdx.x - (of_task ? 0 : kTaskWords);
      of_task || word < kDrawWords) {
    (of_task ? WordOf(lane.task, word) : WordOf(lane.draws, word)) =
        of_task ? WordOf(lane.mailbox.task, word) : WordOf(lane.mailbox.draws, word);
  }
  __syncthreads();
  const TaskParams& task = *lane.task;
  if (task.restart && threadIdx.x < task.views) lane.splats_in_view[threadIdx.x] = 0;
  if (task.restart && threadIdx.x == 0) lane.counters->totals = {};
  if (!task.counts_pairs) return;
  if (task.second_attempt && threadIdx.x == 0) lane.counters->totals.splats = 0;
  const uint32_t slices = Max<uint32_t>(task.atlas.bins(), kSlicesAtOnce);
  for (uint32_t i = threadIdx.x; 4 * i < slices; i += kReceiveThreads) {
    reinterpret_cast<uint4*>(lane.slice_counts)[i] = {};
  }
}

// The threads of the grid copy an array between them.
template <typename T>
__device__ void CopyWords(const T* from, T* to, uint32_t count) {
  constexpr size_t kBytes = sizeof(T);
  static_assert(kBytes % sizeof(Word) == 0);
  for (uint32_t i = GridThread(); i < count * (kBytes / sizeof(Word)); i += GridThreads()) {
    reinterpret_cast<Word*>(to)[i] = reinterpret_cast<const Word*>(from)[i];
  }
}

__global__ void ReceiveRestKernel(LaneMemory lane) {
  Enter();
  const TaskParams& task = *lane.task;
  const Mailbox& mailbox = lane.mailbox;
  CopyWords(mailbox.draws + 1, lane.draws + 1, task.draws - 1);
  if (task.first_attempt()) {
    CopyWords(reinterpret_cast<const Word*>(mailbox.closing_depths),
              reinterpret_cast<Word*>(lane.closing_depths), DivideUp(task.atlas.bins(), 4));
  }
  CopyWords(mailbox.cut_outs, lane.cut_outs, task.cut_outs);
  CopyWords(mailbox.deliveries, lane.deliveries, task.deliveries);
  for (uint32_t i = GridThread(); i < task.beams; i += GridThreads()) {
    lane.beams[i] = mailbox.beams[i];
  }
}

// One warp. The host polls `finished`, which it sees sooner than it would an event.
__global__ void PublishKernel(LaneMemory lane) {
  constexpr uint32_t kWords = sizeof(Counters) / sizeof(Word);
  static_assert(kWords <= kWarp);
  Enter();
  // No load here depends on another, unless there are several views.
  const uint32_t views = lane.task->views, number = lane.task->number;
  const uint64_t first_in_view = lane.splats_in_view[0];
  if (threadIdx.x < kWords) {
    reinterpret_cast<Word*>(lane.mailbox.counters)[threadIdx.x] =
        reinterpret_cast<const Word*>(lane.counters)[threadIdx.x];
  }
  const uint32_t words = lane.task->reads_closing_depths ? DivideUp(lane.task->atlas.bins(), 4) : 0;
  constexpr uint32_t kAtOnce = 8;
  for (uint32_t first = threadIdx.x; first < words; first += kAtOnce * kWarp) {
    Word depths[kAtOnce];
    SPLATD_UNROLL
    for (uint32_t k = 0; k < kAtOnce; ++k) {
      depths[k] =
          reinterpret_cast<const Word*>(lane.closing_depths)[Min(first + k * kWarp, words - 1)];
    }
    SPLATD_UNROLL
    for (uint32_t k = 0; k < kAtOnce && first + k * kWarp < words; ++k) {
      reinterpret_cast<Word*>(lane.mailbox.closing_depths)[first + k * kWarp] = depths[k];
    }
  }
  __syncwarp();
  if (threadIdx.x == 0) lane.mailbox.counters->task.finished_ns = Nanoseconds();
  for (uint32_t i = threadIdx.x; i < views; i += kWarp) {
    lane.mailbox.splats_in_view[i] = i == 0 ? first_in_view : lane.splats_in_view[i];
  }
  __threadfence_system();
  __syncwarp();
  if (threadIdx.x == 0) *static_cast<volatile uint32_t*>(lane.mailbox.finished) = number;
}

}  // namespace

int KernelArchitecture() {
  cudaFuncAttributes attributes = {};
  cudaFuncGetAttributes(&attributes, ReceiveKernel);
  return cudaGetLastError() == cudaSuccess ? attributes.ptxVersion : 0;
}

void Receive(const Queue& queue, const Table& table, const LaneMemory& lane, bool writes) {
  const uint32_t blocks = 1 + (writes ? DivideUp(kMailedWrites * kWriteWords, kReceiveThreads) : 0);
  Launch(queue, ReceiveKernel, blocks, kReceiveThreads, table, lane);
}

void ReceiveRest(const Queue& queue, const LaneMemory& lane) {
  Launch(queue, ReceiveRestKernel, queue.multiprocessors, kRestThreads, lane);
}

void ReadBack(const Queue& queue, const LaneMemory& lane, size_t colors, size_t depths,
              size_t labels) {
  const auto copy = [&](auto* to, const auto* from, size_t count) {
    if (count == 0) return;
    cudaMemcpyAsync(to, from, count * sizeof(*from), cudaMemcpyDeviceToHost, queue.stream);
  };
  copy(lane.mailbox.canvas.rgba, lane.pixels, colors);
  copy(lane.mailbox.canvas.depths, lane.depths, depths);
  copy(lane.mailbox.canvas.labels, lane.labels, labels);
}

void Publish(const Queue& queue, const LaneMemory& lane) {
  Launch(queue, PublishKernel, 1, kWarp, lane);
}

}  // namespace splatd::cuda
