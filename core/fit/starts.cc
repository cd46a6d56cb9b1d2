#include "core/fit/starts.h"

#include <algorithm>
#include <cmath>

#include "core/fit/estimate.h"

namespace splatd {
namespace {

constexpr double kUsualDegrees = 15, kUsualDegreesOfTilt = 5;
// As shares of the distance to the scene: how far off a guess usually is, and how far off a start
// that looks at the right things may be.
constexpr double kUsualShift = 0.15, kShiftReach = 0.2;
constexpr double kRollReach = 10 * kPi / 180;
constexpr double kOverlap = 2;  // How many starts have any one pose within their reach.

// Halton's sequence, from 0 to 1. With a prime base for each axis, any run of it fills a cube
// evenly.
double Halton(int index, int base) {
  double value = 0, digit = 1;
  for (; index > 0; index /= base) value += index % base * (digit /= base);
  return value;
}

}  // namespace

Starts::Starts(const Guess& guess, const Pose& pose, double distance, double reach)
    : center_(pose),
      up_(guess.any_heading_about ? std::optional(Normalize(*guess.any_heading_about))
                                  : std::nullopt) {
  const double turn = guess.degrees.value_or(up_ ? kUsualDegreesOfTilt : kUsualDegrees) * kPi / 180;
  const double shift = guess.distance.value_or(kUsualShift * distance);
  const double shift_reach = distance > 0 ? kShiftReach * distance : shift / 3;
  shift_ = std::max(0.0, shift - shift_reach);
  roll_ = std::max(0.0, turn - kRollReach);
  // A shift that the starts leave out moves the picture as a turn does, on average by half of this.
  const double unmatched = shift > 0 ? kShiftReach * (shift - shift_) / shift_reach : 0;
  pan_ = std::min(kPi, turn + unmatched / 2);
  wide_ = up_ || guess.degrees > kUsualDegrees || shift_ > 0;

  const double pans = 1 + pan_ / reach;
  const double turns = (up_ ? kPi / reach : pans) * pans * (1 + roll_ / kRollReach / 2);
  const double places = shift_ > 0 ? std::pow(shift / shift_reach, up_ ? 2 : 3) : 1;
  count_ = static_cast<int>(std::min<double>(kMostAtOnce, std::ceil(kOverlap * turns * places)));
}

std::vector<Pose> Starts::Next() {
  std::vector<Pose> poses(count_);
  for (Pose& pose : poses) pose = taken_++ == 0 ? center_ : At(taken_);
  return poses;
}

Pose Starts::At(int index) const {
  const auto around = [](double share) {
    return Vec3d{std::cos(2 * kPi * share), std::sin(2 * kPi * share), 0};
  };
  const Vec3d pan = around(Halton(index, up_ ? 5 : 2)) * (pan_ * std::sqrt(Halton(index, 3)));
  const Vec3d roll = {0, 0, roll_ * (2 * Halton(index, 13) - 1)};
  Pose pose = {center_.position, center_.rotation * RotationBy(pan) * RotationBy(roll)};

  const Vec3d bearing = around(Halton(index, 7));
  const double out = Halton(index, 11);
  if (up_) {
    pose.rotation = RotationBy(*up_ * (2 * kPi * Halton(index, 2))) * pose.rotation;
    const Vec3d east =
        Normalize(Cross(*up_, std::fabs(up_->x) < 0.5 ? Vec3d{1, 0, 0} : Vec3d{0, 1, 0}));
    pose.position += (east * bearing.x + Cross(*up_, east) * bearing.y) * (shift_ * std::sqrt(out));
  } else {
    const double z = 2 * Halton(index, 5) - 1;
    pose.position += (bearing * std::sqrt(1 - z * z) + Vec3d{0, 0, z}) * (shift_ * std::cbrt(out));
  }
  return pose;
}

}  // namespace splatd
