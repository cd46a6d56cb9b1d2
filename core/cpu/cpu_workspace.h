// The workspace's passes on the CPU.

#pragma once

#include <tbb/task_arena.h>

#include <memory>

#include "core/render/workspace.h"

namespace splatd::cpu {

// A pass runs on `threads`, to its end, within the call that starts it.
std::unique_ptr<Workspace> MakeWorkspace(tbb::task_arena& threads, std::span<std::byte> memory,
                                         const WorkspaceMailbox& mailbox);

}  // namespace splatd::cpu
