// Objects: scenes that a view places in its own, and the boxes that hide parts of either.

#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/math/camera.h"

namespace splatd {

// Of one view. Its objects' cut-outs count as its own.
inline constexpr size_t kMaxObjects = 4096, kMaxCutOuts = 256;

// Where an object is: its point p lands at position + scale x rotation x p.
struct Placement {
  Vec3d position = {0, 0, 0};
  Mat3d rotation;
  double scale = 1;

  bool operator==(const Placement&) const = default;
};

// A box in a scene's own axes. A splat is hidden if its centre is in any box that hides its inside,
// or if there are boxes that hide their outside and its centre is in none of them.
struct CutOut {
  Vec3d position = {0, 0, 0};  // Of its centre.
  Mat3d rotation;              // Its columns are the box's axes.
  Vec3d size = {0, 0, 0};      // From side to side.
  bool outside = false;

  bool operator==(const CutOut&) const = default;
};

struct Object {
  std::string scene;
  uint32_t id = 0;  // What the ids channel shows of it. The view's own scene has 0.
  Placement placement;
  std::vector<CutOut> cut_outs;
  // The renderer's SceneId for `scene`. The daemon fills it in, and clients leave it.
  uint32_t scene_id = 0;

  bool operator==(const Object&) const = default;
};

// A list that never changes, so that the views of a batch can share one.
class ObjectList {
 public:
  ObjectList() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): it stands for the vector.
  ObjectList(std::vector<Object> objects) {
    if (!objects.empty()) objects_ = std::make_shared<std::vector<Object>>(std::move(objects));
  }
  ObjectList(std::initializer_list<Object> objects) : ObjectList(std::vector(objects)) {}

  bool empty() const { return objects_ == nullptr; }
  size_t size() const { return empty() ? 0 : objects_->size(); }
  const Object* begin() const { return empty() ? nullptr : objects_->data(); }
  const Object* end() const { return begin() + size(); }
  const Object& operator[](size_t i) const { return (*objects_)[i]; }

  bool operator==(const ObjectList& other) const {
    return objects_ == other.objects_ ||
           (!empty() && !other.empty() && *objects_ == *other.objects_);
  }

 private:
  std::shared_ptr<const std::vector<Object>> objects_;  // Null if it is empty.
};

}  // namespace splatd
