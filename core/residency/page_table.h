// The host's side of the page table, and which slots each lane has yet to hear about.

#pragma once

#include <cstdint>
#include <functional>
#include <queue>
#include <vector>

#include "core/residency/arena.h"
#include "core/residency/slot.h"

namespace splatd {

inline constexpr uint32_t kNoSlot = UINT32_MAX;

// Enough of a child page to tell quickly that a camera is too far off to need it. That is so of
// most children that a walk meets, and these lie together where their records do not.
struct ChildRange {
  Vec3f center, half_size;  // From the parent's origin.
  float max_error, max_radius;

  static ChildRange Of(const PageBounds& child, Vec3d origin) {
    const Vec3f center = (child.origin - origin).As<float>() + child.centers.center();
    const Vec3f half_size = child.centers.size() / 2;
    const float extent = MaxComponent(Abs(center) + Abs(child.centers.min) + half_size);
    return {center, half_size, child.max_error, child.max_radius + kRounding * extent};
  }

  // True only if PageError is not above tau. `camera` is from the parent's origin.
  bool IsTooFar(Vec3f camera, float focal_over_tau) const {
    const Vec3f gap = Max(Abs(center - camera) - half_size, {0, 0, 0});
    const float range = (max_radius + max_error * focal_over_tau) * (1 + 10 * kRounding);
    return Dot(gap, gap) > range * range;
  }

 private:
  static constexpr float kRounding = 1e-4f;  // Far more than PageBox allows for.
};

// A page is known only if its parent is resident, so the resident pages of a scene form a tree
// that includes its root, and every cut through them is whole.
struct PageRecord {
  PageRef ref;
  uint32_t scene = 0, page = 0;
  uint32_t parent = kNoSlot;
  uint32_t bytes = 0;      // In the arena.
  uint64_t placed_in = 0;  // The transfer that last wrote its bytes.
  // If it is resident: where, and its children's slots.
  uint64_t offset = 0;
  std::vector<uint32_t> children;
  std::vector<ChildRange> child_ranges;
  Arena::Id extent = Arena::kNone;
  uint8_t resident_children = 0;
  uint8_t depth = 0;
  uint32_t pins = 0;  // How often exact views have pinned it.
  bool known = false, resident = false, failed = false;

  bool evictable() const {
    return resident && resident_children == 0 && pins == 0 && parent != kNoSlot;
  }
};

class PageTable {
 public:
  explicit PageTable(uint32_t slots) { Reserve(slots); }
  // Room for this many, so that no frame waits while the table is copied to grow.
  void Reserve(uint32_t slots) { entries_.reserve(slots); }

  // Slots that are or were in use. Lower slots are given out first, which keeps this small.
  uint32_t size() const { return entries_.size(); }
  uint32_t used() const { return entries_.size() - free_.size(); }

  // A slot past size() reads as a free one.
  const PageRecord& operator[](uint32_t slot) const {
    return slot < entries_.size() ? entries_[slot].record : kFree;
  }
  PageRecord& Edit(uint32_t slot);

  // References to records do not outlast it.
  uint32_t Add(PageRecord record);
  void Remove(uint32_t slot);

  // For this many lanes, whose copies of the table are empty.
  void RewriteAll(int lanes);
  // Queues every change since the last call for each lane. That is most of the work, and can be
  // done while a frame is drawn.
  void Commit();
  // What size() was then.
  uint32_t committed_size() const { return fresh_.size(); }
  // What is queued for a lane: one write for each slot, with its latest value.
  std::vector<SlotWrite> TakeWrites(int lane);

 private:
  struct Entry {
    PageRecord record;
    bool changed = false, fresh = false;
  };
  struct Queue {
    std::vector<SlotWrite> writes;
    std::vector<uint32_t> places;  // Of each slot in `writes`, if the write there is of that slot.
  };

  static const PageRecord kFree;

  std::vector<Entry> entries_;
  std::priority_queue<uint32_t, std::vector<uint32_t>, std::greater<>> free_;
  std::vector<uint32_t> changed_;
  std::vector<Queue> queues_;
  // Committed as fresh, and not yet taken. The lanes share a page's Heat, so only the first starts
  // it anew.
  std::vector<bool> fresh_;
};

}  // namespace splatd
