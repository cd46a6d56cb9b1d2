// The select pass: the pages that a task projects, in the order of their numbers. It is a few loads
// deep, so latency bounds it.

#include "core/render/request.h"
#include "cuda/block_scan.cuh"

namespace splatd::cuda {
namespace {

constexpr uint32_t kSelectThreads = 256, kOrderThreads = 1024, kOrderBlocks = 32;

// Lists them in any order.
__global__ void SelectKernel(Table table, LaneMemory lane) {
  Enter(lane.start_of(Pass::kSelect));
  ForSlotsAndDraws(*lane.task, 0, [&](uint32_t index, uint32_t first, uint32_t end) {
    const Slot slot = table.slots[index];
    for (uint32_t draw = first; draw < end; ++draw) {
      if (!IsSelected(slot, lane.draws[draw])) continue;
      const auto list = [&](bool echo) {
        const uint32_t place = atomicAdd(&lane.counters->task.new_pages, 1);
        if (place >= lane.size.pages) return;
        lane.selected[place] = {draw, index, slot.unit, lane.draws[draw].NumberOf(slot.page, echo)};
      };
      list(false);
      if (MayEcho(slot.bounds, lane.draws[draw])) list(true);
    }
  });
}

// Eight flags of 0 or 1, in two words, as eight bits.
__device__ uint32_t PackFlags(uint32_t low, uint32_t high) {
  return (low | high << 4) * 0x01020408 >> 24;
}

// Sorts the list. No two pages have the same number, so a page's place is how many bits are set
// before its own in a bitmap of the numbers. A block takes a window of 32,768 numbers, which are
// those of about 20 million splats, and reads the list twice. The bitmap starts as a byte for each
// number: neighbours in the list have numbers close together, and atomics on one word would queue.
__global__ void __launch_bounds__(kOrderThreads) OrderKernel(LaneMemory lane) {
  constexpr uint32_t kWindow = kOrderThreads * kWarp;
  __shared__ BlockSum sum;
  __shared__ Word flags[kOrderThreads][2];
  __shared__ uint32_t bitmap[kOrderThreads], before_word[kOrderThreads], before_window;
  Word(&own)[2] = flags[threadIdx.x];
  own[0] = own[1] = {};
  Enter();
  const uint32_t selected = lane.counters->task.new_pages, count = Min(selected, lane.size.pages);
  const uint32_t windows = lane.task->end_page / kWindow + 1;
  if (GridThread() == 0) lane.counters->totals.pages = selected;

  // Has `visit` see this thread's share of the list. A few are loaded before any is needed.
  const auto for_each_page = [&](auto visit) {
    constexpr uint32_t kAtOnce = 5;
    for (uint32_t first = threadIdx.x; first < count; first += kAtOnce * kOrderThreads) {
      ListedPage pages[kAtOnce];
      SPLATD_UNROLL
      for (uint32_t k = 0; k < kAtOnce; ++k) {
        pages[k] = lane.selected[Min(first + k * kOrderThreads, count - 1)];
      }
      SPLATD_UNROLL
      for (uint32_t k = 0; k < kAtOnce; ++k) {
        if (first + k * kOrderThreads < count) visit(pages[k]);
      }
    }
  };

  for (uint32_t window = blockIdx.x; window < windows; window += gridDim.x) {
    if (threadIdx.x == 0) before_window = 0;
    __syncthreads();
    uint32_t earlier = 0;
    for_each_page([&](const ListedPage& page) {
      if (page.number / kWindow == window) {
        reinterpret_cast<uint8_t*>(flags)[page.number % kWindow] = 1;
      }
      earlier += page.number / kWindow < window ? 1 : 0;
    });
    if (earlier > 0) atomicAdd(&before_window, earlier);
    __syncthreads();
    const Word a = own[0], b = own[1];
    own[0] = own[1] = {};
    const uint32_t bits = PackFlags(a.x, a.y) | PackFlags(a.z, a.w) << 8 |
                          PackFlags(b.x, b.y) << 16 | PackFlags(b.z, b.w) << 24;
    const uint32_t before = sum.Of(__popc(bits)).before;
    bitmap[threadIdx.x] = bits;
    before_word[threadIdx.x] = before_window + before;
    __syncthreads();
    for_each_page([&](const ListedPage& page) {
      if (page.number / kWindow != window) return;
      const uint32_t word = page.number % kWindow / kWarp, below = (1U << page.number % kWarp) - 1;
      lane.pages[before_word[word] + __popc(bitmap[word] & below)] = page;
    });
  }
}

__global__ void ListGivenKernel(Table table, LaneMemory lane) {
  Enter(lane.start_of(Pass::kSelect));
  const TaskParams& task = *lane.task;
  for (uint32_t i = GridThread(); i < task.items; i += GridThreads()) {
    const Item item = lane.mailbox.items[i];
    const uint32_t slot = item.slot, draw = item.placed ? task.views + item.draw : item.draw;
    UseAtomically(table.heat[slot], task.epoch, 0);
    lane.pages[i] = {draw, slot, table.slots[slot].unit,
                     lane.draws[draw].NumberOf(table.slots[slot].page, item.echo)};
  }
  if (GridThread() == 0) lane.counters->totals.pages = task.items;
}

}  // namespace

void Select(const Queue& queue, const Table& table, const LaneMemory& lane) {
  const PassRange range(Pass::kSelect);
  Launch(queue, SelectKernel, 2 * queue.multiprocessors, kSelectThreads, table, lane);
  Launch(queue, OrderKernel, kOrderBlocks, kOrderThreads, lane);
}

void ListGiven(const Queue& queue, const Table& table, const LaneMemory& lane) {
  const PassRange range(Pass::kSelect);
  Launch(queue, ListGivenKernel, queue.multiprocessors, kSelectThreads, table, lane);
}

}  // namespace splatd::cuda
