// How often, how well and how quickly Locate finds photos that were rendered and then spoiled.
// docs/locating.md has the commands and the figures.

#include <absl/strings/str_format.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <future>
#include <iterator>
#include <string>
#include <vector>

#include "core/cli/flags.h"
#include "core/fit/estimate.h"
#include "core/formats/cameras/cameras.h"
#include "core/image/png.h"
#include "tests/support/backends.h"
#include "tests/support/photos.h"

namespace splatd {
namespace {

constexpr int kWidth = 640, kHeight = 360, kSamples = 4;
constexpr double kDegree = M_PI / 180;

struct Shot {
  Camera camera;
  double depth = 0;  // The median.
  std::shared_future<std::string> photo;
};

// One kind of guess.
struct Trial {
  std::string name;
  double degrees, share;  // How far off it is; the second is a share of the median depth.
  double zoom = 1;
  bool any_heading = false;
  bool foreign = false;  // The photo is of another scene.
};

const Trial kTrials[] = {{"near", 5, 0.05},
                         {"far", 15, 0.15},
                         {"next", 1, 0.01},
                         {"focal", 5, 0.05, 1.1},
                         {.name = "heading", .degrees = 2, .share = 0.5, .any_heading = true},
                         {.name = "foreign", .degrees = 0, .share = 0, .foreign = true}};

double Quantile(std::vector<double> values, double share) {
  if (values.empty()) return 0;
  std::ranges::sort(values);
  return values[static_cast<size_t>(share * (values.size() - 1))];
}

struct Tally {
  // Of those that converged, a good one is within 0.1 degrees and 0.2%, and a wrong one is over 1
  // degree or 2% off.
  int good = 0, converged = 0, wrong = 0, within_sigmas = 0;
  std::vector<double> degrees, percent;  // Of those that converged.
  std::vector<double> ms;

  static void PrintHeading() {
    absl::PrintF("  %-8s %6s %5s %9s %6s %8s %8s %8s %7s %7s %7s\n", "guess", "photos", "good",
                 "converged", "wrong", "degrees", "percent", "3 sigma", "ms", "p95", "most");
  }
  void Print(const std::string& name) const {
    absl::PrintF("  %-8s %6d %5d %9d %6d %8.4f %8.4f %8d %7.2f %7.2f %7.2f\n", name, ms.size(),
                 good, converged, wrong, Quantile(degrees, 0.5), Quantile(percent, 0.5),
                 within_sigmas, Quantile(ms, 0.5), Quantile(ms, 0.95), Quantile(ms, 1));
  }
};

// A scene, and the views around which its photos are taken.
struct Place {
  std::filesystem::path path, cameras;
  SceneId id = 0;
  std::vector<Shot> shots;
};

struct LocateBench {
  Place scene, other;
  std::filesystem::path truths;
  std::vector<std::string> trials;
  std::string backend = "cpu";
  Budgets budgets;
  int photos = 100;
  uint32_t seed = 1;
  bool each = false;
  std::unique_ptr<Driver> driver;

  void Declare(Flags flags) {
    flags.Text("SCENE", &scene.path, "A .gsh file").Required();
    flags.Text("--cameras", &scene.cameras, "Photos are taken around these views").Required();
    const Flag cameras = flags.Text("--other-cameras", &other.cameras, "The same for --other");
    flags.Text("--other", &other.path, "A scene whose photos must not be found").Needs(cameras);
    flags.Text("--guess", &trials, "Only near, far, next, focal, heading or foreign").Repeated();
    flags.Number("--photos", &photos, "How many", 1);
    flags.Number("--seed", &seed, "Chooses the photos and the guesses");
    flags.Text("--backend", &backend, "What draws").ValueName("cpu|cuda");
    flags.ByteSize("--device-memory", &budgets.device_bytes, "The budget");
    flags.Text("--truths", &truths, "Keep the unspoiled pictures here").ValueName("DIR");
    flags.Switch("--each", &each, "Print a line for each photo");
  }

