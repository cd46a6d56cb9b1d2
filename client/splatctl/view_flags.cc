#include "client/splatctl/view_flags.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <cmath>

#include "client/splatctl/output.h"
#include "core/image/image.h"
#include "proto/convert.h"

namespace splatd {
namespace {

absl::Status ParseSize(const std::string& text, int* width, int* height) {
  const std::vector<std::string> sides = absl::StrSplit(text, absl::ByAnyChar("xX"));
  if (sides.size() != 2 || !absl::SimpleAtoi(sides[0], width) ||
      !absl::SimpleAtoi(sides[1], height)) {
    return absl::InvalidArgumentError(absl::StrCat("'", text, "' is not like 1920x1080"));
  }
  return CheckImageSize(*width, *height);
}

absl::Status ParseDetail(const std::string& text, v1::View* view) {
  float tau = 0;
  if (text != "full" && !(absl::SimpleAtof(text, &tau) && tau >= 0 && std::isfinite(tau))) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", text, "' is neither 'full' nor a number of pixels, such as 0.8"));
  }
  view->set_tau(tau);
  return absl::OkStatus();
}

absl::Status ParseSamples(const std::string& text, v1::View* view) {
  int samples = 0;
  if (!absl::SimpleAtoi(text, &samples) || samples < 1 || samples > kMaxSamples) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", text, "' is not a whole number from 1 to ", kMaxSamples));
  }
  view->set_samples(samples);
  return absl::OkStatus();
}

absl::StatusOr<float> ParseDepth(const std::string& text) {
  float depth = 0;
  if (absl::SimpleAtof(text, &depth) && depth >= 0 && std::isfinite(depth)) return depth;
  return absl::InvalidArgumentError(absl::StrCat("'", text, "' is not a number of 0 or more"));
}

absl::Status ParseChannels(const std::string& text, std::vector<v1::Channel>* channels) {
  channels->clear();
  for (const absl::string_view word : absl::StrSplit(text, ',')) {
    const std::string name = absl::AsciiStrToUpper(absl::StripAsciiWhitespace(word));
    v1::Channel channel = v1::CHANNEL_UNSPECIFIED;
    if (!v1::Channel_Parse("CHANNEL_" + name, &channel) || channel == v1::CHANNEL_UNSPECIFIED) {
      return absl::InvalidArgumentError(
          absl::StrCat("'", word, "' is not one of color, alpha, depth, range, normals, ids"));
    }
    if (std::ranges::count(*channels, channel) == 0) channels->push_back(channel);
  }
  return absl::OkStatus();
}

absl::Status MakePinhole(NamedCamera& named) {
  Camera& camera = named.camera;
  if (camera.optics.panoramic() || camera.optics.model == LensModel::kOrthographic) {
    return absl::InvalidArgumentError(
        absl::StrCat(named.name, "'s lens is ", InfoOf(camera.optics.model).name,
                     ", which has no pinhole to fall back on; drop --pinhole"));
  }
  camera.optics = {};
  camera.end.reset();
  return absl::OkStatus();
}

}  // namespace

Camera Fitted(const Camera& camera, int width, int height) {
  const double scale =
      Min(static_cast<double>(width) / camera.width, static_cast<double>(height) / camera.height);
  Camera fitted = camera;
  fitted.width = width;
  fitted.height = height;
  fitted.fx = camera.fx * scale;
  fitted.fy = camera.fy * scale;
  fitted.cx = width / 2.0 + (camera.cx - camera.width / 2.0) * scale;
  fitted.cy = height / 2.0 + (camera.cy - camera.height / 2.0) * scale;
  return fitted;
}

void AddObjects(const NamedCamera& named, v1::View* view) {
  for (const Object& object : named.objects) *view->add_objects() = ToProto(object);
  for (const CutOut& cut_out : named.cut_outs) *view->add_cut_outs() = ToProto(cut_out);
}

absl::StatusOr<std::vector<double>> ParseNumbers(const std::string& text, const char* separators,
                                                 size_t count, const char* example) {
  std::vector<double> numbers;
  for (const auto word : absl::StrSplit(text, absl::ByAnyChar(separators), absl::SkipEmpty())) {
    if (!absl::SimpleAtod(word, &numbers.emplace_back())) numbers.back() = NAN;
  }
  if (numbers.size() != count ||
      !std::ranges::all_of(numbers, [](double number) { return std::isfinite(number); })) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", Printable(text), "' is not ", count, " numbers like ", example));
  }
  return numbers;
}

