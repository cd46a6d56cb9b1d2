// Who has which of the device's lanes, and which tasks are in flight on them.

#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "core/render/device.h"
#include "core/render/image_pool.h"
#include "core/render/scratch_use.h"
#include "core/render/video_stream.h"

namespace splatd {

// A live lane is leased for one frame, and to an exact view for one task. Only the last lane, the
// exact one, can be held for longer. So however costly an exact view is, others can find a lane.
class LanePool {
 public:
  // The sole use of a lane. Destroying it waits for any task that is still running.
  class Lease {
   public:
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    // Whether the lanes have been made anew since, which leaves a lease good for nothing else.
    bool revoked() const { return generation_ != pool_.generation_; }

    int index() const { return index_; }
    bool is_exact_lane() const { return index_ == pool_.exact_lane(); }
    const LaneSize& size() const { return pool_.plan_.lane(index_); }

    // Tasks are started through the pager. These two are as in Lane; a revoked lease is done.
    bool done() const;
    absl::StatusOr<TaskResult> Finish();

    // The image buffer that came with a live lane, or -1. TakeImage hands it on, filled.
    int image() const { return pool_.lanes_[index_].image; }
    std::unique_ptr<TileImage> TakeImage(int width, int height);

   private:
    friend class LanePool;
    Lease(LanePool& pool, int index);

    LanePool& pool_;
    const int index_;
    const uint64_t generation_;
  };

  // `wake` is called, on any thread, when a lane or an image buffer that was wanted comes free.
  LanePool(Device& device, std::function<void()> wake);

  // Waits for every task and every TileImage, and revokes every lease.
  void Revoke();
  // Follows Device::Reserve.
  void Reset(const MemoryPlan& plan);

  const MemoryPlan& plan() const { return plan_; }
  int exact_lane() const { return plan_.lanes() - 1; }
  ReferencePool& references() { return references_; }
  ScratchGovernor& scratch() { return scratch_; }
  // Whether a larger plan is due. It waits for ImagesAreFree, so no live frame should start.
  bool must_grow() const { return plan_.follows_use() && scratch_.is_short(); }
  // If not, `wake` is called when one comes back.
  bool ImagesAreFree() { return images_.AllFree(); }
  const PassTimes& total_times() const { return total_times_; }

  // Each of these returns null if there is no such lane now.
  //
  // The smallest live lane with room for the splats, pages and pixels of `need`.
  bool HasLive(const LaneSize& need, bool with_image) const;
  std::unique_ptr<Lease> TakeLive(const LaneSize& need, bool with_image);
  // Any lane; the exact one if nobody is queueing for it.
  std::unique_ptr<Lease> TakeAny();
  // The exact lane, first come first served. Asking joins its queue until StopQueueing or success.
  std::unique_ptr<Lease> TakeExact(const void* owner);
  void StopQueueing(const void* owner);

  // The rest is for the pager. `transfer` is the number of the last that the task's table shows.
  absl::Status Start(int lane, const Task& task, uint64_t transfer);
  // Runs a task that leaves the list and the pixels alone, whoever has the lane, and waits for it.
  absl::StatusOr<TaskResult> Interpose(int lane, const Task& task);
  // The oldest such number among the tasks that may still be reading the arena.
  std::optional<uint64_t> OldestTransferInUse();
  // Waits until no task is reading it. Their results are kept for their leases.
  void AwaitAll();

 private:
  struct State {
    bool leased = false, running = false;
    uint64_t transfer = 0;
    std::optional<absl::StatusOr<TaskResult>> result;  // Of a task that is over, until it is taken.
    int image = -1;
  };

  std::optional<int> FindLive(const LaneSize& need) const;
  std::unique_ptr<Lease> LeaseOut(std::optional<int> lane);
  void Await(int lane);
  void Free(int lane);

  Device& device_;
  const std::function<void()> wake_;
  MemoryPlan plan_;
  std::vector<State> lanes_;
  ImagePool images_;
  ReferencePool references_;
  ScratchGovernor scratch_;
  std::deque<const void*> exact_queue_;
  bool wanted_ = false;  // Somebody has been refused since a lane last came free.
  uint64_t generation_ = 0;
  PassTimes total_times_;
};

}  // namespace splatd
