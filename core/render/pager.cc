#include "core/render/pager.h"

#include <algorithm>
#include <utility>

#include "core/residency/policy.h"
#include "core/residency/worth.h"

namespace splatd {
namespace {

ResidencyLimits LimitsOf(const MemoryPlan& plan) {
  return {plan.arena_bytes, plan.slots, plan.upload_bytes, plan.move_bytes};
}

}  // namespace

Pager::Pager(Device& device, LanePool& lanes, const RendererOptions& options)
    : device_(device),
      lanes_(lanes),
      wake_(options.wake),
      cache_(lanes.plan().host_cache_bytes, options.reader_threads, options.wake),
      residency_(LimitsOf(lanes.plan()), cache_, options.on_page_error, options.may_allocate),
      walkers_(options.walker_threads) {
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

}  // namespace splatd
