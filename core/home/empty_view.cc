#include "core/home/empty_view.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <array>

namespace splatd {
namespace {

std::string WhySceneIsUnseen(const View& view, const Boxd& bulk) {
  const Camera& camera = view.camera;
  std::array<Vec3d, 8> corners;  // In the camera's axes.
  Boxd seen;
  for (int i = 0; i < 8; ++i) {
    const Vec3d corner = {(i & 1 ? bulk.max : bulk.min).x, (i & 2 ? bulk.max : bulk.min).y,
                          (i & 4 ? bulk.max : bulk.min).z};
    corners[i] = camera.rotation.Transposed() * (corner - camera.position);
    seen.Add(corners[i]);
  }
  const auto all_beyond = [&](Vec3d side) {
    return std::ranges::all_of(corners, [&](Vec3d corner) { return Dot(side, corner) < 0; });
  };
  const auto text = [](Vec3d p) { return absl::StrFormat("(%.7g, %.7g, %.7g)", p.x, p.y, p.z); };
  const std::string places =
      absl::StrFormat("the camera is at %s, and the scene is %.3g across, around %s",
                      text(camera.position), Length(bulk.size()), text(bulk.center()));

  if (camera.optics.model != LensModel::kPinhole) {
    return absl::StrFormat(
        "no splat is in the lens's field, between the near plane at %g and the far one at %g: %s",
        view.near, view.far, places);
  }
  if (seen.max.z <= 0) {
    return absl::StrCat("the scene is behind the camera, which looks along its own +Z: ", places);
  }
  if (all_beyond({camera.fx, 0, camera.cx}) ||
      all_beyond({-camera.fx, 0, camera.width - camera.cx}) ||
      all_beyond({0, camera.fy, camera.cy}) ||
      all_beyond({0, -camera.fy, camera.height - camera.cy})) {
    return absl::StrCat("the scene is outside the view: ", places,
                        "; a converter or a trainer may have moved it from its cameras");
  }
  if (seen.max.z <= view.near) {
    return absl::StrFormat(
        "the scene ends %.3g from the camera, short of the near plane at %g; give a nearer one",
        seen.max.z, view.near);
  }
  if (seen.min.z > view.far) {
    return absl::StrFormat(
        "the scene begins %.3g from the camera, beyond the far plane at %g; give a farther one",
        seen.min.z, view.far);
  }
  return absl::StrFormat(
      "the view passes between the splats, or they are too small, or nearer than the near plane at "
      "%g: %s",
      view.near, places);
}

}  // namespace

std::string WhyEmpty(const View& view, const Boxd& bulk) {
  std::string reason = WhySceneIsUnseen(view, bulk);
  if (!view.cut_outs.empty()) reason.insert(0, "the cut-outs hide all that is in view, or ");
  if (!view.objects.empty()) reason += "; and no object is in view either";
  return reason;
}

}  // namespace splatd
