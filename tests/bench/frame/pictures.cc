// Measures of single views: how long a frame takes, and whether it is right.

#include <absl/strings/str_format.h>
#include <xxhash.h>

#include "core/image/png.h"
#include "tests/bench/frame/bench.h"
#include "tests/support/files.h"
#include "tests/support/pictures.h"
#include "tests/support/scalar_renderer.h"
#include "tests/support/sensors.h"

namespace splatd::bench {
namespace {

constexpr LiveOptions kPlain = {.tiles = TileOutput::kNone, .occlusion = false, .prefetch = false};

struct Timing {
  double ms = 0, splats = 0, pages = 0;
  PassTimes passes;  // Of all the timed frames.
};

// A frame that is coarser than was asked for would flatter the time, so it is an error.
absl::StatusOr<Timing> TimeView(Run& run, const NamedView& named, const Setup& setup) {
  LiveOptions options = kPlain;
  options.depth = setup.depth;
  RETURN_IF_ERROR(run.driver->Converge(*run.live, named.view, kPlain).status());
  Timing timing;
  std::vector<double> times;
  for (int i = 0; i < setup.repeats; ++i) {
    const Stopwatch watch;
    ASSIGN_OR_RETURN(const LiveFrame frame, run.live->Draw(named.view, options));
    times.push_back(watch.ms());
    if (frame.tau_reached != named.view.tau) {
      return absl::ResourceExhaustedError(absl::StrFormat(
          "%s reaches tau %g, not %g, with %d splats; raise --device-memory or --splats-per-frame",
          named.name, frame.tau_reached, named.view.tau, frame.splats_in_view));
    }
    timing.splats = frame.splats_in_view;
    timing.pages = frame.pages_in_view;
    timing.passes += frame.passes;
  }
  timing.ms = Percentile(times, 0.5);
  return timing;
}

void PrintTiming(const std::string& name, const Timing& sum, int views, int repeats, double db) {
  absl::PrintF("%-10s %8.3f ms %9.0f splats %6.0f pages %5.1f dB |", name, sum.ms / views,
               sum.splats / views, sum.pages / views, db);
  PrintPasses(sum.passes, views * repeats);
}

absl::Status TimeViews(Run& run, const Setup& setup) {
  absl::PrintF("frames at tau %g; dB is against the exact render, and the least in the last line\n",
               setup.views[0].view.tau);
  // Exact views come last, since in a tight budget they take scratch from the arena.
  std::vector<std::pair<Timing, Image>> timed;
  for (const NamedView& named : setup.views) {
    ASSIGN_OR_RETURN(const Timing timing, TimeView(run, named, setup));
    ASSIGN_OR_RETURN(Image live, run.driver->Snapshot(*run.live, named.view, kPlain));
    timed.emplace_back(timing, std::move(live));
  }
  PrintResidency(*run.driver);

  Timing sum;
  double least_db = kInfinity;
  for (size_t i = 0; i < timed.size(); ++i) {
    const NamedView& named = setup.views[i];
    const auto& [timing, live] = timed[i];
    ASSIGN_OR_RETURN(const ExactPicture exact, run.driver->Render(run.scene, named.view));
    const double db = Psnr(live.span(), SpanOf(exact));
    PrintTiming(named.name, timing, 1, setup.repeats, db);
    least_db = Min(least_db, db);
    sum.ms += timing.ms;
    sum.splats += timing.splats;
    sum.pages += timing.pages;
    sum.passes += timing.passes;
  }
  PrintTiming("mean", sum, setup.views.size(), setup.repeats, least_db);
  return absl::OkStatus();
}

}  // namespace

absl::Status MeasureFrames(const Setup& setup) {
  ASSIGN_OR_RETURN(Run run, Run::Start(setup));
  return TimeViews(run, setup);
}

// From each view the camera walks sideways at 1.2 units a second and turns at 30 degrees a second,
// for a second of 60 frames. The second such walk is timed.
absl::Status MeasureWalks(const Setup& setup) {
  constexpr int kFrames = 60;
  ASSIGN_OR_RETURN(Run run, Run::Start(setup));
  double all_ms = 0;
  for (const auto& [name, start] : setup.views) {
    const auto view_at = [&](int frame) {
      const double time = static_cast<double>(frame) / kFrames;
      const Pose pose =
          *Rolling(start.camera, start.camera.rotation.Column(0) * 1.2 * time, time * kPi / 6).end;
      View view = start;
      view.camera.position = pose.position;
      view.camera.rotation = pose.rotation;
      return view;
    };
    for (int frame = 0; frame < kFrames; frame += 3) {
      RETURN_IF_ERROR(run.driver->Converge(*run.live, view_at(frame), kPlain).status());
    }
    run.live = run.driver->renderer().OpenLive(run.scene);
    int culled = 0, second_attempts = 0;
    PassTimes passes;
    const Stopwatch watch;
    for (int i = 0; i < kFrames; ++i) {
      ASSIGN_OR_RETURN(const LiveFrame frame, run.live->Draw(view_at(i), kPlain));
      culled += frame.culled ? 1 : 0;
      second_attempts += frame.second_attempt ? 1 : 0;
      passes += frame.passes;
    }
    all_ms += watch.ms() / kFrames;
    absl::PrintF("%-10s %8.3f ms, %2d frames culled, %2d with a second attempt |", name,
                 watch.ms() / kFrames, culled, second_attempts);
    PrintPasses(passes, kFrames);
  }
  absl::PrintF("mean       %8.3f ms a frame while walking\n", all_ms / setup.views.size());
  return absl::OkStatus();
}

// The scene stands in the middle of a square of its own copies, each turned about the y axis, that
// nearly touch. Two more views show all of them: from in front, and from above.
absl::Status MeasurePlacements(const Setup& setup) {
  constexpr int kPlacements = 1000, kSide = 32, kMiddle = kSide / 2 * (kSide + 1);
  ASSIGN_OR_RETURN(Run run, Run::Start(setup));
  const Boxd& bulk = setup.file->info().bulk;
  const double pitch = 1.1 * Max(bulk.size().x, bulk.size().z), width = kSide * pitch;
  std::vector<Object> objects;
  for (int cell = 0; objects.size() < kPlacements; ++cell) {
    if (cell == kMiddle) continue;
    const int column = cell % kSide - kSide / 2, row = cell / kSide - kSide / 2;
    const double cos = std::cos(cell), sin = std::sin(cell);
    const Placement placement = {{column * pitch, 0, row * pitch},
                                 {{{cos, 0, sin}, {0, 1, 0}, {-sin, 0, cos}}}};
    objects.push_back({.placement = placement, .scene_id = run.scene});
  }
  Setup crowd = setup;
  for (const auto& [name, eye] :
       {std::pair("all-front", Vec3d{0, -0.3, -1.1}), {"all-above", {0, -1.15, -0.1}}}) {
    View view = setup.views.front().view;
    view.camera = LookAt(eye * width, {0, 0, 0}, {0, -1, 0}, view.camera.width, view.camera.height);
    crowd.views.push_back({name, view});
  }
  for (NamedView& named : crowd.views) named.view.objects = objects;
  return TimeViews(run, crowd);
}

absl::Status MeasureAgainstScalar(const Setup& setup) {
  ASSIGN_OR_RETURN(Run run, Run::Start(setup));
  ASSIGN_OR_RETURN(const SplatCloud cloud, ReadLeaves(*setup.file));
  double all_ms = 0, all_scalar_ms = 0;
  for (NamedView named : setup.views) {
    named.view.tau = 0;
    ASSIGN_OR_RETURN(const Timing timing, TimeView(run, named, setup));
    ASSIGN_OR_RETURN(const Image live, run.driver->Snapshot(*run.live, named.view, kPlain));
    Picture plain;
    std::vector<double> times;
    for (int i = 0; i < DivideUp(setup.repeats, 5); ++i) {
      const Stopwatch watch;
      plain = RenderScalar(cloud, named.view);
      times.push_back(watch.ms());
    }
    const double scalar_ms = Percentile(times, 0.5);
    absl::PrintF("%-10s %8.2f ms, scalar %7.1f ms, %5.1f dB apart |", named.name, timing.ms,
                 scalar_ms, Psnr(live.span(), SpanOf(plain)));
    PrintPasses(timing.passes, setup.repeats);
    all_ms += timing.ms;
    all_scalar_ms += scalar_ms;
  }
  absl::PrintF("%-10s %8.2f ms, scalar %7.1f ms: %.1f times as fast at full detail\n", "mean",
               all_ms / setup.views.size(), all_scalar_ms / setup.views.size(),
               all_scalar_ms / all_ms);
  return absl::OkStatus();
}

absl::Status MeasureLenses(const Setup& setup) {
  ASSIGN_OR_RETURN(Run run, Run::Start(setup));
  const DrawView draw = [&](const View& view) -> absl::StatusOr<Picture> {
    return run.driver->Render(run.scene, view);
  };
  // The mean over the views, at full detail.
  const auto score = [&](const Camera& lens, bool as_pinhole) -> absl::StatusOr<double> {
    double sum = 0;
    for (const NamedView& named : setup.views) {
      const View view = {.camera = PlacedAt(lens, named.view.camera), .tau = 0};
      const View pinhole = PinholeLike(view);
      const bool shares_truth = lens.optics.model == LensModel::kOrthographic;
      ASSIGN_OR_RETURN(const Picture picture, draw(as_pinhole ? pinhole : view));
      ASSIGN_OR_RETURN(const Picture truth,
                       TruthFromPinholes(as_pinhole && !shares_truth ? pinhole : view, draw));
      sum += PsnrWhereCovered(picture, truth);
    }
    return sum / setup.views.size();
  };
  absl::PrintF(
      "dB against supersampled pinholes: the lens, and a pinhole of its size and focal length\n");
  const Camera& first = setup.views.front().view.camera;
  for (auto [name, lens] : EveryLens(first.width, first.height)) {
    if (lens.optics.model == LensModel::kOrthographic) {
      lens.fx = lens.fy = lens.width / Length(setup.file->info().bulk.size());
    }
    if (lens.optics.model == LensModel::kPinhole || lens.optics.model == LensModel::kLidar) {
      continue;
    }
    ASSIGN_OR_RETURN(const double own, score(lens, false));
    ASSIGN_OR_RETURN(const double plain, score(lens, true));
    absl::PrintF("%-20s %5.1f %5.1f %+5.1f\n", name, own, plain, own - plain);
  }
  return absl::OkStatus();
}

absl::Status MeasureAgainstReferences(const Setup& setup) {
  if (setup.references.empty()) return absl::InvalidArgumentError("give a --references folder");
  ASSIGN_OR_RETURN(Run run, Run::Start(setup));
  for (auto [name, view] : setup.views) {
    const std::filesystem::path path = setup.references / (name + ".png");
    const absl::StatusOr<Image> reference = DecodePng(ReadTestFile(path));
    RETURN_IF_ERROR(Annotate(reference.status(), path.string()));
    view.camera = Resized(view.camera, reference->width, reference->height);
    view.tau = 0;
    const Stopwatch watch;
    ASSIGN_OR_RETURN(const ExactPicture exact, run.driver->Render(run.scene, view));
    const double ms = watch.ms();
    absl::PrintF("%-10s %5.1f dB  pixels %016x %9d splats %7.1f ms\n", name,
                 Psnr(SpanOf(exact), reference->span()),
                 XXH3_64bits(exact.rgba.data(), exact.rgba.size()), exact.splats_in_view, ms);
  }
  PrintResidency(*run.driver);
  return absl::OkStatus();
}

}  // namespace splatd::bench
