#include "tests/support/photos.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/fit/locate.h"
#include "core/image/jpeg.h"

namespace splatd {
namespace {

void Chequer(Image& picture, const Rect& patch, Chance& chance) {
  const int side = std::max(2, patch.width / 5);
  for (int top = patch.y; top < patch.bottom(); top += side) {
    for (int left = patch.x; left < patch.right(); left += side) {
      const Rect square = Intersect({left, top, side, side}, patch);
      uint8_t color[3];
      for (uint8_t& channel : color) channel = static_cast<uint8_t>(chance.Between(0, 256));
      for (int y = square.y; y < square.bottom(); ++y) {
        for (int x = square.x; x < square.right(); ++x) std::ranges::copy(color, picture.at(x, y));
      }
    }
  }
}

}  // namespace

double Chance::Normal() {
  const double radius = std::sqrt(-2 * std::log(1 - Between(0, 1)));
  return radius * std::cos(Between(0, 2 * M_PI));
}

Vec3d Chance::Direction() { return Normalize(Vec3d{Normal(), Normal(), Normal()}); }

std::string Spoil(Image picture, Chance& chance) {
  // One patch in each half, so that they do not overlap.
  const int half = picture.width / 2, width = picture.width / 6, height = picture.height * 3 / 10;
  for (const int left : {0, half}) {
    const int x = left + static_cast<int>(chance.Between(0, half - width));
    const int y = static_cast<int>(chance.Between(0, picture.height - height));
    Chequer(picture, {x, y, DivideUp(picture.width, 6), height}, chance);
  }
  const double gain = chance.Between(0.7, 1.3), offset = chance.Between(-10, 10);
  double gains[3];
  for (double& each : gains) each = gain * chance.Between(0.95, 1.05);
  for (size_t i = 0; i < picture.pixels.size(); ++i) {
    const double value = picture.pixels[i] * gains[i % 3] + offset + 4 * chance.Normal();
    picture.pixels[i] = static_cast<uint8_t>(std::clamp(value + 0.5, 0.0, 255.0));
  }
  return EncodeJpeg(picture.span(), 85, /*subsample=*/true).value();
}

Camera Displaced(Camera camera, double degrees, double distance, Chance& chance) {
  const Pose pose = Midway(camera);
  const Mat3d turn = RotationBy(chance.Direction() * (degrees * M_PI / 180));
  return Estimate({pose.position + chance.Direction() * distance, turn * pose.rotation})
      .Placed(std::move(camera));
}

double DegreesBetween(const Camera& a, const Camera& b) {
  return Turn::Of({.rotation = a.rotation, .end = Pose{.rotation = b.rotation}}).angle * 180 / M_PI;
}

double MedianDepth(const Picture& picture) {
  std::vector<float> depths;
  std::ranges::copy_if(picture.depth, std::back_inserter(depths), [](float z) { return z > 0; });
  if (depths.empty()) return 0;
  std::ranges::nth_element(depths, depths.begin() + depths.size() / 2);
  return depths[depths.size() / 2];
}

absl::Status Finish(Driver& driver, Fit& fit) {
  for (;;) {
    ASSIGN_OR_RETURN(const Fit::Progress progress, fit.Step());
    if (progress == Fit::Progress::kDone) return absl::OkStatus();
    if (progress == Fit::Progress::kWaiting) RETURN_IF_ERROR(driver.AwaitWake());
    while (progress == Fit::Progress::kDrawing && !fit.task_done()) {
    }
  }
}

absl::StatusOr<Location> Locate(Driver& driver, SceneId scene, const std::string& photo,
                                const Guess& guess) {
  RETURN_IF_ERROR(ValidateGuess(guess));
  ASSIGN_OR_RETURN(Pyramid pyramid, DecodePyramid(photo, guess.view.camera));
  LocateFit fit(driver.renderer(), scene, std::move(pyramid), guess);
  RETURN_IF_ERROR(Finish(driver, fit));
  return fit.TakeResult();
}

}  // namespace splatd
