// What passes between the residency policy and a back end: feedback one way, plans the other.

#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "core/residency/slot.h"
#include "core/store/page_cache.h"

namespace splatd {

// The request pass gives each slot a score on each list, below kWorthLimit, and returns the best.
enum class Shortlist {
  kWanted,   // Not resident; by worth.
  kVictims,  // Evictable; by kWorthLimit less their worth.
  kHot,      // In use; by how near the arena's end they are.
  kCold,     // Not in use; by how near its start.
};
inline constexpr int kShortlists = 4;

SPLATD_HD constexpr uint32_t ShortlistLength(Shortlist list) {
  return list == Shortlist::kWanted || list == Shortlist::kVictims ? 512 : 32;
}

struct Candidate {
  uint32_t slot, score;

  bool operator==(const Candidate&) const = default;
  // Best first.
  bool operator<(const Candidate& other) const {
    return score != other.score ? score > other.score : slot < other.slot;
  }
};

// It may be a plan or two old when it is read, so each slot is checked before it is acted on.
struct Feedback {
  std::array<std::vector<Candidate>, kShortlists> lists;  // Best first.
  uint32_t missing = 0;   // Pages that the view needs and that could be loaded.
  float worst_error = 0;  // In pixels, for want of any page.

  bool operator==(const Feedback&) const = default;
  const std::vector<Candidate>& operator[](Shortlist list) const {
    return lists[static_cast<int>(list)];
  }
};

// Everything about an upload but its bytes.
struct Placement {
  uint64_t offset;
  PageFormat stored, resident;
  uint32_t child_slots[kMaxPageChildren];
};

struct Upload {
  PageBytes bytes;
  Placement placement;
};

struct Move {
  uint64_t from, to, bytes;
};

struct SlotWrite {
  Slot value;
  uint32_t slot;
  bool fresh;  // The slot now stands for another page, whose Heat starts anew.
};

// Uploads and moves write only to bytes that are free in the table as it was before this plan, and
// never to the same bytes. So they may run beside a frame; the writes take effect after it.
struct Plan {
  static constexpr size_t kMaxUploads = 512, kMaxMoves = 512;

  std::vector<Upload> uploads;
  std::vector<Move> compactions, reorderings;
  std::vector<SlotWrite> writes;
  uint32_t slots = 0;  // None from here on is in use.

  // Every upload and move comes with a write.
  bool empty() const { return writes.empty(); }
};

}  // namespace splatd