  absl::StatusOr<Picture> Preview(SceneId id, const Camera& camera) const {
    return driver->Render(id, {Resized(camera, kWidth / 4, kHeight / 4)}, DepthMode::kMedian);
  }

  // Up to a fifth of the view's depth away, panned by up to 30 degrees and tilted by up to 10. It
  // is chosen again if it sees mostly nothing, or has run into something.
  absl::StatusOr<Shot> Aim(SceneId id, const Camera& around, Chance& chance) const {
    ASSIGN_OR_RETURN(const Picture usual, Preview(id, around));
    const double depth = MedianDepth(usual);
    for (int tries = 0; tries < 100; ++tries) {
      Camera camera = Resized(around, kWidth, kHeight);
      camera.position += chance.Direction() * chance.Between(0, depth / 5);
      const Vec3d turn = {chance.Between(-10, 10), chance.Between(-30, 30), chance.Between(-5, 5)};
      camera.rotation = NearestRotation(camera.rotation) * RotationBy(turn * kDegree);
      ASSIGN_OR_RETURN(const Picture seen, Preview(id, camera));
      const size_t empty = std::ranges::count(seen.depth, 0.0f);
      if (empty < seen.depth.size() / 2 && MedianDepth(seen) > depth / 3) {
        return Shot{camera, MedianDepth(seen)};
      }
    }
    return absl::InvalidArgumentError("a view in --cameras shows too little of the scene");
  }

  absl::StatusOr<Image> TruthOf(const Place& place, const Camera& camera) const {
    const std::filesystem::path path = truths / absl::StrCat(place.path.stem().string(), "-", seed,
                                                             "-", place.shots.size(), ".png");
    if (std::ifstream kept(path, std::ios::binary); !truths.empty() && kept) {
      return DecodePng(std::string(std::istreambuf_iterator<char>(kept), {}));
    }
    ASSIGN_OR_RETURN(const Picture picture,
                     driver->Render(place.id, {.camera = camera, .tau = 0, .samples = kSamples}));
    Image truth = SelectChannels(SpanOf(picture), 0, 3);
    if (truths.empty()) return truth;
    ASSIGN_OR_RETURN(const std::string png, EncodePng(truth.span()));
    if ((std::ofstream(path, std::ios::binary) << png).flush()) return truth;
    return absl::UnavailableError("cannot write " + path.string());
  }

