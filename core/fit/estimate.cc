#include "core/fit/estimate.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>

namespace splatd {
namespace {

using Sums = AlignSums<double>;
using Unknowns = Eigen::Matrix<double, kUnknowns, 1>;
using Normal = Eigen::Matrix<double, kUnknowns, kUnknowns>;

constexpr int kShift = 0, kTurn = 3, kFocal = 6;  // Places among the unknowns.
constexpr double kFewestPixels = 24;              // With fewer, a view is lost.
constexpr double kMostGain = 8;
constexpr double kLongestStep = 0.15;  // In radians, or in distances to the scene.
constexpr double kMostZoom = 2;
// Robust weights make a step fall short, so it is taken this many times as far.
constexpr double kOvershoot = 1.3;
// A score counts this share of the picture as edges that do not match.
constexpr double kDoubt = 0.1;

template <typename T>
Vec3d ThreeFrom(const T* values) {
  return {values[0], values[1], values[2]};
}

Sums Total(std::span<const AlignSums<float>> tiles) {
  Sums total;
  for (const AlignSums<float>& tile : tiles) {
    for (int i = 0; i < Sums::kCount; ++i) total.of[i] += tile.of[i];
  }
  return total;
}

// The matrix that starts at `first`, damped. What may not change is made too stiff to.
Normal NormalOf(const Sums& sums, int first, const StepRule& rule, bool orthographic) {
  constexpr double kStiff = 1e12;
  Normal normal;
  for (int i = 0, at = first; i < kUnknowns; ++i) {
    for (int j = 0; j <= i; ++j) normal(i, j) = normal(j, i) = sums.of[at++];
  }
  const double of_turn = std::fabs(normal(kTurn, kTurn) + normal(kTurn + 1, kTurn + 1)) / 2 + 1;
  normal.diagonal().array() += rule.damping * of_turn;
  if (!rule.focal) normal(kFocal, kFocal) += kStiff * of_turn;
  if (orthographic) normal(kShift + 2, kShift + 2) += kStiff * of_turn;
  return normal;
}

// The least of vᵀ shared v / vᵀ normal v over all directions v, from 0 to 1, by bisection.
double LeastRatio(const Normal& shared, const Normal& normal) {
  double ratio = 0;
  for (int bit = 1; bit <= 7; ++bit) {
    const double more = ratio + std::ldexp(1, -bit);
    if (Normal(shared - more * normal).ldlt().isPositive()) ratio = more;
  }
  return ratio;
}

double AngleBetween(const Mat3d& a, const Mat3d& b) {
  double squares = 0;
  for (int i = 0; i < 3; ++i) squares += Dot(a.rows[i] - b.rows[i], a.rows[i] - b.rows[i]);
  return 2 * std::asin(std::min(1.0, std::sqrt(squares / 8)));
}

}  // namespace

Mat3d RotationBy(Vec3d turn) {
  const double angle = Length(turn);
  Mat3d rotation;
  if (angle == 0) return rotation;
  for (Vec3d& row : rotation.rows) {
    row = Turned(row, turn / angle, {-std::sin(angle), std::cos(angle)});
  }
  return rotation;
}

Mat3d NearestRotation(const Mat3d& rounded) {
  // Newton's method for the polar decomposition doubles the good digits each time.
  Mat3d rotation = rounded;
  for (int step = 0; step < 3; ++step) {
    const Mat3d other = rotation.Inverse().Transposed();
    for (int i = 0; i < 3; ++i) rotation.rows[i] = (rotation.rows[i] + other.rows[i]) / 2;
  }
  return rotation;
}

Camera Estimate::Placed(Camera camera) const {
  const Pose from = Midway(camera);
  const Mat3d turn = pose_.rotation * from.rotation.Inverse();
  const auto move = [&](Vec3d& position, Mat3d& rotation) {
    position = pose_.position + turn * (position - from.position);
    rotation = turn * rotation;
  };
  move(camera.position, camera.rotation);
  if (camera.end) move(camera.end->position, camera.end->rotation);
  camera.fx *= zoom_;
  camera.fy *= zoom_;
  return camera;
}

void Estimate::Draw(const Camera& camera, const Planes& planes) {
  lens_ = Lens<float>(camera);
  planes_ = planes;
  drawn_pose_ = pose_;
  drawn_zoom_ = zoom_;
  drawn_pixels_ = static_cast<double>(camera.width) * camera.height;
  last_step_ = kInfinity;
}

Alignment Estimate::ToAlign() const {
  const Mat3d to_photo = pose_.rotation.Transposed();
  return {.lens = lens_,
          .drawn = planes_,
          .rotation = (to_photo * drawn_pose_.rotation).As<float>(),
          .shift = (to_photo * (drawn_pose_.position - pose_.position)).As<float>(),
          .zoom = static_cast<float>(zoom_ / drawn_zoom_),
          .distance = static_cast<float>(distance_),
          .gain = static_cast<float>(gain_),
          .offset = offset_.As<float>(),
          .tolerance = static_cast<float>(tolerance_)};
}

void Estimate::Improve(std::span<const AlignSums<float>> tiles, const StepRule& rule) {
  const Sums sums = Total(tiles);
  if (!(sums.of[Sums::kPixels] >= kFewestPixels && sums.of[Sums::kWeight] > 0)) {
    agreement_ = edges_ = score_ = last_step_ = 0;
    return;
  }
  edges_ = sums.of[Sums::kEdges];
  agreement_ = std::clamp(sums.of[Sums::kMatchedEdges] / std::max(edges_, 1.0), 0.0, 1.0);
  score_ = sums.of[Sums::kMatchedEdges] / (edges_ + kDoubt * drawn_pixels_);

  if (distance_ > 0) {
    Unknowns step = -NormalOf(sums, Sums::kNormal, rule, lens_.orthographic())
                         .ldlt()
                         .solve(Eigen::Map<const Unknowns>(&sums.of[Sums::kSlope]));
    if (!step.allFinite()) step.setZero();
    step *= kOvershoot;
    if (step.norm() > kLongestStep) step *= kLongestStep / step.norm();
    pose_.rotation = pose_.rotation * RotationBy(-ThreeFrom(&step[kTurn]));
    pose_.position += pose_.rotation * ThreeFrom(&step[kShift]) * -distance_;
    if (rule.focal) zoom_ = std::clamp(zoom_ * std::exp(step[kFocal]), 1 / kMostZoom, kMostZoom);
    last_step_ = step.norm() * pixels_per_radian();
  }
  MatchExposure(sums);
  distance_ = std::exp(sums.of[Sums::kLogDepth] / sums.of[Sums::kPixels]);
}

// The photo is given the drawing's mean and contrast. A least-squares gain would shrink to nothing
// while the two are not aligned.
void Estimate::MatchExposure(const Sums& sums) {
  // In mean squared residuals, and then at least.
  constexpr double kTolerance = 6, kLeastTolerance = 30;
  const double weight = sums.of[Sums::kWeight];
  const Vec3d photo = ThreeFrom(&sums.of[Sums::kPhoto]) / weight;
  const Vec3d drawn = ThreeFrom(&sums.of[Sums::kDrawn]) / weight;
  const double photo_variance =
      std::max(1.0, sums.of[Sums::kPhotoSquared] / weight - Dot(photo, photo));
  const double drawn_variance =
      std::max(1.0, sums.of[Sums::kDrawnSquared] / weight - Dot(drawn, drawn));
  gain_ = std::clamp(std::sqrt(drawn_variance / photo_variance), 1 / kMostGain, kMostGain);
  offset_ = drawn - photo * gain_;
  tolerance_ = kLeastTolerance + kTolerance * sums.of[Sums::kResidualSquared] / weight;
}

// Neighbouring pixels err alike, so the residual alone would promise far too much. The sandwich
// estimator goes by how much the tiles disagree about the next step. That still misses errors that
// all tiles share, such as the level of detail's, for which the benchmark gave kUnseen.
void Estimate::Report(std::span<const AlignSums<float>> tiles, const StepRule& rule,
                      Location& location) const {
  constexpr double kUnseen = 2.5;
  const Sums sums = Total(tiles);
  location.agreement = agreement_;
  location.gain = 1 / gain_;
  location.residual = 1;
  location.support = 0;
  location.position_sigma = location.rotation_sigma = kInfinity;
  if (edges_ == 0) return;
  const double mean_square = sums.of[Sums::kResidualSquared] / sums.of[Sums::kWeight] / 3;
  location.residual = std::sqrt(mean_square) / 255;

  const Normal normal = NormalOf(sums, Sums::kNormal, rule, lens_.orthographic());
  const Normal shared = NormalOf(sums, Sums::kShared, rule, lens_.orthographic());
  location.support = LeastRatio(shared, normal);
  if (location.support == 0) return;
  Normal scatter = normal * mean_square;
  for (const AlignSums<float>& tile : tiles) {
    const Unknowns slope =
        Eigen::Map<const Eigen::Matrix<float, kUnknowns, 1>>(&tile.of[Sums::kSlope]).cast<double>();
    scatter.noalias() += slope * slope.transpose();
  }
  Normal to_scene = Normal::Identity();
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 3; ++j) {
      to_scene(kShift + i, kShift + j) = pose_.rotation.rows[i][j] * distance_;
      to_scene(kTurn + i, kTurn + j) = pose_.rotation.rows[i][j];
    }
  }
  const auto factors = shared.ldlt();
  Normal spread;  // From the slopes to the pose.
  for (int i = 0; i < kUnknowns; ++i) {
    spread.col(i) = to_scene.lazyProduct(factors.solve(kUnseen * Unknowns::Unit(i)).eval());
  }
  const Normal covariance = spread.lazyProduct(scatter).eval().lazyProduct(spread.transpose());
  for (int i = 0; i < 36; ++i) location.covariance[i] = covariance(i / 6, i % 6);
  const Unknowns variances = covariance.diagonal();
  location.position_sigma = std::sqrt(variances.segment<3>(kShift).sum());
  location.rotation_sigma = std::sqrt(variances.segment<3>(kTurn).sum()) * 180 / kPi;
  location.focal_sigma = rule.focal ? std::sqrt(variances[kFocal]) : 0;
}

double Estimate::PixelsTo(const Pose& other) const {
  const double shift = distance_ > 0 ? Length(other.position - pose_.position) / distance_ : 0;
  return std::hypot(shift, AngleBetween(other.rotation, pose_.rotation)) * pixels_per_radian();
}

double Estimate::pixels_per_radian() const {
  return lens_.focal() * (lens_.orthographic() ? distance_ : 1);
}

}  // namespace splatd
