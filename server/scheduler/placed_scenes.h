// The scenes that objects place.

#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/view/objects.h"
#include "server/scheduler/scene_catalog.h"

namespace splatd {

// Holding it keeps them in the renderer, so whoever draws objects holds it until they are drawn.
class PlacedScenes {
 public:
  void Add(std::shared_ptr<const Scene> scene);

  // The same objects, each with its scene_id. Every scene that they name must have been added.
  std::vector<Object> Bind(const ObjectList& objects) const;

  // Whether one of them has been replaced or unloaded.
  bool retired() const;
  // Moves on to the scenes that have their names now, and binds `objects` to those. NotFound if one
  // has been unloaded.
  absl::Status Follow(const SceneCatalog& catalog, ObjectList& objects);

  std::vector<std::string> Names() const;
  // Of all that decides their pixels. Empty if there are none.
  std::string Hash() const;

 private:
  std::map<std::string, std::shared_ptr<const Scene>> scenes_;  // By name.
};

}  // namespace splatd
