// The flags that say what to draw, which `render`, `record`, `pick` and `load` share.

#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/cli/flags.h"
#include "core/formats/cameras/cameras.h"
#include "splatd/v1/render.pb.h"

namespace splatd {

struct ViewFlags {
  std::string scene;
  std::filesystem::path cameras_file;
  int width = 0, height = 0;  // 0 without --size.
  bool fit = false, pinhole = false;
  v1::View view;  // All but the camera.
  v1::Encoding encoding = v1::ENCODING_UNSPECIFIED;
  uint32_t jpeg_quality = 85;
  std::vector<v1::Channel> channels = {v1::CHANNEL_COLOR};

  // Returns --cameras, for other sources of cameras to exclude.
  Flag Declare(Flags flags);
  // Only the flags that say where the camera is and what it sees, and not how that is sent.
  Flag DeclareView(Flags flags);
  // The cameras of --cameras at --size. It prints the file's warnings.
  absl::StatusOr<std::vector<NamedCamera>> ReadCameras() const;
  // Those, or else the scene's home view at --size.
  absl::StatusOr<std::vector<NamedCamera>> CamerasOrHome(const v1::Scene& of) const;
  // `view` through this camera, with its objects. The flags win over what its file says.
  v1::View ViewThrough(const NamedCamera& named) const;
  // With everything but views.
  v1::RenderRequest Request(const v1::Scene& of) const;
};

// At another size, with pixels of the shape that they had. All that the camera saw stays in view,
// in the middle of the picture.
Camera Fitted(const Camera& camera, int width, int height);

// With the cut-outs.
void AddObjects(const NamedCamera& named, v1::View* view);

// Exactly `count` finite numbers, between any of `separators`. `example` is for the error.
absl::StatusOr<std::vector<double>> ParseNumbers(const std::string& text, const char* separators,
                                                 size_t count, const char* example);

}  // namespace splatd
