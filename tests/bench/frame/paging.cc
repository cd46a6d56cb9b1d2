// Measures of paging, with occlusion feedback and prefetch on: a flight, jumps, a camera at rest,
// and the budgets that a crowd needs.

#include <absl/strings/str_format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>
#include <thread>

#include "tests/bench/frame/bench.h"
#include "tests/support/backends.h"

namespace splatd::bench {
namespace {

constexpr LiveOptions kPaged = {.tiles = TileOutput::kNone};
constexpr int kPosesPerSecond = 60;
constexpr double kDegree = std::numbers::pi / 180;
constexpr Vec3d kUp = {0, -1, 0};

// Lets poses through at kPosesPerSecond, or as they come if they are late.
class Pace {
 public:
  void Wait() {
    std::this_thread::sleep_until(next_);
    next_ += std::chrono::microseconds(1'000'000 / kPosesPerSecond);
  }

 private:
  std::chrono::steady_clock::time_point next_ = std::chrono::steady_clock::now();
};

// Over campsite in a 7x7 grid: ten seconds to each waypoint, looking ahead and 20 degrees down.
View FlightView(View view, int pose) {
  constexpr Vec3d kWaypoints[] = {{-20, -1.5, 1}, {50, -3, 60}, {100, -50, 110}, {150, -1.5, 20}};
  constexpr int kPosesPerLeg = 10 * kPosesPerSecond;
  const Vec3d from = kWaypoints[pose / kPosesPerLeg];
  const Vec3d way = kWaypoints[pose / kPosesPerLeg + 1] - from;
  const Vec3d forward = Normalize(Vec3d{way.x, 0, way.z}) - kUp * std::tan(20 * kDegree);
  view.camera.position = from + way * (pose % kPosesPerLeg) / kPosesPerLeg;
  view.camera.rotation = LookAt({0, 0, 0}, forward, kUp, 1, 1).rotation;
  return view;
}

// A hand-held camera: up to a centimetre and a fifth of a degree from where it should be.
View Trembling(View view, std::mt19937& random) {
  const auto within = [&](double most) {
    std::uniform_real_distribution<double> offset(-most, most);
    return Vec3d{offset(random), offset(random), offset(random)};
  };
  Camera& camera = view.camera;
  const Vec3d forward = camera.rotation.Column(2) + within(0.2 * kDegree);
  camera.rotation = LookAt({0, 0, 0}, forward, -camera.rotation.Column(1), 1, 1).rotation;
  camera.position += within(0.01);
  return view;
}

absl::Status VisitAll(Run& run, const Setup& setup) {
  for (const NamedView& named : setup.views) {
    RETURN_IF_ERROR(run.driver->Converge(*run.live, named.view, kPaged).status());
  }
  return absl::OkStatus();
}

// Leaves nothing of the scene in the arena or the host cache but its root.
absl::Status Reopen(Run& run, const Setup& setup) {
  run.driver->renderer().RemoveScene(run.scene);
  ASSIGN_OR_RETURN(run.scene, run.driver->AddScene(setup.file));
  run.live = run.driver->renderer().OpenLive(run.scene);
  return absl::OkStatus();
}

absl::Status TimeJump(Run& run, const View& view, const char* from) {
  const uint64_t loaded = run.driver->stats().pages_loaded;
  int frames = 0;
  const Stopwatch watch;
  ASSIGN_OR_RETURN(const LiveFrame last,
                   run.driver->Converge(*run.live, view, kPaged, [&](LiveFrame&) {
                     ++frames;
                     return absl::OkStatus();
                   }));
  absl::PrintF(" from %s %6.1f ms, %3d frames, %5d pages read, tau %.2f;", from, watch.ms(), frames,
               run.driver->stats().pages_loaded - loaded, last.tau_reached);
  return absl::OkStatus();
}

// The least device budget, in steps of 128 MiB, in which the last back end that was built has room
// for these pages and a tenth more, and for a frame of this size.
uint64_t LeastBudget(uint64_t page_bytes, uint64_t splats, const Camera& camera) {
  for (Budgets budgets = {.device_bytes = 128 * kMiB};; budgets.device_bytes += 128 * kMiB) {
    const absl::StatusOr<MemoryPlan> plan =
        PlanMemory(budgets, NeedsOf(BackendNames().back()), {splats * 6 / 5});
    if (plan.ok() && plan->arena_bytes >= 1.1 * page_bytes && plan->live.splats >= splats &&
        Atlas::Around({0, 0, camera.width, camera.height}).Fits(plan->live.pixels)) {
      return budgets.device_bytes;
    }
  }
}

}  // namespace

// Clients stand evenly along the flight. Nothing is evicted, so the budget must hold them all.
absl::Status MeasureSizing(const Setup& setup) {
  ASSIGN_OR_RETURN(Run run, Run::Start(setup));
  const View& lens = setup.views[0].view;
  const int poses = setup.flight_seconds * kPosesPerSecond;
  uint64_t splats = 0;
  for (const int clients : {1, 4, 16}) {
    for (int i = 0; i < clients; ++i) {
      const auto live = run.driver->renderer().OpenLive(run.scene);
      ASSIGN_OR_RETURN(const LiveFrame frame,
                       run.driver->Converge(*live, FlightView(lens, i * poses / clients), kPaged));
      if (frame.tau_reached != lens.tau || run.driver->stats().pages_evicted > 0) {
        return absl::ResourceExhaustedError("the views do not fit; raise --device-memory");
      }
      splats = std::max(splats, frame.splats_in_view);
    }
    const ResidencyStats stats = run.driver->stats();
    absl::PrintF("%2d clients: up to %d splats in view, %s read, %s in the arena; %s on %s\n",
                 clients, splats, FormatByteSize(stats.bytes_loaded),
                 FormatByteSize(stats.arena_used_bytes),
                 FormatByteSize(LeastBudget(stats.arena_used_bytes, splats, lens.camera)),
                 BackendNames().back());
  }
  return absl::OkStatus();
}

absl::Status MeasureFlight(const Setup& setup) {
  ASSIGN_OR_RETURN(Run run, Run::Start(setup));
  const View& lens = setup.views[0].view;
  RETURN_IF_ERROR(run.driver->Converge(*run.live, FlightView(lens, 0), kPaged).status());

  const int poses = std::ceil(setup.flight_seconds * kPosesPerSecond);
  std::vector<double> times, taus;
  PassTimes passes;
  double splats = 0;
  Pace pace;
  for (int pose = 0; pose < poses; ++pose) {
    pace.Wait();
    const Stopwatch watch;
    RETURN_IF_ERROR(run.driver->FitScratch());
    ASSIGN_OR_RETURN(const LiveFrame frame, run.live->Draw(FlightView(lens, pose), kPaged));
    times.push_back(watch.ms());
    taus.push_back(frame.tau_reached);
    passes += frame.passes;
    splats += frame.splats_in_view;
  }

  const double sharp = std::ranges::count_if(taus, [&](double t) { return t <= 1.25 * lens.tau; });
  const double maintenance = passes[Pass::kRequest] + passes[Pass::kCompress] +
                             passes[Pass::kCompact] + passes[Pass::kReorder];
  absl::PrintF("flight of %d poses: p50 %.3f ms, p99 %.3f ms, worst %.3f ms; %.0f splats a frame\n",
               poses, Percentile(times, 0.5), Percentile(times, 0.99), Percentile(times, 1),
               splats / poses);
  absl::PrintF("%.1f%% within 1.25 times tau %g (p95 %.2f); maintenance %.4f ms |",
               100 * sharp / poses, lens.tau, Percentile(taus, 0.95), maintenance / poses);
  PrintPasses(passes, poses);
  PrintResidency(*run.driver);
  return absl::OkStatus();
}

absl::Status MeasureJumps(const Setup& setup) {
  ASSIGN_OR_RETURN(Run run, Run::Start(setup));
  RETURN_IF_ERROR(VisitAll(run, setup));  // Fills the OS cache, unless that is bypassed.
  const View* before = &setup.views.back().view;
  for (const auto& [name, view] : setup.views) {
    absl::PrintF("jump to %-10s", name);
    RETURN_IF_ERROR(Reopen(run, setup));
    RETURN_IF_ERROR(TimeJump(run, view, "the root"));
    RETURN_IF_ERROR(Reopen(run, setup));
    RETURN_IF_ERROR(run.driver->Converge(*run.live, *before, kPaged).status());
    RETURN_IF_ERROR(TimeJump(run, view, "the view before"));
    absl::PrintF("\n");
    before = &view;
  }
  return absl::OkStatus();
}

absl::Status MeasureRest(const Setup& setup) {
  ASSIGN_OR_RETURN(Run run, Run::Start(setup));
  RETURN_IF_ERROR(VisitAll(run, setup));  // Fills the arena, if the views can.
  std::mt19937 random(1);
  absl::PrintF("uploads in each run of %d frames\n", kPosesPerSecond);
  for (const auto& [name, view] : setup.views) {
    ASSIGN_OR_RETURN(const LiveFrame last, run.driver->Converge(*run.live, view, kPaged));
    const ResidencyStats stats = run.driver->stats();
    absl::PrintF("%-10s arena %3.0f%% full, tau %.2f;", name,
                 100.0 * stats.arena_used_bytes / stats.arena_bytes, last.tau_reached);
    for (const bool trembles : {false, true}) {
      absl::PrintF(" %s", trembles ? "trembling" : "still");
      for (int second = 0; second < (trembles ? 5 : 2); ++second) {
        const uint64_t uploaded = run.driver->stats().pages_compressed;
        for (int i = 0; i < kPosesPerSecond; ++i) {
          const View pose = trembles ? Trembling(view, random) : view;
          RETURN_IF_ERROR(run.driver->Refine(*run.live, pose, kPaged).status());
        }
        absl::PrintF(" %d", run.driver->stats().pages_compressed - uploaded);
      }
    }
    absl::PrintF("\n");
  }
  return absl::OkStatus();
}

}  // namespace splatd::bench
