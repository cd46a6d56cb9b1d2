// From the scheduler's results to the protocol's messages. Images are moved, never copied.

#pragma once

#include <vector>

#include "server/exact/ring.h"
#include "server/serving.h"
#include "splatd/v1/admin.pb.h"
#include "splatd/v1/render.pb.h"

namespace splatd {

v1::Scene SceneReply(const Scene& scene, const v1::Config& config);
v1::ListScenesResponse ScenesReply(const ScenePage& page, const Settings& settings,
                                   const Rights& rights);
v1::GetStatsResponse StatsReply(const Serving& serving);
v1::BudgetsResponse BudgetsReply(const SchedulerStats& stats);

// All but the tau, which is each view's own.
v1::RenderSettings SettingsReply(const Scene& scene, const PlacedScenes& placed,
                                 const Scheduler& scheduler);
v1::RenderResponse StripReply(EncodedStrip strip, const v1::RenderSettings& settings);
// `strip` is what the batch of a PickRequest gave.
v1::PickResponse PickReply(const EncodedStrip& strip, const Camera& camera);

v1::SharedResponse RingReply(const OpenedRing& ring);
v1::SharedResponse SlotReply(const FilledSlot& filled, const Scheduler& scheduler);

std::vector<v1::WatchResponse> FrameReplies(EncodedFrame frame, const SchedulerStats& stats);

}  // namespace splatd
