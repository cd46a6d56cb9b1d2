// The passes of a frame on the CPU. Each has a twin in cuda/.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/math/footprint.h"
#include "core/render/backend.h"
#include "core/render/tile_packing.h"

namespace splatd::cpu {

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
  static constexpr int kPixels = kBinWidth * kBinHeight;
  Patch patches[kPixels / Patch::kPixels];
};

struct Lane {
  // In the order of projection.
  std::span<Footprint> footprints;
  std::span<uint32_t> keys;
  std::span<BinBox> boxes;
  std::span<Run> runs;  // In page order.
  ListTotals totals;

  std::span<uint32_t> order;           // Front to back.
  std::vector<uint64_t> pairs_before;  // Each stretch of `order`, and the end.

  std::span<BinState> states;
  std::span<float> depth_states;  // Patch by patch, like `states`; the exact lane's only.
  std::span<uint32_t> pixels;
  std::span<float> depths;
  std::span<float> opaque_depths;  // Of each bin.
};

// A key in the high half and a value in the low.
struct SortBuffers {
  std::span<uint64_t> items, spare;
};

void Compress(const std::vector<Upload>& uploads, std::byte* arena);
void MovePages(const std::vector<Move>& moves, std::byte* arena);
Feedback Request(const Table& table, const RequestParams& request, const DrawParams& draw,
                 const float* opaque_depths);

// In page order.
std::vector<uint32_t> Select(const Table& table, const DrawParams& draw);
// Adds to the lane's list.
void Project(const Table& table, const DrawParams& draw, std::span<const uint32_t> slots,
             Lane& lane);

// Fills `order` and `pairs_before`.
void SortByDepth(Lane& lane, SortBuffers buffers);
// The pairs from `first` to before `last`, as bin and splat, by bin and then front to back.
std::span<const uint64_t> Bin(const Lane& lane, const DrawParams& draw, uint64_t first,
                              uint64_t last, SortBuffers buffers);

// `begin` starts from empty pixels, and `end` finishes them.
void Blend(Lane& lane, const DrawParams& draw, std::span<const uint64_t> pairs, bool begin,
           bool end);
const char* VectorInstructions();

// Fills the result's hashes and runs, and `image` with the changed tiles.
void PackTiles(const Lane& lane, const LiveJob& job, uint8_t* image, LiveResult& result);

}  // namespace splatd::cpu
