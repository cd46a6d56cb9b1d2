// The one owner of paging. Views say what they need, through a LiveDemand or an ExactDemand; the
// pager decides what is read, uploaded, moved and evicted, and when.
//
// Each task sees the page table as it was when the task started, in its lane's own copy. Bytes that
// a page has left are used again only once every task that started before then is over.

#pragma once

#include <cstdint>
#include <functional>

#include "core/render/draw_setup.h"
#include "core/render/epoch_clock.h"
#include "core/render/lane_pool.h"
#include "core/render/renderer.h"
#include "core/render/worker_pool.h"
#include "core/residency/feedback.h"
#include "core/residency/residency.h"

namespace splatd {

class Pager {
 public:
  // The lanes are ready for `lanes.plan()`.
  Pager(Device& device, LanePool& lanes, const RendererOptions& options);

  // The scene's root page is resident from then on.
  absl::StatusOr<SceneId> AddScene(ResidentScene scene);
  void RemoveScene(SceneId id);
  // NotFound once it has been removed.
  absl::StatusOr<ArenaScene> FindScene(SceneId id) const;

  // A change of budgets, with no lane leased. The first brings the pages within the new plan's
  // arena and table, keeping the most valuable. The second follows LanePool::Reset.
  absl::Status ShrinkTo(const MemoryPlan& plan);
  absl::Status AdoptPlan();

  // Starts a task on a leased lane, with what the lane has yet to hear of the table up to the last
  // Flush.
  absl::Status Start(const LanePool::Lease& lease, Task task);

  WorkerPool& walkers() { return walkers_; }
  ResidencyStats stats() const { return residency_.stats(); }

 private:
  friend class LiveDemand;
  friend class ExactDemand;

  bool IsRemote(SceneId id) const;
  // Hands the device the uploads and moves that have been booked, and reclaims what it can.
  absl::Status Flush(bool beside = false);
  // The request pass without a view, which finds the least valuable pages.
  absl::StatusOr<Feedback> Survey();
  // Loads a page, evicting whatever it takes that is not pinned. kNoRoom only if that is too
  // little.
  absl::StatusOr<Residency::Load> ForceLoad(uint32_t slot, uint64_t since);
  absl::Status LoadRoots();

  Device& device_;
  LanePool& lanes_;
  const std::function<void()> wake_;
  PageCache cache_;
  Residency residency_;
  WorkerPool
      walkers_;  // They read the page table, and only while the render thread waits for them.
  EpochClock epochs_;
  SceneId next_scene_ = 1;
  // Counts what may have made room for others: a view that moved or ended, a scene that was
  // removed.
  uint64_t reliefs_ = 0;
  uint64_t plans_ = 0;  // Counts changes of budget.

  // A view that has evicted a needed page takes the room only at its next frame. Until then, or for
  // two epochs, no other view may load a page that is worth no more, or the two would take turns.
  struct Claim {
    const void* view = nullptr;
    uint32_t worth = 0, epoch = 0;
  } claim_;
};

}  // namespace splatd
