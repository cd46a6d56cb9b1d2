// Carries out residency plans beside the frames.

#pragma once

#include <array>
#include <memory>
#include <span>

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
    bool timed = false;          // Whether they have times to be read.
    Event applied;               // After its writes, and so after every frame queued before them.
  };

  Maintenance(const Queue& frames, const Scratch& scratch) : frames_(frames), scratch_(scratch) {}
  static absl::StatusOr<Parcel> MakeParcel(uint64_t upload_bytes);
  absl::Status Transfer(const Plan& plan, Parcel& parcel, const Parcel& earlier);
  void ReadTimes(Parcel& parcel);

  const Queue frames_;
  const Scratch& scratch_;
  Stream stream_;
  std::array<Parcel, 2> parcels_;
  size_t next_ = 0;
  PassTimes times_;
};

}  // namespace splatd::cuda
