// Finding the scene in a folder.

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>

#include <algorithm>

#include "core/importers/formats/formats.h"

namespace splatd {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

// A trainer's output is at most this far down: point_cloud/iteration_30000/point_cloud.ply.
constexpr int kMaxFolderDepth = 3;

std::string Lower(const fs::path& name) { return absl::AsciiStrToLower(name.string()); }

bool IsOneOf(const std::string& name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

bool IsSceneFileName(const fs::path& path) {
  // The point clouds that training starts from.
  if (IsOneOf(Lower(path.filename()), {"input.ply", "points3d.ply", "sparse_pc.ply"})) return false;
  return IsOneOf(Lower(path.extension()),
                 {".ply", ".sog", ".spz", ".splat", ".ksplat", ".glb", ".gltf", ".hier"});
}

// Other programs write a manifest.json or a meta.json too, so those count only with their `key`.
bool Mentions(const fs::path& path, std::string_view key) {
  const absl::StatusOr<Input> input = Input::Open(path);
  return input.ok() && input->Head(kMiB).value_or("").find(key) != std::string::npos;
}

// The number in a name such as iteration_7000, if what comes before it is one of `prefixes`.
std::optional<uint64_t> NumberAfter(const fs::path& path,
                                    std::initializer_list<std::string_view> prefixes) {
  const std::string stem = Lower(path.stem());
  const size_t digits = stem.find_last_not_of("0123456789") + 1;
  const std::string prefix = stem.substr(0, stem.find_last_not_of("0123456789_-") + 1);
  uint64_t number = 0;
  if (!IsOneOf(prefix, prefixes) || !absl::SimpleAtoi(stem.substr(digits), &number)) {
    return std::nullopt;
  }
  return number;
}

// Of a trainer's checkpoints, keeps only the last.
void DropEarlierCheckpoints(Paths& paths) {
  const auto step = [](const fs::path& path) {
    return NumberAfter(path, {"iteration", "point_cloud", "export", "splat"});
  };
  std::optional<uint64_t> last;
  for (const fs::path& path : paths) last = std::max(last, step(path));
  std::erase_if(paths, [&](const fs::path& path) { return step(path) && step(path) < last; });
}

absl::Status RefuseSeveral(const fs::path& folder, const Paths& scenes) {
  constexpr size_t kMaxShown = 6;
  std::vector<std::string> names;
  for (const fs::path& scene : std::span(scenes).first(Min(scenes.size(), kMaxShown))) {
    names.push_back(Quoted(scene.lexically_relative(folder).string()));
  }
  return absl::InvalidArgumentError(absl::StrCat(
      folder.string(), ": holds ", scenes.size(), " scenes (", absl::StrJoin(names, ", "),
      scenes.size() > kMaxShown ? ", ..." : "", "); name one, or all that make up one scene"));
}

absl::StatusOr<Paths> FindSceneWithin(const fs::path& folder, int depth) {
  Paths files, folders;
  std::error_code error, ignored;
  for (fs::directory_iterator entry(folder, fs::directory_options::skip_permission_denied, error);
       !error && entry != fs::directory_iterator(); entry.increment(error)) {
    if (entry->path().filename().string().starts_with('.')) continue;
    (entry->is_directory(ignored) ? folders : files).push_back(entry->path());
  }
  if (error) return absl::ErrnoToStatus(error.value(), folder.string());
  for (const auto& [index, key] : {std::pair("manifest.json", "\"inputs\""),
                                   {"lod-meta.json", ""},
                                   {"meta.json", "\"means\""},
                                   {"merged.hier", ""}}) {
    for (const fs::path& file : files) {
      if (Lower(file.filename()) == index && Mentions(file, key)) return Paths{file};
    }
  }

  std::erase_if(files, [](const fs::path& file) { return !IsSceneFileName(file); });
  Paths& entries = files.empty() && depth < kMaxFolderDepth ? folders : files;
  std::ranges::sort(entries);
  DropEarlierCheckpoints(entries);
  Paths scenes;
  size_t holders = 0, pieces = 0;
  for (const fs::path& entry : entries) {
    ASSIGN_OR_RETURN(const Paths found,
                     files.empty() ? FindSceneWithin(entry, depth + 1) : Paths{entry});
    if (found.empty()) continue;
    scenes.insert(scenes.end(), found.begin(), found.end());
    ++holders;
    pieces += NumberAfter(entry, {"part", "chunk", "tile", "block"}).has_value();
  }
  if (holders > 1 && pieces < holders) return RefuseSeveral(folder, scenes);
  return scenes;
}

}  // namespace

absl::StatusOr<Paths> FindScene(const fs::path& folder) {
  ASSIGN_OR_RETURN(Paths scene, FindSceneWithin(folder, 0));
  if (!scene.empty()) return scene;
  return absl::NotFoundError(absl::StrCat(
      folder.string(),
      ": holds no scene: no PLY, SOG, SPZ, .splat, glTF or .hier file, and no trainer's output"));
}

}  // namespace splatd
