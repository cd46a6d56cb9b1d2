// All the memory of a plan but the arena's and the encoders', on the device and pinned on the host.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/render/budgets.h"
#include "core/render/workspace.h"
#include "core/residency/transfer.h"
#include "cuda/passes.h"
#include "cuda/runtime.h"
#include "cuda/video.h"

namespace splatd::cuda {

struct LaneScratch {
  Table table;
  LaneMemory memory;
  VideoMemory video;
};

// A transfer in pinned memory.
struct Parcel {
  std::span<std::byte> bytes;
  std::span<StagedPage> pages;
  std::span<Move> moves;
};

struct Scratch {
  static Bytes Needs(const MemoryPlan& plan);
  static absl::StatusOr<Scratch> Create(const MemoryPlan& plan, std::byte* arena);

  DeviceMemory device;
  PinnedMemory host;
  uint64_t device_bytes = 0;

  std::byte* arena = nullptr;
  std::vector<LaneScratch> lanes;
  std::vector<uint8_t*> images;
  std::byte* references = nullptr;  // Of video streams.
  std::array<Parcel, 2> parcels;    // One is filled while the other is on its way.
  std::byte* staging = nullptr;     // For one transfer's pages on the device, as they are stored.
  std::span<std::byte> workspace;
  WorkspaceMailbox workspace_mailbox;
};

}  // namespace splatd::cuda
