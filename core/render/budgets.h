// What an operator allows the renderer, and the memory plan that spends it.

#pragma once

#include <cstdint>
#include <string>

#include "core/byte_size.h"
#include "core/math/splat.h"
#include "core/render/lane_size.h"
#include "core/status.h"

namespace splatd {

struct Budgets {
  uint64_t device_bytes = 2 * kGiB;  // Everything on the device: arena, scratch and encoders.
  uint64_t host_bytes = 2 * kGiB;    // The page cache, page records, buffers and waiting results.
  uint64_t upload_bytes_per_frame = 8 * kMiB;
  uint64_t move_bytes_per_frame = 4 * kMiB;  // For compaction and reordering together.
  // Where one of these five is 0, it follows from device_bytes.
  uint32_t splats_per_frame = 0;  // Past it a live frame gets coarser.
  uint32_t pairs_per_round = 0;   // Splat-bin pairs blended at once; more take more rounds.
  uint32_t live_pixels = 0;       // Of the largest live frame.
  uint32_t live_lanes = 0;        // Live frames that can be drawn at once.
  uint32_t video_streams = 0;     // Of 1080p, for whose reference frames there is room.
  // What the arena keeps of a scene. A change applies to scenes that are added afterwards.
  Precision precision = Precision::kHalf;
  int max_sh_degree = kMaxShDegree;
  // The parts of device_bytes and host_bytes that are kept for SharedMemory.
  uint64_t shared_device_bytes = 0, shared_host_bytes = 0;

  bool operator==(const Budgets&) const = default;
};

// What a tight budget's lanes are sized for. Without any use, they are as lean as they can be.
struct ScratchUse {
  uint64_t live_splats = 0;
  bool exact = false;  // Whether exact pictures of more than a few bins are drawn.

  bool operator==(const ScratchUse&) const = default;
};

struct MemoryPlan {
  // The lanes, in order. The first holds the largest live frame. In a roomy budget some spare lanes
  // follow, for the usual sizes. The last draws only exact views; they also borrow the others.
  LaneSize live, spare, exact;
  int spare_lanes = 0;
  // Of live frames that are being drawn or encoded. Each holds live.pixels.
  int images = 0;
  int encoders = 0;  // Each takes the frames of the lane with its number. None on the CPU.
  uint32_t band_pixels = UINT32_MAX;  // A larger frame is encoded in bands.
  // If not 0, the lanes follow a ScratchUse, and the first can grow to this many splats.
  uint32_t most_live_splats = 0;

  uint64_t reference_bytes = 0;  // For video streams. It is part of scratch_bytes.
  uint64_t workspace_bytes = 0;  // For gradients and for locating photos. So is this.

  uint32_t slots = 0;         // Of the page table.
  uint64_t upload_bytes = 0;  // Of each transfer.
  uint64_t move_bytes = 0;

  // These four add up to no more than Budgets::device_bytes.
  uint64_t scratch_bytes = 0;
  uint64_t encoder_bytes = 0;
  uint64_t arena_bytes = 0;
  uint64_t shared_device_bytes = 0;

  // Parts of Budgets::host_bytes.
  uint64_t result_bytes = 0;      // Exact pictures on their way to clients.
  uint64_t host_cache_bytes = 0;  // Pages.
  uint64_t shared_host_bytes = 0;

  int lanes() const { return spare_lanes + 2; }
  const LaneSize& lane(int index) const {
    return index == 0 ? live : index <= spare_lanes ? spare : exact;
  }
  bool follows_use() const { return most_live_splats > 0; }
  uint32_t encoder_pixels(int index) const { return Min(lane(index).pixels, band_pixels); }
};

struct Bytes {
  uint64_t device = 0, host = 0;
};

// What a back end takes. It measures that with the code that lays its memory out, so no size is
// worked out twice.
struct MemoryNeeds {
  // For the plan's lanes, images, reference frames, table and transfers.
  Bytes (*scratch)(const MemoryPlan& plan) = nullptr;
  // For one JPEG encoder. Null if the back end has none.
  Bytes (*encoder)(uint32_t pixels) = nullptr;
};

// InvalidArgument, naming the budget and the least that would do, if one is too small to run.
absl::StatusOr<MemoryPlan> PlanMemory(const Budgets& budgets, const MemoryNeeds& needs,
                                      const ScratchUse& use = {});

// A few lines for people.
std::string Describe(const MemoryPlan& plan);

}  // namespace splatd
