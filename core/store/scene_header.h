// The first bytes of a scene file.

#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "core/status.h"
#include "core/store/scene_file.h"

namespace splatd {

inline constexpr size_t kSceneHeaderBytes = 272;

std::array<std::byte, kSceneHeaderBytes> EncodeSceneHeader(const SceneInfo& info);

// `bytes` is the start of a file: kSceneHeaderBytes of it, or all of a shorter one.
absl::StatusOr<SceneInfo> DecodeSceneHeader(std::span<const std::byte> bytes);

}  // namespace splatd
