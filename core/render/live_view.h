// Live frames: drawn at once from what is resident, and refined as pages arrive.

#pragma once

#include <memory>

#include "core/render/pager.h"

namespace splatd {

std::unique_ptr<LiveView> MakeLiveView(Pager& pager, LanePool& lanes, SceneId scene,
                                       Culling culling);

}  // namespace splatd
