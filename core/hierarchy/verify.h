// Checking a whole scene file.

#pragma once

#include <cstdint>
#include <functional>

#include "core/status.h"
#include "core/store/scene_file.h"

namespace splatd {

// What the pages hold.
struct SceneCensus {
  uint64_t pages = 0;
  uint64_t entries = 0;
  uint64_t inner = 0;
  uint64_t leaves = 0;
  uint64_t bytes = 0;
  uint32_t depth = 0;  // Of the page tree.
};

// Reads every page, in parallel, and checks all that the renderer relies on: checksums, counts,
// finite numbers, links, that errors and spheres nest as stored, that entries equal their
// nodes, and that bounds hold. DataLoss, naming the page and the fault, if one is found. Calls
// `on_page` after each page, on any thread.
absl::StatusOr<SceneCensus> VerifyScene(
    const SceneFile& file, const std::function<void()>& on_page = [] {});

}  // namespace splatd
