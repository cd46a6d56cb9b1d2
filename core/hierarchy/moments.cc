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

// In proportion to the mean area of the splat's outline over all directions of view.
double AreaOf(Vec3d variance) {
  return std::sqrt(variance.x * variance.y + variance.x * variance.z + variance.y * variance.z);
}

}  // namespace

Moments MomentsOf(const Splat& splat) {
  const Gaussian& gaussian = splat.gaussian;
  const Vec3f s = gaussian.log_scale * 2;
  const double area = AreaOf({std::exp(s.x), std::exp(s.y), std::exp(s.z)});
  return {splat.position, CovarianceOf(gaussian), gaussian.color,
          static_cast<float>(Max<double>(gaussian.opacity, kMinOpacity) * area)};
}

Moments Merge(const Moments& a, const Moments& b) {
  const float weight = a.weight + b.weight;
  const float share_a = a.weight / weight, share_b = b.weight / weight;
  const auto mix = [&](Vec3f of_a, Vec3f of_b) { return of_a * share_a + of_b * share_b; };
  const Vec3d apart = b.mean - a.mean;
  const Vec3f d = apart.As<float>(), e = d * (share_a * share_b * kSpreadGain);
  return {
      a.mean + apart * share_b,
      {mix(a.covariance.diagonal, b.covariance.diagonal) + Vec3f{d.x * e.x, d.y * e.y, d.z * e.z},
       mix(a.covariance.off_diagonal, b.covariance.off_diagonal) +
           Vec3f{d.x * e.y, d.x * e.z, d.y * e.z}},
      mix(a.color, b.color),
      weight};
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

}  // namespace splatd
