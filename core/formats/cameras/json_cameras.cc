// Inria's cameras.json, and nerfstudio's transforms.json and camera_path.json.

#include <absl/strings/ascii.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <array>
#include <numbers>
#include <set>

#include "core/formats/cameras/formats.h"
#include "core/formats/io/affine.h"
#include "core/formats/io/json.h"

namespace splatd {
namespace {

// Of the synthetic NeRF scenes, whose files state no size.
constexpr int kBlenderImageSide = 800;
// The name of each camera model that is a pinhole or a fisheye has one of these.
constexpr std::array kPerspectiveWords = {"pinhole", "perspective", "radial",
                                          "opencv",  "fisheye",     "fov"};

// From a camera-to-world matrix whose camera axes are right, up, back.
void SetPoseFromRub(const Affine& pose, Camera& camera) {
  camera.position = pose.translation;
  camera.rotation = pose.linear * Diagonal({1, -1, -1});
}

// One of a few known words, in lower case.
std::string Keyword(const Json& value, const std::string& if_absent) {
  return absl::AsciiStrToLower(absl::StripAsciiWhitespace(value.String(if_absent)));
}

double FocalLength(int pixels, double angle) { return pixels / (2 * std::tan(angle / 2)); }

std::optional<double> NumberWithin(const Json& value, double least, double most) {
  if (!value.present()) return std::nullopt;
  if (!(value.Number() >= least && value.Number() <= most)) {
    value.Refuse(absl::StrCat("should be within ", least, " to ", most)).IgnoreError();
  }
  return value.Number();
}

std::vector<double> Numbers(const Json& list) {
  std::vector<double> numbers;
  for (const Json& item : list.Items()) numbers.push_back(item.Number());
  return numbers;
}

void ReadPose(const Json& object, auto& pose) {
  pose.position = object["position"].Vector();
  pose.rotation = object["rotation"].Matrix3();
}

// The "lens" of a view in a cameras.json, which has the fields of the protocol's Lens.
Optics ReadOptics(const Json& lens) {
  if (!lens.present()) return {};
  lens.AllowKeys({"model", "terms", "field_of_view", "beams"});
  const std::string name =
      absl::AsciiStrToLower(absl::StripAsciiWhitespace(lens["model"].String()));
  const auto* const model = std::ranges::find(kLensModels, name, &LensModelInfo::name);
  if (model == kLensModels.end()) {
    const auto name_of = [](std::string* out, const LensModelInfo& info) { *out += info.name; };
    lens["model"]
        .Refuse(absl::StrCat("is ", Quoted(name), ", but should be one of ",
                             absl::StrJoin(kLensModels, ", ", name_of)))
        .IgnoreError();
    return {};
  }
  const std::vector<double> beams = Numbers(lens["beams"]);
  return {static_cast<LensModel>(model - kLensModels.begin()),
          Numbers(lens["terms"]),
          lens["field_of_view"].Number(0),
          {beams.begin(), beams.end()}};
}

RawCameras ReadInria(const Json& list) {
  RawCameras raw;
  for (const Json& view : list.Items()) {
    Camera camera = {.optics = ReadOptics(view["lens"])};
    const bool lidar = camera.optics.model == LensModel::kLidar;
    const double beams = Max<size_t>(1, camera.optics.beams.size());
    camera.width = ImageSide(view["width"].Number());
    camera.height = ImageSide(lidar ? view["height"].Number(beams) : view["height"].Number());
    if (lidar && camera.height != beams) {
      view["height"].Refuse("should be the number of the lidar's beams, or left out").IgnoreError();
    }
    CoverAllAround(camera);
    const bool panoramic = camera.optics.panoramic();
    camera.fx = panoramic ? view["fx"].Number(camera.fx) : view["fx"].Number();
    camera.fy = panoramic ? view["fy"].Number(camera.fy) : view["fy"].Number();
    camera.cx = view["cx"].Number(camera.cx);
    camera.cy = view["cy"].Number(camera.cy);
    ReadPose(view, camera);
    if (view["end"].present()) ReadPose(view["end"], camera.end.emplace());
    raw.cameras.push_back(
        {view["img_name"].String(""), camera, NumberWithin(view["near_plane"], 0, 1e30),
         NumberWithin(view["tau"], 0, 1000), NumberWithin(view["seconds"], 0.1, 3600),
         ReadObjects(view["objects"]), ReadCutOuts(view["cut_outs"])});
    if (!list.status().ok()) break;
  }
  return raw;
}

absl::StatusOr<RawCameras> ReadCameraPath(const Json& file) {
  RawCameras raw;
  Camera camera;
  if (const std::string type = Keyword(file["camera_type"], "perspective"); type == "fisheye") {
    camera.optics.model = LensModel::kFisheye;
  } else if (type == "equirectangular") {
    camera.optics.model = LensModel::kEquirectangular;
  } else if (type != "perspective") {
    return file["camera_type"].Refuse(
        "is " + Quoted(type) + ", but splatd draws perspective, fisheye and equirectangular");
  }
  camera.width = ImageSide(file["render_width"].Number());
  camera.height = ImageSide(file["render_height"].Number());
  CoverAllAround(camera);
  for (const Json& frame : file["camera_path"].Items()) {
    if (!camera.optics.panoramic()) {  // nerfstudio gives a fisheye a pinhole's focal length.
      const double degrees = frame["fov"].Number();
      if (!(degrees > 0 && degrees < 180)) return frame["fov"].Refuse("should be within 0 to 180");
      camera.fx = camera.fy = FocalLength(camera.height, degrees * std::numbers::pi / 180);
    }
    SetPoseFromRub(Affine::FromRows(frame["camera_to_world"].Matrix(4)), camera);
    raw.cameras.push_back({absl::StrFormat("%05d", raw.cameras.size()), camera});
  }
  return raw;
}

// Whether `to_trained` turns the frames' mean up direction to +Z and brings their mean position to
// the origin, as nerfstudio does by default. It also scales them to lie within 1 of there.
bool Levels(const Affine& to_trained, const Json& file) {
  Vec3d up = {0, 0, 0}, position = {0, 0, 0};
  for (const Json& frame : file["frames"].Items()) {
    const Affine pose = to_trained * Affine::FromRows(frame["transform_matrix"].Matrix(4));
    up += pose.linear.Column(1);
    position += pose.translation / file["frames"].size();
  }
  return Normalize(up).z > 0.999 && Length(position) < 0.01;
}

// From the file's poses to the trained world. nerfstudio's record starts from the first
// coordinates, which the poses have already left by their `applied_transform` and `applied_scale`.
Affine ToTrainedWorld(const Json& file, const std::filesystem::path& folder, const Affine& record) {
  // The record's scale has this one as a factor, and it comes last.
  const double unscale = 1 / file["applied_scale"].Number(1);
  const Affine to_trained = Affine{Diagonal({unscale, unscale, unscale})} * record;
  if (file["applied_transform"].present()) {
    return to_trained * Inverse(Affine::FromRows(file["applied_transform"].Matrix(4)));
  }
  // Files from before that key had this applied unsaid. Runs since 2024 count it in their record
  // if the COLMAP model is there, and earlier runs do not, so the poses are asked first.
  const Affine swapped = to_trained * Affine{{{{0, 1, 0}, {1, 0, 0}, {0, 0, -1}}}};
  const bool as_is_levels = Levels(to_trained, file);
  if (as_is_levels != Levels(swapped, file)) return as_is_levels ? to_trained : swapped;
  std::error_code ignored;
  return exists(folder / "colmap/sparse/0", ignored) ? swapped : to_trained;
}

// nerfstudio's models, and those of the tools that write its format. `field` looks a key up.
Optics ReadFrameOptics(const auto& field) {
  const std::string model = Keyword(field("camera_model"), "pinhole");
  const auto mentions = [&](const char* word) { return model.find(word) != std::string::npos; };
  if (model == "equirectangular") return {LensModel::kEquirectangular};
  if (model == "orthophoto") return {LensModel::kOrthographic};
  if (std::ranges::none_of(kPerspectiveWords, mentions)) {
    field("camera_model")
        .Refuse("is " + Quoted(model) +
                ", but splatd draws perspective, fisheye, equirectangular and orthophoto")
        .IgnoreError();
  }
  std::vector<double> terms = Numbers(field("distortion_params"));
  if (mentions("fisheye624")) return Fisheye624(terms);
  if (terms.empty()) {
    for (const char* key : {"k1", "k2", "k3", "k4", "p1", "p2"}) {
      terms.push_back(field(key).Number(0));
    }
  }
  if (!mentions("fisheye") && !field("is_fisheye").Bool(false)) {
    return {LensModel::kPolynomial, terms};
  }
  terms.resize(std::max<size_t>(terms.size(), 6));
  std::swap_ranges(&terms[2], &terms[4], &terms[4]);
  return {LensModel::kThinPrismFisheye, terms};
}

// A frame's own keys take the place of the file's.
void ReadLens(const Json& frame, const Json& file, Camera& camera) {
  const auto field = [&](const char* key) { return frame[key].Or(file[key]); };
  camera.optics = ReadFrameOptics(field);
  const bool sized = field("w").present() || field("h").present();
  camera.width = sized ? ImageSide(field("w").Number()) : kBlenderImageSide;
  camera.height = sized ? ImageSide(field("h").Number()) : kBlenderImageSide;
  if (camera.optics.panoramic() && !field("fl_x").present()) return CoverAllAround(camera);
  const auto focal = [&](const char* length, const char* angle, int pixels) {
    if (field(length).present() || !field(angle).present()) return field(length).Number();
    const double radians = field(angle).Number();
    if (!(radians > 0 && radians < std::numbers::pi)) {
      field(angle).Refuse("should be in radians, within 0 to pi").IgnoreError();
    }
    return FocalLength(pixels, radians);
  };
  camera.fx = focal("fl_x", "camera_angle_x", camera.width);
  camera.fy = field("fl_y").Or(field("camera_angle_y")).present()
                  ? focal("fl_y", "camera_angle_y", camera.height)
                  : camera.fx;
  camera.cx = field("cx").Number(camera.width / 2.0);
  camera.cy = field("cy").Number(camera.height / 2.0);
  if (camera.optics.panoramic()) {  // nerfstudio's focal lengths for it are for half a turn.
    camera.fx /= std::numbers::pi;
    camera.fy /= std::numbers::pi;
  }
}

absl::StatusOr<RawCameras> ReadTransforms(const Json& file, const std::filesystem::path& folder) {
  RawCameras raw;
  Affine to_scene;
  ASSIGN_OR_RETURN(const std::optional<Affine> record, ReadTrainedWorld(folder));
  if (record) {
    to_scene = ToTrainedWorld(file, folder, *record);
  } else if (std::error_code ignored;
             file["applied_transform"].Or(file["applied_scale"]).present() ||
             exists(folder / "colmap/sparse/0", ignored)) {
    raw.warnings.emplace_back(
        "nerfstudio moves and scales the world as it trains; if these views miss the scene, copy "
        "the run's dataparser_transforms.json beside this file");
  }
  if (!file["frames"].At(0)["w"].Or(file["w"]).present()) {
    raw.warnings.push_back(
        absl::StrFormat("no image size is given, so it is taken to be %1$dx%1$d; add \"w\" and "
                        "\"h\" to the file for another",
                        kBlenderImageSide));
  }
  std::set<std::filesystem::path> folders;
  for (const Json& frame : file["frames"].Items()) {
    Camera camera;
    ReadLens(frame, file, camera);
    SetPoseFromRub(to_scene * Affine::FromRows(frame["transform_matrix"].Matrix(4)), camera);
    if (camera.optics.model == LensModel::kOrthographic) {  // Its focal lengths are for a length.
      const double scale = Length(camera.rotation.Column(2));
      camera.fx /= scale;
      camera.fy /= scale;
    }
    raw.cameras.push_back({PhotographName(frame["file_path"].String("")), camera});
    folders.insert(std::filesystem::path(raw.cameras.back().name).parent_path());
    RETURN_IF_ERROR(file.status());
  }
  if (folders.size() == 1) {  // Then the folder tells no view from another.
    for (NamedCamera& view : raw.cameras) view.name = std::filesystem::path(view.name).filename();
  }
  return raw;
}

absl::StatusOr<RawCameras> ReadAnyJsonCameras(const Json& file, const Input& input) {
  if (file.is_array()) return ReadInria(file);
  if (file["camera_path"].present()) return ReadCameraPath(file);
  if (file["frames"].present()) return ReadTransforms(file, input.path().parent_path());
  return absl::InvalidArgumentError(
      "holds no cameras: expected a list (Inria's cameras.json), \"frames\" (transforms.json) or "
      "\"camera_path\" (camera_path.json)");
}

}  // namespace

absl::StatusOr<std::optional<Affine>> ReadTrainedWorld(const std::filesystem::path& folder) {
  constexpr char kName[] = "dataparser_transforms.json";
  const absl::StatusOr<Input> input = Input::Open(folder / kName);
  if (!input.ok()) return std::nullopt;
  const absl::StatusOr<Json> record = Json::Parse(*input);
  RETURN_IF_ERROR(Annotate(record.status(), kName));
  const double scale = (*record)["scale"].Number();
  const Affine transform = Affine::FromRows((*record)["transform"].Matrix(4));
  RETURN_IF_ERROR(Annotate(record->status(), kName));
  return Affine{Diagonal({scale, scale, scale})} * transform;
}

absl::StatusOr<RawCameras> ReadJsonCameras(const Input& input) {
  ASSIGN_OR_RETURN(const Json file, Json::Parse(input));
  ASSIGN_OR_RETURN(RawCameras raw, ReadAnyJsonCameras(file, input));
  RETURN_IF_ERROR(file.status());
  return raw;
}

}  // namespace splatd
