// Small scene files for a daemon to serve.

#pragma once

#include <cstdint>
#include <filesystem>

#include "core/status.h"

namespace splatd {

// The procedural town. Each seed gives another.
absl::Status WriteTownScene(const std::filesystem::path& path, uint64_t splats, uint64_t seed = 1);

// Known geometry, for a camera at the origin that looks along z: a grey wall in the plane
// z = kWallZ + kWallSlope * x for |x| and |y| up to 2, and before it a red square at z = kSquareZ
// for |x| and |y| up to 0.25.
inline constexpr double kWallZ = 5, kWallSlope = 0.5, kSquareZ = 2;
absl::Status WriteWallScene(const std::filesystem::path& path);

}  // namespace splatd
