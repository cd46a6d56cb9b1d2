#include "server/scheduler/placed_scenes.h"

#include <absl/strings/str_format.h>
#include <xxhash.h>

#include <algorithm>
#include <utility>

namespace splatd {

void PlacedScenes::Add(std::shared_ptr<const Scene> scene) {
  const std::string& name = scene->name;
  scenes_[name] = std::move(scene);
}

std::vector<Object> PlacedScenes::Bind(const ObjectList& objects) const {
  std::vector<Object> bound(objects.begin(), objects.end());
  for (Object& object : bound) object.scene_id = scenes_.at(object.scene)->id;
  return bound;
}

bool PlacedScenes::retired() const {
  return std::ranges::any_of(scenes_,
                             [](const auto& named) { return named.second->retired.load(); });
}

absl::Status PlacedScenes::Follow(const SceneCatalog& catalog, ObjectList& objects) {
  for (auto& [name, scene] : scenes_) {
    ASSIGN_OR_RETURN(scene, catalog.Find(name));
  }
  objects = Bind(objects);
  return absl::OkStatus();
}

std::vector<std::string> PlacedScenes::Names() const {
  std::vector<std::string> names;
  names.reserve(scenes_.size());
  for (const auto& [name, scene] : scenes_) names.push_back(name);
  return names;
}

std::string PlacedScenes::Hash() const {
  if (scenes_.empty()) return "";
  std::string text;
  for (const auto& [name, scene] : scenes_) {
    absl::StrAppend(&text, scene->info.ContentHash(), NameOf(scene->format.precision),
                    scene->format.sh_degree);
  }
  return absl::StrFormat("%016x", XXH3_64bits(text.data(), text.size()));
}

}  // namespace splatd
