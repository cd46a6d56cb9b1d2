#include "server/rpc/replies.h"

#include <absl/strings/escaping.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/math/lens.h"
#include "proto/convert.h"
#include "server/config/budget_keys.h"
#include "server/rpc/request_views.h"

namespace splatd {
namespace {

// The protocol's enums are in the same order as ours, after a first value that means unspecified.
template <typename To, typename From>
constexpr To Specified(From value) {
  return static_cast<To>(static_cast<int>(value) + 1);
}
static_assert(Specified<v1::Encoding>(Encoding::kH264) == v1::ENCODING_H264 &&
              Specified<v1::PixelFormat>(PixelFormat::kUint32) == v1::PIXEL_FORMAT_UINT32 &&
              Specified<v1::Channel>(Channel::kIds) == v1::CHANNEL_IDS);

void SetImage(EncodedImage image, v1::Image* out) {
  out->set_encoding(Specified<v1::Encoding>(image.encoding));
  out->set_format(Specified<v1::PixelFormat>(image.format));
  out->set_width(image.width);
  out->set_height(image.height);
  out->set_data(std::move(image.data));
}

void SetTile(EncodedTile tile, v1::Tile* out) {
  out->set_channel(Specified<v1::Channel>(tile.channel));
  *out->mutable_rect() = ToProto(tile.rect);
  SetImage(std::move(tile.image), out->mutable_image());
}

void SetPasses(const PassTimes& passes, google::protobuf::RepeatedPtrField<v1::PassTime>* out) {
  for (size_t i = 0; i < kPassNames.size(); ++i) {
    v1::PassTime* pass = out->Add();
    pass->set_name(kPassNames[i]);
    pass->set_ms(passes.ms[i]);
  }
}

template <typename Report>
void SetTiming(const Report& report, v1::Timing* out) {
  out->set_queue_ms(report.queue_ms);
  out->set_draw_ms(report.draw_ms);
  out->set_encode_ms(report.encode_ms);
  SetPasses(report.passes, out->mutable_passes());
}

void SetTier(uint64_t used, uint64_t budget, v1::MemoryTier* out) {
  out->set_used_bytes(used);
  out->set_budget_bytes(budget);
}

void SetShared(const SchedulerStats& stats, uint32_t rings, v1::SharedStats* out) {
  out->set_rings(rings);
  SetTier(stats.renderer.shared.device, stats.budgets.shared_device_bytes, out->mutable_device());
  SetTier(stats.renderer.shared.host, stats.budgets.shared_host_bytes, out->mutable_host());
}

void SetMemory(const SchedulerStats& stats, v1::MemoryUse* out) {
  const ResidencyStats& residency = stats.renderer.residency;
  SetTier(stats.renderer.device_bytes, stats.budgets.device_bytes, out->mutable_device());
  SetTier(residency.arena_used_bytes, residency.arena_bytes, out->mutable_arena());
  SetTier(residency.host_used_bytes, residency.host_cache_bytes, out->mutable_host());
}

void SetPages(const ResidencyStats& stats, v1::PageStats* out) {
  out->set_resident(stats.resident_pages);
  out->set_pinned(stats.pinned_pages);
  out->set_loaded(stats.pages_loaded);
  out->set_compressed(stats.pages_compressed);
  out->set_evicted(stats.pages_evicted);
  out->set_moved(stats.pages_moved);
  out->set_reordered(stats.pages_reordered);
  out->set_host_hits(stats.host_hits);
  out->set_read_retries(stats.read_retries);
  out->set_read_failures(stats.read_failures);
  out->set_bytes_loaded(stats.bytes_loaded);
  out->set_bytes_uploaded(stats.bytes_uploaded);
  out->set_bytes_moved(stats.bytes_moved);
}

void SetRemote(const RemoteStats& stats, v1::RemoteStats* out) {
  const auto& [http, disk] = stats;
  out->set_succeeded(http.succeeded);
  out->set_retried(http.retried);
  out->set_failed(http.failed);
  out->set_bytes(http.bytes);
  out->set_request_seconds(http.request_seconds);
  out->set_open_requests(http.open);
  out->set_busy_seconds(http.busy_seconds);
  SetTier(disk.used, disk.capacity, out->mutable_disk_cache());
  out->set_disk_hits(disk.hits);
  out->set_disk_misses(disk.misses);
  out->set_disk_writes(disk.writes);
  out->set_disk_evictions(disk.evictions);
  out->set_disk_write_failures(disk.write_failures);
}

void SetLibrary(const LibraryStats& stats, v1::LibraryStats* out) {
  out->set_scenes(stats.scenes);
  out->set_opened(stats.opened);
  out->set_closed(stats.closed);
  out->set_open_failures(stats.open_failures);
  out->set_scan_failures(stats.scan_failures);
}

// The first raw pixel of a channel, or 0 if the strip lacks that channel.
template <typename T>
T PixelOf(const EncodedStrip& strip, Channel channel) {
  T value = 0;
  const auto tile = std::ranges::find(strip.tiles, channel, &EncodedTile::channel);
  if (tile != strip.tiles.end()) std::memcpy(&value, tile->image.data.data(), sizeof value);
  return value;
}

double Saturation(const v1::GetStatsResponse& stats, const v1::Limits& limits) {
  const auto share = [](double used, double limit) { return limit > 0 ? used / limit : 0; };
  return std::max({stats.utilization(), share(stats.sessions(), limits.sessions()),
                   share(stats.megapixels_per_second(), limits.megapixels_per_second())});
}

}  // namespace

v1::Scene SceneReply(const Scene& scene, const v1::Config& config) {
  const SceneInfo& info = scene.info;
  v1::Scene out;
  out.set_name(scene.name);
  out.set_content_hash(info.ContentHash());
  out.set_splats(info.splats);
  out.set_nodes(info.nodes);
  out.set_pages(info.pages());
  out.set_sh_degree(info.format.sh_degree);
  out.set_file_bytes(info.bytes);
  *out.mutable_bounds() = ToProto(info.bounds);
  *out.mutable_bulk() = ToProto(info.bulk);
  *out.mutable_up() = ToProto(scene.up);
  *out.mutable_home() = ToProto(WithinLimits(scene.home, config));
  out.set_near_plane(scene.near);
  out.set_closed(scene.id == 0);
  return out;
}

v1::ListScenesResponse ScenesReply(const ScenePage& page, const Settings& settings,
                                   const Rights& rights) {
  v1::ListScenesResponse out;
  const v1::Config& config = settings.config;
  for (const auto& scene : page.scenes) *out.add_scenes() = SceneReply(*scene, config);
  out.set_next_page_token(absl::WebSafeBase64Escape(page.next_after));
  out.set_default_tau(config.default_tau());
  out.set_max_image_side(config.limits().image_side());
  out.set_max_batch_views(config.limits().batch_views());
  v1::Rights& granted = *out.mutable_rights();
  granted.set_admin(rights.admin);
  granted.set_share(rights.share && settings.authenticator.makes_links());
  if (rights.link_expires) granted.set_link_expires(absl::ToUnixSeconds(*rights.link_expires));
  return out;
}

v1::GetStatsResponse StatsReply(const Serving& serving) {
  const SchedulerStats stats = serving.scheduler->stats();
  const Time now = Clock::now();
  v1::GetStatsResponse out;
  out.set_version(SPLATD_VERSION);
  out.set_device(serving.scheduler->device_name());
  out.set_uptime_seconds(Seconds(now - serving.started));
  SetMemory(stats, out.mutable_memory());
  out.set_fragmentation(stats.renderer.residency.fragmentation);
  SetPages(stats.renderer.residency, out.mutable_pages());
  SetRemote(serving.remote.stats(), out.mutable_remote());
  SetLibrary(serving.library.stats(), out.mutable_library());
  out.set_scenes(serving.catalog.size());
  out.set_sessions(serving.calls.Count(CallKind::kSession));
  SetShared(stats, serving.calls.Count(CallKind::kRing), out.mutable_shared());
  out.set_batches(serving.calls.Count(CallKind::kBatch) + out.shared().rings());
  out.set_megapixels_per_second(serving.admission.PixelsPerSecond(now) / 1e6);
  out.set_utilization(stats.utilization);
  out.set_saturation(Saturation(out, serving.control.settings()->config.limits()));
  out.set_live_frames(serving.metrics.frames());
  out.set_exact_views(serving.metrics.views());
  SetPasses(stats.renderer.passes, out.mutable_passes());
  return out;
}

v1::BudgetsResponse BudgetsReply(const SchedulerStats& stats) {
  v1::BudgetsResponse out;
  *out.mutable_budgets() = ToBudgetKeys(stats.budgets);
  v1::MemoryPlan& plan = *out.mutable_plan();
  plan.set_arena_bytes(stats.plan.arena_bytes);
  plan.set_scratch_bytes(stats.plan.scratch_bytes);
  plan.set_encoder_bytes(stats.plan.encoder_bytes);
  plan.set_host_cache_bytes(stats.plan.host_cache_bytes);
  plan.set_live_splats(std::max(stats.plan.live.splats, stats.plan.most_live_splats));
  plan.set_live_pixels(stats.plan.live.pixels);
  plan.set_shared_device_bytes(stats.plan.shared_device_bytes);
  plan.set_shared_host_bytes(stats.plan.shared_host_bytes);
  return out;
}

v1::RenderSettings SettingsReply(const Scene& scene, const PlacedScenes& placed,
                                 const Scheduler& scheduler) {
  const std::string& device = scheduler.device_name();
  v1::RenderSettings out;
  out.set_content_hash(scene.info.ContentHash());
  out.set_version(SPLATD_VERSION);
  out.set_backend(device.substr(0, device.find(' ')));
  out.set_precision(NameOf(scene.format.precision));
  out.set_sh_degree(scene.format.sh_degree);
  out.set_objects_hash(placed.Hash());
  return out;
}

v1::RenderResponse StripReply(EncodedStrip strip, const v1::RenderSettings& settings) {
  v1::RenderResponse out;
  out.set_view_index(strip.view_index);
  *out.mutable_region() = ToProto(strip.region);
  for (EncodedTile& tile : strip.tiles) SetTile(std::move(tile), out.add_tiles());
  if (strip.report) {
    v1::ViewReport& report = *out.mutable_report();
    report.set_splats_in_view(strip.report->splats_in_view);
    *report.mutable_settings() = settings;
    report.mutable_settings()->set_tau(strip.report->tau);
    SetTiming(*strip.report, report.mutable_timing());
  }
  return out;
}

v1::PickResponse PickReply(const EncodedStrip& strip, const Camera& camera) {
  const auto range = PixelOf<float>(strip, Channel::kRange);
  v1::PickResponse out;
  out.set_alpha(PixelOf<uint8_t>(strip, Channel::kAlpha) / 255.0f);
  out.set_id(PixelOf<uint32_t>(strip, Channel::kIds));
  if (range <= 0) return out;

  out.set_hit(true);
  out.set_depth(PixelOf<float>(strip, Channel::kDepth));
  out.set_range(range);
  *out.mutable_point() =
      ToProto(SceneRays(camera).AtRange(strip.region.x + 0.5, strip.region.y + 0.5, range));
  return out;
}

v1::SharedResponse RingReply(const OpenedRing& ring) {
  v1::SharedResponse response;
  v1::Ring& out = *response.mutable_ring();
  out.set_socket(ring.socket);
  out.set_ticket(ring.ticket);
  out.set_bytes(ring.bytes);
  out.set_gpu_uuid(ring.gpu_uuid);
  return response;
}

v1::SharedResponse SlotReply(const FilledSlot& filled, const Scheduler& scheduler) {
  v1::SharedResponse response;
  v1::SharedBatch& out = *response.mutable_batch();
  out.set_slot(filled.slot);
  out.set_views(filled.splats_in_view.size());
  out.set_width(filled.layout.width);
  out.set_height(filled.layout.height);
  for (const auto& [channel, offset] : filled.layout.tensors) {
    v1::Tensor& tensor = *out.add_tensors();
    tensor.set_channel(Specified<v1::Channel>(channel));
    tensor.set_format(Specified<v1::PixelFormat>(FormatOf(channel)));
    tensor.set_offset(filled.offset + offset);
  }
  out.mutable_splats_in_view()->Assign(filled.splats_in_view.begin(), filled.splats_in_view.end());
  *out.mutable_settings() = SettingsReply(*filled.scene, filled.placed, scheduler);
  out.mutable_settings()->set_tau(filled.report.tau);
  SetTiming(filled.report, out.mutable_timing());
  return response;
}

std::vector<v1::WatchResponse> FrameReplies(EncodedFrame frame, const SchedulerStats& stats) {
  std::vector<v1::WatchResponse> messages(
      std::max<size_t>(1, frame.parts.size() + frame.raw_tiles.size()));
  for (v1::WatchResponse& out : messages) {
    out.set_frame_number(frame.number);
    out.set_pose_number(frame.pose_number);
    out.set_width(frame.width);
    out.set_height(frame.height);
    out.set_tile_size(kTileSize);
  }
  for (size_t i = 0; i < frame.parts.size(); ++i) {
    FramePart& part = frame.parts[i];
    messages[i].set_key_frame(frame.key_frame);
    SetImage(std::move(part.image), messages[i].mutable_image());
    if (part.rect) *messages[i].mutable_rect() = ToProto(*part.rect);
    for (const TileRun& run : part.runs) {
      v1::TileRun& out = *messages[i].add_runs();
      out.set_first(run.first);
      out.set_count(run.count);
    }
  }
  for (size_t i = 0; i < frame.raw_tiles.size(); ++i) {
    SetTile(std::move(frame.raw_tiles[i]), messages[frame.parts.size() + i].add_tiles());
  }

  v1::FrameReport& report = *messages.back().mutable_report();
  report.set_converged(frame.converged);
  report.set_tau(frame.tau);
  report.set_tau_reached(frame.tau_reached);
  report.set_splats_in_view(frame.splats_in_view);
  report.set_pages_in_view(frame.pages_in_view);
  report.set_pages_missing(frame.pages_missing);
  report.set_pages_failed(frame.pages_failed);
  report.set_jpeg_quality(frame.jpeg_quality);
  report.set_video_quantizer(frame.video_quantizer);
  SetTiming(frame, report.mutable_timing());
  SetMemory(stats, report.mutable_memory());
  return messages;
}

}  // namespace splatd
