#include "core/render/draw_setup.h"
#include "core/math/morph.h"

#include <algorithm>
#include <cmath>

namespace splatd {
namespace {

// A pinhole magnifies what is off its axis, so the pixel filter that scenes are trained with covers
// a smaller angle there. A wide lens does not, and with that filter its edges would be the fatter.
constexpr float kWideFilterVariance = 0.2f;
// A lidar's beams are thin, so its pixel filter is: a seventh of a pixel, as a standard deviation.
constexpr float kLidarFilterVariance = 0.02f;
// The filter carries a splat up to kMaxReach standard deviations across the line of sight. On a
// surface that slopes away by this much, that is so many times as far in depth.
constexpr float kSteepestSlope = 12;
// The depth display covers at most this many doublings of depth, and at least this few.
constexpr double kLongestRamp = 6, kShortestRamp = 0.1;

float WidestFilter(const Lens<float>& lens) {
  return lens.beam_count() > 0 ? kLidarFilterVariance
         : lens.by_range()     ? kWideFilterVariance
                               : kInfinity;
}

void SetScene(DrawParams& draw, const ArenaScene& scene) {
  draw.scene = scene.id;
  draw.format = scene.format;
  draw.antialiased = scene.info.antialiased;
  draw.filter_variance = std::min(scene.info.filter_variance, WidestFilter(draw.lens));
}

}  // namespace

DrawParams DrawParamsOf(const View& view, const ArenaScene& scene) {
  const SceneInfo& info = scene.info;
  const Pose camera = Midway(view.camera);
  const Lens<float> lens(view.camera, view.samples);
  const Rect image = SampleGrid(view);
  const Viewpoint viewpoint = ViewpointOf(view, image);

  // The depth display spans the scene's bulk.
  const double radius = Length(info.bulk.size()) / 2;
  const double distance = Length(info.bulk.center() - camera.position);
  const double ramp_end = std::log2(std::max<double>(distance + radius, 2 * view.near));
  const double ramp_start = std::clamp(std::log2(std::max<double>(distance - radius, view.near)),
                                       ramp_end - kLongestRamp, ramp_end - kShortestRamp);

  const bool parallel = lens.orthographic();
  const float allowed = view.tau / viewpoint.focal;
  const double middle = lens.axes().x.Slope(image.width / 2.0f);  // A panorama's azimuth there.
  const auto level = [&](double azimuth) {
    return (camera.rotation * Vec3d{std::sin(azimuth), 0, std::cos(azimuth)}).As<float>();
  };

  DrawParams draw = {.lens = lens,
                     .samples = view.samples,
                     .region = image,
                     .counted = image,
                     .near = view.near,
                     .far = std::min(view.far, kMaxDepth),
                     .tau = view.tau,
                     .tau_over_focal = parallel ? 0 : allowed,
                     .parallel_error = parallel ? allowed : 0,
                     .morph = view.morph,
                     .display = view.display,
                     .ramp_start = static_cast<float>(ramp_start),
                     .ramp_scale = static_cast<float>(1 / (ramp_end - ramp_start)),
                     .background = view.background,
                     .viewpoint = viewpoint,
                     .to_camera = camera.rotation.Transposed().As<float>(),
                     .seam = level(middle + kPi),
                     .across_seam = level(middle + kPi / 2),
                     .end_page = static_cast<uint32_t>(info.pages()) * (lens.panoramic() ? 2 : 1),
                     .merged_filter_variance = std::min(kMergedFilterVariance, WidestFilter(lens))};
  SetScene(draw, scene);
  const float filter = std::max(draw.filter_variance, draw.merged_filter_variance);
  draw.blur = kSteepestSlope * kMaxReach * std::sqrt(filter) / lens.least_focal();
  return draw;
}

void Narrow(DrawParams& draw, const View& view, const Rect& region, const Slab& slab) {
  if (region == draw.region && slab == draw.slab) return;
  const auto depth = [](uint64_t order) {
    return DepthOfKey(std::min<uint32_t>(order >> 32, DepthKey(kMaxDepth)));
  };
  draw.region = region;
  draw.slab = slab;
  draw.viewpoint = ViewpointOf(view, region);
  draw.viewpoint.near = std::max(draw.near, depth(slab.first));
  draw.viewpoint.far = std::min(draw.far, depth(slab.last));
}

void Place(DrawParams& draw, const ArenaScene& scene, const Placement& placement,
           const Viewpoint& from) {
  const Mat3f rotation = placement.rotation.As<float>();
  SetScene(draw, scene);
  draw.viewpoint = from;
  draw.scale = static_cast<float>(placement.scale);
  draw.to_camera = draw.to_camera * rotation * draw.scale;
  draw.parallel_error /= draw.scale;
  draw.seam = rotation.Transposed() * draw.seam;
  draw.across_seam = rotation.Transposed() * draw.across_seam;
}

}  // namespace splatd
