#include "server/rpc/view_arrays.h"

#include <absl/strings/str_format.h>

#include <bit>
#include <cstring>
#include <string>

namespace splatd {
namespace {

struct Intrinsics {
  double fx, fy, cx, cy;
};

// The arrays' bytes are copied straight into these types.
static_assert(std::endian::native == std::endian::little && sizeof(Vec3d) == 3 * sizeof(double) &&
              sizeof(Mat3d) == 9 * sizeof(double));

// An array that has `each` values of type T for a view.
template <typename T>
struct ArrayOf {
  const char* name;
  const std::string& bytes;
  size_t each = 1;

  size_t view_bytes() const { return each * sizeof(T); }
  bool varies() const { return bytes.size() > view_bytes(); }

  absl::Status CheckLength(size_t views) const {
    if (bytes.empty() || bytes.size() == view_bytes() || bytes.size() == views * view_bytes()) {
      return absl::OkStatus();
    }
    if (each == 0) {
      return absl::InvalidArgumentError(
          absl::StrCat("arrays.", name, " is set, but arrays.view has no objects"));
    }
    return absl::InvalidArgumentError(absl::StrFormat(
        "arrays.%s has %d bytes; at %d doubles to a view it must have %d for the %d views, or %d "
        "for one that stands for all",
        name, bytes.size(), view_bytes() / sizeof(double), views * view_bytes(), views,
        view_bytes()));
  }

  // An empty array leaves `value` as it is.
  void Read(size_t view, size_t index, T& value) const {
    if (bytes.empty()) return;
    std::memcpy(&value, &bytes[((varies() ? view * each : 0) + index) * sizeof(T)], sizeof(T));
  }
};

struct Arrays {
  explicit Arrays(const v1::ViewArrays& message)
      : objects(message.view().objects_size()),
        positions{"positions", message.positions()},
        rotations{"rotations", message.rotations()},
        intrinsics{"intrinsics", message.intrinsics()},
        object_positions{"object_positions", message.object_positions(), objects},
        object_rotations{"object_rotations", message.object_rotations(), objects},
        object_scales{"object_scales", message.object_scales(), objects} {}

  size_t objects;
  ArrayOf<Vec3d> positions;
  ArrayOf<Mat3d> rotations;
  ArrayOf<Intrinsics> intrinsics;
  ArrayOf<Vec3d> object_positions;
  ArrayOf<Mat3d> object_rotations;
  ArrayOf<double> object_scales;
};

}  // namespace

absl::Status CheckArrayLengths(const v1::ViewArrays& arrays) {
  const size_t views = arrays.count();
  if (views == 0) {
    return absl::InvalidArgumentError("arrays.count is 0; it says how many views the arrays hold");
  }
  const Arrays all(arrays);
  RETURN_IF_ERROR(all.positions.CheckLength(views));
  RETURN_IF_ERROR(all.rotations.CheckLength(views));
  RETURN_IF_ERROR(all.intrinsics.CheckLength(views));
  RETURN_IF_ERROR(all.object_positions.CheckLength(views));
  RETURN_IF_ERROR(all.object_rotations.CheckLength(views));
  return all.object_scales.CheckLength(views);
}

bool ObjectsVary(const v1::ViewArrays& arrays) {
  const Arrays all(arrays);
  return all.object_positions.varies() || all.object_rotations.varies() ||
         all.object_scales.varies();
}

v1::View PatternOf(const v1::ViewArrays& arrays) {
  v1::View view = arrays.view();
  if (view.has_camera() && !view.camera().has_lens() && !arrays.intrinsics().empty()) {
    view.mutable_camera()->mutable_pinhole();
  }
  return view;
}

void ReadCamera(const v1::ViewArrays& arrays, size_t view, Camera& camera) {
  const Arrays all(arrays);
  all.positions.Read(view, 0, camera.position);
  all.rotations.Read(view, 0, camera.rotation);
  Intrinsics numbers = {camera.fx, camera.fy, camera.cx, camera.cy};
  all.intrinsics.Read(view, 0, numbers);
  camera.fx = numbers.fx;
  camera.fy = numbers.fy;
  camera.cx = numbers.cx;
  camera.cy = numbers.cy;
}

void ReadPlacements(const v1::ViewArrays& arrays, size_t view, std::span<Object> objects) {
  const Arrays all(arrays);
  for (size_t i = 0; i < objects.size(); ++i) {
    Placement& placement = objects[i].placement;
    all.object_positions.Read(view, i, placement.position);
    all.object_rotations.Read(view, i, placement.rotation);
    all.object_scales.Read(view, i, placement.scale);
  }
}

}  // namespace splatd
