#include "core/formats/build_cache.h"

#include <absl/strings/str_format.h>
#include <xxhash.h>

#include <cstdlib>

#include "core/formats/open.h"

namespace splatd {
namespace {

namespace fs = std::filesystem;

bool CanBeServed(const fs::path& path) {
  const absl::StatusOr<std::shared_ptr<const SceneFile>> scene = SceneFile::Open(path);
  return scene.ok() && (*scene)->ReadPage((*scene)->info().root).ok();
}

std::string Digest(const std::string& text) {
  return absl::StrFormat("%016x", XXH3_64bits(text.data(), text.size()));
}

// Changes with anything that a build depends on, without reading a splat.
absl::StatusOr<std::string> Stamp(const std::vector<fs::path>& files, Precision precision) {
  // Raised when a source comes to give another scene, within one version.
  constexpr int kImportRevision = 3;
  std::string state =
      absl::StrCat(SPLATD_VERSION, " ", kImportRevision, " ", static_cast<int>(precision));
  for (const fs::path& file : files) {
    ASSIGN_OR_RETURN(const std::string stamp, FileStamp(file));
    absl::StrAppend(&state, " ", file.filename().string(), " ", stamp);
  }
  return Digest(state);
}

// A daemon that has one of them open goes on reading it.
void RemoveOlderBuilds(const fs::path& newest, const std::string& prefix) {
  std::error_code error, ignored;
  for (fs::directory_iterator entry(newest.parent_path(), error);
       !error && entry != fs::directory_iterator(); entry.increment(error)) {
    const fs::path name = entry->path().filename();
    if (name != newest.filename() && name.extension() == ".gsh" &&
        name.string().starts_with(prefix)) {
      fs::remove(entry->path(), ignored);
    }
  }
}

}  // namespace

absl::StatusOr<fs::path> DefaultCacheFolder() {
  for (const auto& [variable, below] : {std::pair("CACHE_DIRECTORY", ""),  // From systemd.
                                        {"XDG_CACHE_HOME", "splatd"},
                                        {"HOME", ".cache/splatd"}}) {
    const char* value = std::getenv(variable);
    if (value != nullptr && value[0] == '/') return fs::path(value) / below;
  }
  return absl::FailedPreconditionError("HOME is not set, so set cache_folder in the config file");
}

absl::StatusOr<CachedScene> FindOrBuildScene(const fs::path& source, const fs::path& folder,
                                             const BuildOptions& options,
                                             const std::optional<Mat3d>& axes) {
  if (IsSceneFile(source)) return CachedScene{source};
  const ImportOptions import = {.axes = axes, .memory = SourceMemory(options.memory_bytes)};
  ASSIGN_OR_RETURN(const std::vector<fs::path> files, SourceFiles(source, import));
  ASSIGN_OR_RETURN(const std::string stamp, Stamp(files, options.precision));
  ASSIGN_OR_RETURN(const fs::path cache, folder.empty() ? DefaultCacheFolder() : folder);

  std::error_code error;
  const fs::path canonical = fs::canonical(source, error);
  if (error) return absl::ErrnoToStatus(error.value(), source.string());
  // One source may be served with several sets of axes, and each keeps its build.
  std::string identity = canonical;
  for (int i = 0; axes && i < 9; ++i) absl::StrAppend(&identity, "\n", axes->rows[i / 3][i % 3]);
  const std::string prefix =
      absl::StrCat(canonical.stem().string().substr(0, 64), "-", Digest(identity), "-");
  const fs::path path = cache / (prefix + stamp + ".gsh");
  if (CanBeServed(path)) return CachedScene{path};

  // Its builds must be no easier to read than their sources.
  if (fs::create_directories(cache, error)) fs::permissions(cache, fs::perms::owner_all, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot make the cache " + cache.string());
  ASSIGN_OR_RETURN(const std::unique_ptr<SplatSource> splats, OpenSources({&source, 1}, import));
  RETURN_IF_ERROR(BuildScene(*splats, path, options).status());
  RemoveOlderBuilds(path, prefix);
  return CachedScene{path, true, splats->report()};
}

}  // namespace splatd
