// splatctl load: measures a daemon under simulated clients.

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/time/clock.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <fstream>

#include "client/load/report.h"
#include "client/splatctl/commands.h"
#include "client/splatctl/daemon_flags.h"
#include "client/splatctl/files.h"
#include "client/splatctl/output.h"
#include "client/splatctl/view_flags.h"
#include "core/cli/text_file.h"
#include "proto/convert.h"

namespace splatd {
namespace {

// As the config file has them.
std::string OnOneLine(const v1::Budgets& budgets) {
  google::protobuf::TextFormat::Printer printer;
  printer.SetSingleLineMode(true);
  std::string text;
  if (printer.PrintToString(budgets, &text) && text.ends_with(' ')) text.pop_back();
  return text;
}

enum class VideoUse { kOff, kAuto, kOn };

struct LoadFlags {
  DaemonFlags daemon;
  ViewFlags views = {.encoding = v1::ENCODING_JPEG};
  load::Workload workload;
  bool render = false;
  bool fly = false;
  std::vector<Vec3d> waypoints;
  double field_of_view = 60;
  bool fixed_quality = false;
  VideoUse video = VideoUse::kOff;
  double max_megabits = 0;
  bool ramp = false;
  load::RampOptions ramp_options;
  std::filesystem::path html_file;
  bool json = false;
};

absl::Status ParseWaypoints(const std::string& text, std::vector<Vec3d>* waypoints) {
  for (absl::string_view line : absl::StrSplit(text, absl::ByAnyChar("\r\n"))) {
    line = line.substr(0, line.find('#'));
    for (const auto point : absl::StrSplit(line, ';', absl::SkipWhitespace())) {
      ASSIGN_OR_RETURN(const std::vector<double> xyz,
                       ParseNumbers(std::string(point), ", \t", 3, "50,-3,60"));
      waypoints->push_back({xyz[0], xyz[1], xyz[2]});
    }
  }
  if (waypoints->size() < 2) return absl::InvalidArgumentError("a flight needs two waypoints");
  return absl::OkStatus();
}

// Gives `view` the objects of the first camera of a file, and the file's nearest near plane unless
// the flags have set one.
absl::StatusOr<load::CameraPath> ChoosePath(const LoadFlags& flags, const v1::Scene& scene,
                                            v1::View* view) {
  if (!flags.views.cameras_file.empty()) {
    ASSIGN_OR_RETURN(const std::vector<NamedCamera> stops, flags.views.ReadCameras());
    std::vector<Camera> cameras;
    cameras.reserve(stops.size());
    for (const NamedCamera& stop : stops) {
      cameras.push_back(stop.camera);
      if (!stop.near_plane || flags.views.view.has_near_plane()) continue;
      view->set_near_plane(Min<float>(
          *stop.near_plane, view->has_near_plane() ? view->near_plane() : scene.near_plane()));
    }
    AddObjects(stops.front(), view);
    return load::CameraPath::Loop(cameras);
  }
  const bool sized = flags.views.width > 0;
  const Camera lens = load::Lens(sized ? flags.views.width : 1920,
                                 sized ? flags.views.height : 1080, flags.field_of_view);
  const Vec3d up = FromProto(scene.up());
  if (!flags.waypoints.empty()) return load::CameraPath::Flight(flags.waypoints, up, lens);
  if (flags.fly) return load::CameraPath::Across(FromProto(scene.bulk()), up, lens);
  return load::CameraPath::Around(FromProto(scene.bulk()), up, lens);
}

absl::StatusOr<load::LoadPlan> MakeLoadPlan(const LoadFlags& flags) {
  if (!flags.render &&
      (flags.workload.batch > 1 || flags.views.channels != std::vector{v1::CHANNEL_COLOR})) {
    return absl::InvalidArgumentError("--batch and --channels need --call render");
  }
  ASSIGN_OR_RETURN(const client::ClientOptions connection, flags.daemon.Resolve());
  ASSIGN_OR_RETURN(const client::Client client, client::Client::Create(connection));
  ASSIGN_OR_RETURN(const v1::Scene scene, FindScene(client, flags.views.scene));
  v1::View view = flags.views.view;
  ASSIGN_OR_RETURN(const load::CameraPath path, ChoosePath(flags, scene, &view));

  load::LoadPlan plan = {connection, flags.workload, path, view};
  if (flags.render) plan.render = flags.views.Request(scene);
  plan.watch.set_scene(scene.name());
  plan.watch.set_encoding(flags.views.encoding);
  if (flags.video != VideoUse::kOff) {
    if (flags.render || flags.views.encoding != v1::ENCODING_JPEG) {
      return absl::InvalidArgumentError("--video needs --call watch and --encoding jpeg");
    }
    plan.watch.set_encoding(flags.video == VideoUse::kOn ? v1::ENCODING_H264
                                                         : v1::ENCODING_UNSPECIFIED);
    plan.watch.set_accepts_video(true);
  }
  plan.watch.set_jpeg_quality(flags.views.jpeg_quality);
  plan.watch.set_fixed_quality(flags.fixed_quality);
  plan.watch.set_max_bits_per_second(static_cast<uint64_t>(flags.max_megabits * 1e6));
  return plan;
}

// As it was typed, but for the program's folder. Secrets come in files, so it holds none.
std::string OwnCommand() {
  std::string command = "splatctl", word;
  std::ifstream words("/proc/self/cmdline");
  std::getline(words, word, '\0');
  while (std::getline(words, word, '\0')) {
    const bool plain = !word.empty() && std::ranges::all_of(word, [](char letter) {
      return absl::ascii_isalnum(letter) || absl::StrContains("-_.,:/=+", letter);
    });
    absl::StrAppend(&command, " ",
                    plain ? word : "'" + absl::StrReplaceAll(word, {{"'", R"('\'')"}}) + "'");
  }
  return command;
}

// Asked before the run, which the daemon may not survive. The test itself needs no admin rights.
absl::StatusOr<load::Circumstances> NoteCircumstances(const client::ClientOptions& connection) {
  ASSIGN_OR_RETURN(const client::Client client, client::Client::Create(connection));
  const absl::StatusOr<v1::GetStatsResponse> stats = client.GetStats();
  const absl::StatusOr<v1::BudgetsResponse> budgets = client.GetBudgets();
  const auto unknown = [](const absl::Status& why) {
    return absl::StrCat("not known: ", why.message());
  };
  return load::Circumstances{
      .date = absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::Now(), absl::UTCTimeZone()),
      .command = OwnCommand(),
      .device = stats.ok() ? absl::StrCat(stats->device(), ", splatd ", stats->version())
                           : unknown(stats.status()),
      .budgets = budgets.ok() ? OnOneLine(budgets->budgets()) : unknown(budgets.status())};
}

absl::Status PrintReport(const LoadFlags& flags, const load::Report& report) {
  if (flags.json) {
    absl::PrintF("%s\n", load::JsonReport(report));
  } else {
    absl::PrintF("%s\n\n", Printable(load::Verdict(report)));
    for (const auto& [label, value] : load::ReportRows(report)) {
      absl::PrintF("%-14s %s\n", label, Printable(value));
    }
  }
  std::fflush(stdout);
  for (const std::string& warning : report.result.warnings) PrintWarning(warning);
  if (!flags.html_file.empty()) {
    RETURN_IF_ERROR(ReplaceFile(flags.html_file, load::HtmlReport(report)));
  }

  if (report.interrupted()) {
    return absl::CancelledError("interrupted; the report is of what was measured until then");
  }
  if (report.errors().empty() && report.result.total.frames > 0) return absl::OkStatus();
  return absl::UnknownError(load::Verdict(report));
}

// Set by the first Ctrl-C. A second one ends the program.
const std::atomic<bool>& CatchInterrupt() {
  static std::atomic<bool> interrupted = false;
  std::signal(SIGINT, [](int) {
    interrupted = true;
    std::signal(SIGINT, SIG_DFL);
  });
  return interrupted;
}

absl::Status RunLoad(const LoadFlags& flags) {
  ASSIGN_OR_RETURN(load::LoadPlan plan, MakeLoadPlan(flags));
  ASSIGN_OR_RETURN(const load::Circumstances circumstances, NoteCircumstances(plan.connection));
  const std::atomic<bool>& interrupt = CatchInterrupt();
  const auto run = [&](int clients) {
    plan.workload.clients = clients;
    const auto print = [clients](int second, const load::Summary& summary) {
      if (second == 1) absl::FPrintF(stderr, "clients: %d\n%s\n", clients, load::LiveHeading());
      absl::FPrintF(stderr, "%s\n", load::LiveLine(second, summary));
    };
    return load::RunLoadTest(plan, print, interrupt);
  };
  if (flags.ramp) {
    ASSIGN_OR_RETURN(const load::Ramp ramp, load::RunRamp(flags.workload, flags.ramp_options, run));
    return PrintReport(flags, {plan, ramp.best(), &ramp, circumstances});
  }
  ASSIGN_OR_RETURN(const load::LoadResult result, run(flags.workload.clients));
  return PrintReport(flags, {plan, result, nullptr, circumstances});
}

void DeclarePathFlags(Flags flags, Flag cameras, LoadFlags* values) {
  const auto from_text = [values](const std::string& text) {
    return ParseWaypoints(text, &values->waypoints);
  };
  const auto from_file = [from_text](const std::string& path) {
    ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path));
    return Annotate(from_text(text), path);
  };
  std::vector<Flag> sources = {
      cameras,
      flags.Choice("--path", &values->fly, "Around the scene, or across it",
                   {{"orbit", false}, {"fly", true}}),
      flags.Custom("--waypoints", from_text, "Fly straight through these points")
          .ValueName("X,Y,Z;X,Y,Z..."),
      flags.Custom("--waypoints-file", from_file, "The same, one to a line").ValueName("FILE")};
  for (size_t i = 0; i < sources.size(); ++i) {
    for (size_t j = 0; j < i; ++j) sources[i].Excludes(sources[j]);
  }
  flags.Number("--lap-seconds", &values->workload.lap_seconds, "Once along the path", 0.01, 1e6);
  flags.Number("--fov", &values->field_of_view, "Horizontal, in degrees", 1, 170).Excludes(cameras);
}

}  // namespace

