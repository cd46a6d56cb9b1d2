// Carries out residency plans beside the frames.

#pragma once

#include <array>
#include <future>
#include <memory>
#include <span>
#include <vector>

#include "core/render/worker_pool.h"
#include "cuda/passes.h"
#include "cuda/runtime.h"
#include "cuda/scratch.h"

namespace splatd::cuda {

// Uploads and moves run on a stream of their own, at once, since they write only to bytes that no
// queued frame reads. The table's writes wait for them, and go in line with the frames.
class Maintenance {
 public:
  // `scratch` must outlive it.
  static absl::StatusOr<std::unique_ptr<Maintenance>> Create(const Queue& frames,
                                                             const Scratch& scratch,
                                                             uint64_t upload_bytes);

  // Waits only if two earlier plans are still under way.
  absl::Status Apply(const Plan& plan, uint32_t epoch);

  // The same in two halves, for a plan whose pages take longer to copy than a frame to draw. The
  // transfer is left to another thread, and the table stays as it is until Settle or the next plan.
  absl::Status ApplyBeside(Plan plan, uint32_t epoch);
  absl::Status Settle();

  // Of the plans that have finished since the last call.
  PassTimes TakeTimes();

 private:
  // A plan in pinned memory.
  struct Parcel {
    PinnedMemory memory;
    std::span<std::byte> bytes;
    std::span<StagedPage> pages;
    std::span<Move> moves;
    std::span<SlotWrite> writes;

    std::array<Event, 4> marks;  // Around the compress, compact and reorder passes.
    bool under_way = false;      // Until they are seen to be over, and their times are read.
    Event applied;               // After its writes, and so after every frame queued before them.
  };

  // A plan between its two halves.
  struct Pending {
    std::future<absl::Status> transferred;  // Until it is ready, the parcels are the uploader's.
    std::vector<SlotWrite> writes;
    uint32_t epoch = 0;
  };

  Maintenance(const Queue& frames, const Scratch& scratch) : frames_(frames), scratch_(scratch) {}
  static absl::StatusOr<Parcel> MakeParcel(uint64_t upload_bytes);
  absl::Status NextParcel();
  absl::Status Transfer(const Plan& plan);
  absl::Status Commit(std::span<const SlotWrite> writes, uint32_t epoch);
  void ReadTimes(Parcel& parcel);

  const Queue frames_;
  const Scratch& scratch_;
  int device_ = 0;
  Stream stream_;
  std::array<Parcel, 2> parcels_;
  size_t current_ = 0;
  PassTimes times_;
  Pending pending_;
  WorkerPool uploader_{1};
};

}  // namespace splatd::cuda
