#include "core/residency/policy.h"

#include <algorithm>
#include <optional>

#include "core/byte_size.h"
#include "core/residency/worth.h"

namespace splatd {
namespace {

// Enough for the largest headroom, broken into holes of about a page. The rest are slivers.
constexpr size_t kHolesPerCompaction = 1024;

bool IsLoadable(const PageRecord& record) {
  return record.known && !record.resident && !record.failed;
}

// Whether live views may take this much more.
bool HasRoom(const Residency& residency, uint64_t bytes, uint32_t slots) {
  const ResidencyLimits& limits = residency.limits();
  const uint64_t headroom = Headroom(limits);
  const uint64_t kept_free = headroom - std::min(headroom, residency.pinned_bytes());
  return residency.arena().used() + bytes + kept_free <= limits.arena_bytes &&
         residency.table().used() + slots <= limits.slots - limits.slots / 16;
}

// The page after a hole goes where it fits best, which both fills a hole and widens this one. If
// that is this hole, it takes as many pages as it can, and so travels up to join the next.
void Widen(Residency& residency, Arena::Id hole) {
  const Arena& arena = residency.arena();
  const auto is_page = [&](Arena::Id id) {
    return id != Arena::kNone && arena[id].state == Arena::State::kTaken;
  };
  Arena::Id page = arena[hole].after;
  if (!is_page(page)) return;
  const std::optional<Arena::Id> to = arena.BestFit(arena[page].bytes());
  while (to && residency.MovePage(arena[page].owner, *to, Residency::Reason::kCompact)) {
    page = arena[page].after;
    if (to != hole || !is_page(page) || arena[page].bytes() > arena.RoomIn(hole)) return;
  }
}

}  // namespace

uint64_t Headroom(const ResidencyLimits& limits) {
  return std::min(limits.arena_bytes / 4, std::clamp(limits.arena_bytes / 16, kMiB, 32 * kMiB));
}

uint64_t WorkingHole(const ResidencyLimits& limits) {
  return std::max(Headroom(limits) / 16, std::min(Headroom(limits) / 2, 512 * kKiB));
}

bool Evictor::EvictOne(uint32_t most) {
  for (; !victims_.empty(); victims_ = victims_.subspan(1)) {
    if (kWorthLimit - victims_.front().score > most) return false;
    if (residency_.Evict(victims_.front().slot)) {
      evicted_ = true;
      last_worth_ = kWorthLimit - victims_.front().score;
      return true;
    }
  }
  return false;
}

Admission Admit(Residency& residency, const Feedback& feedback, bool moving, uint32_t bar) {
  Admission admission;
  std::vector<uint32_t> worths;
  Evictor evictor(residency, feedback);
  uint64_t bytes = 0;
  uint32_t slots = 0;
  const bool paced = moving && feedback.missing < ShortlistLength(Shortlist::kWanted);
  for (const auto [slot, worth] : feedback[Shortlist::kWanted]) {
    const PageRecord& record = residency.table()[slot];
    if (!IsLoadable(record)) continue;
    const uint64_t most = residency.limits().upload_bytes / (worth >= kNeededWorth ? 2 : 4);
    if (paced && bytes >= most) break;
    bytes += record.bytes;
    slots += record.ref.shape.children;
    while (worth > bar && !HasRoom(residency, bytes, slots) &&
           evictor.EvictOne(worth - kWorthHysteresis)) {
      admission.displaced = evictor.last_worth();
    }
    if (worth <= bar || !HasRoom(residency, bytes, slots)) {
      if (worth >= kNeededWorth && !evictor.exhausted()) {
        admission.refused_error = ErrorOfWorth(worth);
      }
      break;
    }
    // Where all the free bytes are slivers, compaction needs one real hole to start from.
    if (admission.slots.empty() && residency.arena().largest_hole() < record.bytes &&
        !residency.arena().has_retired()) {
      evictor.EvictOne(kWorthLimit);
    }
    if (!IsLoadable(record)) continue;  // Its parent was a victim.
    admission.slots.push_back(slot);
    worths.push_back(worth);
  }
  admission.can_wait =
      paced && feedback.missing == 0 && bytes < residency.limits().upload_bytes / 8;
  const auto hold = residency.HoldCache();
  for (size_t i = 0; i < admission.slots.size(); ++i) {
    if (!IsLoadable(residency.table()[admission.slots[i]])) continue;
    const bool read = residency.Prefetch(admission.slots[i], worths[i]);
    admission.read += read ? 1 : 0;
    if (read || admission.reading) continue;
    admission.reading = true;
    admission.scene_read = residency.table()[admission.slots[i]].scene;
  }
  return admission;
}

void LoadAdmitted(Residency& residency, const Admission& admission) {
  const auto hold = residency.HoldCache();
  for (const uint32_t slot : admission.slots) {
    const PageRecord& record = residency.table()[slot];
    if (!IsLoadable(record)) continue;
    // Another view may have taken the room since.
    if (!HasRoom(residency, record.bytes, record.ref.shape.children)) return;
    // A page that fails is reported and marked, and the view stays coarser there.
    const absl::StatusOr<Residency::Load> load = residency.LoadPage(slot, residency.retried_at());
    if (load.ok() && *load == Residency::Load::kTransferFull) return;
  }
}

void Compact(Residency& residency) {
  const Arena& arena = residency.arena();
  if (arena.largest_hole() >= WorkingHole(residency.limits())) return;
  for (const Arena::Id hole : arena.LargestHoles(kHolesPerCompaction)) {
    if (arena.RoomIn(hole) > 0) Widen(residency, hole);  // Unless an earlier move has filled it.
  }
}

void Reorder(Residency& residency, const Feedback& feedback) {
  const std::vector<Candidate>& hot = feedback[Shortlist::kHot];
  const std::vector<Candidate>& cold = feedback[Shortlist::kCold];
  const Arena& arena = residency.arena();
  for (size_t i = 0; i < std::min(hot.size(), cold.size()); ++i) {
    const PageRecord& high = residency.table()[hot[i].slot];
    const PageRecord& low = residency.table()[cold[i].slot];
    if (!high.resident || !low.resident) continue;
    // An eighth of the arena out of place is not worth a move.
    const uint64_t hot_at = high.offset;
    if (low.offset + arena.size() / 8 > hot_at) continue;
    if (const auto to = arena.FitBetween(high.bytes, 0, (low.offset + hot_at) / 2)) {
      residency.MovePage(hot[i].slot, *to, Residency::Reason::kReorder);
    } else if (const auto away = arena.FitBetween(low.bytes, hot_at, arena.size())) {
      residency.MovePage(cold[i].slot, *away, Residency::Reason::kReorder);
    }
  }
}

absl::StatusOr<bool> Shrink(Residency& residency, const Feedback& feedback) {
  const Arena& arena = residency.arena();
  Evictor evictor(residency, feedback);
  while (!HasRoom(residency, 0, 0) && evictor.EvictOne(kWorthLimit)) {
  }
  if (evictor.exhausted()) return false;

  for (Arena::Id id = Arena::kLast; id != Arena::kNone && arena[id].end > arena.size();
       id = arena[id].before) {
    if (arena[id].state != Arena::State::kTaken) continue;
    if (const std::optional<Arena::Id> to = arena.BestFit(arena[id].bytes())) {
      if (!residency.MovePage(arena[id].owner, *to, Residency::Reason::kCompact)) return false;
    } else if (evictor.EvictOne(kWorthLimit) || arena.has_retired()) {
      return false;
    } else {
      return absl::ResourceExhaustedError("the arena would not hold the scenes' root pages");
    }
  }
  return true;
}

}  // namespace splatd
