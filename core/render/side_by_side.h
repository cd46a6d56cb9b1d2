// Exact renders that run on a lane each, so that one's frame is prepared while another's is drawn.

#pragma once

#include <memory>
#include <vector>

#include "core/render/renderer.h"

namespace splatd {

// Their pictures come in the order of `parts`.
std::unique_ptr<ExactRender> SideBySide(std::vector<std::unique_ptr<ExactRender>> parts);

}  // namespace splatd
