// The select pass: the pages that a job projects. It is a few loads deep, so latency bounds it.

#include "core/render/request.h"
#include "cuda/kernel.cuh"

namespace splatd::cuda {
namespace {

constexpr uint32_t kSelectThreads = 256;

// Lists them in any order.
__global__ void SelectKernel(Table table, Lane lane) {
  Enter(lane.start_of(Pass::kSelect));
  const Job& job = *lane.job;
  for (uint32_t i = GridThread(); i < job.slots; i += GridThreads()) {
    const Slot slot = table.slots[i];
    if (!IsSelected(slot, job.draw)) continue;
    atomicAdd(Atomic(lane.progress->totals.pages), 1);
    const uint32_t place = atomicAdd(&lane.progress->step.new_pages, 1);
    if (place < lane.size.pages) lane.pages[place] = {slot.unit, slot.page};
  }
}

__global__ void ListGivenKernel(Table table, Lane lane) {
  Enter(lane.start_of(Pass::kSelect));
  const Job& job = *lane.job;
  for (uint32_t i = GridThread(); i < job.given_pages; i += GridThreads()) {
    const uint32_t slot = lane.mailbox.given_slots[i];
    table.heat[slot].Use(job.request.epoch, 0);
    lane.pages[i] = {table.slots[slot].unit, table.slots[slot].page};
  }
  if (GridThread() != 0) return;
  lane.progress->totals.pages += job.given_pages;
  lane.progress->step.new_pages = job.given_pages;
}

}  // namespace

void Select(const Queue& queue, const Table& table, const Lane& lane) {
  const PassRange range(Pass::kSelect);
  Launch(queue, SelectKernel, 2 * queue.multiprocessors, kSelectThreads, table, lane);
}

void ListGiven(const Queue& queue, const Table& table, const Lane& lane) {
  const PassRange range(Pass::kSelect);
  Launch(queue, ListGivenKernel, queue.multiprocessors, kSelectThreads, table, lane);
}

}  // namespace splatd::cuda
