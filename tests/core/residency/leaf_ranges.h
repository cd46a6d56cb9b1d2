// Which source splats each node of a scene stands for, worked out from its file alone.

#pragma once

#include <cstdint>
#include <vector>

#include "core/store/scene_file.h"

namespace splatd {

// Source splats are numbered depth first, so that those beneath a node are a range.
struct LeafRange {
  uint32_t first = 0, past = 0;
};

// By page number and then by row.
using LeafRanges = std::vector<std::vector<LeafRange>>;

LeafRanges FindLeafRanges(const SceneFile& file);

}  // namespace splatd
