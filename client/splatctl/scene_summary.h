// Printing what a scene file holds, as a table or as JSON.

#pragma once

#include "core/hierarchy/builder.h"
#include "core/hierarchy/verify.h"
#include "core/store/scene_file.h"

namespace splatd {

void PrintSummary(const SceneInfo& info, bool json);
// These add what the build took, and what the pages hold.
void PrintSummary(const BuildReport& report, bool json);
void PrintSummary(const SceneInfo& info, const SceneCensus& census, bool json);

}  // namespace splatd
