#include "cuda/scratch.h"

#include "core/render/carver.h"

namespace splatd::cuda {
namespace {

Lane CarveLane(Carver& device, Carver& host, const LaneSize& size, uint32_t pairs, bool exact) {
  const size_t bins = size.pixels / kBinPixels, depths = exact ? size.pixels : 0;
  const size_t tiles = exact ? 0 : size.pixels / (kTileSize * kTileSize);
  return {.size = size,
          .round_pairs = pairs,
          .job = device.Take<Job>(1).data(),
          .progress = device.Take<Progress>(1).data(),
          .mailbox = {.job = host.Take<Job>(1).data(),
                      .progress = host.Take<Progress>(1).data(),
                      .shortlists = host.Take<Shortlists>(1).data(),
                      .given_slots = host.Take<uint32_t>(exact ? size.pages : 0).data(),
                      .tile_hashes = host.Take<uint64_t>(tiles).data(),
                      .run_firsts = host.Take<uint32_t>(tiles).data(),
                      .run_ends = host.Take<uint32_t>(tiles).data()},
          .pages = device.Take<ListedPage>(size.pages).data(),
          .runs = device.Take<Run>(size_t{kRunsPerPage} * size.pages).data(),
          .footprints = device.Take<Footprint>(size.splats).data(),
          .keys = device.Take<uint32_t>(size.splats).data(),
          .boxes = device.Take<BinBox>(size.splats).data(),
          .order = device.Take<OrderedSplat>(size.splats).data(),
          .pairs_before = device.Take<uint64_t>(DivideUp(size.splats, kStretch) + 1).data(),
          .bin_starts = device.Take<uint32_t>(bins + 1).data(),
          .tasks = device.Take<BinTask>(bins).data(),
          .color_states = device.Take<uint4>(size.pixels / 2).data(),
          .depth_states = device.Take<float4>(depths / 2).data(),
          .pixels = device.Take<uint32_t>(size.pixels).data(),
          .depths = device.Take<float>(depths).data(),
          .opaque_depths = device.Take<float>(bins).data(),
          .tile_hashes = device.Take<uint64_t>(tiles).data(),
          .changed_tiles = device.Take<uint32_t>(tiles).data()};
}

void CarveScratch(Carver& device, Carver& host, const MemoryPlan& plan, Scratch& scratch) {
  const uint32_t score_stride = RoundUp(plan.slots, kScoreGroup);
  scratch.table = {.slots = device.Take<Slot>(plan.slots).data(),
                   .heat = device.Take<Heat>(plan.slots).data(),
                   .scores = device.Take<uint16_t>(size_t{kShortlists} * score_stride).data(),
                   .score_stride = score_stride};
  scratch.live = CarveLane(device, host, plan.live, plan.pairs, false);
  scratch.exact = CarveLane(device, host, plan.exact, plan.pairs, true);
  scratch.sort = {.items = device.Take<Item>(plan.sort_items()).data(),
                  .spare = device.Take<Item>(plan.sort_items()).data(),
                  .counts = device.Take<uint32_t>(size_t{kMaxSortParts} * kDigits).data(),
                  .totals = device.Take<uint32_t>(kDigits).data()};
  scratch.staging = device.Take<std::byte>(plan.upload_bytes).data();
  for (uint8_t*& image : scratch.images) {
    image = device.Take<uint8_t>(size_t{3} * plan.live.pixels).data();
  }
}

}  // namespace

absl::StatusOr<Scratch> Scratch::Create(const MemoryPlan& plan, std::byte* arena) {
  Scratch scratch;
  Carver device, host;
  CarveScratch(device, host, plan, scratch);
  if (device.bytes() > plan.scratch_bytes) return absl::InternalError("scratch exceeds its plan");
  ASSIGN_OR_RETURN(scratch.device, AllocateDevice(device.bytes()));
  ASSIGN_OR_RETURN(scratch.host, AllocatePinned(host.bytes()));
  scratch.device_bytes = device.bytes();
  RETURN_IF_ERROR(Check(cudaMemset(scratch.device.get(), 0, device.bytes()), "clearing scratch"));
  RETURN_IF_ERROR(Check(cudaDeviceSynchronize(), "clearing scratch"));

  device = Carver(scratch.device.get());
  host = Carver(scratch.host.get());
  CarveScratch(device, host, plan, scratch);
  scratch.table.arena = arena;
  return scratch;
}

}  // namespace splatd::cuda
