#include "client/splatctl/tour.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "client/splatctl/spline.h"
#include "core/formats/cameras/orbit.h"
#include "core/math/display.h"

namespace splatd {
namespace {

constexpr double kUsualLegSeconds = 3;

}  // namespace

Tour::Tour(std::span<const NamedCamera> keyframes, Vec3d up, double near_plane)
    : level_(LevelAxes(up)),
      width_(keyframes.front().camera.width),
      height_(keyframes.front().camera.height),
      optics_(keyframes.front().camera.optics) {
  double time = 0;
  std::vector<ObjectPaths::Keyframe> arrangements;
  for (const NamedCamera& keyframe : keyframes) {
    Numbers values = NumbersOf(keyframe.camera, keyframe.near_plane.value_or(near_plane));
    for (const Number angle : {kYaw, kRoll}) {  // The shorter way round.
      const double before = stops_.empty() ? 0 : stops_.back().values[angle];
      values[angle] = before + std::remainder(values[angle] - before, 2 * std::numbers::pi);
    }
    stops_.push_back({.time = time, .values = values, .cut_outs = keyframe.cut_outs});
    arrangements.push_back({time, keyframe.objects});
    time += keyframe.seconds.value_or(kUsualLegSeconds);
    if (keyframe.tau) tau_ = std::min(*keyframe.tau, tau_.value_or(*keyframe.tau));
  }
  for (size_t i = 1; i + 1 < stops_.size(); ++i) {
    for (int n = 0; n < kNumbers; ++n) {
      const auto slope = [&](size_t from) {
        const Stop &a = stops_[from], &b = stops_[from + 1];
        return (b.values[n] - a.values[n]) / (b.time - a.time);
      };
      stops_[i].slopes[n] = KeyframeSlope(slope(i - 1), slope(i));
    }
  }
  objects_ = ObjectPaths(arrangements);
}

NamedCamera Tour::At(double time) const {
  const auto next =
      std::ranges::upper_bound(stops_.begin() + 1, stops_.end() - 1, time, {}, &Stop::time);
  const Stop &from = next[-1], &to = *next;
  const double span = to.time - from.time, t = std::clamp((time - from.time) / span, 0.0, 1.0);
  Numbers v;
  for (int n = 0; n < kNumbers; ++n) {
    v[n] = SplineLeg{from.values[n], to.values[n], from.slopes[n], to.slopes[n]}.At(t, span);
  }
  const bool ended = t == 1;
  const size_t reached = next - stops_.begin() - (ended ? 0 : 1);
  return {.camera = {width_,
                     height_,
                     std::exp(v[kLogFx]),
                     std::exp(v[kLogFy]),
                     v[kCx],
                     v[kCy],
                     {v[kX], v[kY], v[kZ]},
                     Rotation(v[kYaw], v[kPitch], v[kRoll]),
                     optics_},
          .near_plane = std::exp(v[kLogNear]),
          .tau = tau_,
          .objects = objects_.At(reached, ended ? 0 : t),
          .cut_outs = stops_[reached].cut_outs};
}

Mat3d Tour::Rotation(double yaw, double pitch, double roll) const {
  const Vec3d right = level_ * Vec3d{std::cos(yaw), -std::sin(yaw), 0};
  const Vec3d forward = level_ * Vec3d{std::sin(yaw) * std::cos(pitch),
                                       std::cos(yaw) * std::cos(pitch), std::sin(pitch)};
  const Vec3d rolled = right * std::cos(roll) + Cross(forward, right) * std::sin(roll);
  return Mat3d{{rolled, Cross(forward, rolled), forward}}.Transposed();
}

Tour::Numbers Tour::NumbersOf(const Camera& camera, double near_plane) const {
  const Vec3d right = camera.rotation.Column(0), position = camera.position;
  const Vec3d ahead = level_.Transposed() * camera.rotation.Column(2);
  const double yaw = std::atan2(ahead.x, ahead.y);
  const double pitch = std::atan2(ahead.z, std::hypot(ahead.x, ahead.y));
  const Mat3d unrolled = Rotation(yaw, pitch, 0);
  const double roll = std::atan2(Dot(right, unrolled.Column(1)), Dot(right, unrolled.Column(0)));
  return {position.x,
          position.y,
          position.z,
          yaw,
          pitch,
          roll,
          std::log(camera.fx),
          std::log(camera.fy),
          camera.cx,
          camera.cy,
          std::log(std::max<double>(near_plane, kMinDepth))};
}

}  // namespace splatd
