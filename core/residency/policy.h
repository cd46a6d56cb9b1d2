// Which pages to load, evict and move, given what the request pass found.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/residency/feedback.h"
#include "core/residency/residency.h"

namespace splatd {

// Live views leave this much of the arena free. An evicted page's bytes cannot be written while a
// frame may be reading them, so uploads and moves go here meanwhile; exact views stream their pages
// through it.
uint64_t Headroom(const ResidencyLimits& limits);

// Compaction keeps one hole of this size. It can be small, as pages are much alike in size and most
// take the place of one that was evicted.
uint64_t WorkingHole(const ResidencyLimits& limits);

// Hands out victims, least valuable first.
class Evictor {
 public:
  Evictor(Residency& residency, const Feedback& feedback)
      : residency_(residency), victims_(feedback[Shortlist::kVictims]) {}

  // Evicts the next victim, unless it is worth more than `most`.
  bool EvictOne(uint32_t most);
  uint32_t last_worth() const { return last_worth_; }  // Of the page that that evicted.
  // Whether victims ran out, so that the next request pass may find more.
  bool exhausted() const { return victims_.empty() && evicted_; }

 private:
  Residency& residency_;
  std::span<const Candidate> victims_;
  bool evicted_ = false;
  uint32_t last_worth_ = 0;
};

struct Admission {
  std::vector<uint32_t> slots;  // To be loaded, best first.
  bool reading = false;         // Whether any is not yet in the host cache.
  uint32_t scene_read = 0;      // If so, the scene of the best of those.
  uint32_t read = 0;            // How many are in it.
  bool can_wait = false;        // Whether they are only a few, read ahead of a moving camera.
  // The pixels of error left by the best needed page that there is no room for, or 0.
  float refused_error = 0;
  uint32_t displaced = 0;  // The worth of the best page that was evicted for them.
};

// Makes room for as many wanted pages as are worth it, and starts reading them. A moving camera's
// frames should be even, so unless it is far behind it takes half a transfer's uploads, or a
// quarter for reading ahead. It takes none that is worth `bar` or less.
Admission Admit(Residency& residency, const Feedback& feedback, bool moving, uint32_t bar = 0);
// Loads those that have been read, as far as the transfer has room.
void LoadAdmitted(Residency& residency, const Admission& admission);

// Closes holes, if none is large.
void Compact(Residency& residency);
// Moves hot pages toward the start of the arena and cold ones toward its end.
void Reorder(Residency& residency, const Feedback& feedback);

// One step toward emptying the part of the arena past a lowered limit, keeping the most valuable
// pages. Returns whether it is empty; fails if not even the roots fit.
absl::StatusOr<bool> Shrink(Residency& residency, const Feedback& feedback);

}  // namespace splatd
