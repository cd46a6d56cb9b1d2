#include "client/splatctl/camera_json.h"

#include <array>

namespace splatd {
namespace {

void WritePose(const Pose& pose, nlohmann::ordered_json& to) {
  const auto list = [](Vec3d v) { return std::array{v.x, v.y, v.z}; };
  to["position"] = list(pose.position);
  for (const Vec3d& row : pose.rotation.rows) to["rotation"].push_back(list(row));
}

}  // namespace

nlohmann::ordered_json CameraJson(const std::string& name, const Camera& camera) {
  nlohmann::ordered_json view = {
      {"img_name", name}, {"width", camera.width}, {"height", camera.height}, {"fx", camera.fx},
      {"fy", camera.fy},  {"cx", camera.cx},       {"cy", camera.cy}};
  WritePose({camera.position, camera.rotation}, view);
  if (camera.end) WritePose(*camera.end, view["end"]);
  const Optics& optics = camera.optics;
  if (optics == Optics()) return view;
  view["lens"]["model"] = InfoOf(optics.model).name;
  if (!optics.terms.empty()) view["lens"]["terms"] = optics.terms;
  if (optics.field_of_view != 0) view["lens"]["field_of_view"] = optics.field_of_view;
  if (!optics.beams.empty()) view["lens"]["beams"] = optics.beams;
  return view;
}

}  // namespace splatd
