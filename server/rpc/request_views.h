// From a request's messages to views that can be drawn.

#pragma once

#include <vector>

#include "server/scheduler/placed_scenes.h"
#include "splatd/v1/config.pb.h"
#include "splatd/v1/render.pb.h"

namespace splatd {

// A home view, made smaller if it has to be.
Camera WithinLimits(const Camera& home, const v1::Config& config);

// What a request's views are read against.
struct ViewContext {
  View home;                   // The scene's DefaultView.
  const PlacedScenes& placed;  // Those that CheckLimits named.
  const v1::Config& config;
};

absl::StatusOr<View> ParseView(const v1::View& message, const ViewContext& context);

// Its `views`, and then those of its `arrays`, each with the request's objects before its own.
// Views that have the same objects share one list, which is checked once.
absl::StatusOr<std::vector<ExactView>> ParseViews(const v1::RenderRequest& request,
                                                  const ViewContext& context);

}  // namespace splatd
