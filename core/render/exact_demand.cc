#include "core/render/exact_demand.h"

#include <algorithm>
#include <utility>

#include "core/residency/policy.h"
#include "core/residency/worth.h"

namespace splatd {
namespace {

// An exact view's remote pages are fetched after those for want of which a live view is off by more
// pixels than this, and before the rest.
constexpr float kExactPageError = 2;
constexpr size_t kMostSentFor = 512;
constexpr size_t kUsualPages = 1536;  // Of a view.

}  // namespace

std::shared_ptr<ViewPages> ViewPages::Unlisted() {
  auto pages = std::make_shared<ViewPages>();
  pages->list.resident.reserve(kUsualPages);
  pages->items.reserve(kUsualPages);
  return pages;
}

void ExactDemand::List(const FrameDraws& draws, ViewPages& pages) const {
  const Residency& residency = pager_.residency_;
  const DrawParams& scene = draws.views().front();
  const size_t most = pager_.lanes_.plan().exact.pages / scene.copies();
  pages.listed_at = residency.changes();
  const auto add = [&](const DrawParams& draw, Item kind) {
    const size_t before = pages.list.resident.size();
    ListPages(residency, draw, most, pages.list);
    if (!pages.list.complete()) return;
    AddItems(draw, kind, std::span(pages.list.resident).subspan(before), pages.items);
  };
  add(scene, {});
  for (uint32_t i = 0; const DrawParams& object : draws.objects()) {
    add(object, {.draw = i++, .placed = true});
  }
}

bool ExactDemand::IsCurrent(const ViewPages& pages) const {
  const Residency& residency = pager_.residency_;
  if (!pages.listed_at) return false;
  return pages.list.complete() ? residency.HaveStayed(pages.list.resident, *pages.listed_at)
                               : pages.listed_at == residency.changes();
}

void ExactDemand::AddItems(const DrawParams& draw, Item kind, std::span<const uint32_t> slots,
                           std::vector<Item>& items) const {
  const PageTable& table = pager_.residency_.table();
  for (const uint32_t slot : slots) {
    items.push_back({kind.draw, slot, false, kind.placed});
    if (draw.copies() > 1 && MayEcho(table[slot].ref.bounds, draw)) {
      items.push_back({kind.draw, slot, true, kind.placed});
    }
  }
}

absl::StatusOr<ExactDemand::State> ExactDemand::Gather(PageList list) {
  list.RemoveRepeats(pager_.residency_.table());
  // Each view may pin half of what the others have left of three quarters of the arena. So views
  // that gather never wait for each other, and always leave room for the one that streams.
  const Residency& residency = pager_.residency_;
  const uint64_t arena = residency.arena().size(), pinnable = arena / 4 * 3;
  const uint64_t others =
      residency.pinned_bytes() - std::min(residency.pinned_bytes(), pinned_bytes_);
  if (list.resident_bytes + list.missing_bytes > (pinnable - std::min(pinnable, others)) / 2) {
    return State::kTooMany;
  }
  // It may push out the pages of live views only for a few of its own.
  const bool few = loaded_bytes_ + list.missing_bytes <= arena / 8;
  return Load(list.missing, std::move(list.resident), few);
}

bool ExactDemand::SendFor(std::span<const uint32_t> missing) {
  if (sent_for_.size() >= kMostSentFor) return false;
  Residency& residency = pager_.residency_;
  const auto hold = residency.HoldCache();
  for (const uint32_t slot : missing) {
    residency.Prefetch(slot, NeededWorth(kExactPageError));
    sent_for_.push_back({slot, residency.table()[slot].scene, residency.table()[slot].page});
  }
  awaited_ = pager_.cache_.Await(sent_for_.back().scene, 0, sent_for_.size());
  return true;
}

absl::StatusOr<std::optional<ExactDemand::State>> ExactDemand::GatherSentFor() {
  // A transfer costs much the same for one page as for all.
  if (!pager_.cache_.IsOver(awaited_)) return State::kWaiting;
  const PageTable& table = pager_.residency_.table();
  std::erase_if(sent_for_, [&](const SentFor& sent) {
    const PageRecord& record = table[sent.slot];
    return !record.known || record.resident || record.scene != sent.scene ||
           record.page != sent.page;
  });
  PageList list;
  for (const SentFor& sent : sent_for_) {
    list.missing.push_back(sent.slot);
    list.resident.push_back(table[sent.slot].parent);
  }
  // Pages that push each other out would come and go for ever, so each gets one chance.
  if (!list.missing.empty()) {
    ASSIGN_OR_RETURN(const State state, Gather(std::move(list)));
    std::erase_if(sent_for_, [&](const SentFor& sent) { return table[sent.slot].resident; });
    if (state != State::kTooMany && !sent_for_.empty()) return state;
  }
  sent_for_.clear();
  Release();
  return std::nullopt;
}

PageStream::Window ExactDemand::NextWindow(PageStream& stream, size_t most) const {
  return stream.Next(pager_.residency_, most, Headroom(pager_.residency_.limits()));
}

absl::StatusOr<ExactDemand::State> ExactDemand::Advance(PageStream::Window window) {
  if (window.missing.empty()) {
    Pin(std::move(window.keep));
    return State::kLoading;
  }
  const uint32_t parent = window.keep.front();
  ASSIGN_OR_RETURN(State state, Load(window.missing, std::move(window.keep), true));
  if (state != State::kTooMany) return state;
  // The pages that it has read ahead give way to the one at the cursor.
  ASSIGN_OR_RETURN(state, Load(std::span(window.missing).first(1), {parent}, true));
  if (state != State::kTooMany) return state;
  if (pager_.residency_.pinned_bytes() > pinned_bytes_) return State::kWaiting;
  return absl::ResourceExhaustedError(
      "the arena cannot hold one page and its ancestors; raise the device memory budget");
}

absl::Status ExactDemand::Start(const LanePool::Lease& lease, const Task& task) {
  RETURN_IF_ERROR(pager_.Flush());
  RETURN_IF_ERROR(pager_.Start(lease, task));
  pager_.epochs_.Tick();
  return absl::OkStatus();
}

void ExactDemand::Release() {
  if (std::exchange(loaded_bytes_, 0) > 0) ++pager_.reliefs_;
  if (pinned_bytes_ == 0) return;
  Pin({});
  pager_.wake_();
}

absl::StatusOr<ExactDemand::State> ExactDemand::Load(std::span<const uint32_t> missing,
                                                     std::vector<uint32_t> keep,
                                                     bool may_displace) {
  Residency& residency = pager_.residency_;
  const Arena& arena = residency.arena();
  const ResidencyLimits& limits = residency.limits();
  Pin(keep);

  // One step takes a headroom's worth.
  uint64_t bytes = 0;
  uint32_t slots = 0;
  size_t count = 0;
  for (const auto hold = residency.HoldCache(); count < missing.size() && bytes < Headroom(limits);
       ++count) {
    residency.Prefetch(missing[count], NeededWorth(kExactPageError));
    bytes += residency.table()[missing[count]].bytes;
    slots += residency.table()[missing[count]].ref.shape.children;
  }

  // Stale pages make way first, and restore the headroom. Those of live views do only if need be.
  const auto crowded = [&](uint64_t more) {
    return arena.used() + bytes + more + Headroom(limits) > arena.size() ||
           residency.table().used() + slots > limits.slots;
  };
  Feedback feedback;
  if (crowded(0)) {
    ASSIGN_OR_RETURN(feedback, pager_.Survey());
  }
  // A survey waits for the device, so each makes room for the next few loads too.
  Evictor evictor(residency, feedback);
  while (crowded(Headroom(limits) / 2) && evictor.EvictOne(kSpareWorth - 1)) {
  }
  if (crowded(0) && !may_displace && !evictor.exhausted()) return State::kTooMany;
  RETURN_IF_ERROR(pager_.Flush());

  State state = State::kWaiting;
  for (const uint32_t slot : missing.first(count)) {
    const bool first = slot == missing.front();
    ASSIGN_OR_RETURN(const Residency::Load load,
                     first ? pager_.ForceLoad(slot, since_) : residency.LoadPage(slot, since_));
    if (load == Residency::Load::kReading) continue;
    if (load != Residency::Load::kDone) {
      if (first) return State::kTooMany;
      break;
    }
    keep.push_back(slot);
    loaded_bytes_ += residency.table()[slot].bytes;
    state = State::kLoading;
  }
  Pin(std::move(keep));
  Reorder(residency, feedback);
  Compact(residency);
  RETURN_IF_ERROR(pager_.Flush());
  return state;
}

void ExactDemand::Pin(std::vector<uint32_t> slots) {
  std::ranges::sort(slots);
  slots.erase(std::ranges::unique(slots).begin(), slots.end());
  pinned_bytes_ = 0;
  for (const uint32_t slot : slots) pinned_bytes_ += pager_.residency_.table()[slot].bytes;
  pager_.residency_.SetPins(this, std::move(slots));
}

}  // namespace splatd
