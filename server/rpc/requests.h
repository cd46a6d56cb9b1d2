// From a client's messages to work for the scheduler. Whatever is wrong with a request, or past a
// limit, is found here, before any memory is taken for it.

#pragma once

#include <memory>
#include <set>
#include <string>

#include "server/config/auth.h"
#include "server/exact/batch.h"
#include "server/exact/ring.h"
#include "server/live/live_session.h"
#include "splatd/v1/admin.pb.h"
#include "splatd/v1/config.pb.h"
#include "splatd/v1/render.pb.h"

namespace splatd {

// PermissionDenied if the holder of a link asks for a debug display.
absl::Status CheckDisplay(const v1::View& view, const Rights& rights);

absl::StatusOr<Framing> ParseFraming(const v1::SetHomeRequest& request);

absl::StatusOr<LiveSettings> ParseWatchOptions(const v1::WatchOptions& options,
                                               const v1::Config& config);

absl::StatusOr<RingShape> ParseRingShape(const v1::RingRequest& request);

// All that can be checked before any scene is open. Each returns the names of those that it places.
absl::StatusOr<std::set<std::string>> CheckBatch(const v1::RenderRequest& request,
                                                 const Rights& rights, const v1::Config& config);
absl::StatusOr<std::set<std::string>> CheckBatch(const v1::PickRequest& request,
                                                 const Rights& rights, const v1::Config& config);

// The rest, once they are.
absl::StatusOr<BatchRequest> ParseBatch(const v1::RenderRequest& request,
                                        std::shared_ptr<const Scene> scene, PlacedScenes placed,
                                        const v1::Config& config);
// One pixel of raw depth, alpha and range, and then its id if the view has objects.
absl::StatusOr<BatchRequest> ParseBatch(const v1::PickRequest& request,
                                        std::shared_ptr<const Scene> scene, PlacedScenes placed,
                                        const v1::Config& config);

}  // namespace splatd
