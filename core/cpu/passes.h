// The passes of a frame on the CPU. Each has a twin in cuda/.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/math/footprint.h"
#include "core/math/surface.h"
#include "core/render/task.h"
#include "core/render/tile_packing.h"
#include "core/residency/transfer.h"

namespace splatd::cpu {

// A lane's copy of the page table. The arena and the heat are shared by all lanes.
struct Table {
  std::byte* arena = nullptr;
  std::span<Slot> slots;  // Those in use.
  std::span<Heat> heat;
};

// A page's splats in a list.
struct Run {
  uint32_t first, count;
};

// A square of pixels, row by row, which is a whole number of vectors of any width.
struct alignas(64) Patch {
  static constexpr int kSize = 4, kPixels = kSize * kSize;
  float red[kPixels], green[kPixels], blue[kPixels], transmittance[kPixels];
};

// A bin's pixels between two rounds: its left half, then its right, each row by row.
struct BinState {
  Patch patches[kBinPixels / Patch::kPixels];
};

struct LaneMemory {
  // In the order of projection.
  std::span<Footprint> footprints;
  std::span<uint32_t> keys;
  std::span<BinBox> boxes;
  std::span<Surface> surfaces;       // Filled only for DepthMode::kMedian.
  std::span<uint32_t> splat_labels;  // Only for Task::labels.
  std::span<Run> runs;               // Of the last task, in page order.
  ListTotals totals;
  std::vector<uint64_t> splats_in_view;  // For each view.

  // The list in page order, and once it is sorted, front to back.
  std::span<uint32_t> order;
  size_t in_page_order = 0;
  std::vector<uint64_t> pairs_before;  // Each stretch of `order`, and the end.

  std::span<BinState> states;
  std::span<float> depth_states;  // Patch by patch, like `states`.
  std::span<uint32_t> pixels;
  std::span<float> depths;
  std::span<float> opaque_depths, closing_depths;  // Of each bin.
  std::vector<float> limits;                       // Likewise; empty unless the list is culled.
  std::span<uint32_t> labels;

  Canvas CanvasFor(const Task& task) const {
    return {pixels.data(), depths.data(), task.labels ? labels.data() : nullptr};
  }
};

// A key in the high half and a value in the low.
struct SortBuffers {
  std::span<uint64_t> items, spare;
};

void Compress(const std::vector<Upload>& uploads, std::byte* arena);
void MovePages(const std::vector<Move>& moves, std::byte* arena);
void WriteSlots(std::span<const SlotWrite> writes, uint32_t epoch, const Table& table);
Feedback Request(const Table& table, const Task& task, const float* opaque_depths);

// In the order of the frame's page numbers.
std::vector<Item> Select(const Table& table, const Task& task);
// Those that are not beyond the lane's limits.
std::vector<Item> CullPages(const Table& table, const Task& task, std::span<const Item> items,
                            const LaneMemory& lane);
// Makes or adds to the lane's list, as Task::listing says.
void Project(const Table& table, const Task& task, std::span<const Item> items, LaneMemory& lane);

// Sorts `order`, and fills `pairs_before`.
void SortByDepth(LaneMemory& lane, const Atlas& atlas, SortBuffers buffers);
// The pairs from `first` to before `last`, as bin and splat, by bin and then front to back.
std::span<const uint64_t> Bin(const LaneMemory& lane, const Atlas& atlas, uint64_t first,
                              uint64_t last, SortBuffers buffers);

// `begin` starts from empty pixels, and `end` finishes them.
void Blend(LaneMemory& lane, const Task& task, std::span<const uint64_t> pairs, bool begin,
           bool end);
void Resolve(LaneMemory& lane, const Task& task);
void Deliver(const LaneMemory& lane, const Task& task);
const char* VectorInstructions();

// Fills the result's hashes and runs, and `image` with the changed tiles.
void PackTiles(const LaneMemory& lane, const Task& task, uint8_t* image, TaskResult& result);

}  // namespace splatd::cpu
