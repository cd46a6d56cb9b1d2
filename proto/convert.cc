#include "proto/convert.h"

#include <algorithm>
#include <cstdint>

namespace splatd {
namespace {

static_assert(static_cast<int>(Display::kColor) == v1::DISPLAY_COLOR &&
              static_cast<int>(Display::kDepth) == v1::DISPLAY_DEPTH &&
              static_cast<int>(Display::kDetail) == v1::DISPLAY_DETAIL);

static_assert(static_cast<int>(LensModel::kLidar) == v1::LENS_MODEL_LIDAR &&
              kLensModels.size() == v1::LensModel_ARRAYSIZE);

int Pixels(uint32_t count) { return static_cast<int>(std::min(count, 1u << 29)); }

// The next four are for messages that have fields of the same names.
void SetPose(const auto& pose, auto& message) {
  *message.mutable_position() = ToProto(pose.position);
  for (int i = 0; i < 9; ++i) message.add_rotation(pose.rotation.rows[i / 3][i % 3]);
}

absl::Status ReadPose(const auto& message, const char* prefix, auto& pose) {
  if (message.rotation_size() != 0 && message.rotation_size() != 9) {
    return absl::InvalidArgumentError(absl::StrCat(prefix, "rotation has ", message.rotation_size(),
                                                   " numbers; it takes 9, row by row"));
  }
  pose.position = FromProto(message.position());
  for (int i = 0; i < message.rotation_size(); ++i) {
    pose.rotation.rows[i / 3][i % 3] = message.rotation(i);
  }
  return absl::OkStatus();
}

void SetIntrinsics(const Camera& camera, auto& message) {
  message.set_fx(camera.fx);
  message.set_fy(camera.fy);
  message.set_cx(camera.cx);
  message.set_cy(camera.cy);
}

void ReadIntrinsics(const auto& message, Camera& camera) {
  camera.fx = message.fx();
  camera.fy = message.fy();
  camera.cx = message.cx();
  camera.cy = message.cy();
}

absl::Status ReadLens(const v1::Lens& lens, Camera& camera) {
  if (!v1::LensModel_IsValid(lens.model())) {
    return absl::InvalidArgumentError(
        absl::StrCat("camera.lens.model ", lens.model(), " is not known"));
  }
  camera.optics = {static_cast<LensModel>(lens.model()),
                   {lens.terms().begin(), lens.terms().end()},
                   lens.field_of_view(),
                   {lens.beams().begin(), lens.beams().end()}};
  ReadIntrinsics(lens, camera);
  if (camera.optics.panoramic() && camera.fx == 0 && camera.fy == 0 && camera.cx == 0 &&
      camera.cy == 0) {
    CoverAllAround(camera);
  }
  if (camera.optics.model != LensModel::kLidar) return absl::OkStatus();
  if (camera.fy == 0) camera.fy = camera.fx;
  if (lens.beams_size() == camera.height) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "camera.lens.beams has ", lens.beams_size(), " elevations, and the camera's height is ",
      camera.height, "; a lidar has a row for each beam"));
}

absl::Status ReadCutOuts(const google::protobuf::RepeatedPtrField<v1::CutOut>& messages,
                         std::vector<CutOut>& cut_outs) {
  cut_outs.resize(messages.size());
  for (int i = 0; i < messages.size(); ++i) {
    cut_outs[i] = {.size = FromProto(messages[i].size()), .outside = messages[i].outside()};
    const absl::Status status = ReadPose(messages[i], "", cut_outs[i]);
    if (!status.ok()) return Annotate(status, absl::StrCat("cut_outs[", i, "]"));
  }
  return absl::OkStatus();
}

absl::Status ReadObject(const v1::Object& message, Object& object) {
  object.scene = message.scene();
  object.id = message.id();
  if (message.has_scale()) object.placement.scale = message.scale();
  RETURN_IF_ERROR(ReadPose(message, "", object.placement));
  return ReadCutOuts(message.cut_outs(), object.cut_outs);
}

}  // namespace

v1::Vec3 ToProto(const Vec3d& vector) {
  v1::Vec3 out;
  out.set_x(vector.x);
  out.set_y(vector.y);
  out.set_z(vector.z);
  return out;
}

v1::Box ToProto(const Boxd& box) {
  v1::Box out;
  *out.mutable_min() = ToProto(box.min);
  *out.mutable_max() = ToProto(box.max);
  return out;
}

v1::Rect ToProto(const Rect& rect) {
  v1::Rect out;
  out.set_x(rect.x);
  out.set_y(rect.y);
  out.set_width(rect.width);
  out.set_height(rect.height);
  return out;
}

