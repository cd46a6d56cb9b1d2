// What the passes of a task share in device memory. Kernels take these handles by value and read
// everything that varies through them, so one graph serves every live frame.

#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "core/math/footprint.h"
#include "core/math/surface.h"
#include "core/render/task.h"

namespace splatd::cuda {

// A Task without its arrays, as kernels read it.
struct alignas(16) TaskParams {
  uint32_t number = 0;  // Comes back in Mailbox::finished.
  uint32_t slots = 0, epoch = 0;
  // How many are in the mailbox. The draws of the views come first, and then those of the objects.
  uint32_t writes = 0, views = 0, draws = 0, items = 0, beams = 0, cut_outs = 0, deliveries = 0;
  uint32_t end_page = 0;  // Of the last draw.
  Atlas atlas;
  bool restart = false;  // Empties the list.
  bool compare_tiles = false;
  bool surfaces = false;  // Project makes them.
  bool labels = false;
  BlendStep step;
  uint8_t* image = nullptr;
  RequestParams request;
};

// The counts that passes leave for each other, and at the end for the host.
struct alignas(16) Counters {
  ListTotals totals;
  uint64_t pairs = 0;

  // These start from zero with every task.
  struct OfTask {
    uint32_t new_pages, new_splats, cells_taken;
    uint32_t changed_tiles, tile_runs;
    uint32_t missing, failed, worst_error_bits;
    uint64_t started_ns[kPassNames.size()], finished_ns;
  } task = {};
};

// An Item, with what the project pass needs of its slot.
struct alignas(16) ListedPage {
  uint32_t draw, unit;
  uint32_t number;  // In the frame: see DrawParams::NumberOf.
  uint32_t unused;  // So that it is copied as one Word.
};

// Neighbours in an array. A page's splats form kRunsPerPage runs, some of them empty.
struct alignas(8) Run {
  uint32_t first, count;
};
inline constexpr uint32_t kMaxRun = 256, kRunsPerPage = kMaxPageNodes / kMaxRun;

// What the radix sort orders.
struct alignas(8) KeyValue {
  uint32_t key, value;

  bool operator==(const KeyValue&) const = default;
};

struct alignas(8) OrderedSplat {
  uint32_t splat;
  BinBox box;
};
// Splats between two entries of LaneMemory::pairs_before.
inline constexpr uint32_t kStretch = 1024;

// A bin, and where its pairs are in this round.
struct alignas(16) BinSpan {
  uint32_t bin, first, last;
};
inline constexpr int kBinCells = kCellsAcross * kCellsDown;

struct Shortlists {
  uint32_t lengths[kShortlists];
  Candidate entries[kShortlists][ShortlistLength(Shortlist::kWanted)];
};

// Pinned host memory that kernels read and write in place, which is quicker than a copy for so few
// bytes.
struct Mailbox {
  // From the host.
  TaskParams* task;
  DrawParams* draws;
  float* beams;  // Room for kMaxBeams for each view.
  CutBox* cut_outs;
  Delivery* deliveries;
  Item* items;
  SlotWrite* writes;      // Room for kMailedWrites.
  uint64_t* tile_hashes;  // Of the last frame; and then, for the host, of this one.

  // For the host.
  Counters* counters;
  uint64_t* splats_in_view;
  Shortlists* shortlists;
  uint32_t *run_firsts, *run_ends;  // Of changed tiles.
  uint32_t* finished;               // Written last.
  Canvas canvas;                    // Filled by copies.
};
inline constexpr uint32_t kMailedWrites = 2048;

struct LaneMemory {
  LaneSize size;
  Mailbox mailbox;
  TaskParams* task;
  DrawParams* draws;
  float* beams;
  CutBox* cut_outs;
  Delivery* deliveries;
  BinPlace* bins;
  Counters* counters;
  uint64_t* splats_in_view;  // For each view.

  ListedPage* selected;  // In any order.
  ListedPage* pages;     // Those to be projected next, in order.
  Run* runs;             // Of those pages.
  // In the order of projection.
  Footprint* footprints;
  uint32_t* keys;  // In a task with labels, those take their place once the sort has read them.
  BinBox* boxes;
  Surface* surfaces;

  OrderedSplat* order;     // Front to back.
  uint64_t* pairs_before;  // Each stretch of `order`, and the end.
  uint32_t* bin_starts;
  BinSpan* schedule;  // Longest first.

  // Between rounds, for every two pixels.
  uint4* color_states;
  float4* depth_states;

  uint32_t* pixels;
  float* depths;
  uint32_t* labels;
  float* opaque_depths;  // Of each bin.
  uint64_t* tile_hashes;
  uint32_t* changed_tiles;

  // A list that does not fit goes through the later passes as an empty one.
  SPLATD_HD bool fits() const { return counters->totals.Fits(size); }
  SPLATD_HD uint32_t splats() const { return fits() ? counters->totals.splats : 0; }
  SPLATD_HD uint64_t first_pair() const { return uint64_t{task->step.round} * size.pairs; }
  SPLATD_HD uint32_t pairs() const {
    return Min<uint64_t>(counters->pairs - first_pair(), size.pairs);
  }
  SPLATD_HD bool first_round() const { return task->step.first_slab && task->step.round == 0; }
  SPLATD_HD bool last_round() const {
    return task->step.last_slab && counters->pairs <= first_pair() + size.pairs;
  }
  SPLATD_HD bool drawn() const { return fits() && last_round(); }
  SPLATD_HD Canvas canvas() const { return {pixels, depths, task->labels ? labels : nullptr}; }
  SPLATD_HD uint64_t* start_of(Pass pass) const {
    return &counters->task.started_ns[static_cast<int>(pass)];
  }
};

// A lane's copy of the page table. The arena and the heat are shared by all lanes.
struct Table {
  std::byte* arena;
  Heat* heat;
  Slot* slots;
  uint16_t* scores;       // Of every slot on one shortlist, and then on the next.
  uint32_t* wanted;       // For each slot, the most that objects want it; 0 between tasks.
  uint32_t score_stride;  // A multiple of kScoreGroup.
};
inline constexpr uint32_t kScoreGroup = 8;  // What one instruction loads.

inline constexpr int kDigitBits = 10, kDigits = 1 << kDigitBits;
inline constexpr int kMaxSortParts = 288;

// Nothing is kept in them from one round to the next, only from one task of a list to the next.
struct SortBuffers {
  KeyValue *items, *spare;
  uint32_t* counts;  // kDigits for each part.
  uint32_t* totals;  // Of each digit.
};

// Which pairs reach which cells of their bins: a bit for each, in words of 32 consecutive pairs.
// Eight words of one cell lie together, so that writers and readers both move whole sectors.
struct CellHits {
  static constexpr uint32_t kWordsTogether = 8;

  uint32_t* words;

  SPLATD_HD uint32_t& Word(uint32_t index, uint32_t cell) const {
    return words[(index / kWordsTogether * kBinCells + cell) * kWordsTogether +
                 index % kWordsTogether];
  }
};

// One round's pairs, as bin and splat, by bin and then front to back.
struct Pairs {
  const KeyValue* items;
  CellHits hits;
};

}  // namespace splatd::cuda
