// Reading camera files. docs/formats.md lists the formats.

#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/math/camera.h"
#include "core/status.h"
#include "core/view/objects.h"

namespace splatd {

struct NamedCamera {
  // Without an extension. It is safe as a file's name: it has no folder in it, and differs from
  // every other of its set, even where letter case is ignored.
  std::string name;
  Camera camera;
  // A cameras.json may say how a view was seen, and how long a tour takes from it to the next.
  std::optional<double> near_plane, tau, seconds;
  // It may also place objects in the view, and hide parts of the scene.
  ObjectList objects = {};
  std::vector<CutOut> cut_outs = {};
};

struct CameraSet {
  std::vector<NamedCamera> cameras;  // At least one; each has a size, a lens and a proper pose.
  std::vector<std::string> warnings;
};

// `path` is a camera file, known by its content, or a folder that holds one.
absl::StatusOr<CameraSet> LoadCameras(const std::filesystem::path& path);

}  // namespace splatd