v1::Camera ToProto(const Camera& camera) {
  v1::Camera out;
  out.set_width(camera.width);
  out.set_height(camera.height);
  SetPose(camera, out);
  if (camera.end) SetPose(*camera.end, *out.mutable_end());
  const Optics& optics = camera.optics;
  if (optics == Optics()) {
    SetIntrinsics(camera, *out.mutable_pinhole());
    return out;
  }
  v1::Lens& lens = *out.mutable_lens();
  SetIntrinsics(camera, lens);
  lens.set_model(static_cast<v1::LensModel>(optics.model));
  lens.mutable_terms()->Assign(optics.terms.begin(), optics.terms.end());
  lens.set_field_of_view(optics.field_of_view);
  lens.mutable_beams()->Assign(optics.beams.begin(), optics.beams.end());
  return out;
}

v1::CutOut ToProto(const CutOut& cut_out) {
  v1::CutOut out;
  SetPose(cut_out, out);
  *out.mutable_size() = ToProto(cut_out.size);
  out.set_outside(cut_out.outside);
  return out;
}

v1::Object ToProto(const Object& object) {
  v1::Object out;
  out.set_scene(object.scene);
  out.set_id(object.id);
  SetPose(object.placement, out);
  out.set_scale(object.placement.scale);
  for (const CutOut& cut_out : object.cut_outs) *out.add_cut_outs() = ToProto(cut_out);
  return out;
}

v1::View ToProto(const View& view) {
  v1::View out;
  *out.mutable_camera() = ToProto(view.camera);
  out.set_tau(view.tau);
  out.set_morph(view.morph);
  out.set_near_plane(view.near);
  out.set_far_plane(view.far);
  out.mutable_background()->set_red(view.background.x);
  out.mutable_background()->set_green(view.background.y);
  out.mutable_background()->set_blue(view.background.z);
  out.set_display(static_cast<v1::Display>(view.display));
  out.set_samples(view.samples);
  for (const Object& object : view.objects) *out.add_objects() = ToProto(object);
  for (const CutOut& cut_out : view.cut_outs) *out.add_cut_outs() = ToProto(cut_out);
  return out;
}

Vec3d FromProto(const v1::Vec3& vector) { return {vector.x(), vector.y(), vector.z()}; }

Boxd FromProto(const v1::Box& box) { return {FromProto(box.min()), FromProto(box.max())}; }

Rect FromProto(const v1::Rect& rect) {
  return {Pixels(rect.x()), Pixels(rect.y()), Pixels(rect.width()), Pixels(rect.height())};
}

absl::StatusOr<Camera> FromProto(const v1::Camera& camera) {
  Camera out = {.width = Pixels(camera.width()), .height = Pixels(camera.height())};
  if (camera.has_pinhole()) {
    ReadIntrinsics(camera.pinhole(), out);
  } else if (camera.has_lens()) {
    RETURN_IF_ERROR(ReadLens(camera.lens(), out));
  } else {
    return absl::InvalidArgumentError(
        "the camera has no focal length; set camera.pinhole's fx, fy, cx and cy, or camera.lens");
  }
  RETURN_IF_ERROR(ReadPose(camera, "camera.", out));
  if (camera.has_end()) RETURN_IF_ERROR(ReadPose(camera.end(), "camera.end.", out.end.emplace()));
  return out;
}

absl::StatusOr<std::vector<Object>> FromProto(
    const google::protobuf::RepeatedPtrField<v1::Object>& objects) {
  std::vector<Object> out(objects.size());
  for (int i = 0; i < objects.size(); ++i) {
    const absl::Status status = ReadObject(objects[i], out[i]);
    if (!status.ok()) return Annotate(status, absl::StrCat("objects[", i, "]"));
  }
  return out;
}

absl::StatusOr<View> FromProto(const v1::View& view, const View& defaults) {
  if (!v1::Display_IsValid(view.display())) {
    return absl::InvalidArgumentError(absl::StrCat("display ", view.display(), " is not known"));
  }
  View out = defaults;
  if (view.has_camera()) {
    ASSIGN_OR_RETURN(out.camera, FromProto(view.camera()));
  }
  if (view.has_tau()) out.tau = view.tau();
  if (view.has_morph()) out.morph = view.morph();
  if (view.has_near_plane()) out.near = view.near_plane();
  if (view.has_far_plane()) out.far = view.far_plane();
  if (view.has_background()) {
    out.background = {view.background().red(), view.background().green(), view.background().blue()};
  }
  if (view.samples() != 0) out.samples = Pixels(view.samples());
  out.display = static_cast<Display>(view.display());
  if (view.objects_size() > 0) {
    ASSIGN_OR_RETURN(out.objects, FromProto(view.objects()));
  }
  if (view.cut_outs_size() > 0) RETURN_IF_ERROR(ReadCutOuts(view.cut_outs(), out.cut_outs));
  return out;
}

}  // namespace splatd
