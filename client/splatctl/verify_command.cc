// splatctl verify: checks every page of a scene file.

#include <atomic>
#include <filesystem>
#include <memory>

#include "client/splatctl/commands.h"
#include "client/splatctl/scene_summary.h"
#include "core/cli/progress_bar.h"
#include "core/hierarchy/verify.h"

namespace splatd {

Action DeclareVerify(Flags flags) {
  auto path = std::make_shared<std::filesystem::path>();
  auto json = std::make_shared<bool>(false);
  flags.Text("SCENE", path.get(), "A .gsh file").Required();
  flags.Switch("--json", json.get(), "Print the result as JSON");
  return [path, json]() -> absl::Status {
    ASSIGN_OR_RETURN(const auto file, SceneFile::Open(*path));
    ProgressBar bar;
    std::atomic<uint64_t> pages = 0;
    const auto on_page = [&] { bar.Update("verifying", ++pages, file->info().pages()); };
    ASSIGN_OR_RETURN(const SceneCensus census, VerifyScene(*file, on_page));
    bar.Clear();
    PrintSummary(file->info(), census, *json);
    return absl::OkStatus();
  };
}

}  // namespace splatd
