#include "core/render/workspace_queue.h"

#include "core/render/device.h"
#include "core/render/workspace.h"

namespace splatd {

WorkspaceQueue::Turn::Turn(WorkspaceQueue& queue) : queue_(queue), generation_(queue.generation_) {
  queue_.turns_.push_back(this);
}

WorkspaceQueue::Turn::~Turn() {
  Workspace* const held = workspace();
  // A lost device will show in whatever uses it next.
  if (held != nullptr) held->Finish().IgnoreError();
  std::erase(queue_.turns_, this);
  if (held != nullptr && !queue_.turns_.empty()) queue_.wake_();
}

Workspace* WorkspaceQueue::Turn::workspace() const {
  return !revoked() && queue_.turns_.front() == this ? &queue_.device_.workspace() : nullptr;
}

void WorkspaceQueue::Revoke() {
  ++generation_;
  if (!turns_.empty()) wake_();
  turns_.clear();
}

}  // namespace splatd
