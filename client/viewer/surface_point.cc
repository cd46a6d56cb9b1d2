#include "client/viewer/surface_point.h"

#include <cmath>
#include <optional>

#include "core/math/lens.h"
#include "proto/convert.h"

namespace splatd::viewer {
namespace {

// The patch must span several splats.
constexpr double kPatchRadians = 0.03;
constexpr int kLargestPatchRadius = 96;
// These are shares of the pixel's depth.
constexpr double kSameSurface = 0.2;  // A depth that differs by more is across an edge.
constexpr double kStandOff = 0.1;
constexpr double kLargestCorrection = 0.06;

// The normal, towards the camera and in its axes, of the plane that best fits the depths near
// `depth`. A plane n . p = 1 has inverse depth n . ray, which is linear in n.
std::optional<Vec3d> FitNormal(const client::RenderedView& patch, const Lens<double>& lens,
                               double depth) {
  Vec3d rows[3] = {}, sum = {};
  const Rect& region = patch.region;
  for (int i = 0; i < region.width * region.height; ++i) {
    if (std::fabs(patch.depth[i] / depth - 1) > kSameSurface) continue;
    const int x = region.x + i % region.width, y = region.y + i / region.width;
    const Vec3d ray = lens.OwnRay(x + 0.5, y + 0.5).direction;
    for (int row = 0; row < 3; ++row) rows[row] += ray * ray[row];
    sum += ray * (depth / patch.depth[i]);
  }
  // Cramer's rule, without the determinant, which is positive.
  const Vec3d normal = Cross(rows[1], rows[2]) * sum.x + Cross(rows[2], rows[0]) * sum.y +
                       Cross(rows[0], rows[1]) * sum.z;
  if (!std::isnormal(Length(normal))) return std::nullopt;
  return -Normalize(normal);
}

absl::StatusOr<client::RenderedView> DepthsAround(const client::Client& client,
                                                  const v1::PickRequest& pixel,
                                                  const Camera& camera) {
  const int radius =
      static_cast<int>(Clamp<double>(kPatchRadians * camera.fx, 2, kLargestPatchRadius));
  const int x = static_cast<int>(pixel.x()), y = static_cast<int>(pixel.y());
  v1::RenderRequest request;
  request.set_scene(pixel.scene());
  *request.add_views() = pixel.view();
  request.add_channels(v1::CHANNEL_DEPTH);
  *request.mutable_region() =
      ToProto(Intersect({x - radius, y - radius, 2 * radius + 1, 2 * radius + 1},
                        Rect{0, 0, camera.width, camera.height}));
  client::RenderedView patch;
  RETURN_IF_ERROR(client.Render(request, [&patch](client::RenderedView view) {
    patch = std::move(view);
    return absl::OkStatus();
  }));
  return patch;
}

// From just off the surface, with pixels that cover as much of it as those of `camera` do.
v1::PickRequest HeadOn(v1::PickRequest request, Camera camera, Vec3d point, Vec3d normal,
                       double depth) {
  const Vec3d aside = std::fabs(normal.x) < 0.9 ? Vec3d{1, 0, 0} : Vec3d{0, 1, 0};
  camera.position = point + normal * (kStandOff * depth);
  camera.rotation = LookAt({0, 0, 0}, -normal, aside, 1, 1).rotation;
  camera.fx = camera.fy = camera.fx * kStandOff;
  request.set_x(camera.width / 2);
  request.set_y(camera.height / 2);
  camera.cx = request.x() + 0.5;
  camera.cy = request.y() + 0.5;
  *request.mutable_view()->mutable_camera() = ToProto(camera);
  request.mutable_view()->set_near_plane(kStandOff * depth / 2);
  request.mutable_view()->clear_far_plane();
  return request;
}

}  // namespace

absl::StatusOr<v1::PickResponse> PickSurface(const client::Client& client,
                                             const v1::PickRequest& request) {
  ASSIGN_OR_RETURN(const Camera camera, FromProto(request.view().camera()));
  ASSIGN_OR_RETURN(v1::PickResponse first, client.Pick(request));
  const Lens<double> lens(camera);
  if (!first.hit() || !lens.plain()) return first;
  ASSIGN_OR_RETURN(const client::RenderedView patch, DepthsAround(client, request, camera));
  const std::optional<Vec3d> facing = FitNormal(patch, lens, first.depth());
  if (!facing) return first;

  const Vec3d normal = camera.rotation * *facing;
  ASSIGN_OR_RETURN(
      const v1::PickResponse second,
      client.Pick(HeadOn(request, camera, FromProto(first.point()), normal, first.depth())));
  const Vec3d ray = camera.rotation * lens.OwnRay(request.x() + 0.5, request.y() + 0.5).direction;
  const double depth = Dot(FromProto(second.point()) - camera.position, normal) / Dot(ray, normal);
  // Past an edge, in foliage, or beside another object, the second pick finds something else.
  if (second.hit() && second.id() == first.id() &&
      std::fabs(depth / first.depth() - 1) < kLargestCorrection) {
    first.set_depth(depth);
    first.set_range(depth * Length(ray));
    *first.mutable_point() = ToProto(camera.position + ray * depth);
  }
  return first;
}

}  // namespace splatd::viewer
