// The camera formats. Each gives cameras as its file has them; LoadCameras checks them.

#pragma once

#include <algorithm>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/formats/cameras/cameras.h"
#include "core/formats/io/affine.h"
#include "core/formats/io/input.h"
#include "core/formats/io/json.h"

namespace splatd {

struct RawCameras {
  std::vector<NamedCamera> cameras;
  std::vector<std::string> warnings;
};

// Inria's cameras.json, and nerfstudio's transforms.json and camera_path.json.
absl::StatusOr<RawCameras> ReadJsonCameras(const Input& input);

// The "objects" and "cut_outs" of a view in a cameras.json. Mistakes go to the document's status.
ObjectList ReadObjects(const Json& list);
std::vector<CutOut> ReadCutOuts(const Json& list);

// `cameras` and `images` are both text or both binary.
absl::StatusOr<RawCameras> ReadColmap(const Input& cameras, const Input& images, bool binary);

// A side of an image in pixels, or 0, which no camera may have, if it cannot be one.
inline int ImageSide(double pixels) {
  return pixels >= 1 && pixels <= 1 << 20 ? static_cast<int>(std::lround(pixels)) : 0;
}

// Project Aria's Fisheye624, which COLMAP and nerfstudio both have, is splatd's fisheye with the
// two tangential terms the other way round.
inline Optics Fisheye624(std::vector<double> terms) {
  terms.resize(std::max(terms.size(), InfoOf(LensModel::kFisheye).terms));
  std::swap(terms[6], terms[7]);
  return {LensModel::kFisheye, std::move(terms)};
}

// nerfstudio and gsplat train in a world of their own. This is the way there from the photographs'
// first coordinates, if `folder` has a dataparser_transforms.json that records it.
absl::StatusOr<std::optional<Affine>> ReadTrainedWorld(const std::filesystem::path& folder);

// The path of a photograph without its extension or a leading "./", on Windows or elsewhere.
inline std::string PhotographName(std::string path) {
  std::ranges::replace(path, '\\', '/');
  return std::filesystem::path(path).lexically_normal().replace_extension();
}

}  // namespace splatd
