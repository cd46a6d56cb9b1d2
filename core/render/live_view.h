// Live frames: drawn at once from what is resident, and refined as pages arrive.

#pragma once

#include <memory>

#include "core/render/render_context.h"

namespace splatd {

std::unique_ptr<LiveView> MakeLiveView(RenderContext& context, SceneId scene);

}  // namespace splatd
