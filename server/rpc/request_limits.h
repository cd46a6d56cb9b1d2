// How many views, objects and cut-outs a request may have. All of it is checked on the message,
// before a scene is opened or an array is spread over its views.

#pragma once

#include <cstddef>
#include <set>
#include <string>

#include "core/status.h"
#include "splatd/v1/config.pb.h"
#include "splatd/v1/render.pb.h"

namespace splatd {

// The objects and cut-outs of one request, as the daemon holds them: a list that views share counts
// once. Each takes about 200 bytes.
inline constexpr size_t kMaxPlacements = 65536;
// The scenes that they name. Each holds a page of the arena.
inline constexpr size_t kMaxPlacedScenes = 1024;

absl::Status CheckViewCount(size_t views, const v1::Limits& limits);
absl::Status CheckPlacementCount(size_t placements);

// Each returns the names of the scenes that are placed, unless it is past a limit.
absl::StatusOr<std::set<std::string>> CheckLimits(const v1::View& view);
absl::StatusOr<std::set<std::string>> CheckLimits(const v1::RenderRequest& request,
                                                  const v1::Limits& limits);

}  // namespace splatd
