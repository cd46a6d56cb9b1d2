// splatctl scenes: what a daemon serves.

#include <absl/strings/str_format.h>

#include <algorithm>

#include "client/splatctl/commands.h"
#include "client/splatctl/daemon_flags.h"
#include "client/splatctl/output.h"
#include "core/byte_size.h"

namespace splatd {
namespace {

struct ScenesFlags {
  DaemonFlags daemon;
  bool json = false;
};

void PrintSceneTable(const v1::ListScenesResponse& list) {
  int name_width = 4;
  for (const v1::Scene& scene : list.scenes()) {
    name_width = std::max<int>(name_width, Printable(scene.name()).size());
  }
  absl::PrintF("%-*s %12s %9s %3s %10s  %s\n", name_width, "NAME", "SPLATS", "PAGES", "SH", "SIZE",
               "CONTENT HASH");
  for (const v1::Scene& scene : list.scenes()) {
    absl::PrintF("%-*s %12d %9d %3d %10s  %s\n", name_width, Printable(scene.name()),
                 scene.splats(), scene.pages(), scene.sh_degree(),
                 FormatByteSize(scene.file_bytes()), Printable(scene.content_hash()));
  }
}

}  // namespace

Action DeclareScenes(Flags flags) {
  const auto values = std::make_shared<ScenesFlags>();
  flags.Switch("--json", &values->json, "Print JSON");
  values->daemon.Declare(flags);
  return [values] {
    ASSIGN_OR_RETURN(const client::Client client, values->daemon.Connect());
    ASSIGN_OR_RETURN(const v1::ListScenesResponse list, client.ListScenes());
    values->json ? PrintJson(list) : PrintSceneTable(list);
    return absl::OkStatus();
  };
}

}  // namespace splatd