  absl::Status Photograph(Place& place) const {
    ASSIGN_OR_RETURN(const CameraSet set, LoadCameras(place.cameras));
    ASSIGN_OR_RETURN(const auto file, SceneFile::Open(place.path));
    ASSIGN_OR_RETURN(place.id, driver->AddScene(file));
    for (int i = 0; i < photos; ++i) {
      Chance chance(seed * 10'000 + i);
      ASSIGN_OR_RETURN(Shot shot,
                       Aim(place.id, set.cameras[i % set.cameras.size()].camera, chance));
      ASSIGN_OR_RETURN(Image truth, TruthOf(place, shot.camera));
      shot.photo = std::async(
          [truth = std::move(truth), chance]() mutable { return Spoil(std::move(truth), chance); });
      place.shots.push_back(std::move(shot));
    }
    for (const Shot& shot : place.shots) shot.photo.wait();
    return absl::OkStatus();
  }

  static Guess GuessOf(const Trial& trial, const Shot& shot, Vec3d up, Chance& chance) {
    const double distance = trial.share * shot.depth;
    Guess guess = {
        {Displaced(shot.camera, trial.degrees, trial.any_heading ? 0 : distance, chance)}};
    Camera& camera = guess.view.camera;
    camera.fx *= trial.zoom;
    camera.fy *= trial.zoom;
    guess.refine_focal = trial.zoom != 1;
    if (trial.any_heading) {
      camera.position +=
          Normalize(Cross(up, chance.Direction())) * (distance * std::sqrt(chance.Between(0, 1)));
      camera.rotation = RotationBy(up * chance.Between(0, 2 * M_PI)) * camera.rotation;
      guess.any_heading_about = up;
      guess.distance = distance;
    }
    return guess;
  }

  absl::Status Try(const Trial& trial, Vec3d up) const {
    Tally tally;
    for (int i = 0; i < photos; ++i) {
      const Shot& shot = scene.shots[i];
      const std::string& photo = (trial.foreign ? other.shots[i] : shot).photo.get();
      Chance chance(seed * 10'000 + 5'000 + i);
      const Guess guess = GuessOf(trial, shot, up, chance);
      // On a GPU, a run before the timed one brings the pages in.
      if (backend != "cpu") RETURN_IF_ERROR(Locate(*driver, scene.id, photo, guess).status());
      const auto began = std::chrono::steady_clock::now();
      ASSIGN_OR_RETURN(const Location found, Locate(*driver, scene.id, photo, guess));
      const std::chrono::duration<double, std::milli> time =
          std::chrono::steady_clock::now() - began;

      const double degrees = DegreesBetween(found.camera, shot.camera);
      const double off = Length(found.camera.position - shot.camera.position);
      const double percent = 100 * off / shot.depth;
      tally.ms.push_back(time.count());
      if (found.converged) {
        ++tally.converged;
        tally.good += !trial.foreign && degrees <= 0.1 && percent <= 0.2;
        tally.wrong += trial.foreign || degrees > 1 || percent > 2;
        tally.within_sigmas +=
            degrees <= 3 * found.rotation_sigma && off <= 3 * found.position_sigma;
        tally.degrees.push_back(degrees);
        tally.percent.push_back(percent);
      }
      if (!each) continue;
      absl::PrintF(
          "    %s %3d: %7.3f degrees (sigma %.3f) %7.3f%%, agreement %.2f, support %.2f, %3d "
          "views, %6.2f ms  %s\n",
          trial.name, i, degrees, found.rotation_sigma, percent, found.agreement, found.support,
          found.views_drawn, time.count(), found.failure);
    }
    tally.Print(trial.name);
    std::fflush(stdout);
    return absl::OkStatus();
  }

  absl::Status Run() {
    ASSIGN_OR_RETURN(std::unique_ptr<Device> device, MakeNamedBackend(backend));
    ASSIGN_OR_RETURN(driver, Driver::Create(std::move(device), budgets));
    if (!other.path.empty()) {
      RETURN_IF_ERROR(Photograph(other));
      driver->renderer().RemoveScene(other.id);
    }
    RETURN_IF_ERROR(Photograph(scene));
    // The views are level, so the axis that is nearest to their own up is the scene's.
    Vec3d sum = {0, 0, 0}, up = {0, 0, 0};
    for (const Shot& shot : scene.shots) sum += shot.camera.rotation.Column(1);
    up[LongestAxis(Boxd{{0, 0, 0}, Abs(sum)})] = 1;

    absl::PrintF("%s, on %s\n", scene.path.stem().string(), driver->renderer().device_name());
    Tally::PrintHeading();
    for (const Trial& trial : kTrials) {
      const bool wanted = trials.empty() || std::ranges::count(trials, trial.name) > 0;
      if (wanted && (!trial.foreign || !other.shots.empty())) RETURN_IF_ERROR(Try(trial, up));
    }
    return absl::OkStatus();
  }
};

}  // namespace
}  // namespace splatd

int main(int argc, char** argv) {
  splatd::CommandLine line("locate_bench", "Measures how well Locate finds rendered photos.");
  splatd::LocateBench bench;
  bench.Declare(line.flags());
  if (const std::optional<int> exit_status = line.Parse(argc, argv)) return *exit_status;
  const absl::Status status = bench.Run();
  if (!status.ok()) absl::FPrintF(stderr, "locate_bench: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
