#include "core/render/budgets.h"

#include <absl/strings/str_format.h>

#include <algorithm>

#include "core/math/draw_params.h"
#include "core/residency/slot.h"
#include "core/video/frame.h"
#include "core/view/objects.h"

namespace splatd {
namespace {

// What the driver takes for kernels and graphs.
constexpr uint64_t kDriverBytes = 6 * kMiB;
constexpr uint64_t kGranule = 2 * kMiB;  // The driver's unit of allocation.

constexpr uint64_t kMinDeviceBytes = 28 * kMiB, kMinArenaBytes = 4 * kMiB;
constexpr uint64_t kMinHostBytes = 16 * kMiB, kMinCacheBytes = 2 * kMiB;
constexpr uint64_t kMaxArenaBytes = (uint64_t{UINT32_MAX} * kArenaUnit) / kGranule * kGranule;
constexpr uint64_t kMinTransferBytes = 512 * kKiB;  // The largest page.
constexpr uint32_t kMinSplats = 2 * kMaxPageNodes, kMaxSplats = 1 << 28;
constexpr uint32_t kMaxPixels = 1 << 26, kMaxViews = 256, kMaxLiveLanes = 7;
constexpr uint64_t kMaxWorkspaceBytes = 16 * kMiB;
constexpr uint32_t kMaxVideoStreams = 4096;
// In 512 MiB, video would take a third of the arena from every client.
constexpr uint64_t kLeastDeviceBytesForVideo = 768 * kMiB, kLeastHostBytesForVideo = 256 * kMiB;
constexpr uint32_t k4kPixels = 3840 * 2176, k1440pPixels = 2560 * 1440, k1080pPixels = 1920 * 1088;

// A view at the default detail has one or two million splats whatever the scene. So a lane's list
// grows quickly up to that, and past a few hundred megabytes the arena gets most of what is added.
uint64_t DefaultLiveSplats(uint64_t device_bytes) {
  return std::min(device_bytes / 384, (2 << 20) + device_bytes / 1152);
}
uint64_t DefaultExactSplats(uint64_t device_bytes) {
  return std::min(device_bytes / 768, (85 << 10) + device_bytes / 1536);
}
constexpr uint32_t kSpareSplats = 3 << 19;

// In these budgets a large scene is short of both scratch and arena, so scratch follows what frames
// use. Below them there is little to trade, and above them enough for both.
bool IsTight(const Budgets& budgets) {
  return budgets.device_bytes >= 256 * kMiB && budgets.device_bytes < kLeastDeviceBytesForVideo &&
         budgets.splats_per_frame == 0 && budgets.live_lanes <= 1;
}
// The first leaves the arena about two thirds of 512 MiB, and the second a third.
uint64_t LeanLiveSplats(uint64_t device_bytes) { return device_bytes / 704; }
uint64_t MostLiveSplats(uint64_t device_bytes) { return device_bytes / 224; }
// An idle exact lane still takes picks, and one whole unit of a region at any number of samples.
constexpr uint32_t kLeanExactSplats = 32 << 10, kLeanExactPixels = 50 * kBinPixels;

// Sizes past 1080p are offered only where their pixels and encoder take under a sixth of the
// budget.
uint32_t DefaultLivePixels(uint64_t device_bytes) {
  for (const uint32_t pixels : {k4kPixels, k1440pPixels}) {
    if (pixels <= device_bytes / 333) return pixels;
  }
  return std::min<uint64_t>(k1080pPixels, device_bytes / 240);
}

// One for each whole GiB, up to four. Their buffers must leave most of the host budget, too.
uint32_t DefaultLiveLanes(const Budgets& budgets) {
  return std::clamp<uint64_t>(
      std::min(budgets.device_bytes / kGiB, budgets.host_bytes / (32 * kMiB)), 1, 4);
}

// A PageRecord with its children and its extent, and a write that waits for each lane.
uint64_t HostBytesPerSlot(int lanes) {
  return 388 + lanes * (sizeof(SlotWrite) + sizeof(uint32_t));
}

// Gives the live lanes encoders, and the streams room for their reference frames: by default a
// twelfth of the budget, unless a budget is so small that it is all better spent on pages.
MemoryPlan WithVideo(MemoryPlan plan, const Budgets& budgets) {
  const uint64_t each = std::min(plan.live.pixels, k1080pPixels) / 2 * 3;
  if (budgets.video_streams != 0) {
    plan.reference_bytes = budgets.video_streams * each;
  } else if (budgets.device_bytes >= kLeastDeviceBytesForVideo &&
             budgets.host_bytes >= kLeastHostBytesForVideo) {
    plan.reference_bytes = budgets.device_bytes / 12;
  }
  if (plan.reference_bytes == 0) return plan;
  plan.live.video_pixels = plan.live.pixels;
  plan.spare.video_pixels = plan.spare.pixels;
  return plan;
}

// Sizes the lanes, the table and the transfers.
MemoryPlan ShapePlan(const Budgets& budgets, const ScratchUse& use) {
  const uint64_t device = budgets.device_bytes, host = budgets.host_bytes;
  const auto or_else = [](uint32_t chosen, uint64_t otherwise) -> uint32_t {
    return chosen != 0 ? chosen : std::min<uint64_t>(otherwise, kMaxSplats);
  };
  const int live_lanes = or_else(budgets.live_lanes, DefaultLiveLanes(budgets));
  const uint32_t slots = std::min(device / (8 * kKiB), host / 4 / HostBytesPerSlot(live_lanes + 1));
  const uint32_t exact_splats = or_else(0, DefaultExactSplats(device));
  // Each lane reads exact pixels back into host memory, at 12 bytes each.
  const uint32_t exact_pixels = RoundUp<uint64_t>(
      std::min<uint64_t>({k4kPixels, uint64_t{exact_splats} * 5 / 6, host / 256}), kBinPixels);
  const uint32_t objects = std::min({kMaxObjects, device / (128 * kKiB), host / (64 * kKiB)});
  const auto lane = [&](uint32_t splats, uint32_t pixels, uint64_t pairs) {
    pixels = RoundUp<uint32_t>(pixels, kBinPixels);
    const uint32_t exact = std::min(pixels, exact_pixels);
    return LaneSize{.splats = splats,
                    .pages = std::max(std::min(splats / 64, slots), 1024U),
                    .pixels = pixels,
                    .pairs = or_else(budgets.pairs_per_round, pairs),
                    .exact_pixels = exact,
                    .views = std::min(kMaxViews, exact / kBinPixels),
                    .objects = objects};
  };

  MemoryPlan plan;
  uint64_t usual_splats = DefaultLiveSplats(device);
  if (IsTight(budgets)) {
    plan.most_live_splats = MostLiveSplats(device);
    plan.band_pixels = k1080pPixels / 2;
    usual_splats = std::clamp(use.live_splats, LeanLiveSplats(device), MostLiveSplats(device));
  }
  const uint32_t live_splats = or_else(budgets.splats_per_frame, usual_splats);
  plan.live = lane(live_splats, or_else(budgets.live_pixels, DefaultLivePixels(device)),
                   std::max<uint64_t>(live_splats, usual_splats) * 3 / 2);
  plan.spare = lane(std::min(live_splats, kSpareSplats), std::min(plan.live.pixels, k1080pPixels),
                    std::min(plan.live.pairs, kSpareSplats * 3 / 2));
  const bool lean = plan.follows_use() && !use.exact;
  plan.exact = lean ? lane(kLeanExactSplats, std::min(exact_pixels, kLeanExactPixels), UINT32_MAX)
                    : lane(exact_splats, exact_pixels, UINT32_MAX);
  plan.exact.streams = true;
  // A larger pairs_per_round is for live frames, which it makes quicker.
  plan.exact.pairs = std::min(plan.exact.pairs, plan.exact.splats * 3 / 2);
  plan.spare_lanes = live_lanes - 1;
  // For each live lane one is drawn while another is encoded, and one more may wait its turn.
  plan.images = 2 * live_lanes + (plan.follows_use() ? 0 : 1);

  plan.workspace_bytes = std::min(device / 64, kMaxWorkspaceBytes);
  plan.slots = slots;
  plan.upload_bytes = std::max(kMinTransferBytes,
                               std::min({budgets.upload_bytes_per_frame, device / 32, host / 16}));
  plan.move_bytes = budgets.move_bytes_per_frame;
  plan.result_bytes = host / 8;
  plan.shared_device_bytes = budgets.shared_device_bytes;
  plan.shared_host_bytes = budgets.shared_host_bytes;
  return plan;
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
  RETURN_IF_ERROR(CheckRange("live lanes", b.live_lanes, 1, kMaxLiveLanes));
  RETURN_IF_ERROR(CheckRange("video streams", b.video_streams, 1, kMaxVideoStreams));
  if (b.shared_device_bytes > b.device_bytes || b.shared_host_bytes > b.host_bytes) {
    return absl::InvalidArgumentError("shared memory is part of its budget, and cannot be larger");
  }
  if (b.max_sh_degree < 0 || b.max_sh_degree > kMaxShDegree) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the SH degree is %d; it must be from 0 to %d", b.max_sh_degree, kMaxShDegree));
  }
  return absl::OkStatus();
}

// Gives what the plan's shape leaves over to JPEG encoders, the arena and the host cache.
absl::StatusOr<MemoryPlan> FillPlan(MemoryPlan plan, const Budgets& budgets,
                                    const MemoryNeeds& needs) {
  const uint64_t device = budgets.device_bytes;
  const Bytes scratch = needs.scratch(plan);
  plan.scratch_bytes = RoundUp(scratch.device, kGranule) + kDriverBytes;

  // One transfer's pages are held until it is applied. Pages of many sizes leave about 4% of the
  // heap in holes.
  uint64_t host = scratch.host + plan.slots * HostBytesPerSlot(plan.lanes()) + plan.result_bytes +
                  plan.shared_host_bytes + plan.upload_bytes + budgets.host_bytes / 16;
  // In a small budget an encoder's share is better spent on pages.
  for (; needs.encoder != nullptr && plan.encoders <= plan.spare_lanes; ++plan.encoders) {
    const Bytes encoder = needs.encoder(plan.encoder_pixels(plan.encoders));
    if (plan.encoder_bytes + encoder.device > device / 6 ||
        host + encoder.host + kMinCacheBytes > budgets.host_bytes) {
      break;
    }
    plan.encoder_bytes += encoder.device;
    host += encoder.host;
  }

  const uint64_t fixed = plan.scratch_bytes + plan.encoder_bytes + plan.shared_device_bytes;
  if (fixed + kMinArenaBytes > device) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "a device memory budget of %s is too small for these limits on splats, pairs, pixels, "
        "lanes, video streams and shared memory, which need %s; raise it or lower them",
        FormatByteSize(device), FormatByteSize(fixed + kMinArenaBytes)));
  }
  if (host + kMinCacheBytes > budgets.host_bytes) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "a host memory budget of %s is too small for these limits on pixels, lanes and shared "
        "memory; raise it or lower them",
        FormatByteSize(budgets.host_bytes)));
  }
  plan.arena_bytes = std::min(kMaxArenaBytes, (device - fixed) / kGranule * kGranule);
  plan.host_cache_bytes = budgets.host_bytes - host;
  return plan;
}

}  // namespace

