#include "tests/core/fit/shapes.h"

#include <cmath>
#include <vector>

#include "tests/support/photos.h"

namespace splatd {

SplatCloud Shell(int splats, const std::function<double(Vec3d)>& radius,
                 const std::function<Vec3f(Vec3d)>& color) {
  const double golden_angle = M_PI * (3 - std::sqrt(5)), gap = std::sqrt(4 * M_PI / splats);
  SplatCloud cloud;
  for (int i = 0; i < splats; ++i) {
    const double y = 1 - (2 * i + 1.0) / splats, level = std::sqrt(1 - y * y);
    const Vec3d direction = {level * std::cos(golden_angle * i), y,
                             level * std::sin(golden_angle * i)};
    const double length = radius(direction);
    const float size = std::log(0.8 * gap * length);
    cloud.splats.push_back(
        {direction * length,
         {.log_scale = {size, size, size}, .opacity = 0.9f, .color = color(direction)}});
  }
  return cloud;
}

double CaveRadius(Vec3d direction) {
  return 3 + 0.6 * std::sin(5 * direction.x + 1) * std::cos(4 * direction.y) + 0.3 * direction.z;
}

double CubeRadius(Vec3d direction) { return 0.5 / MaxComponent(Abs(direction)); }

std::function<Vec3f(Vec3d)> Waves(uint32_t seed, double finest) {
  constexpr int kWaves = 24;
  constexpr double kCoarsest = 3;
  struct Wave {
    Vec3d along, color;
    double phase;
  };
  Chance chance(seed);
  std::vector<Wave> waves;
  for (int i = 1; i <= kWaves; ++i) {
    const double rate = kCoarsest * std::pow(finest / kCoarsest, static_cast<double>(i) / kWaves);
    waves.push_back({chance.Direction() * rate, chance.Direction() * 0.08, chance.Between(0, 7)});
  }
  return [waves](Vec3d direction) {
    Vec3d sum = {0.5, 0.5, 0.5};
    for (const Wave& wave : waves) {
      sum += wave.color * std::sin(Dot(wave.along, direction) + wave.phase);
    }
    return sum.As<float>();
  };
}

}  // namespace splatd
