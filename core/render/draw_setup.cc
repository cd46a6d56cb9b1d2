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

}  // namespace

DrawParams DrawParamsOf(const View& view, const ArenaScene& object) {
  const SceneInfo& info = object.info;
  const double scale = object.placement.scale;
  const Pose camera = CarryIn(object.placement, Midway(view.camera));
  const Lens<float> lens(view.camera, view.samples);
  const Rect image = SampleGrid(view);
  const Viewpoint viewpoint = ViewpointOf(view, image, object.placement);
  const auto axis = [&](int i) { return (camera.rotation.Column(i) * scale).As<float>(); };

  // The depth display spans the scene's bulk.
  const double radius = scale * Length(info.bulk.size()) / 2;
  const double distance = scale * Length(info.bulk.center() - camera.position);
  const double ramp_end = std::log2(std::max<double>(distance + radius, 2 * view.near));
  const double ramp_start = std::clamp(std::log2(std::max<double>(distance - radius, view.near)),
                                       ramp_end - kLongestRamp, ramp_end - kShortestRamp);

  const bool parallel = lens.orthographic();
  const float allowed = view.tau / viewpoint.focal;
  const float widest_filter = lens.beam_count() > 0 ? kLidarFilterVariance
                              : lens.by_range()     ? kWideFilterVariance
                                                    : kInfinity;
  const float filter = std::min(info.filter_variance, widest_filter);
  const float merged_filter = std::min(kMergedFilterVariance, widest_filter);
  const double middle = lens.axes().x.Slope(image.width / 2.0f);  // A panorama's azimuth there.
  const auto level = [&](double azimuth) {
    return (camera.rotation * Vec3d{std::sin(azimuth), 0, std::cos(azimuth)}).As<float>();
  };

  return {.lens = lens,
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
          .blur = kSteepestSlope * kMaxReach * std::sqrt(std::max(filter, merged_filter)) /
                  lens.least_focal(),
          .viewpoint = viewpoint,
          .to_camera = {{axis(0), axis(1), axis(2)}},
          .seam = level(middle + kPi),
          .across_seam = level(middle + kPi / 2),
          .scene = object.scene,
          .end_page = static_cast<uint32_t>(info.pages()) * (lens.panoramic() ? 2 : 1),
          .format = object.format,
          .antialiased = info.antialiased,
          .filter_variance = filter,
          .merged_filter_variance = merged_filter};
}

void Narrow(DrawParams& draw, const View& view, const Rect& region, const Slab& slab,
            const Placement& placement) {
  const auto depth = [](uint64_t order) {
    return DepthOfKey(std::min<uint32_t>(order >> 32, DepthKey(kMaxDepth)));
  };
  View part = view;
  part.near = std::max(draw.near, depth(slab.first));
  part.far = std::min(draw.far, depth(slab.last));
  draw.region = region;
  draw.slab = slab;
  draw.viewpoint = ViewpointOf(part, region, placement);
}

}  // namespace splatd
