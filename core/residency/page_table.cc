#include "core/residency/page_table.h"

#include <utility>

namespace splatd {
namespace {

Slot SlotOf(const PageRecord& record) {
  const auto flag = [](bool set, uint32_t bit) { return set ? bit : 0; };
  return {.bounds = record.ref.bounds,
          .scene = record.scene,
          .page = record.page,
          .unit = static_cast<uint32_t>(record.offset / kArenaUnit),
          .flags = flag(record.known, Slot::kKnown) | flag(record.resident, Slot::kResident) |
                   flag(record.evictable(), Slot::kEvictable) | flag(record.failed, Slot::kFailed)};
}

}  // namespace

const PageRecord PageTable::kFree;

PageRecord& PageTable::Edit(uint32_t slot) {
  if (!std::exchange(entries_[slot].changed, true)) changed_.push_back(slot);
  return entries_[slot].record;
}

uint32_t PageTable::Add(PageRecord record) {
  uint32_t slot = size();
  if (free_.empty()) {
    entries_.emplace_back();
  } else {
    slot = free_.top();
    free_.pop();
  }
  record.known = true;
  Edit(slot) = std::move(record);
  entries_[slot].fresh = true;
  return slot;
}

void PageTable::Remove(uint32_t slot) {
  Edit(slot) = {};
  free_.push(slot);
}

void PageTable::RewriteAll(int lanes) {
  queues_.assign(lanes, {});
  for (uint32_t slot = 0; slot < size(); ++slot) {
    Edit(slot);
    entries_[slot].fresh = true;
  }
  Commit();
}

void PageTable::Commit() {
  fresh_.resize(size());
  for (Queue& queue : queues_) queue.places.resize(size());
  for (const uint32_t slot : changed_) {
    Entry& entry = entries_[slot];
    entry.changed = false;
    if (std::exchange(entry.fresh, false)) fresh_[slot] = true;
    const SlotWrite write = {SlotOf(entry.record), slot};
    for (auto& [writes, places] : queues_) {
      if (places[slot] < writes.size() && writes[places[slot]].slot == slot) {
        writes[places[slot]] = write;
      } else {
        places[slot] = writes.size();
        writes.push_back(write);
      }
    }
  }
  changed_.clear();
}

std::vector<SlotWrite> PageTable::TakeWrites(int lane) {
  std::vector<SlotWrite> writes = std::exchange(queues_[lane].writes, {});
  for (SlotWrite& write : writes) {
    write.fresh = fresh_[write.slot];
    fresh_[write.slot] = false;
  }
  return writes;
}

}  // namespace splatd
