#include "core/render/pager.h"

#include <algorithm>
#include <utility>

#include "core/residency/worth.h"

namespace splatd {
namespace {

// Pages stay hot for two epochs, so a refusal that lasts longer is not due to where the camera was.
constexpr uint32_t kEpochsToSettle = 3;
// A transfer costs about the same for a few pages as for a few dozen.
constexpr int kFramesPerSmallTransfer = 3;
// An exact view's remote pages are fetched after those for want of which a live view is off by more
// pixels than this, and before the rest.
constexpr float kExactPageError = 2;
constexpr size_t kMostSentFor = 512;

ResidencyLimits LimitsOf(const MemoryPlan& plan) {
  return {plan.arena_bytes, plan.slots, plan.upload_bytes, plan.move_bytes};
}

}  // namespace

Pager::Pager(Device& device, LanePool& lanes, const RendererOptions& options)
    : device_(device),
      lanes_(lanes),
      wake_(options.wake),
      cache_(lanes.plan().host_cache_bytes, options.reader_threads, options.wake),
      residency_(LimitsOf(lanes.plan()), cache_, options.on_page_error, options.may_allocate) {
  residency_.RewriteTable(lanes.plan().lanes());
}

absl::StatusOr<SceneId> Pager::AddScene(ResidentScene scene) {
  if (residency_.table().used() >= lanes_.plan().slots) {
    return absl::ResourceExhaustedError("the page table is full; raise the device memory budget");
  }
  const SceneId id = next_scene_++;
  residency_.AddScene(id, std::move(scene));
  if (absl::Status status = LoadRoots(); !status.ok()) {
    RemoveScene(id);
    return status;
  }
  return id;
}

void Pager::RemoveScene(SceneId id) {
  residency_.RemoveScene(id);
  ++reliefs_;
  wake_();
}

absl::StatusOr<ArenaScene> Pager::FindScene(SceneId id) const {
  const ResidentScene* const scene = residency_.FindScene(id);
  if (scene == nullptr) return absl::NotFoundError("the scene has been unloaded");
  return ArenaScene{id, scene->file->info(), scene->format};
}

bool Pager::IsRemote(SceneId id) const {
  const ResidentScene* const scene = residency_.FindScene(id);
  return scene != nullptr && scene->file->remote() != nullptr;
}

absl::Status Pager::ShrinkTo(const MemoryPlan& plan) {
  residency_.ClearPins();
  ResidencyLimits smaller = residency_.limits();
  smaller.arena_bytes = std::min(smaller.arena_bytes, plan.arena_bytes);
  residency_.SetLimits(smaller);
  for (bool done = false; !done;) {
    ASSIGN_OR_RETURN(const Feedback feedback, Survey());
    ASSIGN_OR_RETURN(done, Shrink(residency_, feedback));
  }
  // Resident pages name their children's slots, so slots cannot be renumbered beneath them.
  if (residency_.table().size() > plan.slots) residency_.Clear();
  return Flush();
}

absl::Status Pager::AdoptPlan() {
  // A ShrinkTo that failed may have left moves booked.
  RETURN_IF_ERROR(Flush());
  const MemoryPlan& plan = lanes_.plan();
  cache_.SetCapacity(plan.host_cache_bytes);
  residency_.SetLimits(LimitsOf(plan));
  residency_.RewriteTable(plan.lanes());
  ++plans_;
  wake_();
  return LoadRoots();
}

absl::Status Pager::Start(const LanePool::Lease& lease, Task task) {
  std::vector<SlotWrite> writes;
  if (task.listing != Listing::kKeep) {
    task.writes = writes = residency_.TakeWrites(lease.index());
    task.slots = residency_.table().committed_size();
  }
  task.epoch = epochs_.now();
  if (task.request) task.request->arena_units = lanes_.plan().arena_bytes / kArenaUnit;
  return lanes_.Start(lease.index(), task, residency_.transfers());
}

absl::Status Pager::Flush(bool beside) {
  Transfer transfer = residency_.TakeTransfer();
  if (!transfer.empty()) RETURN_IF_ERROR(device_.Apply(std::move(transfer), beside));
  if (residency_.arena().has_retired()) {
    residency_.Reclaim(lanes_.OldestTransferInUse().value_or(residency_.transfers()));
  }
  return absl::OkStatus();
}

absl::StatusOr<Feedback> Pager::Survey() {
  RETURN_IF_ERROR(Flush());
  const std::vector<SlotWrite> writes = residency_.TakeWrites(lanes_.exact_lane());
  const Task task = {.writes = writes,
                     .slots = residency_.table().size(),
                     .epoch = epochs_.now(),
                     .request = RequestParams{.arena_units = static_cast<uint32_t>(
                                                  lanes_.plan().arena_bytes / kArenaUnit)}};
  ASSIGN_OR_RETURN(TaskResult result, lanes_.Interpose(lanes_.exact_lane(), task));
  return std::move(result.feedback);
}

// The room is made and taken in one call, so no other view can take it in between. Each turn of the
// loop reclaims or evicts something, so it ends.
absl::StatusOr<Residency::Load> Pager::ForceLoad(uint32_t slot, uint64_t since) {
  Feedback feedback;
  std::optional<Evictor> evictor;
  for (bool last_try = false;;) {
    ASSIGN_OR_RETURN(const Residency::Load load, residency_.LoadPage(slot, since));
    if (load == Residency::Load::kDone || load == Residency::Load::kReading || last_try) {
      return load;
    }
    if (load == Residency::Load::kNoRoom && !residency_.arena().has_retired() &&
        !(evictor && evictor->EvictOne(kWorthLimit))) {
      ASSIGN_OR_RETURN(feedback, Survey());
      last_try = !evictor.emplace(residency_, feedback).EvictOne(kWorthLimit);
    }
    if (load == Residency::Load::kNoRoom) lanes_.AwaitAll();
    RETURN_IF_ERROR(Flush());
  }
}

absl::Status Pager::LoadRoots() {
  for (const auto& [id, scene] : residency_.scenes()) {
    if (residency_.table()[scene.root].resident) continue;
    ASSIGN_OR_RETURN(const Residency::Load load, ForceLoad(scene.root, 0));
    if (load != Residency::Load::kDone) {
      return absl::ResourceExhaustedError(
          "the arena has no room for another scene; raise the device memory budget");
    }
  }
  return Flush();
}

LiveDemand::~LiveDemand() {
  pager_.epochs_.Forget(this);
  if (pager_.claim_.view == this) pager_.claim_ = {};
  ++pager_.reliefs_;
}

absl::Status LiveDemand::StartFrame(const LanePool::Lease& lease, const Task& task, bool moved) {
  scene_ = task.draws.front().scene;
  viewpoint_ = task.draws.front().viewpoint;
  tau_ = task.draws.front().tau;
  if (moved) ++pager_.reliefs_;
  if (moved || plans_ != pager_.plans_) Unsettle();
  // A moving camera cannot wait, so its uploads run beside the frame and serve the next one.
  // Nor need a frame wait for moves, which change no picture.
  const bool beside = pager_.device_.asynchronous() && (moved || admission_.slots.empty()) &&
                      !std::exchange(retrying_, false);
  if (!beside) RETURN_IF_ERROR(Maintain(false));
  RETURN_IF_ERROR(pager_.Start(lease, task));
  return beside ? Maintain(true) : absl::OkStatus();
}

Supply LiveDemand::Want(Feedback feedback, bool moved) {
  feedback_ = std::move(feedback);
  // No request goes out before the siblings have joined it.
  std::unique_lock<std::recursive_mutex> hold;
  const std::vector<Candidate>& wanted = feedback_[Shortlist::kWanted];
  const bool behind = feedback_.missing > wanted.size() && pager_.IsRemote(scene_);
  if (behind) hold = pager_.cache_.Hold();
  Pager::Claim& claim = pager_.claim_;
  if (claim.view == this || pager_.epochs_.now() - claim.epoch >= 2) claim = {};
  admission_ = Admit(pager_.residency_, feedback_, moved, claim.worth);
  if (admission_.displaced >= std::max(kNeededWorth, claim.worth) && !admission_.slots.empty()) {
    claim = {this, admission_.displaced, pager_.epochs_.now()};
  }
  if (behind && admission_.slots.size() == wanted.size()) FetchSiblings();
  awaited_ = {};
  if (admission_.reading) {
    // The next frame can take no more than one transfer holds.
    const Residency& residency = pager_.residency_;
    uint64_t bytes = 0;
    for (const uint32_t slot : admission_.slots) bytes += residency.table()[slot].bytes;
    const uint64_t most = residency.limits().upload_bytes * admission_.slots.size() / (bytes + 1);
    awaited_ =
        pager_.cache_.Await(admission_.scene_read, admission_.read, std::max<uint64_t>(most, 1));
  }
  failed_ = feedback_.failed > 0;
  // With the arena full, the whole picture is drawn as coarse as its coarsest part has to be.
  const float pressure = std::min(admission_.refused_error, kCoarsestTau);
  return {.missing = feedback_.missing,
          .loading = !admission_.slots.empty(),
          .drawn_pressure = std::exchange(pressure_, pressure),
          .pressure = pressure,
          .settled = static_cast<int32_t>(pager_.epochs_.now() - settled_epoch_) >= 0};
}

void LiveDemand::EndFrame(bool converged) { pager_.epochs_.Tick(this, converged); }

void LiveDemand::AskAgain() {
  if (failed_) pager_.residency_.RetryFailed();
  retrying_ = true;
  Unsettle();
}

absl::Status LiveDemand::Maintain(bool beside) {
  if (admission_.can_wait && ++frames_waited_ < kFramesPerSmallTransfer) return absl::OkStatus();
  frames_waited_ = 0;
  Residency& residency = pager_.residency_;
  if (!admission_.slots.empty()) {
    // The room that Admit made can be written to only once it has been reclaimed.
    if (residency.arena().has_retired()) RETURN_IF_ERROR(pager_.Flush());
    LoadAdmitted(residency, std::exchange(admission_, {}));
  }
  Reorder(residency, std::exchange(feedback_, {}));
  Compact(residency);
  return pager_.Flush(beside);
}

// The shortlist has only the best of the pages that the view needs. Their siblings lie beside them
// in the file, and now cost no request of their own, so those that the view also needs come along.
void LiveDemand::FetchSiblings() {
  Residency& residency = pager_.residency_;
  const PageTable& table = residency.table();
  std::vector<uint32_t> parents;
  parents.reserve(admission_.slots.size());
  for (const uint32_t slot : admission_.slots) parents.push_back(table[slot].parent);
  std::ranges::sort(parents);
  parents.erase(std::ranges::unique(parents).begin(), parents.end());
  for (const uint32_t parent : parents) {
    if (table[parent].scene != scene_) continue;  // It is an object's.
    for (const uint32_t slot : table[parent].children) {
      const PageRecord& page = table[slot];
      if (page.resident || page.failed || !MayDraw(page.ref.bounds, viewpoint_, tau_)) continue;
      residency.Prefetch(slot, NeededWorth(PageError(page.ref.bounds, viewpoint_)));
    }
  }
}

void LiveDemand::Unsettle() {
  settled_epoch_ = pager_.epochs_.now() + kEpochsToSettle;
  reliefs_ = pager_.reliefs_;
  plans_ = pager_.plans_;
}

void ExactDemand::List(const DrawParams& draw, Item kind, size_t most, PageList& list,
                       std::vector<Item>& items) const {
  const size_t before = list.resident.size();
  ListPages(pager_.residency_, draw, most, list);
  if (list.complete()) AddItems(draw, kind, std::span(list.resident).subspan(before), items);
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
