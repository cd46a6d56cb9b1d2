// splatd's command line.

#include <csignal>
#include <cstdio>
#include <string>
#include <vector>

#include "core/cli/allocator.h"
#include "core/cli/flags.h"
#include "core/formats/axes.h"
#include "server/daemon.h"
#include "server/log.h"

namespace splatd {
namespace {

struct Arguments {
  ConfigSource source;
  std::string axes, up;  // Of the scenes on the command line.
  std::filesystem::path port_file;
  bool check_config = false;
  bool allow_unauthenticated = false;
};

void DeclareFlags(Flags flags, Arguments& arguments) {
  v1::Config& config = arguments.source.flags;
  const v1::Config defaults = DefaultConfig();
  // These are checked with the rest of the config.
  const auto key = [&](const char* name, const char* value, const char* help, auto field) {
    const auto store = [&config, field](const std::string& text) {
      *field(config) = text;
      return absl::OkStatus();
    };
    return flags.Custom(name, store, help).ValueName(value);
  };
  const auto backend = [&config](const std::string& text) {
    v1::Config::Backend choice = {};
    if (!v1::Config::Backend_Parse(absl::AsciiStrToUpper(text), &choice)) {
      return absl::InvalidArgumentError("'" + text + "' is not one of auto|cuda|cpu");
    }
    config.set_backend(choice);
    return absl::OkStatus();
  };
  const auto checked = [](std::string* value, auto parse) {
    return [value, parse](const std::string& text) { return parse(*value = text).status(); };
  };

  const Flag scenes = key("SCENE", "PATH",
                          "A .gsh file or its http://, https:// or s3:// address, a capture to "
                          "build one from, or a folder or s3:// prefix of .gsh files",
                          [](v1::Config& c) { return c.add_scenes()->mutable_path(); })
                          .Repeated();
  flags
      .Custom("--axes", checked(&arguments.axes, ParseAxes),
              "Where each SCENE's +X, +Y and +Z point; RDF for an SPZ that is upside down")
      .ValueName("AXES")
      .Needs(scenes);
  flags
      .Custom("--up", checked(&arguments.up, ParseDirection),
              "Which way is up in each SCENE: +z, -y and so on, or X,Y,Z")
      .ValueName("AXIS")
      .Needs(scenes);
  key("--library", "PATH", "A folder or s3:// prefix: each .gsh beneath it opens on first use",
      [](v1::Config& c) { return c.mutable_library()->add_paths(); })
      .Repeated();
  flags.Text("--config", &arguments.source.file, "Settings in Protobuf text format; flags win")
      .ValueName("FILE");
  flags.Switch("--check-config", &arguments.check_config,
               "Check the settings, print the memory plan and exit");
  key("--listen", "HOST:PORT", "Where to serve gRPC; port 0 takes any free one", [](v1::Config& c) {
    return c.mutable_listen();
  }).Default(defaults.listen());
  key("--metrics", "HOST:PORT", "Where to serve Prometheus metrics",
      [](v1::Config& c) { return c.mutable_metrics(); });
  flags.Custom("--backend", backend, "What draws; auto takes a GPU if there is one")
      .ValueName("auto|cuda|cpu")
      .Default("auto");
  key("--device-memory", "SIZE", "All that may be allocated on the GPU", [](v1::Config& c) {
    return c.mutable_budgets()->mutable_device_memory();
  }).Default(defaults.budgets().device_memory());
  key("--host-memory", "SIZE", "RAM for caching pages", [](v1::Config& c) {
    return c.mutable_budgets()->mutable_host_memory();
  }).Default(defaults.budgets().host_memory());
  key("--disk-cache", "SIZE", "Disk for caching the pages of remote scenes", [](v1::Config& c) {
    return c.mutable_remote()->mutable_disk_cache();
  }).Default(defaults.remote().disk_cache());
  key("--shared-memory", "SOCKET",
      "Share pictures' memory with clients on this machine, through this Unix socket",
      [](v1::Config& c) { return c.mutable_shared_memory()->mutable_socket(); });
  flags.Switch("--allow-unauthenticated", &arguments.allow_unauthenticated,
               "Listen beyond loopback with neither tokens nor client certificates");
  flags
      .Text("--port-file", &arguments.port_file,
            "Once serving, write the gRPC and metrics addresses here, a line each")
      .ValueName("FILE");
}

int Main(int argc, char** argv) {
  Arguments arguments;
  CommandLine line("splatd", "Serves views of Gaussian-splat scenes over gRPC");
  DeclareFlags(line.flags(), arguments);
  if (const std::optional<int> exit = line.Parse(argc, argv)) return *exit;
  for (v1::SceneConfig& scene : *arguments.source.flags.mutable_scenes()) {
    scene.set_axes(arguments.axes);
    scene.set_up(arguments.up);
  }
  if (arguments.allow_unauthenticated) {
    arguments.source.flags.mutable_auth()->set_allow_unauthenticated(true);
  }

  // A write to a closed pipe, or past the limit on a file's size, is an error like any other.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  KeepFreedMemory();
  ShareOneHeap();
  const absl::Status status = arguments.check_config
                                  ? CheckConfig(arguments.source)
                                  : RunDaemon(arguments.source, arguments.port_file);
  if (!status.ok()) Log(LogLevel::kError, status.message());
  return status.ok() ? 0 : 1;
}

}  // namespace
}  // namespace splatd

int main(int argc, char** argv) { return splatd::Main(argc, argv); }
