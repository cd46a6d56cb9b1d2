// Finds the pages that an exact view needs, by walking the tree of pages on the host.
//
// The walk is depth-first, which is the order of page numbers. A page's children are known only
// while it is resident, so a walk sees one level past what is resident and no further.

#pragma once

#include <cstdint>
#include <vector>

#include "core/math/draw_params.h"
#include "core/residency/residency.h"

namespace splatd {

// What some draws need, as far as it is known. Pages are named by their slots: those of one draw in
// page order, and then those of the next.
struct PageList {
  std::vector<uint32_t> resident, missing;
  uint64_t resident_bytes = 0, missing_bytes = 0;  // In the arena.
  uint64_t nodes = 0;      // In the resident pages. The draws have no more splats than this.
  bool cut_short = false;  // There are more pages than were asked for.

  bool complete() const { return missing.empty() && !cut_short; }
  // Names each page once, in any order, though several draws need it.
  void RemoveRepeats(const PageTable& table);
};

// Adds a draw's pages to the list, until that has `most`.
void ListPages(const Residency& residency, const DrawParams& draw, size_t most, PageList& list);

// Hands out a draw's pages a few at a time, for when they do not all fit in the arena at once.
// A cursor moves through the page numbers, and never back.
class PageStream {
 public:
  struct Window {
    // The next pages, as far as they are resident. The cursor has moved past them.
    std::vector<uint32_t> ready;
    // The pages to load next: the one at the cursor, and a few after it to read ahead.
    std::vector<uint32_t> missing;
    // The pages to pin until the next call. The first is the page at the cursor or else its parent.
    // While that one stays, so do its ancestors, and no page has to be loaded twice.
    std::vector<uint32_t> keep;
    bool last = false;  // No page is left.
  };

  explicit PageStream(const DrawParams& draw) : draw_(draw) {}

  // With at most `most` pages ready, and about `ahead_bytes` of pages past them.
  Window Next(const Residency& residency, size_t most, uint64_t ahead_bytes);

 private:
  struct Walk;

  DrawParams draw_;
  uint32_t cursor_ = 0;  // Pages before this number have been handed out, or are not needed.
};

}  // namespace splatd
