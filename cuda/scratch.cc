#include "cuda/scratch.h"

#include <utility>

#include "core/render/carver.h"

namespace splatd::cuda {
namespace {

size_t TilesOf(const LaneSize& size) { return size.pixels / (kTileSize * kTileSize); }

Mailbox CarveMailbox(Carver& host, const LaneSize& size) {
  return {.task = host.Take<TaskParams>(1).data(),
          .draws = host.Take<DrawParams>(size.views + size.objects).data(),
          .beams = host.Take<float>(size_t{kMaxBeams} * size.views).data(),
          .cut_outs = host.Take<CutBox>(kMaxFrameCutOuts).data(),
          .deliveries = host.Take<Delivery>(size.views).data(),
          .items = host.Take<Item>(size.pages).data(),
          .writes = host.Take<SlotWrite>(kMailedWrites).data(),
          .tile_hashes = host.Take<uint64_t>(TilesOf(size)).data(),
          .closing_depths = host.Take<float>(size.pixels / kBinPixels).data(),
          .counters = host.Take<Counters>(1).data(),
          .splats_in_view = host.Take<uint64_t>(size.views).data(),
          .shortlists = host.Take<Shortlists>(1).data(),
          .run_firsts = host.Take<uint32_t>(TilesOf(size)).data(),
          .run_ends = host.Take<uint32_t>(TilesOf(size)).data(),
          .finished = host.Take<uint32_t>(1).data(),
          .canvas = {.rgba = host.Take<uint32_t>(size.exact_pixels).data(),
                     .depths = host.Take<float>(size.read_depth_pixels()).data(),
                     .labels = host.Take<uint32_t>(size.read_depth_pixels()).data()}};
}

LaneMemory CarveLane(Carver& device, Carver& host, const LaneSize& size) {
  const size_t bins = size.pixels / kBinPixels, runs = size_t{kRunsPerPage} * size.pages;
  const size_t streamed_pixels = size.streams ? size.exact_pixels : 0;
  // Any two neighbours that come of a split have more than kSegmentPairs between them, so splitting
  // gives about two segments for each of these.
  const size_t long_segments = DivideUp(size.sort_length(), kSegmentPairs);
  return {.size = size,
          .mailbox = CarveMailbox(host, size),
          .task = device.Take<TaskParams>(1).data(),
          .draws = device.Take<DrawParams>(size.views + size.objects).data(),
          .beams = device.Take<float>(size_t{kMaxBeams} * size.views).data(),
          .cut_outs = device.Take<CutBox>(kMaxFrameCutOuts).data(),
          .deliveries = device.Take<Delivery>(size.views).data(),
          .bins = device.Take<BinPlace>(bins).data(),
          .counters = device.Take<Counters>(1).data(),
          .splats_in_view = device.Take<uint64_t>(size.views).data(),
          .selected = device.Take<ListedPage>(size.pages).data(),
          .pages = device.Take<ListedPage>(size.pages).data(),
          .run_firsts = device.Take<uint32_t>(runs).data(),
          .run_counts = device.Take<uint32_t>(size.streams ? runs + 1 : 0).data(),
          .footprints = device.Take<Footprint>(size.splats).data(),
          .ranks = device.Take<Rank>(size.splats).data(),
          .boxes = device.Take<BinBox>(size.splats).data(),
          .surfaces = device.Take<Surface>(size.splats).data(),
          .splat_labels = device.Take<uint32_t>(size.splats).data(),
          .places = device.Take<uint32_t>(size.streams ? size.splats : 0).data(),
          .slice_cuts = device.Take<uint32_t>(kMostSlices).data(),
          .slice_counts = device.Take<uint32_t>(Max<size_t>(bins, kSlicesAtOnce)).data(),
          .slice_cursors = device.Take<uint32_t>(kSlicesAtOnce).data(),
          .segments = device.Take<Segment>(kSlicesAtOnce + 4 * long_segments).data(),
          .long_segments = device.Take<Segment>(long_segments).data(),
          .split_again = device.Take<SplitAgain>(long_segments).data(),
          .pairs = device.Take<Rank>(size.sort_length()).data(),
          .spare = device.Take<Rank>(Max(size.sort_length(), size.pixels / 4 * 3)).data(),
          .schedule = device.Take<BinSpan>(bins).data(),
          .color_states = device.Take<uint4>(streamed_pixels / 2).data(),
          .depth_states = device.Take<float4>(streamed_pixels / 2).data(),
          .pixels = device.Take<uint32_t>(size.pixels).data(),
          .depths = device.Take<float>(size.depth_pixels()).data(),
          .labels = device.Take<uint32_t>(size.depth_pixels()).data(),
          .opaque_depths = device.Take<float>(bins).data(),
          .closing_depths = device.Take<float>(bins).data(),
          .limits = device.Take<float>(bins).data(),
          .tile_hashes = device.Take<uint64_t>(TilesOf(size)).data(),
          .changed_tiles = device.Take<uint32_t>(TilesOf(size)).data()};
}

Scratch Carve(Carver& device, Carver& host, const MemoryPlan& plan, std::byte* arena) {
  Scratch scratch = {.arena = arena};
  Heat* const heat = device.Take<Heat>(plan.slots).data();
  const uint32_t score_stride = RoundUp(plan.slots, kScoreGroup);
  for (int i = 0; i < plan.lanes(); ++i) {
    const LaneSize& size = plan.lane(i);
    scratch.lanes.push_back(
        {.table = {.arena = arena,
                   .heat = heat,
                   .slots = device.Take<Slot>(plan.slots).data(),
                   .scores = device.Take<uint16_t>(size_t{kShortlists} * score_stride).data(),
                   .wanted = device.Take<uint32_t>(plan.slots).data(),
                   .score_stride = score_stride},
         .memory = CarveLane(device, host, size),
         .video = VideoMemory::Carve(device, host, size.video_macroblocks(), size.objects)});
  }
  for (int i = 0; i < plan.images; ++i) {
    scratch.images.push_back(device.Take<uint8_t>(size_t{3} * plan.live.pixels).data());
  }
  for (Parcel& parcel : scratch.parcels) {
    parcel = {host.Take<std::byte>(plan.upload_bytes), host.Take<StagedPage>(Transfer::kMaxUploads),
              host.Take<Move>(Transfer::kMaxMoves)};
  }
  scratch.references = device.Take<std::byte>(plan.reference_bytes).data();
  scratch.staging = device.Take<std::byte>(plan.upload_bytes).data();
  scratch.workspace = device.Take<std::byte>(plan.workspace_bytes);
  scratch.workspace_mailbox = WorkspaceMailbox::Carve(host);
  return scratch;
}

}  // namespace

Bytes Scratch::Needs(const MemoryPlan& plan) {
  Carver device, host;
  Carve(device, host, plan, nullptr);
  return {device.bytes(), host.bytes()};
}

absl::StatusOr<Scratch> Scratch::Create(const MemoryPlan& plan, std::byte* arena) {
  const Bytes bytes = Needs(plan);
  ASSIGN_OR_RETURN(DeviceMemory on_device, AllocateDevice(bytes.device));
  ASSIGN_OR_RETURN(PinnedMemory on_host, AllocatePinned(bytes.host));
  RETURN_IF_ERROR(Check(cudaMemset(on_device.get(), 0, bytes.device), "clearing scratch"));
  RETURN_IF_ERROR(Check(cudaDeviceSynchronize(), "clearing scratch"));

  Carver device(on_device.get()), host(on_host.get());
  Scratch scratch = Carve(device, host, plan, arena);
  for (const LaneScratch& lane : scratch.lanes) *lane.memory.mailbox.finished = 0;
  scratch.device = std::move(on_device);
  scratch.host = std::move(on_host);
  scratch.device_bytes = bytes.device;
  return scratch;
}

}  // namespace splatd::cuda
