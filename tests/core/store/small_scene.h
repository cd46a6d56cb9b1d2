// A scene of a few tiny pages, and a file in memory to read it from.

#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "core/store/page.h"
#include "core/store/scene_file.h"

namespace splatd {

// An entry, two inner nodes and two leaves, with numbers that half precision holds exactly. The
// second inner node leads to a child page.
Page SamplePage(int sh_degree);

inline constexpr int kSmallSceneChildren = 12;

// A root page over kSmallSceneChildren pages of one size, with a leaf each.
absl::StatusOr<SceneInfo> WriteSmallScene(const std::filesystem::path& path);
std::string SmallSceneBytes();

// Its name is "memory.gsh". `before_read` runs on the reading thread, and may fail the read.
absl::StatusOr<std::shared_ptr<const SceneFile>> OpenBytes(
    std::string bytes, std::function<absl::Status()> before_read = absl::OkStatus);

}  // namespace splatd
