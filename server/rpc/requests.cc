#include "server/rpc/requests.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "proto/convert.h"
#include "server/config/scene_keys.h"
#include "server/rpc/request_limits.h"
#include "server/rpc/request_views.h"

namespace splatd {
namespace {

constexpr uint64_t kMinBitsPerSecond = 10'000;
// More than any machine has, and little enough that a ring's size cannot overflow.
constexpr uint64_t kMaxSlotBytes = uint64_t{1} << 48;

absl::Status NotKnown(const char* field, int value) {
  return absl::InvalidArgumentError(absl::StrCat(field, " ", value, " is not known"));
}

absl::StatusOr<Encoding> ParseEncoding(v1::Encoding encoding, Encoding unspecified) {
  switch (encoding) {
    case v1::ENCODING_UNSPECIFIED:
      return unspecified;
    case v1::ENCODING_RAW:
      return Encoding::kRaw;
    case v1::ENCODING_PNG:
      return Encoding::kPng;
    case v1::ENCODING_JPEG:
      return Encoding::kJpeg;
    case v1::ENCODING_H264:
      return absl::InvalidArgumentError("H264 is only for Watch's frames before the converged one");
    default:
      return NotKnown("encoding", encoding);
  }
}

absl::StatusOr<int> ParseJpegQuality(uint32_t quality) {
  if (quality > 100) {
    return absl::InvalidArgumentError(
        absl::StrCat("jpeg_quality is ", quality, "; it goes from 1 to 100"));
  }
  return quality == 0 ? kDefaultJpegQuality : quality;
}

absl::StatusOr<DepthMode> ParseDepthMode(v1::DepthMode mode) {
  if (!v1::DepthMode_IsValid(mode)) return NotKnown("depth_mode", mode);
  return mode == v1::DEPTH_MODE_MEDIAN   ? DepthMode::kMedian
         : mode == v1::DEPTH_MODE_CENTER ? DepthMode::kCenter
                                         : DepthMode::kExpected;
}

// Each once, in the order of its first mention.
absl::StatusOr<std::vector<Channel>> ParseChannels(
    const google::protobuf::RepeatedField<int>& numbers) {
  static_assert(static_cast<int>(Channel::kIds) == v1::CHANNEL_IDS - v1::CHANNEL_COLOR);
  std::vector<Channel> channels;
  for (const int number : numbers) {
    if (number == v1::CHANNEL_UNSPECIFIED || !v1::Channel_IsValid(number)) {
      return NotKnown("channel", number);
    }
    const auto channel = static_cast<Channel>(number - v1::CHANNEL_COLOR);
    if (std::ranges::count(channels, channel) == 0) channels.push_back(channel);
  }
  return channels;
}

absl::Status ParseLiveDepth(const v1::WatchOptions& options, LiveSettings& settings) {
  ASSIGN_OR_RETURN(settings.raw_channels, ParseChannels(options.channels()));
  std::erase(settings.raw_channels, Channel::kColor);
  for (const Channel channel : settings.raw_channels) {
    if (channel != Channel::kAlpha && channel != Channel::kNormals) continue;
    return absl::InvalidArgumentError(
        "Watch's channels are colour, depth, range and ids; Render has the others");
  }
  ASSIGN_OR_RETURN(const DepthMode mode, ParseDepthMode(options.depth_mode()));
  if (!settings.raw_channels.empty()) settings.depth = mode;
  return absl::OkStatus();
}

absl::StatusOr<ExactOutput> ParseOutput(const v1::RenderRequest& request) {
  ExactOutput output;
  if (request.channels_size() > 0) {
    ASSIGN_OR_RETURN(output.channels, ParseChannels(request.channels()));
  }
  ASSIGN_OR_RETURN(output.color.encoding, ParseEncoding(request.encoding(), Encoding::kPng));
  ASSIGN_OR_RETURN(output.color.jpeg_quality, ParseJpegQuality(request.jpeg_quality()));
  ASSIGN_OR_RETURN(output.depth_mode, ParseDepthMode(request.depth_mode()));
  return output;
}

}  // namespace

absl::Status CheckDisplay(const v1::View& view, const Rights& rights) {
  if (!rights.link_expires || view.display() == v1::DISPLAY_COLOR) return absl::OkStatus();
  return absl::PermissionDeniedError("a link shows only DISPLAY_COLOR");
}

absl::StatusOr<Framing> ParseFraming(const v1::SetHomeRequest& request) {
  RETURN_IF_ERROR(ValidateSceneName(request.scene()));
  if (!request.has_up() && !request.has_home()) {
    return absl::InvalidArgumentError("the request has neither an up nor a home");
  }
  Framing framing;
  if (request.has_up()) {
    const Vec3d up = FromProto(request.up());
    if (!std::isnormal(Length(up))) return absl::InvalidArgumentError("up is not a direction");
    framing.up = Normalize(up);
  }
  if (request.has_home()) {
    ASSIGN_OR_RETURN(framing.home, ParseHome(request.home()));
  }
  return framing;
}

absl::StatusOr<LiveSettings> ParseWatchOptions(const v1::WatchOptions& options,
                                               const v1::Config& config) {
  LiveSettings settings = {.fixed_quality = options.fixed_quality(),
                           .whole_frames = options.whole_frames()};
  RETURN_IF_ERROR(ParseLiveDepth(options, settings));
  const double recording_fps = options.recording_fps();
  if (recording_fps != 0 && !(recording_fps >= 0.01 && recording_fps <= 1000)) {
    return absl::InvalidArgumentError(
        absl::StrCat("recording_fps is ", recording_fps, "; it must be 0, or from 0.01 to 1000"));
  }
  if (recording_fps != 0 && !video::kBuilt) {
    return absl::UnimplementedError("this daemon was built without video, so it cannot record");
  }
  if (options.has_still_tau()) {
    if (!(options.still_tau() >= 0)) {
      return absl::InvalidArgumentError(
          absl::StrCat("still_tau is ", options.still_tau(), "; it must be 0 or more"));
    }
    if (recording_fps == 0) settings.still_tau = options.still_tau();
  }
  const bool h264 = options.encoding() == v1::ENCODING_H264 || recording_fps != 0;
  if (h264) {
    settings.video = VideoUse::kAlways;
  } else {
    ASSIGN_OR_RETURN(settings.encoding, ParseEncoding(options.encoding(), Encoding::kJpeg));
    if (options.accepts_video() && options.encoding() == v1::ENCODING_UNSPECIFIED) {
      settings.video = VideoUse::kIfLinkIsSlow;
    }
  }
  ASSIGN_OR_RETURN(
      settings.final_encoding,
      ParseEncoding(options.final_encoding(), h264 ? Encoding::kPng : settings.encoding));
  ASSIGN_OR_RETURN(settings.jpeg_quality, ParseJpegQuality(options.jpeg_quality()));

  const uint64_t asked = options.max_bits_per_second();
  if (asked != 0 && asked < kMinBitsPerSecond) {
    return absl::InvalidArgumentError(absl::StrCat(
        "max_bits_per_second is ", asked, "; it must be 0 or at least ", kMinBitsPerSecond));
  }
  double bits = config.limits().megabits_per_second() * 1e6;
  if (recording_fps != 0) {
    // Frames make up for each other's excess, but the last few cannot be made up for.
    constexpr double kShareAimedAt = 0.97;
    settings.recorded_frame_bytes =
        asked != 0 ? kShareAimedAt * asked / 8 / recording_fps : kInfinity;
  } else if (asked != 0 && (bits == 0 || asked < bits)) {
    bits = asked;
  }
  settings.max_bytes_per_second = bits / 8;
  return settings;
}

absl::StatusOr<RingShape> ParseRingShape(const v1::RingRequest& request) {
  if (!v1::MemoryPlace_IsValid(request.place())) return NotKnown("open.place", request.place());
  if (request.slots() < 1 || request.slots() > kMaxRingSlots) {
    return absl::InvalidArgumentError(
        absl::StrCat("open.slots is ", request.slots(), "; it goes from 1 to ", kMaxRingSlots));
  }
  if (request.slot_bytes() < 1 || request.slot_bytes() > kMaxSlotBytes) {
    return absl::InvalidArgumentError(absl::StrCat("open.slot_bytes is ", request.slot_bytes(),
                                                   "; it goes from 1 to ", kMaxSlotBytes));
  }
  return RingShape{
      request.place() == v1::MEMORY_PLACE_HOST ? MemoryPlace::kHost : MemoryPlace::kDevice,
      request.slots(), RoundUp<uint64_t>(request.slot_bytes(), kTensorAlignment)};
}

absl::StatusOr<std::set<std::string>> CheckBatch(const v1::RenderRequest& request,
                                                 const Rights& rights, const v1::Config& config) {
  for (const v1::View& view : request.views()) RETURN_IF_ERROR(CheckDisplay(view, rights));
  RETURN_IF_ERROR(CheckDisplay(request.arrays().view(), rights));
  return CheckLimits(request, config.limits());
}

absl::StatusOr<std::set<std::string>> CheckBatch(const v1::PickRequest& request,
                                                 const Rights& /*rights*/,
                                                 const v1::Config& /*config*/) {
  return CheckLimits(request.view());
}

absl::StatusOr<BatchRequest> ParseBatch(const v1::RenderRequest& request,
                                        std::shared_ptr<const Scene> scene, PlacedScenes placed,
                                        const v1::Config& config) {
  BatchRequest batch = {.scene = std::move(scene), .placed = std::move(placed)};
  ASSIGN_OR_RETURN(batch.output, ParseOutput(request));
  ASSIGN_OR_RETURN(batch.views,
                   ParseViews(request, {batch.scene->DefaultView(), batch.placed, config}));
  return batch;
}

absl::StatusOr<BatchRequest> ParseBatch(const v1::PickRequest& request,
                                        std::shared_ptr<const Scene> scene, PlacedScenes placed,
                                        const v1::Config& config) {
  ASSIGN_OR_RETURN(const View view,
                   ParseView(request.view(), {scene->DefaultView(), placed, config}));
  if (std::cmp_greater_equal(request.x(), view.camera.width) ||
      std::cmp_greater_equal(request.y(), view.camera.height)) {
    return absl::InvalidArgumentError(
        absl::StrFormat("the pixel (%u, %u) is not inside the view of %dx%d", request.x(),
                        request.y(), view.camera.width, view.camera.height));
  }
  ASSIGN_OR_RETURN(const DepthMode mode, ParseDepthMode(request.depth_mode()));
  const Rect pixel = {static_cast<int>(request.x()), static_cast<int>(request.y()), 1, 1};
  ExactOutput output = {
      {Channel::kDepth, Channel::kAlpha, Channel::kRange}, {Encoding::kRaw}, mode};
  if (!view.objects.empty()) output.channels.push_back(Channel::kIds);
  return BatchRequest{std::move(scene), {{view, pixel}}, std::move(output), std::move(placed)};
}

}  // namespace splatd
