// The workspace on the GPU.

#pragma once

#include <memory>

#include "core/render/workspace.h"

namespace splatd::cuda {

// Its passes run on a stream of their own. The mailbox is pinned.
absl::StatusOr<std::unique_ptr<Workspace>> MakeWorkspace(std::span<std::byte> memory,
                                                         const WorkspaceMailbox& mailbox);

}  // namespace splatd::cuda