Flag ViewFlags::DeclareView(Flags flags) {
  flags.Text("--scene", &scene, "Needed only if the daemon has several").ValueName("NAME");
  const Flag cameras = flags.Text("--cameras", &cameras_file, "A camera file").ValueName("FILE");
  const Flag size =
      flags
          .Custom(
              "--size",
              [this](const std::string& text) { return ParseSize(text, &width, &height); },
              "Scales each camera to this many pixels")
          .ValueName("WxH");
  flags.Switch("--fit", &fit, "Where --size has another shape, widen the view and squash nothing")
      .Needs(size);
  flags.Switch("--pinhole", &pinhole,
               "Draw each camera as a pinhole, without its distortion or shutter");
  flags
      .Custom(
          "--samples", [this](const std::string& text) { return ParseSamples(text, &view); },
          "Each pixel is the mean of this many by this many")
      .ValueName("N");
  const auto set_near = [this](const std::string& text) {
    ASSIGN_OR_RETURN(const float near, ParseDepth(text));
    view.set_near_plane(near);
    return absl::OkStatus();
  };
  const auto set_far = [this](const std::string& text) {
    ASSIGN_OR_RETURN(const float far, ParseDepth(text));
    far > 0 ? view.set_far_plane(far) : view.clear_far_plane();
    return absl::OkStatus();
  };
  flags
      .Custom("--near", set_near,
              "Leave out splats nearer than this; 0.2, or less in a small scene")
      .ValueName("NUMBER");
  flags.Custom("--far", set_far, "Leave out splats farther than this; 0 is no limit")
      .ValueName("NUMBER");
  flags
      .Custom(
          "--detail", [this](const std::string& text) { return ParseDetail(text, &view); },
          "The error allowed, in pixels; the daemon's default if not given")
      .ValueName("full|TAU");
  return cameras;
}

Flag ViewFlags::Declare(Flags flags) {
  const Flag cameras = DeclareView(flags);
  flags
      .Custom(
          "--channels", [this](const std::string& text) { return ParseChannels(text, &channels); },
          "Any of color,alpha,depth,range,normals,ids")
      .ValueName("LIST")
      .Default("color");
  flags.Choice("--encoding", &encoding, "How colour travels",
               {{"raw", v1::ENCODING_RAW}, {"png", v1::ENCODING_PNG}, {"jpeg", v1::ENCODING_JPEG}});
  flags.Number("--quality", &jpeg_quality, "Of JPEG", 1, 100);
  return cameras;
}

absl::StatusOr<std::vector<NamedCamera>> ViewFlags::ReadCameras() const {
  ASSIGN_OR_RETURN(CameraSet set, LoadCameras(cameras_file));
  for (const std::string& warning : set.warnings) PrintWarning(warning);
  for (NamedCamera& named : set.cameras) {
    if (pinhole) RETURN_IF_ERROR(MakePinhole(named));
    if (width != 0 && named.camera.optics.model == LensModel::kLidar &&
        height != named.camera.height) {
      return absl::InvalidArgumentError(absl::StrCat(named.name, " is a lidar of ",
                                                     named.camera.height,
                                                     " beams, so --size must have that height"));
    }
  }
  if (width == 0) return std::move(set.cameras);
  size_t squashed = 0;
  for (NamedCamera& named : set.cameras) {
    Camera& camera = named.camera;
    // Rounding a side to whole pixels squashes nothing that shows.
    const double stretch = static_cast<double>(width) * camera.height / height / camera.width;
    const bool lidar = camera.optics.model == LensModel::kLidar;
    squashed += !lidar && std::fabs(stretch - 1) > Max(0.005, 1.0 / Min(width, height));
    camera = fit && !lidar ? Fitted(camera, width, height) : Resized(camera, width, height);
  }
  if (squashed > 0 && !fit) {
    PrintWarning(
        absl::StrCat("--size has another shape than ", squashed, " of the ", set.cameras.size(),
                     " cameras, so their pictures are squashed; --fit keeps pixels square"));
  }
  return std::move(set.cameras);
}

absl::StatusOr<std::vector<NamedCamera>> ViewFlags::CamerasOrHome(const v1::Scene& of) const {
  if (!cameras_file.empty()) return ReadCameras();
  ASSIGN_OR_RETURN(const Camera home, FromProto(of.home()));
  // No file has asked for a field of view, so pixels stay square whatever the shape.
  return std::vector<NamedCamera>{{"home", width > 0 ? Fitted(home, width, height) : home}};
}

v1::View ViewFlags::ViewThrough(const NamedCamera& named) const {
  v1::View result = view;
  *result.mutable_camera() = ToProto(named.camera);
  if (named.near_plane && !view.has_near_plane()) result.set_near_plane(*named.near_plane);
  if (named.tau && !view.has_tau()) result.set_tau(*named.tau);
  AddObjects(named, &result);
  return result;
}

v1::RenderRequest ViewFlags::Request(const v1::Scene& of) const {
  v1::RenderRequest request;
  request.set_scene(of.name());
  request.set_encoding(encoding);
  request.set_jpeg_quality(jpeg_quality);
  for (const v1::Channel channel : channels) request.add_channels(channel);
  return request;
}

}  // namespace splatd
