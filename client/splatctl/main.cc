// splatctl: builds scene files, and talks to splatd.

#include <absl/strings/str_format.h>

#include <csignal>
#include <cstdio>
#include <utility>
#include <vector>

#include "client/splatctl/commands.h"
#include "client/splatctl/output.h"
#include "core/cli/allocator.h"

namespace splatd {
namespace {

struct Command {
  const char* name;
  Action (*declare)(Flags flags);
  const char* summary;
};

std::vector<Command> FileCommands() {
  return {
      {"build", DeclareBuild, "Make a scene file from captures"},
      {"synth", DeclareSynth, "Make a scene file of a procedural town or object"},
      {"info", DeclareInfo, "Show what a scene file holds"},
      {"verify", DeclareVerify, "Check every page of a scene file"},
      {"export", DeclareExport, "Write a scene file's splats as a PLY or an SPZ"},
  };
}

std::vector<Command> DaemonCommands() {
  return {
      {"scenes", DeclareScenes, "List the scenes"},
      {"render", DeclareRender, "Save exact pictures, or the film of a tour"},
      {"record", DeclareRecord, "Save a flight through a file's cameras as H.264 video"},
      {"pick", DeclarePick, "Show the points under some pixels, and the length between them"},
      {"locate", DeclareLocate, "Find where a photo, or each frame in a folder, was taken"},
      {"view", DeclareView, "Serve a page for flying through the scenes in a browser"},
      {"share", DeclareShare, "Print a link that opens one scene in a browser"},
      {"load", DeclareLoad, "Measure frame rate and latency under many clients"},
      {"stats", DeclareStats, "Show memory use and totals"},
      {"budgets", DeclareBudgets, "Show the budgets, or change them until the next reload"},
      {"load-scene", DeclareLoadScene, "Add or replace a scene until the next reload"},
      {"unload-scene", DeclareUnloadScene, "Remove a scene until the next reload"},
      {"reload", DeclareReload, "Read the config file again"},
  };
}

int Main(int argc, char** argv) {
  // A write past the limit on a file's size is an error like any other.
  std::signal(SIGXFSZ, SIG_IGN);
  CommandLine line("splatctl", "Builds Gaussian-splat scene files, and talks to splatd.");
  std::vector<std::pair<Flags, Action>> actions;
  const auto add = [&](const char* group, const std::vector<Command>& commands) {
    for (const Command& command : commands) {
      const Flags flags = line.flags().AddCommand(command.name, command.summary, group);
      actions.emplace_back(flags, command.declare(flags));
    }
  };
  add("Commands on scene files", FileCommands());
  const size_t first_daemon_command = actions.size();
  add("Commands on a daemon", DaemonCommands());
  if (const std::optional<int> exit_status = line.Parse(argc, argv)) return *exit_status;

  absl::Status status;
  for (size_t i = 0; i < actions.size(); ++i) {
    const auto& [flags, action] = actions[i];
    if (!flags.chosen()) continue;
    // The others must give memory back, to stay within --memory.
    if (i >= first_daemon_command) KeepFreedMemory();
    status = action();
  }
  if (status.ok() && (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)) {
    status = absl::DataLossError("could not write to standard output");
  }
  if (status.ok()) return 0;
  absl::FPrintF(stderr, "splatctl: %s\n", Printable(std::string(status.message())));
  return 1;
}

}  // namespace
}  // namespace splatd

int main(int argc, char** argv) { return splatd::Main(argc, argv); }
