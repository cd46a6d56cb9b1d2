// What the passes of a frame share in device memory. Kernels take these handles by value and read
// everything that varies through them, so one graph serves every frame.

#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "core/math/footprint.h"
#include "core/render/backend.h"

namespace splatd::cuda {

// What the host asks of a lane.
struct alignas(16) Job {
  DrawParams draw;
  RequestParams request;
  BlendStep step;
  uint32_t slots = 0;        // Of the table, in use.
  uint32_t given_pages = 0;  // In Mailbox::given_slots.
  bool restart = false;      // Empties the list.
  bool compare_tiles = false;
  uint8_t* image = nullptr;
};

// The counts that passes leave for each other, and at the end for the host.
struct alignas(16) Progress {
  ListTotals totals;
  uint64_t pairs = 0;

  // The rest starts from zero with every job.
  struct Step {
    uint32_t new_pages, cells_taken;
    uint32_t changed_tiles, tile_runs;
    uint32_t missing, worst_error_bits;
    uint64_t started_ns[kPassNames.size()], finished_ns;
  } step = {};
};

struct ListedPage {
  uint32_t unit, number;
};

// Neighbours in an array. A page's splats form kRunsPerPage runs, some of them empty.
struct alignas(8) Run {
  uint32_t first, count;
};
inline constexpr uint32_t kMaxRun = 256, kRunsPerPage = kMaxPageNodes / kMaxRun;

struct alignas(8) Item {
  uint32_t key, value;

  bool operator==(const Item&) const = default;
};

struct alignas(8) OrderedSplat {
  uint32_t splat;
  BinBox box;
};
inline constexpr uint32_t kStretch = 1024;  // Splats between two entries of Lane::pairs_before.

// A bin, and where its pairs are in this round.
struct alignas(16) BinTask {
  uint32_t bin, first, last;
};
inline constexpr int kBinPixels = kBinWidth * kBinHeight, kBinCells = kCellsAcross * kCellsDown;

struct Shortlists {
  uint32_t lengths[kShortlists];
  Candidate entries[kShortlists][ShortlistLength(Shortlist::kWanted)];
};

// Pinned host memory that kernels read and write in place, which is quicker than a copy for so few
// bytes.
struct Mailbox {
  Job* job;
  Progress* progress;
  Shortlists* shortlists;
  uint32_t* given_slots;
  uint64_t* tile_hashes;  // Of the last frame, and then of this one.
  uint32_t *run_firsts, *run_ends;
};

struct Lane {
  LaneSize size;
  uint32_t round_pairs;
  Job* job;
  Progress* progress;
  Mailbox mailbox;

  ListedPage* pages;  // Those to be projected next.
  Run* runs;          // In page order.
  // In the order of projection.
  Footprint* footprints;
  uint32_t* keys;
  BinBox* boxes;

  OrderedSplat* order;     // Front to back.
  uint64_t* pairs_before;  // Each stretch of `order`, and the end.
  uint32_t* bin_starts;
  BinTask* tasks;  // Longest first.

  // Between rounds, for every two pixels.
  uint4* color_states;
  float4* depth_states;

  uint32_t* pixels;
  float* depths;
  float* opaque_depths;  // Of each bin.
  uint64_t* tile_hashes;
  uint32_t* changed_tiles;

  // A list that does not fit goes through the later passes as an empty one.
  SPLATD_HD bool fits() const {
    return progress->totals.splats <= size.splats && progress->totals.pages <= size.pages;
  }
  SPLATD_HD uint32_t splats() const { return fits() ? progress->totals.splats : 0; }
  SPLATD_HD uint64_t first_pair() const { return uint64_t{job->step.round} * round_pairs; }
  SPLATD_HD uint32_t pairs() const {
    return Min<uint64_t>(progress->pairs - first_pair(), round_pairs);
  }
  SPLATD_HD bool first_round() const { return job->step.first_slab && job->step.round == 0; }
  SPLATD_HD bool last_round() const {
    return job->step.last_slab && progress->pairs <= first_pair() + round_pairs;
  }
  SPLATD_HD bool drawn() const { return fits() && last_round(); }
  SPLATD_HD uint64_t* start_of(Pass pass) const {
    return &progress->step.started_ns[static_cast<int>(pass)];
  }
};

struct Table {
  std::byte* arena;
  Slot* slots;
  Heat* heat;
  uint16_t* scores;       // Of every slot on one shortlist, and then on the next.
  uint32_t score_stride;  // A multiple of kScoreGroup.
};
inline constexpr uint32_t kScoreGroup = 8;  // What one instruction loads.

inline constexpr int kDigitBits = 10, kDigits = 1 << kDigitBits;
inline constexpr int kMaxSortParts = 288;

// Both lanes use these, and keep nothing in them from one round to the next.
struct SortBuffers {
  Item *items, *spare;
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
  const Item* items;
  CellHits hits;
};

}  // namespace splatd::cuda
