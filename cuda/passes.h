// The passes on the GPU. Each has a twin in core/cpu. These functions only queue work; a failure
// shows in cudaGetLastError.

#pragma once

#include <cstdint>
#include <span>

#include "core/residency/destination.h"
#include "cuda/lane_memory.h"

namespace splatd::cuda {

struct Queue {
  cudaStream_t stream = nullptr;
  int multiprocessors = 1;
  // Whether a kernel may be set up while the one before it runs. It takes Hopper.
  bool overlaps_launches = false;
};

// What the kernels that run on the current device were compiled for, such as 90; or 0 if none can.
int KernelArchitecture();

// A stored page, as staged in device memory.
struct StagedPage {
  const std::byte* bytes;
  Destination destination;
};

// The spans are of memory that the device can read.
void Compress(const Queue& queue, std::span<const StagedPage> pages, std::byte* arena);
void MovePages(const Queue& queue, Pass pass, std::span<const Move> moves, std::byte* arena);

// Every task starts and ends with these, which read the lane's mailbox and write to it. The first
// also makes the task's writes to the table, unless told that there are none.
void Receive(const Queue& queue, const Table& table, const LaneMemory& lane, bool writes);
// Follows Receive in a task that has more than one draw, or any beams, cut-outs, deliveries or
// hint.
void ReceiveRest(const Queue& queue, const LaneMemory& lane);
void Publish(const Queue& queue, const LaneMemory& lane);

// Either lists the pages for Project: those in view, or those in the mailbox.
void Select(const Queue& queue, const Table& table, const LaneMemory& lane);
void ListGiven(const Queue& queue, const Table& table, const LaneMemory& lane);
// In a task that culls, this comes next.
void SetLimits(const Queue& queue, const Table& table, const LaneMemory& lane, bool cull_pages);
// Adds to the lane's list. `plain` is Task::plain.
void Project(const Queue& queue, const Table& table, const LaneMemory& lane, bool plain = true);
// Follows Project in a task that does not blend.
void SetAside(const Queue& queue, const LaneMemory& lane);

// These make a round. The first takes the next bins, and fills `schedule`.
void Bin(const Queue& queue, const LaneMemory& lane, bool first_round);
void Sort(const Queue& queue, const LaneMemory& lane, bool set_aside = false);
void FindHits(const Queue& queue, const LaneMemory& lane);
void Blend(const Queue& queue, const LaneMemory& lane, DepthMode depth, bool labels = false);
void Resolve(const Queue& queue, const LaneMemory& lane, DepthMode depth, bool supersampled);
// Copies the atlas's first colours, depths and labels to the mailbox.
void ReadBack(const Queue& queue, const LaneMemory& lane, size_t colors, size_t depths,
              size_t labels);

// These do nothing for a view that is not yet drawn.
void Deliver(const Queue& queue, const LaneMemory& lane);
void PackTiles(const Queue& queue, const LaneMemory& lane);
void Request(const Queue& queue, const Table& table, const LaneMemory& lane, bool objects = false);

}  // namespace splatd::cuda
