// The workspace: device memory beside the lanes, into which exact views are delivered, and the
// passes that sum over them there. Each back end provides one. core/fit is its user.

#pragma once

#include <cstddef>
#include <span>

#include "core/render/align.h"
#include "core/render/backward.h"
#include "core/render/carver.h"
#include "core/status.h"
#include "core/view/objects.h"

namespace splatd {

// What passes are given and what they return, in host memory that the device can reach.
struct WorkspaceMailbox {
  // The most that one pass takes.
  static constexpr size_t kViews = 256, kTiles = 1024, kBodies = kMaxObjects + 1;

  std::span<Alignment> alignments;
  std::span<AlignSums<float>> tiles;  // View by view.
  std::span<BackwardBand> bands;
  std::span<BodySums> bodies;

  static WorkspaceMailbox Carve(Carver& host) {
    return {host.Take<Alignment>(kViews), host.Take<AlignSums<float>>(kTiles),
            host.Take<BackwardBand>(kViews), host.Take<BodySums>(kBodies)};
  }
};

// It runs one pass at a time. The mailbox must be left alone from a pass's start until Finish.
class Workspace {
 public:
  Workspace(std::span<std::byte> memory, const WorkspaceMailbox& mailbox)
      : memory_(memory), mailbox_(mailbox) {}
  virtual ~Workspace() = default;

  // Only the back end may read or write there.
  std::span<std::byte> memory() const { return memory_; }
  const WorkspaceMailbox& mailbox() const { return mailbox_; }

  // Copies to memory(), in time for the next pass. `from` is free again when it returns.
  virtual absl::Status Write(std::span<const std::byte> from, void* to) = 0;

  // Sums the tiles of the mailbox's first `views` alignments.
  virtual absl::Status StartAlign(const AlignParams& params, int views) = 0;
  // Sums the mailbox's first `bands` bands into `bodies`, in memory(), which holds the bodies of
  // them all. The mailbox gets a copy.
  virtual absl::Status StartBackward(int bands, std::span<BodySums> bodies) = 0;

  // Whether Finish would return at once.
  virtual bool done() = 0;
  // Waits for all that has been started.
  virtual absl::Status Finish() = 0;

 private:
  const std::span<std::byte> memory_;
  const WorkspaceMailbox mailbox_;
};

}  // namespace splatd
