#include "proto/convert.h"

#include <algorithm>
#include <cstdint>

namespace splatd {
namespace {

static_assert(static_cast<int>(Display::kColor) == v1::DISPLAY_COLOR &&
              static_cast<int>(Display::kDepth) == v1::DISPLAY_DEPTH &&
              static_cast<int>(Display::kDetail) == v1::DISPLAY_DETAIL);

int Pixels(uint32_t count) { return static_cast<int>(std::min(count, 1u << 29)); }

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
  *out.mutable_position() = ToProto(camera.position);
  for (int i = 0; i < 9; ++i) out.add_rotation(camera.rotation.rows[i / 3][i % 3]);
  v1::Pinhole& pinhole = *out.mutable_pinhole();
  pinhole.set_fx(camera.fx);
  pinhole.set_fy(camera.fy);
  pinhole.set_cx(camera.cx);
  pinhole.set_cy(camera.cy);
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
  return out;
}

Vec3d FromProto(const v1::Vec3& vector) { return {vector.x(), vector.y(), vector.z()}; }

Boxd FromProto(const v1::Box& box) { return {FromProto(box.min()), FromProto(box.max())}; }

Rect FromProto(const v1::Rect& rect) {
  return {Pixels(rect.x()), Pixels(rect.y()), Pixels(rect.width()), Pixels(rect.height())};
}

absl::StatusOr<Camera> FromProto(const v1::Camera& camera) {
  if (!camera.has_pinhole()) {
    return absl::InvalidArgumentError(
        "the camera has no focal length; set camera.pinhole's fx, fy, cx and cy");
  }
  if (camera.rotation_size() != 0 && camera.rotation_size() != 9) {
    return absl::InvalidArgumentError(absl::StrCat("camera.rotation has ", camera.rotation_size(),
                                                   " numbers; it takes 9, row by row"));
  }
  Camera out = {.width = Pixels(camera.width()),
                .height = Pixels(camera.height()),
                .fx = camera.pinhole().fx(),
                .fy = camera.pinhole().fy(),
                .cx = camera.pinhole().cx(),
                .cy = camera.pinhole().cy(),
                .position = FromProto(camera.position())};
  for (int i = 0; i < camera.rotation_size(); ++i) {
    out.rotation.rows[i / 3][i % 3] = camera.rotation(i);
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
  out.display = static_cast<Display>(view.display());
  return out;
}

}  // namespace splatd
