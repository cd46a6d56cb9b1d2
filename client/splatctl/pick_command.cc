// splatctl pick: the points under some pixels, and the length between them.

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <cmath>

#include "client/json/message_json.h"
#include "client/splatctl/commands.h"
#include "client/splatctl/daemon_flags.h"
#include "client/splatctl/view_flags.h"
#include "client/viewer/surface_point.h"
#include "proto/convert.h"

namespace splatd {
namespace {

struct PickFlags {
  DaemonFlags daemon;
  ViewFlags views;
  std::vector<std::pair<double, double>> pixels;
  bool json = false;
};

absl::StatusOr<v1::PickResponse> PickAt(const client::Client& client, v1::PickRequest request,
                                        double x, double y) {
  ASSIGN_OR_RETURN(Camera camera, FromProto(request.view().camera()));
  if (!(x >= 0 && y >= 0 && x < camera.width && y < camera.height)) {
    return absl::InvalidArgumentError(absl::StrFormat("%g,%g is not inside the view of %dx%d", x, y,
                                                      camera.width, camera.height));
  }
  request.set_x(static_cast<uint32_t>(x));
  request.set_y(static_cast<uint32_t>(y));
  // The lens shifts by the fraction, so that the ray goes between pixels' centres.
  camera.cx -= x - request.x();
  camera.cy -= y - request.y();
  *request.mutable_view()->mutable_camera() = ToProto(camera);
  ASSIGN_OR_RETURN(v1::PickResponse response, viewer::PickSurface(client, request));
  if (!response.hit()) return absl::NotFoundError(absl::StrFormat("nothing is at %g,%g", x, y));
  return response;
}

std::string Describe(double x, double y, const v1::PickResponse& response) {
  const v1::Vec3& point = response.point();
  return absl::StrFormat("%g,%g is at %.10g, %.10g, %.10g, at a depth of %.6g%s", x, y, point.x(),
                         point.y(), point.z(), response.depth(),
                         response.id() == 0 ? "" : absl::StrCat(", on object ", response.id()));
}

absl::Status RunPick(const PickFlags& flags) {
  ASSIGN_OR_RETURN(const client::Client client, flags.daemon.Connect());
  ASSIGN_OR_RETURN(const v1::Scene scene, FindScene(client, flags.views.scene));
  ASSIGN_OR_RETURN(std::vector<NamedCamera> cameras, flags.views.CamerasOrHome(scene));
  cameras.front().tau = 0;  // Merged nodes lie off the surface.
  v1::PickRequest request;
  request.set_scene(scene.name());
  *request.mutable_view() = flags.views.ViewThrough(cameras.front());

  std::vector<std::string> lines;
  double length = 0;
  Vec3d last = {0, 0, 0};
  for (const auto& [x, y] : flags.pixels) {
    ASSIGN_OR_RETURN(const v1::PickResponse response, PickAt(client, request, x, y));
    const Vec3d point = FromProto(response.point());
    if (!lines.empty()) length += Length(point - last);
    last = point;
    lines.push_back(flags.json ? MessageToJson(response) : Describe(x, y, response));
  }
  if (flags.json) {
    absl::PrintF("{\"points\":[%s],\"length\":%.10g}\n", absl::StrJoin(lines, ","), length);
    return absl::OkStatus();
  }
  if (lines.size() > 1) lines.push_back(absl::StrFormat("Length: %.6g", length));
  absl::PrintF("%s\n", absl::StrJoin(lines, "\n"));
  return absl::OkStatus();
}

}  // namespace

Action DeclarePick(Flags flags) {
  const auto values = std::make_shared<PickFlags>();
  const auto add_pixel = [pixels = &values->pixels](const std::string& text) {
    ASSIGN_OR_RETURN(const std::vector<double> xy, ParseNumbers(text, ", ", 2, "960,540"));
    pixels->emplace_back(xy[0], xy[1]);
    return absl::OkStatus();
  };
  flags.Custom("PIXEL", add_pixel, "X,Y in the home view, or in the first of --cameras")
      .Repeated()
      .Required();
  values->views.DeclareView(flags);
  flags.Switch("--json", &values->json, "Print JSON");
  values->daemon.Declare(flags);
  return [values] { return RunPick(*values); };
}

}  // namespace splatd
