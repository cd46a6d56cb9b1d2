#include "core/render/draw_setup.h"

#include <algorithm>
#include <cmath>

namespace splatd {
namespace {

// The Jacobian is taken no further outside the image than this share of its size, as in gsplat.
constexpr double kJacobianMargin = 0.15;
// How far the pixel filter alone carries a splat, in pixels: kMaxReach * sqrt(0.3), rounded up.
constexpr double kFilterReach = 3;

struct Slopes {
  double min_x, max_x, min_y, max_y;
};

Slopes JacobianLimits(const Camera& c) {
  return {(-kJacobianMargin * c.width - c.cx) / c.fx,
          ((1 + kJacobianMargin) * c.width - c.cx) / c.fx,
          (-kJacobianMargin * c.height - c.cy) / c.fy,
          ((1 + kJacobianMargin) * c.height - c.cy) / c.fy};
}

}  // namespace

Viewpoint ViewpointOf(const View& view, const Rect& rect) {
  const Camera& c = view.camera;
  const Vec3d right = c.rotation.Column(0), down = c.rotation.Column(1),
              forward = c.rotation.Column(2);
  const auto across = [&](double x) { return (right - forward * ((x - c.cx) / c.fx)).As<float>(); };
  const auto along = [&](double y) { return (down - forward * ((y - c.cy) / c.fy)).As<float>(); };
  const Slopes limits = JacobianLimits(c);
  const double steepest = std::max({-limits.min_x, limits.max_x, -limits.min_y, limits.max_y});
  return {.position = c.position,
          .forward = forward.As<float>(),
          .sides = {across(rect.x - kFilterReach), -across(rect.right() + kFilterReach),
                    along(rect.y - kFilterReach), -along(rect.bottom() + kFilterReach)},
          .reach = static_cast<float>(1.01 * kMaxReach * std::hypot(1, steepest)),
          .near = view.near,
          .far = std::min(view.far, kMaxDepth),
          .focal = static_cast<float>(std::max(c.fx, c.fy))};
}

DrawParams DrawParamsOf(const View& view, uint32_t scene_id, const SceneInfo& scene,
                        PageFormat format) {
  const Camera& c = view.camera;
  const Rect image = {0, 0, c.width, c.height};
  const Viewpoint viewpoint = ViewpointOf(view, image);
  const Slopes limits = JacobianLimits(c);

  // The depth display spans the scene's bulk.
  const double radius = Length(scene.bulk.size()) / 2;
  const double distance = Length(scene.bulk.center() - c.position);
  const double ramp_end = std::log2(std::max<double>(distance + radius, 2 * view.near));
  const double ramp_start =
      std::min(ramp_end - 0.1,
               std::max(ramp_end - 6, std::log2(std::max<double>(distance - radius, view.near))));

  return {.viewpoint = viewpoint,
          .region = image,
          .counted = image,
          .to_camera = {{c.rotation.Column(0).As<float>(), c.rotation.Column(1).As<float>(),
                         c.rotation.Column(2).As<float>()}},
          .fx = static_cast<float>(c.fx),
          .fy = static_cast<float>(c.fy),
          .cx = static_cast<float>(c.cx),
          .cy = static_cast<float>(c.cy),
          .min_slope_x = static_cast<float>(limits.min_x),
          .max_slope_x = static_cast<float>(limits.max_x),
          .min_slope_y = static_cast<float>(limits.min_y),
          .max_slope_y = static_cast<float>(limits.max_y),
          .near = viewpoint.near,
          .far = viewpoint.far,
          .tau = view.tau,
          .tau_over_focal = view.tau / viewpoint.focal,
          .morph = view.morph,
          .scene = scene_id,
          .format = format,
          .antialiased = scene.antialiased,
          .display = view.display,
          .ramp_start = static_cast<float>(ramp_start),
          .ramp_scale = static_cast<float>(1 / (ramp_end - ramp_start)),
          .background = view.background};
}

void Narrow(DrawParams& draw, const View& view, const Rect& region, const Slab& slab) {
  const auto depth = [](uint64_t order) {
    return DepthOfKey(std::min<uint32_t>(order >> 32, DepthKey(kMaxDepth)));
  };
  draw.region = region;
  draw.slab = slab;
  draw.viewpoint = ViewpointOf(view, region);
  draw.viewpoint.near = std::max(draw.near, depth(slab.first));
  draw.viewpoint.far = std::min(draw.far, depth(slab.last));
}

}  // namespace splatd
