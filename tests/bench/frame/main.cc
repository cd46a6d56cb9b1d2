// frame_bench: times the renderer itself, without the daemon around it.

#include <absl/strings/str_split.h>

#include <cstdio>
#include <iostream>
#include <map>

#include "core/cli/allocator.h"
#include "core/cli/flags.h"
#include "core/formats/cameras/cameras.h"
#include "tests/bench/frame/bench.h"
#include "tests/support/backends.h"
#include "tests/support/sensors.h"

namespace splatd::bench {
namespace {

using Measure = absl::Status (*)(const Setup&);

struct Arguments {
  std::filesystem::path scene, cameras;
  std::vector<Measure> measures = {MeasureFrames};
  float tau = kDefaultTau;
  int width = 0, height = 0;
  std::string lens;
  bool bypass_cache = false;
  Setup setup = {.backend = BackendNames().back()};
};

absl::Status ParseMeasures(const std::string& text, Arguments& arguments) {
  const std::map<std::string, Measure> all = {{"frames", MeasureFrames},
                                              {"flight", MeasureFlight},
                                              {"jump", MeasureJumps},
                                              {"rest", MeasureRest},
                                              {"scalar", MeasureAgainstScalar},
                                              {"reference", MeasureAgainstReferences},
                                              {"sizing", MeasureSizing},
                                              {"lenses", MeasureLenses},
                                              {"placements", MeasurePlacements},
                                              {"walk", MeasureWalks}};
  arguments.measures.clear();
  for (const std::string& name : std::vector<std::string>(absl::StrSplit(text, ','))) {
    if (!all.contains(name)) return absl::InvalidArgumentError("'" + name + "' is not a measure");
    arguments.measures.push_back(all.at(name));
  }
  return absl::OkStatus();
}

absl::Status ParseDetail(const std::string& text, Arguments& arguments) {
  if (absl::SimpleAtof(text == "full" ? "0" : text, &arguments.tau)) return absl::OkStatus();
  return absl::InvalidArgumentError("'" + text + "' is neither full nor a number");
}

absl::Status ParseSize(const std::string& text, Arguments& arguments) {
  const std::pair<std::string, std::string> sides = absl::StrSplit(text, absl::MaxSplits('x', 1));
  if (absl::SimpleAtoi(sides.first, &arguments.width) && arguments.width > 0 &&
      absl::SimpleAtoi(sides.second, &arguments.height) && arguments.height > 0) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError("'" + text + "' is not a size such as 1920x1080");
}

void Declare(Flags flags, Arguments& arguments) {
  const auto with = [&arguments](auto parse) {
    return [&arguments, parse](const std::string& text) { return parse(text, arguments); };
  };
  Setup& setup = arguments.setup;
  flags.Text("SCENE", &arguments.scene, "A .gsh file").Required();
  flags.Text("CAMERAS", &arguments.cameras, "The views; the flight takes the first one's lens")
      .Required();
  flags
      .Custom("--measure", with(ParseMeasures),
              "Any of frames,flight,jump,rest,sizing,scalar,reference,lenses,placements,walk")
      .ValueName("LIST")
      .Default("frames");
  flags.Text("--backend", &setup.backend, "cuda or cpu");
  flags.ByteSize("--device-memory", &setup.budgets.device_bytes, "As for splatd");
  flags.ByteSize("--host-memory", &setup.budgets.host_bytes, "As for splatd");
  flags.ByteSize("--upload-per-frame", &setup.budgets.upload_bytes_per_frame, "As for splatd");
  flags.Number("--splats-per-frame", &setup.budgets.splats_per_frame, "As for splatd");
  flags.Number("--live-pixels", &setup.budgets.live_pixels, "As in splatd's budgets");
  flags.Custom("--detail", with(ParseDetail), "The error allowed, in pixels").ValueName("full|TAU");
  flags.Custom("--size", with(ParseSize), "Scales each camera").ValueName("WxH");
  flags.Text("--lens", &arguments.lens, "In place of each camera's own: a name from EveryLens");
  flags.Choice(
      "--depth-mode", &setup.depth, "Timed frames also read this back",
      {{"none", DepthMode::kNone}, {"median", DepthMode::kMedian}, {"center", DepthMode::kCenter}});
  flags.Choice(
      "--culling", &setup.culling, "When to cull what is hidden",
      {{"auto", Culling::kWhereItPays}, {"never", Culling::kNever}, {"always", Culling::kAlways}});
  flags.Number("--repeats", &setup.repeats, "Timed frames of each view", 1);
  flags.Number("--seconds", &setup.flight_seconds, "How much of the flight to fly", 0.1, 30);
  flags.Switch("--bypass-cache", &arguments.bypass_cache, "Reads pages past the OS cache");
  flags.Text("--references", &setup.references, "A folder with NAME.png for each view");
}

absl::Status MeasureAll(Arguments& arguments) {
  Setup& setup = arguments.setup;
  const OsCache cache = arguments.bypass_cache ? OsCache::kBypass : OsCache::kUse;
  ASSIGN_OR_RETURN(setup.file, SceneFile::Open(arguments.scene, cache));
  ASSIGN_OR_RETURN(const CameraSet set, LoadCameras(arguments.cameras));
  for (const NamedCamera& view : set.cameras) {
    Camera camera = view.camera;
    if (arguments.width > 0) camera = Resized(camera, arguments.width, arguments.height);
    if (!arguments.lens.empty()) {
      const std::map<std::string, Camera> lenses = EveryLens(camera.width, camera.height);
      if (!lenses.contains(arguments.lens)) {
        return absl::InvalidArgumentError("--lens is not known");
      }
      camera = PlacedAt(lenses.at(arguments.lens), camera);
    }
    setup.views.push_back({view.name, {.camera = camera, .tau = arguments.tau}});
  }
  for (const Measure measure : arguments.measures) RETURN_IF_ERROR(measure(setup));
  return absl::OkStatus();
}

}  // namespace
}  // namespace splatd::bench

int main(int argc, char** argv) {
  splatd::bench::Arguments arguments;
  splatd::CommandLine command_line("frame_bench", "Times splatd's renderer");
  Declare(command_line.flags(), arguments);
  if (const std::optional<int> exit = command_line.Parse(argc, argv)) return *exit;

  splatd::KeepFreedMemory();
  splatd::ShareOneHeap();
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  const absl::Status status = MeasureAll(arguments);
  if (!status.ok()) std::cerr << "frame_bench: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
