// What the frame benchmark's measures share. docs/performance.md has the method.

#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "tests/support/driver.h"

namespace splatd::bench {

struct NamedView {
  std::string name;
  View view;
};

struct Setup {
  std::shared_ptr<const SceneFile> file;
  std::vector<NamedView> views;
  std::string backend;
  Budgets budgets;
  int repeats = 15;            // Timed frames of each view.
  double flight_seconds = 30;  // Less flies only the start of the way.
  std::filesystem::path references;
  DepthMode depth = DepthMode::kNone;  // Of timed frames.
  Culling culling = Culling::kWhereItPays;
};

// A renderer that holds nothing but the scene's root page.
struct Run {
  static absl::StatusOr<Run> Start(const Setup& setup);

  std::unique_ptr<Driver> driver;
  SceneId scene = 0;
  std::unique_ptr<LiveView> live;
};

class Stopwatch {
 public:
  double ms() const {
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start_)
        .count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// The least value that `share` of them do not exceed.
double Percentile(std::vector<double> values, double share);

// Lines of output.
void PrintPasses(const PassTimes& total, int frames);
void PrintResidency(Driver& driver);

// Each prints its own results.
absl::Status MeasureFrames(const Setup& setup);
absl::Status MeasureWalks(const Setup& setup);
absl::Status MeasurePlacements(const Setup& setup);
absl::Status MeasureAgainstScalar(const Setup& setup);
absl::Status MeasureAgainstReferences(const Setup& setup);
absl::Status MeasureLenses(const Setup& setup);
absl::Status MeasureFlight(const Setup& setup);
absl::Status MeasureJumps(const Setup& setup);
absl::Status MeasureRest(const Setup& setup);
absl::Status MeasureSizing(const Setup& setup);

}  // namespace splatd::bench
