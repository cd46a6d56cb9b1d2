#include "client/splatctl/view_flags.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <cmath>

#include "client/splatctl/output.h"
#include "core/image/image.h"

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

absl::Status ParseChannels(const std::string& text, std::vector<v1::Channel>* channels) {
  channels->clear();
  for (const absl::string_view word : absl::StrSplit(text, ',')) {
    const std::string name = absl::AsciiStrToUpper(absl::StripAsciiWhitespace(word));
    v1::Channel channel = v1::CHANNEL_UNSPECIFIED;
    if (!v1::Channel_Parse("CHANNEL_" + name, &channel) || channel == v1::CHANNEL_UNSPECIFIED) {
      return absl::InvalidArgumentError(
          absl::StrCat("'", word, "' is not one of color, alpha, depth, normals"));
    }
    if (std::ranges::count(*channels, channel) == 0) channels->push_back(channel);
  }
  return absl::OkStatus();
}

}  // namespace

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

Flag ViewFlags::Declare(Flags flags) {
  flags.Text("--scene", &scene, "Needed only if the daemon has several").ValueName("NAME");
  const Flag cameras = flags.Text("--cameras", &cameras_file, "A camera file").ValueName("FILE");
  flags
      .Custom(
          "--size", [this](const std::string& text) { return ParseSize(text, &width, &height); },
          "Scales each camera to this many pixels")
      .ValueName("WxH");
  flags
      .Custom(
          "--detail", [this](const std::string& text) { return ParseDetail(text, &view); },
          "The error allowed, in pixels; the daemon's default if not given")
      .ValueName("full|TAU");
  flags
      .Custom(
          "--channels", [this](const std::string& text) { return ParseChannels(text, &channels); },
          "Any of color,alpha,depth,normals")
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
  if (width > 0) {
    for (NamedCamera& named : set.cameras) named.camera = Resized(named.camera, width, height);
  }
  return std::move(set.cameras);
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