Action DeclareLoad(Flags flags) {
  constexpr int kMostClients = 1000;
  constexpr double kDay = 86400;
  const auto values = std::make_shared<LoadFlags>();
  load::Workload& workload = values->workload;
  flags.Number("--clients", &workload.clients, "Each has its own connection", 1, kMostClients);
  flags.Number("--fps", &workload.fps, "Poses a second; for Render, 0 is back to back", 0, 10000);
  flags.Number("--seconds", &workload.seconds, "How long to measure", 0.01, kDay);
  flags.Number("--warmup", &workload.warmup_seconds, "Seconds before measuring", 0, kDay);
  flags.Number("--settle", &workload.settle_seconds, "Most seconds to wait at the end", 0, kDay);
  flags.Choice("--call", &values->render, "What to drive", {{"watch", false}, {"render", true}});
  flags.Number("--batch", &workload.batch, "Views in each Render call", 1, 10000);
  DeclarePathFlags(flags, values->views.Declare(flags), values.get());
  flags.Switch("--fixed-quality", &values->fixed_quality, "Have Watch drop frames, not quality");
  flags.Choice("--video", &values->video, "Have Watch send H.264; with auto, if the link is slow",
               {{"off", VideoUse::kOff}, {"auto", VideoUse::kAuto}, {"on", VideoUse::kOn}});
  flags.Number("--max-mbps", &values->max_megabits, "Cap each session's Mbit/s", 0, 1e6);

  const Flag ramp = flags.Switch("--ramp", &values->ramp, "Find the most clients carried");
  load::RampOptions& limits = values->ramp_options;
  flags.Number("--latency-limit", &limits.latency_limit_ms, "In ms, at p99").Needs(ramp);
  flags.Number("--max-clients", &limits.max_clients, "Where to stop", 1, kMostClients).Needs(ramp);

  flags.Text("--html", &values->html_file, "Save a page with plots").ValueName("FILE");
  flags.Switch("--json", &values->json, "Print JSON");
  values->daemon.Declare(flags);
  return [values] { return RunLoad(*values); };
}

}  // namespace splatd
