#include "server/scene_paths.h"

#include <absl/strings/str_join.h>

#include <algorithm>

#include "core/importers/build_cache.h"
#include "core/importers/open.h"
#include "core/store/scene_file.h"
#include "server/log.h"
#include "server/scheduler/clock.h"

namespace splatd {
namespace {

// Not the host budget, which is in use meanwhile, and whose size must not change the scene's bytes.
constexpr uint64_t kBuildMemory = 2 * kGiB;

}  // namespace

absl::StatusOr<std::filesystem::path> FindInSceneFolders(const v1::Config& config,
                                                         const std::string& path) {
  if (config.scene_folders().empty()) {
    return absl::FailedPreconditionError(
        "scenes can be loaded only from the config's scene_folders, and it names none");
  }
  for (const std::string& folder : config.scene_folders()) {
    std::error_code root_error, error;
    const std::filesystem::path root = std::filesystem::canonical(folder, root_error);
    std::filesystem::path found = std::filesystem::canonical(root / path, error);
    if (!root_error && !error && found != root &&
        std::ranges::mismatch(root, found).in1 == root.end()) {
      return found;
    }
  }
  return absl::NotFoundError(absl::StrCat("'", path, "' is not inside the scene folders (",
                                          absl::StrJoin(config.scene_folders(), ", "), ")"));
}

absl::StatusOr<std::filesystem::path> SceneFileFor(const v1::Config& config,
                                                   const std::filesystem::path& source) {
  BuildOptions options = {.memory_bytes = kBuildMemory};
  if (config.budgets().precision() == v1::Budgets::FULL) options.precision = Precision::kFull;
  options.on_progress = [&source, next = kAtOnce](const BuildProgress& progress) mutable {
    if (Clock::now() < next) return;
    next = Clock::now() + std::chrono::seconds(5);
    Log(LogLevel::kInfo, "building ", source.string(), ": ",
        static_cast<int>(100 * progress.fraction), "%");
  };
  ASSIGN_OR_RETURN(const CachedScene scene,
                   FindOrBuildScene(source, config.cache_folder(), options));
  for (const auto& [reason, count] : scene.report.dropped) {
    Log(LogLevel::kWarning, source.string(), ": dropped ", count, " of the splats: ", reason);
  }
  for (const std::string& warning : scene.report.warnings) Log(LogLevel::kWarning, warning);
  return scene.path;
}

absl::Status CheckSceneSource(const std::filesystem::path& source) {
  absl::Status status = SceneFile::Open(source).status();
  if (status.ok() || source.extension() == ".gsh") return status;
  return OpenSources({&source, 1}, {.memory = SourceMemory(kBuildMemory)}).status();
}

}  // namespace splatd
