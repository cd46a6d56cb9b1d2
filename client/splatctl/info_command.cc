// splatctl info: a scene file's header.

#include <filesystem>
#include <memory>

#include "client/splatctl/commands.h"
#include "client/splatctl/scene_summary.h"

namespace splatd {

Action DeclareInfo(Flags flags) {
  auto path = std::make_shared<std::filesystem::path>();
  auto json = std::make_shared<bool>(false);
  flags.Text("SCENE", path.get(), "A .gsh file").Required();
  flags.Switch("--json", json.get(), "Print it as JSON");
  return [path, json]() -> absl::Status {
    ASSIGN_OR_RETURN(const auto file, SceneFile::Open(*path));
    PrintSummary(file->info(), *json);
    return absl::OkStatus();
  };
}

}  // namespace splatd
