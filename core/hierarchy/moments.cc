#include "core/hierarchy/moments.h"

#include <Eigen/Eigenvalues>
#include <Eigen/Geometry>
#include <cmath>

#include "core/math/cut.h"

namespace splatd {
namespace {

// An invisible splat still needs a weight, for there to be a mean.
constexpr double kMinOpacity = 1e-4;
// Moments in fp32 say nothing of an axis whose variance is below this share of the largest.
constexpr double kMinVarianceRatio = 1e-7;

// Splats that lean different ways have moments fatter than any of them, which blurs edges and
// covers the next layer. So these are taken off the log-scales, from the thinnest axis on.
constexpr Vec3f kThinning = {0.17f, 0.05f, 0};
// A pair is shaped much like a Gaussian, but a crowd fills its patch evenly. To cover as much, its
// node needs a little more log-scale and opacity.
constexpr float kCrowdWidening = 0.05f, kCrowdOpacityGain = 0.2f;

// In proportion to the mean area of the splat's outline over all directions of view.
double AreaOf(Vec3d variance) {
  return std::sqrt(variance.x * variance.y + variance.x * variance.z + variance.y * variance.z);
}

// From 0 to 1: how far a node is both opaque and in plain view.
float Solidity(const Moments& moments) {
  constexpr float kSeeThrough = 1.5f, kOpaque = 3;
  // Even in a wall one splat thick, the splats overlap and hide most of each other.
  constexpr float kPlainView = 0.18f;
  return Clamp((OpacityOf(moments) - kSeeThrough) / (kOpaque - kSeeThrough), 0.0f, 1.0f) *
         Min(1.0f, moments.shown / moments.weight / kPlainView);
}

}  // namespace

Moments MomentsOf(const Splat& splat) {
  const Gaussian& gaussian = splat.gaussian;
  const Vec3f s = gaussian.log_scale * 2;
  const double area = AreaOf({std::exp(s.x), std::exp(s.y), std::exp(s.z)});
  const auto weight = static_cast<float>(Max<double>(gaussian.opacity, kMinOpacity) * area);
  return {splat.position, CovarianceOf(gaussian), gaussian.color, weight, weight, 0};
}

float OpacityOf(const Moments& moments) {
  const Vec3d on = moments.covariance.diagonal.As<double>();
  const Vec3d off = moments.covariance.off_diagonal.As<double>();
  const double squared_area = on.x * on.y + on.x * on.z + on.y * on.z - Dot(off, off);
  return Min<double>(kMaxOpacity, moments.weight / std::sqrt(Max(0.0, squared_area)));
}

Moments Merge(const Moments& a, const Moments& b) {
  const float weight = a.weight + b.weight, shown = a.shown + b.shown;
  const float share_a = a.weight / weight, share_b = b.weight / weight;
  const float shown_a = a.shown / shown, shown_b = b.shown / shown;
  const Vec3d apart = b.mean - a.mean;
  const Vec3f d = apart.As<float>(), e = d * (share_a * share_b);
  const Covariance spread = {{d.x * e.x, d.y * e.y, d.z * e.z}, {d.x * e.y, d.x * e.z, d.y * e.z}};
  Moments merged = {
      a.mean + apart * share_b,
      {a.covariance.diagonal * share_a + b.covariance.diagonal * share_b + spread.diagonal,
       a.covariance.off_diagonal * share_a + b.covariance.off_diagonal * share_b +
           spread.off_diagonal},
      a.color * shown_a + b.color * shown_b,
      weight,
      shown,
      a.contrast * shown_a + b.contrast * shown_b};

  const float extra = Lerp(kSpreadGain, kSolidSpreadGain, Solidity(merged)) - 1;
  merged.covariance.diagonal += spread.diagonal * extra;
  merged.covariance.off_diagonal += spread.off_diagonal * extra;
  return merged;
}

Splat SplatOf(const Moments& moments) {
  const auto [xx, yy, zz] = moments.covariance.diagonal;
  const auto [xy, xz, yz] = moments.covariance.off_diagonal;
  Eigen::Matrix3d covariance;
  covariance << xx, xy, xz, xy, yy, yz, xz, yz, zz;
  Eigen::SelfAdjointEigenSolver<Eigen::Matrix3d> solver;
  solver.computeDirect(covariance);

  // The closed form leaves close eigenvalues' vectors a little askew, so only two are taken.
  Eigen::Matrix3d axes = solver.eigenvectors();
  axes.col(1) = axes.col(2).cross(axes.col(0)).normalized();
  axes.col(0) = axes.col(1).cross(axes.col(2));
  const Eigen::Quaternionf q = Eigen::Quaterniond(axes).normalized().cast<float>();

  const Eigen::Vector3d& values = solver.eigenvalues();  // Rising.
  const double least = Max(std::exp(-2.0 * kMaxLogScale), values[2] * kMinVarianceRatio);
  Vec3d variance;
  Vec3f log_scale;
  for (int axis = 0; axis < 3; ++axis) {
    variance[axis] = Max(least, values[axis]);
    log_scale[axis] = Min(kMaxLogScale, std::log(static_cast<float>(variance[axis])) / 2);
  }
  const float opacity = Min<double>(kMaxOpacity, moments.weight / AreaOf(variance));
  return {moments.mean, {log_scale, {q.w(), q.x(), q.y(), q.z()}, opacity, moments.color}};
}

Gaussian AsDrawn(Gaussian merged, uint64_t descendants) {
  const float crowd = 1 - std::sqrt(2.0f / descendants);  // From 0 for a pair, towards 1.
  for (int axis = 0; axis < 3; ++axis) {
    const float log_scale = merged.log_scale[axis] - kThinning[axis] + kCrowdWidening * crowd;
    merged.log_scale[axis] = Clamp(log_scale, -kMaxLogScale, kMaxLogScale);
  }
  merged.opacity = Min(kMaxOpacity, merged.opacity * (1 + kCrowdOpacityGain * crowd));
  return merged;
}

}  // namespace splatd
