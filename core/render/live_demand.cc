#include "core/render/live_demand.h"

#include <algorithm>
#include <utility>

#include "core/residency/worth.h"

namespace splatd {
namespace {

// Pages stay hot for two epochs, so a refusal that lasts longer is not due to where the camera was.
constexpr uint32_t kEpochsToSettle = 3;
// A transfer costs about the same for a few pages as for a few dozen.
constexpr int kFramesPerSmallTransfer = 3;

}  // namespace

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

}  // namespace splatd
