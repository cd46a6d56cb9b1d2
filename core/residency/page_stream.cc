#include "core/residency/page_stream.h"

#include <utility>

#include "core/residency/policy.h"
#include "core/residency/worth.h"

namespace splatd {

std::vector<uint32_t> PageStream::TakeResident(size_t most) {
  missing_.clear();
  keep_.clear();
  ahead_bytes_ = 0;
  std::vector<uint32_t> ready;
  done_ = Walk(residency_.FindScene(scene_)->root, most, ready) && missing_.empty();
  return ready;
}

bool PageStream::Walk(uint32_t slot, size_t most, std::vector<uint32_t>& ready) {
  const PageRecord& record = residency_.table()[slot];
  if (record.page + record.ref.pages <= next_page_) return true;
  if (!(PageError(record.ref.bounds, viewpoint_) > tau_) ||
      !InView(record.ref.bounds, viewpoint_)) {
    return true;
  }
  if (!record.resident || !missing_.empty()) {
    // A page that was taken may have gone since; it is loaded again for the sake of its children.
    if (!record.resident) missing_.push_back(slot);
    keep_.push_back(record.resident ? slot : record.parent);
    ahead_bytes_ += record.bytes;
    if (ahead_bytes_ >= Headroom(residency_.limits())) return false;
  } else if (record.page >= next_page_) {
    if (ready.size() == most) return false;
    ready.push_back(slot);
    next_page_ = record.page + 1;
  }
  for (const uint32_t child : record.children) {
    if (!Walk(child, most, ready)) return false;
  }
  // Or it would be loaded again, if it went, only to find that its other children are not needed.
  if (missing_.empty()) next_page_ = record.page + record.ref.pages;
  return true;
}

absl::StatusOr<PageStream::State> PageStream::Advance(
    const std::function<absl::StatusOr<Feedback>()>& request) {
  residency_.SetPins(keep_);
  if (missing_.empty()) return done_ ? State::kDone : State::kWorking;

  uint64_t bytes = 0;
  uint32_t slots = 0;
  for (const uint32_t slot : missing_) {
    residency_.Prefetch(slot);
    bytes += residency_.table()[slot].bytes;
    slots += residency_.table()[slot].ref.shape.children;
  }

  // Stale pages make way first. Those of live views do only if the headroom is not enough.
  const Arena& arena = residency_.arena();
  const ResidencyLimits& limits = residency_.limits();
  const auto crowded = [&] {
    return arena.used() + bytes + Headroom(limits) > arena.size() ||
           residency_.table().used() + slots > limits.slots;
  };
  Feedback feedback;
  if (crowded() || arena.largest_hole() < bytes) {
    ASSIGN_OR_RETURN(feedback, request());
  }
  Evictor evictor(residency_, feedback);
  while (crowded() && evictor.EvictOne(kSpareWorth - 1)) {
  }

  State state = State::kWaiting;
  for (const uint32_t slot : missing_) {
    ASSIGN_OR_RETURN(const Residency::Load load, residency_.LoadPage(slot));
    if (load == Residency::Load::kReading) continue;
    if (load == Residency::Load::kDone) keep_.push_back(slot);
    if (load == Residency::Load::kNoRoom && slot == missing_.front() &&
        !evictor.EvictOne(kWorthLimit) && !arena.has_retired()) {
      return absl::ResourceExhaustedError(
          "the arena cannot hold one page and its ancestors; raise the device memory budget");
    }
    if (load == Residency::Load::kDone || slot == missing_.front()) state = State::kWorking;
    if (load != Residency::Load::kDone) break;
  }
  Reorder(residency_, feedback);
  Compact(residency_);
  residency_.SetPins(keep_);
  return state;
}

}  // namespace splatd
