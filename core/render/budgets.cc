#include "core/render/budgets.h"

#include <absl/strings/str_format.h>

#include <algorithm>

#include "core/math/draw_params.h"
#include "core/residency/slot.h"

namespace splatd {
namespace {

// The most that a back end may take for each thing. Both check what they take against the sum.
constexpr uint64_t kBytesPerSplat = 48;       // Footprint, key, bins, and its place once sorted.
constexpr uint64_t kBytesPerSortItem = 16;    // Key and value, twice.
constexpr uint64_t kBytesPerListedPage = 48;  // Slot, number and runs.
constexpr uint64_t kBytesPerSlot = 96;        // Slot, heat and scores.
constexpr uint64_t kBytesPerLivePixel = 21 + 3 * kImageBuffers;  // RGBA, blend state, images.
constexpr uint64_t kBytesPerExactPixel = 29;                     // RGBA, depth, blend state.
// Counters, and what the driver takes for kernels and graphs.
constexpr uint64_t kFixedBytes = 8 * kMiB;
constexpr uint64_t kGranule = 2 * kMiB;  // The driver's unit of allocation.

constexpr uint64_t kHostBytesPerSlot = 320;
constexpr uint64_t kMinDeviceBytes = 28 * kMiB, kMinHostBytes = 16 * kMiB,
                   kMinArenaBytes = 4 * kMiB;
constexpr uint64_t kMaxArenaBytes = (uint64_t{UINT32_MAX} * kArenaUnit) / kGranule * kGranule;
constexpr uint64_t kMinTransferBytes = 512 * kKiB;  // The largest page.
constexpr uint32_t kMinSplats = 2 * kMaxPageNodes, kMaxSplats = 1 << 28;
constexpr uint32_t kBinPixels = kBinWidth * kBinHeight, kMaxPixels = 1 << 26;
constexpr uint32_t k4kPixels = 3840 * 2176;

// As measured with nvJPEG 13: 16 bytes a pixel of planes and coefficients, a work area of 6 that is
// never under 16MiB, and the output. The rest is room for noisy pictures and for holes.
uint64_t EncoderBytes(uint64_t pixels) {
  return RoundUp(19 * pixels + std::max(16 * kMiB, 6 * pixels) + 4 * kMiB, kGranule);
}

// Sizes past 1080p are offered only where they leave the arena most of the budget.
uint32_t DefaultLivePixels(uint64_t device_bytes) {
  for (const uint32_t pixels : {k4kPixels, 2560U * 1440}) {
    if (pixels * kBytesPerLivePixel + EncoderBytes(pixels) <= device_bytes / 6) return pixels;
  }
  return std::min<uint64_t>(1920 * 1088, device_bytes / 8 / kBytesPerLivePixel);
}

absl::Status CheckRange(const char* name, uint64_t value, uint64_t least, uint64_t most) {
  if (value == 0 || (value >= least && value <= most)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrFormat("%s is %d; it must be from %d to %d", name, value, least, most));
}

absl::Status CheckSize(const char* name, uint64_t value, uint64_t least) {
  if (value >= least) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat("%s of %s is too small; it must be at least %s",
                                                    name, FormatByteSize(value),
                                                    FormatByteSize(least)));
}

absl::Status CheckBudgets(const Budgets& b) {
  RETURN_IF_ERROR(CheckSize("a device memory budget", b.device_bytes, kMinDeviceBytes));
  RETURN_IF_ERROR(CheckSize("a host memory budget", b.host_bytes, kMinHostBytes));
  RETURN_IF_ERROR(CheckSize("an upload per frame", b.upload_bytes_per_frame, kMinTransferBytes));
  RETURN_IF_ERROR(CheckSize("a compaction per frame", b.move_bytes_per_frame, kMinTransferBytes));
  RETURN_IF_ERROR(CheckRange("splats per frame", b.splats_per_frame, kMinSplats, kMaxSplats));
  RETURN_IF_ERROR(CheckRange("pairs per round", b.pairs_per_round, 32, kMaxSplats));
  RETURN_IF_ERROR(CheckRange("live pixels", b.live_pixels, 1, kMaxPixels));
  if (b.max_sh_degree < 0 || b.max_sh_degree > kMaxShDegree) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the SH degree is %d; it must be from 0 to %d", b.max_sh_degree, kMaxShDegree));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<MemoryPlan> PlanMemory(const Budgets& budgets, bool device_encoder) {
  RETURN_IF_ERROR(CheckBudgets(budgets));
  const uint64_t device = budgets.device_bytes;
  const auto or_else = [](uint32_t chosen, uint64_t otherwise) -> uint32_t {
    return chosen != 0 ? chosen : std::min<uint64_t>(otherwise, kMaxSplats);
  };

  MemoryPlan plan;
  plan.slots = std::min(device / (8 * kKiB), budgets.host_bytes / 4 / kHostBytesPerSlot);
  const auto lane = [&](uint32_t splats, uint32_t pixels) {
    return LaneSize{splats, std::max(splats / 64, 1024U), RoundUp(pixels, kBinPixels)};
  };
  // A view at the default detail needs one or two million splats whatever the scene, so past a few
  // hundred megabytes the arena gets most of what is added.
  const uint64_t live_bytes = std::min(device / 8, 96 * kMiB + device / 24);
  plan.live = lane(or_else(budgets.splats_per_frame, live_bytes / kBytesPerSplat),
                   or_else(budgets.live_pixels, DefaultLivePixels(device)));
  const uint64_t exact_bytes = std::min(device / 16, 4 * kMiB + device / 32);
  plan.exact = lane(or_else(0, exact_bytes / kBytesPerSplat),
                    std::min<uint64_t>(k4kPixels, exact_bytes / 2 / kBytesPerExactPixel));
  plan.pairs = or_else(budgets.pairs_per_round,
                       std::max<uint64_t>(plan.live.splats, live_bytes / kBytesPerSplat) * 3 / 2);
  plan.upload_bytes =
      std::max(kMinTransferBytes,
               std::min({budgets.upload_bytes_per_frame, device / 32, budgets.host_bytes / 16}));
  plan.move_bytes = budgets.move_bytes_per_frame;

  plan.scratch_bytes =
      RoundUp(kFixedBytes + plan.upload_bytes + plan.slots * kBytesPerSlot +
                  plan.sort_items() * kBytesPerSortItem +
                  (uint64_t{plan.live.splats} + plan.exact.splats) * kBytesPerSplat +
                  (plan.live.pages + plan.exact.pages) * kBytesPerListedPage +
                  plan.live.pixels * kBytesPerLivePixel + plan.exact.pixels * kBytesPerExactPixel,
              kGranule);
  // In a small budget the encoder's share is better spent on pages.
  const uint64_t encoder = EncoderBytes(plan.live.pixels);
  if (device_encoder && encoder <= device / 6) plan.encoder_bytes = encoder;

  const uint64_t fixed = plan.scratch_bytes + plan.encoder_bytes;
  if (fixed + kMinArenaBytes > device) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "a device memory budget of %s is too small for these limits on splats, pairs and pixels, "
        "which need %s; raise it or lower them",
        FormatByteSize(device), FormatByteSize(fixed + kMinArenaBytes)));
  }
  plan.arena_bytes = std::min(kMaxArenaBytes, (device - fixed) / kGranule * kGranule);
  // One plan's pages are held while two more fill the upload buffers. Pages of many sizes leave
  // about 4% of the heap in holes.
  plan.host_cache_bytes = budgets.host_bytes - budgets.host_bytes / 16 -
                          plan.slots * kHostBytesPerSlot - 3 * plan.upload_bytes;
  return plan;
}

std::string Describe(const MemoryPlan& plan) {
  return absl::StrFormat(
      "arena    %-9s resident pages\n"
      "scratch  %-9s live frames of %d splats and %d pixels; exact regions of %d and %d\n"
      "encoder  %-9s %s\n"
      "host     %-9s page cache",
      FormatByteSize(plan.arena_bytes), FormatByteSize(plan.scratch_bytes), plan.live.splats,
      plan.live.pixels, plan.exact.splats, plan.exact.pixels, FormatByteSize(plan.encoder_bytes),
      plan.encoder_bytes > 0 ? "nvJPEG" : "JPEG is encoded on the CPU",
      FormatByteSize(plan.host_cache_bytes));
}

}  // namespace splatd
