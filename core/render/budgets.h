// What an operator allows the renderer, and how it is spent.

#pragma once

#include <cstdint>
#include <string>

#include "core/byte_size.h"
#include "core/math/splat.h"
#include "core/status.h"

namespace splatd {

struct Budgets {
  uint64_t device_bytes = 2 * kGiB;  // Everything on the device: arena, scratch and encoder.
  uint64_t host_bytes = 2 * kGiB;    // The page cache, page records and upload buffers.
  uint64_t upload_bytes_per_frame = 8 * kMiB;
  uint64_t move_bytes_per_frame = 4 * kMiB;  // For compaction and reordering together.
  // Where one of these three is 0, it follows from device_bytes.
  uint32_t splats_per_frame = 0;  // Past it a live frame gets coarser.
  uint32_t pairs_per_round = 0;   // Splat-bin pairs blended at once; more take more rounds.
  uint32_t live_pixels = 0;       // Of the largest live frame.
  // What the arena keeps of a scene. A change applies to scenes that are added afterwards.
  Precision precision = Precision::kHalf;
  int max_sh_degree = kMaxShDegree;

  bool operator==(const Budgets&) const = default;
};

// The room for one frame's splats and pixels. Live and exact frames have a lane each, so that a
// live frame can be drawn in the middle of an exact one.
struct LaneSize {
  uint32_t splats = 0;
  uint32_t pages = 0;
  uint32_t pixels = 0;  // Counting whole bins.
};

// Live frames that can be on their way to an encoder at once.
inline constexpr int kImageBuffers = 3;

struct MemoryPlan {
  LaneSize live, exact;
  uint32_t pairs = 0;
  uint32_t slots = 0;         // Of the page table.
  uint64_t upload_bytes = 0;  // Of each frame.
  uint64_t move_bytes = 0;

  // These three add up to no more than Budgets::device_bytes.
  uint64_t scratch_bytes = 0;
  uint64_t encoder_bytes = 0;  // 0 where JPEG is encoded on the CPU.
  uint64_t arena_bytes = 0;

  uint64_t host_cache_bytes = 0;  // What Budgets::host_bytes leaves for pages.

  // Items in each of the two buffers that sort splats and then pairs, for either lane.
  uint32_t sort_items() const { return Max(pairs, Max(live.splats, exact.splats)); }
};

// InvalidArgument, naming the budget and the least that would do, if one is too small to run.
absl::StatusOr<MemoryPlan> PlanMemory(const Budgets& budgets, bool device_encoder);

// A few lines for people.
std::string Describe(const MemoryPlan& plan);

}  // namespace splatd
