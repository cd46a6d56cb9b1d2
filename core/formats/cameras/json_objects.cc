// The objects and cut-outs of a view in a cameras.json.

#include <limits>

#include "core/formats/cameras/formats.h"
#include "core/formats/io/json.h"

namespace splatd {
namespace {

Mat3d ReadRotation(const Json& rotation) {
  return rotation.present() ? rotation.Matrix3() : Mat3d();
}

Vec3d ReadPosition(const Json& position) {
  return position.present() ? position.Vector() : Vec3d{0, 0, 0};
}

Object ReadObject(const Json& object) {
  constexpr uint64_t kMaxId = std::numeric_limits<uint32_t>::max();
  object.AllowKeys({"scene", "id", "position", "rotation", "scale", "cut_outs"});
  const std::string scene = object["scene"].String();
  if (scene.empty()) object["scene"].Refuse("is empty, but should name a scene").IgnoreError();
  const uint64_t id = object["id"].Count(0);
  if (id > kMaxId) object["id"].Refuse(absl::StrCat("should be at most ", kMaxId)).IgnoreError();
  return {scene,
          static_cast<uint32_t>(id),
          {ReadPosition(object["position"]), ReadRotation(object["rotation"]),
           object["scale"].Number(1)},
          ReadCutOuts(object["cut_outs"])};
}

}  // namespace

std::vector<CutOut> ReadCutOuts(const Json& list) {
  std::vector<CutOut> cut_outs;
  for (const Json& box : list.Items()) {
    box.AllowKeys({"position", "rotation", "size", "outside"});
    cut_outs.push_back({ReadPosition(box["position"]), ReadRotation(box["rotation"]),
                        box["size"].Vector(), box["outside"].Bool(false)});
  }
  return cut_outs;
}

ObjectList ReadObjects(const Json& list) {
  std::vector<Object> objects;
  objects.reserve(list.size());
  for (const Json& object : list.Items()) objects.push_back(ReadObject(object));
  return objects;
}

}  // namespace splatd
