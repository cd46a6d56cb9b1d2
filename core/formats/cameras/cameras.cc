#include "core/formats/cameras/cameras.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_format.h>

#include <map>
#include <set>

#include "core/formats/cameras/formats.h"
#include "core/formats/io/affine.h"
#include "core/formats/io/json.h"
#include "core/math/lens.h"
#include "core/view/view.h"

namespace splatd {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<fs::path> FindCameraFile(const fs::path& path) {
  std::error_code error;
  if (!fs::is_directory(path, error)) return path;
  for (const char* name :
       {"cameras.json", "images.bin", "images.txt", "sparse/0/images.bin", "sparse/0/images.txt",
        "sparse/images.bin", "sparse/images.txt", "0/images.bin", "0/images.txt", "transforms.json",
        "camera_path.json", "transforms_train.json"}) {
    if (fs::exists(path / name, error)) return path / name;
  }
  return absl::NotFoundError(absl::StrCat(
      path.string(), ": holds no cameras.json, transforms.json, camera_path.json or COLMAP model"));
}

absl::StatusOr<RawCameras> ReadCameraFile(const Input& input) {
  ASSIGN_OR_RETURN(const std::string head, input.Head(4096));
  if (head.starts_with(kGitLfsSignature)) return GitLfsError();
  // Only their names tell the files of a COLMAP model apart.
  const fs::path stem = input.path().stem(), extension = input.path().extension();
  const bool binary = extension == ".bin";
  if (!binary && (head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff"))) {
    return absl::InvalidArgumentError("text in UTF-16; save it as UTF-8");
  }
  const size_t start = head.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  const bool json = !binary && start != std::string::npos && (head[start] | 0x20) == '{';  // Or [.
  if (json || !(binary || absl::EqualsIgnoreCase(extension.string(), ".txt"))) {
    return ReadJsonCameras(input);
  }
  if (stem != "cameras" && stem != "images" && stem != "points3D") {
    return absl::InvalidArgumentError(
        "neither JSON nor part of a COLMAP model, whose files are named cameras and images");
  }
  const fs::path folder = input.path().parent_path();
  ASSIGN_OR_RETURN(const Input cameras, Input::Open(folder / ("cameras" + extension.string())));
  ASSIGN_OR_RETURN(const Input images, Input::Open(folder / ("images" + extension.string())));
  return ReadColmap(cameras, images, binary);
}

absl::Status CheckCamera(const Camera& camera) {
  if (camera.width == 0 || camera.height == 0) {
    return absl::InvalidArgumentError("its width and height should be from 1 to 1048576");
  }
  if (!(camera.fx > 0 && camera.fy > 0 && std::isfinite(camera.fx + camera.fy))) {
    return absl::InvalidArgumentError(absl::StrCat("its focal lengths are ", camera.fx, " and ",
                                                   camera.fy, " pixels, but should be above 0"));
  }
  if (!IsFinite(camera.position) || !std::isfinite(camera.cx + camera.cy)) {
    return absl::InvalidArgumentError("its position or principal point is not finite");
  }
  return ValidateOptics(camera);
}

// By the daemon's own rules. The view's camera is left out, since it may yet be resized.
absl::Status CheckObjects(const NamedCamera& view) {
  return ValidateView({.camera = {.width = 1, .height = 1, .fx = 1, .fy = 1},
                       .objects = view.objects,
                       .cut_outs = view.cut_outs});
}

// Makes the axes square and of unit length, keeping the direction of view and as much of down as
// fits. Returns whether that took out more than a uniform scale and the rounding of typed numbers.
absl::StatusOr<bool> SquareAxes(Mat3d& rotation) {
  constexpr double kLeastVolume = 0.1;  // Between the three axes; a rotation's is 1.
  const double scale = Length(rotation.Column(2));
  const Vec3d x = rotation.Column(0) / scale, y = rotation.Column(1) / scale;
  const Vec3d forward = rotation.Column(2) / scale;
  const double volume = Dot(Normalize(x), Cross(Normalize(y), forward));
  if (volume < -kLeastVolume) {
    return absl::InvalidArgumentError("its rotation is a mirror image; negate one axis");
  }
  const Vec3d right = Normalize(Cross(y, forward)), down = Cross(forward, right);
  rotation = Mat3d{{right, down, forward}}.Transposed();
  if (!(volume > kLeastVolume && std::fabs(Determinant(rotation) - 1) < 1e-9)) {
    return absl::InvalidArgumentError("its rotation has an axis that is zero or along another");
  }
  return Length(x - right) + Length(y - down) > 0.05;
}

// Fit for a file's name on any system, and for a line of output.
std::string SafeName(const std::string& wanted, size_t index) {
  constexpr size_t kMaxBytes = 200;
  std::string name = ValidUtf8(wanted);
  if (name.size() > kMaxBytes) name = ValidUtf8(name.substr(0, kMaxBytes));
  for (char& c : name) {
    if (absl::ascii_iscntrl(c) || std::strchr("/\\:*?\"<>|", c) != nullptr) c = '_';
  }
  if (name.starts_with('.') || name.starts_with('-')) name[0] = '_';
  return name.empty() ? absl::StrFormat("%05d", index) : name;
}

// The first to want a name gets it; the others get it with a number. Returns how many those are.
size_t MakeNamesUnique(std::vector<NamedCamera>& cameras) {
  std::set<std::string> taken;
  std::vector<std::string*> repeated;
  for (NamedCamera& view : cameras) {
    if (!taken.insert(absl::AsciiStrToLower(view.name)).second) repeated.push_back(&view.name);
  }
  std::map<std::string, int> repeats;
  for (std::string* name : repeated) {
    const std::string lower = absl::AsciiStrToLower(*name);
    std::string suffix;
    do {
      suffix = absl::StrCat("_", ++repeats[lower] + 1);
    } while (!taken.insert(lower + suffix).second);
    *name += suffix;
  }
  return repeated.size();
}

absl::StatusOr<CameraSet> LoadCameraFile(const Input& input) {
  ASSIGN_OR_RETURN(RawCameras raw, ReadCameraFile(input));
  if (raw.cameras.empty()) return absl::InvalidArgumentError("holds no cameras");
  size_t skewed = 0;
  for (size_t i = 0; i < raw.cameras.size(); ++i) {
    std::string& name = raw.cameras[i].name;
    Camera& camera = raw.cameras[i].camera;
    const std::string place = absl::StrCat("camera ", i, ", ", Quoted(name));
    // Some tools pad the terms with zeros, past as many as the model takes.
    std::vector<double>& terms = camera.optics.terms;
    while (terms.size() > InfoOf(camera.optics.model).terms && terms.back() == 0) terms.pop_back();
    RETURN_IF_ERROR(Annotate(CheckCamera(camera), place));
    RETURN_IF_ERROR(Annotate(CheckObjects(raw.cameras[i]), place));
    const absl::StatusOr<bool> was_skewed = SquareAxes(camera.rotation);
    RETURN_IF_ERROR(Annotate(was_skewed.status(), place));
    skewed += *was_skewed;
    if (camera.end) {
      RETURN_IF_ERROR(Annotate(SquareAxes(camera.end->rotation).status(), place + ", at its end"));
    }
    // A perspective model whose terms are all 0 is sent as the pinhole that it is.
    if (Lens<float>(camera).kind() == Lens<float>::Kind::kPinhole) camera.optics = {};
    name = SafeName(name, i);
  }
  if (skewed > 0) {
    raw.warnings.push_back(absl::StrCat("the matrices of ", skewed, " of ", raw.cameras.size(),
                                        " views are skewed or stretched; each is drawn along its "
                                        "own direction of view, with its axes made square"));
  }
  if (const size_t repeated = MakeNamesUnique(raw.cameras); repeated > 0) {
    raw.warnings.push_back(absl::StrCat("names are repeated, so ", repeated, " of ",
                                        raw.cameras.size(),
                                        " views have a number added to theirs"));
  }
  for (std::string& warning : raw.warnings) warning.insert(0, input.path().string() + ": ");
  return CameraSet{std::move(raw.cameras), std::move(raw.warnings)};
}

}  // namespace

absl::StatusOr<CameraSet> LoadCameras(const fs::path& path) {
  ASSIGN_OR_RETURN(const fs::path file, FindCameraFile(path));
  ASSIGN_OR_RETURN(const Input input, Input::Open(file));
  absl::StatusOr<CameraSet> cameras = LoadCameraFile(input);
  RETURN_IF_ERROR(Annotate(cameras.status(), file));
  return cameras;
}

}  // namespace splatd
