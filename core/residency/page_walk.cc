#include "core/residency/page_walk.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace splatd {
namespace {

bool Needs(const DrawParams& draw, const PageRecord& record) {
  return MayDraw(record.ref.bounds, draw);
}

void ListSubtree(const PageTable& table, const DrawParams& draw, uint32_t slot, size_t most,
                 PageList& list) {
  const PageRecord& record = table[slot];
  if (list.cut_short || !Needs(draw, record)) return;
  list.cut_short = list.resident.size() + list.missing.size() >= most;
  if (list.cut_short) return;
  if (!record.resident) {
    list.missing.push_back(slot);
    list.missing_bytes += record.bytes;
    return;
  }
  list.resident.push_back(slot);
  list.resident_bytes += record.bytes;
  list.nodes += record.ref.shape.nodes();

  const Viewpoint& from = draw.viewpoint;
  const Vec3f camera = (from.position - record.ref.bounds.origin).As<float>();
  const float focal_over_tau =
      from.shape == Viewpoint::Shape::kBox ? kInfinity : from.focal / draw.tau;
  uint32_t near = 0;
  static_assert(kMaxPageChildren <= 32);
  for (size_t i = 0; i < record.children.size(); ++i) {
    near |= uint32_t{!record.child_ranges[i].IsTooFar(camera, focal_over_tau)} << i;
  }
  // Their records are anywhere in the table, so all are sent for before the first is needed.
  for (uint32_t rest = near; rest != 0; rest &= rest - 1) {
    const PageRecord& child = table[record.children[std::countr_zero(rest)]];
    __builtin_prefetch(&child.ref);
    __builtin_prefetch(&child.ref.shape);
    __builtin_prefetch(&child.child_ranges);
  }
  for (; near != 0; near &= near - 1) {
    ListSubtree(table, draw, record.children[std::countr_zero(near)], most, list);
  }
}

}  // namespace

void PageList::RemoveRepeats(const PageTable& table) {
  const auto once_each = [&](std::vector<uint32_t>& slots) {
    std::ranges::sort(slots);
    slots.erase(std::ranges::unique(slots).begin(), slots.end());
    uint64_t bytes = 0;
    for (const uint32_t slot : slots) bytes += table[slot].bytes;
    return bytes;
  };
  resident_bytes = once_each(resident);
  missing_bytes = once_each(missing);
}

void ListPages(const Residency& residency, const DrawParams& draw, size_t most, PageList& list) {
  ListSubtree(residency.table(), draw, residency.FindScene(draw.scene)->root, most, list);
}

// One call of Next. Pages are ready up to the first that is missing; after that it looks ahead.
struct PageStream::Walk {
  PageStream& stream;
  const PageTable& table;
  const size_t most_ready;
  const uint64_t most_ahead;
  uint64_t ahead = 0;
  Window window;

  // Returns false once the window is full.
  bool Visit(uint32_t slot) {
    const PageRecord& record = table[slot];
    const uint32_t past_subtree = record.page + record.ref.pages;
    if (past_subtree <= stream.cursor_ || !Needs(stream.draw_, record)) return true;

    if (!record.resident || !window.missing.empty()) {
      if (!record.resident) window.missing.push_back(slot);
      window.keep.push_back(record.resident ? slot : record.parent);
      ahead += record.bytes;
      if (ahead >= most_ahead) return false;
    } else if (record.page >= stream.cursor_) {
      if (window.ready.size() == most_ready) {
        window.keep.push_back(slot);
        return false;
      }
      window.ready.push_back(slot);
      stream.cursor_ = record.page + 1;
    }
    for (const uint32_t child : record.children) {
      if (!Visit(child)) return false;
    }
    // The cursor also passes the children that are not needed. Else, if this page were evicted, it
    // would be loaded again just to look at them.
    if (window.missing.empty()) stream.cursor_ = past_subtree;
    return true;
  }
};

PageStream::Window PageStream::Next(const Residency& residency, size_t most, uint64_t ahead_bytes) {
  Walk walk = {*this, residency.table(), most, ahead_bytes};
  const bool reached_end = walk.Visit(residency.FindScene(draw_.scene)->root);
  walk.window.last = reached_end && walk.window.missing.empty();
  return std::move(walk.window);
}

}  // namespace splatd
