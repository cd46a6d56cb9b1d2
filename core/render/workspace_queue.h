// Whose turn it is in the device's workspace: first come, first served.

#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <utility>

namespace splatd {

class Device;
class Workspace;

class WorkspaceQueue {
 public:
  // A place in the queue, and at its head the sole use of the workspace. Destroying it waits for
  // any pass that it has started.
  class Turn {
   public:
    explicit Turn(WorkspaceQueue& queue);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

    // Whether the workspace has been made anew since, which leaves a turn good for nothing.
    bool revoked() const { return generation_ != queue_.generation_; }
    // Null until the turn has come, and once it is revoked.
    Workspace* workspace() const;

   private:
    WorkspaceQueue& queue_;
    const uint64_t generation_;
  };

  // `wake` is called when a turn that was waited for has come, or is revoked.
  WorkspaceQueue(Device& device, std::function<void()> wake)
      : device_(device), wake_(std::move(wake)) {}

  // Comes before Device::Reserve.
  void Revoke();

 private:
  Device& device_;
  const std::function<void()> wake_;
  std::deque<const Turn*> turns_;
  uint64_t generation_ = 0;
};

}  // namespace splatd
