// Photos that are rendered and then spoiled, guesses that are off, and how wrong a pose is.

#pragma once

#include <random>
#include <string>

#include "core/fit/fit.h"
#include "core/image/image.h"
#include "core/view/fitting.h"
#include "tests/support/driver.h"

namespace splatd {

// The same numbers with every standard library.
class Chance {
 public:
  explicit Chance(uint32_t seed) : engine_(seed) {}

  double Between(double low, double high) { return low + (high - low) * (engine_() / 0x1p32); }
  double Normal();
  Vec3d Direction();

 private:
  std::mt19937 engine_;
};

// A JPEG at quality 85 of an RGB picture, with a gain from 0.7 to 1.3, a tint of 5%, an offset of
// 10 levels, noise of 4 levels, and two chequered patches that cover a tenth of it.
std::string Spoil(Image picture, Chance& chance);

// Turned by just so many degrees about any axis, and moved by just so far in any direction.
Camera Displaced(Camera camera, double degrees, double distance, Chance& chance);

double DegreesBetween(const Camera& a, const Camera& b);
// Of the pixels that have a depth; 0 if none has.
double MedianDepth(const Picture& picture);

// Steps until it is done.
absl::Status Finish(Driver& driver, Fit& fit);
absl::StatusOr<Location> Locate(Driver& driver, SceneId scene, const std::string& photo,
                                const Guess& guess);

}  // namespace splatd
