// Measures of what level of detail does to a picture. docs/performance.md defines them.

#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "core/image/image.h"
#include "tests/support/driver.h"

namespace splatd {

struct Shot {
  Image image;  // RGBA.
  uint64_t splats_in_view = 0;
};

// How a picture changes as tau falls in steps of 1%. Changes are in 8-bit levels.
struct Pops {
  int largest_change = 0;     // Of any channel of any pixel, in any step.
  double typical_change = 0;  // The median over the steps of each one's largest.
  double unevenness = 0;      // The most that a step's RMS change is of its two neighbours' mean.
};

// Draws exact views of one scene.
class QualityMeter {
 public:
  static absl::StatusOr<QualityMeter> Open(const std::filesystem::path& scene,
                                           const std::string& backend, const Budgets& budgets);

  std::string device_name() const { return driver_->renderer().device_name(); }

  absl::StatusOr<Shot> Draw(const View& view);
  // The full scene at three times the size, averaged 3x3.
  absl::StatusOr<Image> Truth(View view);
  absl::StatusOr<Pops> Sweep(View view, int steps);

 private:
  std::unique_ptr<Driver> driver_;
  SceneId scene_ = 0;
};

}  // namespace splatd
