// The monotone cubic spline of Fritsch and Butland, which never overshoots a keyframe.

#pragma once

#include <cmath>

namespace splatd {

// The slope at a keyframe, from the mean slopes of the legs before and after it.
inline double KeyframeSlope(double in, double out) {
  return in * out > 0 ? 2 * in * out / (in + out) : 0;
}

// One number's way from one keyframe to the next.
struct SplineLeg {
  double from = 0, to = 0;
  double from_slope = 0, to_slope = 0;  // For each second.

  // `t` goes from 0 to 1, over `seconds`.
  double At(double t, double seconds) const {
    return std::lerp(from, to, t * t * (3 - 2 * t)) +
           seconds * t * (1 - t) * ((1 - t) * from_slope - t * to_slope);
  }
};

}  // namespace splatd