absl::StatusOr<MemoryPlan> PlanMemory(const Budgets& budgets, const MemoryNeeds& needs,
                                      const ScratchUse& use) {
  RETURN_IF_ERROR(CheckBudgets(budgets));
  const MemoryPlan shape = ShapePlan(budgets, use);
  if (video::kBuilt) {
    // Video that nobody asked for is no reason to refuse a budget.
    absl::StatusOr<MemoryPlan> plan = FillPlan(WithVideo(shape, budgets), budgets, needs);
    if (plan.ok() || budgets.video_streams != 0) return plan;
  }
  return FillPlan(shape, budgets, needs);
}

std::string Describe(const MemoryPlan& plan) {
  const std::string shared =
      plan.shared_device_bytes + plan.shared_host_bytes == 0
          ? ""
          : absl::StrFormat("\nshared   %-9s on the device and %s on the host, for clients' rings",
                            FormatByteSize(plan.shared_device_bytes),
                            FormatByteSize(plan.shared_host_bytes));
  return absl::StrFormat(
      "arena    %-9s resident pages\n"
      "scratch  %-9s %d lanes; live frames of %d splats and %d pixels; exact ones of %d and %d%s\n"
      "video    %-9s of that, for reference frames\n"
      "encoder  %-9s %s\n"
      "host     %-9s page cache\n"
      "results  %-9s exact pictures on their way to clients%s",
      FormatByteSize(plan.arena_bytes), FormatByteSize(plan.scratch_bytes), plan.lanes(),
      plan.live.splats, plan.live.pixels, plan.exact.splats, plan.exact.pixels,
      plan.follows_use() ? "; they grow with use" : "", FormatByteSize(plan.reference_bytes),
      FormatByteSize(plan.encoder_bytes),
      plan.encoders > 0 ? absl::StrCat("nvJPEG, ", plan.encoders, " at once")
                        : "JPEG is encoded on the CPU",
      FormatByteSize(plan.host_cache_bytes), FormatByteSize(plan.result_bytes), shared);
}

}  // namespace splatd
