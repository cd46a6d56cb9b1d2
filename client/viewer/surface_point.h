// The point under a pixel, accurately enough to measure with.

#pragma once

#include "client/library/client.h"

namespace splatd::viewer {

// As Pick, but closer to the surface. Where a slanted surface is made of thick or uneven splats,
// the nearer ones spread over the pixel and come first, so Pick can fall short. Seen head on there
// is no such error. So this finds the surface's normal from the depths around the pixel, picks
// again along the normal, and meets the pixel's ray with that plane.
// The request must state its camera.
absl::StatusOr<v1::PickResponse> PickSurface(const client::Client& client,
                                             const v1::PickRequest& request);

}  // namespace splatd::viewer
