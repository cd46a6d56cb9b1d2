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
  uint32_t end_page = 0;   // Of the last draw.
  uint32_t first_bin = 0;  // Of its round.
  Atlas atlas;
  bool restart = false;       // Empties the list.
  bool counts_pairs = false;  // It blends a first round.
  bool compare_tiles = false;
  bool surfaces = false;  // Project makes them.
  bool labels = false;
  // See core/render/occlusion.h. The second attempt is a task of its own, which the lane makes.
  bool culls = false, second_attempt = false, still = false;
  bool reads_closing_depths = false;
  Motion motion;
  BlendStep step;
  uint8_t* image = nullptr;
  RequestParams request;

  SPLATD_HD bool first_attempt() const { return culls && !second_attempt; }
};

// Consecutive bins whose pairs are sorted and blended together.
struct Round {
  uint32_t first_bin = 0, end_bin = 0;
  uint32_t pairs = 0;
  uint32_t segments = 0, long_segments = 0, segments_taken = 0, long_segments_taken = 0;
  uint32_t words_taken = 0;
};

// The counts that passes leave for each other, and at the end for the host.
struct alignas(16) Counters {
  ListTotals totals;
  Round round;

  // These start from zero with every task.
  struct OfTask {
    uint32_t new_pages, cells_taken;
    uint32_t bins_due;     // Those of the round that are not finished.
    uint32_t bins_left;    // For further rounds.
    uint32_t stayed_open;  // Not 0 if a bin with a limit did.
    uint32_t changed_tiles, tile_runs;
    uint32_t missing, failed, worst_error_bits;
    uint64_t started_ns[kPassNames.size()], finished_ns;
  } task = {};
};

// An Item, with what the project pass needs of its slot.
struct alignas(16) ListedPage {
  static constexpr uint32_t kCulled = UINT32_MAX;

  uint32_t draw, slot;
  uint32_t unit;    // Or kCulled.
  uint32_t number;  // In the frame: see DrawParams::NumberOf.
};

// A run is some splats of one page that are neighbours in the list. A page has kRunsPerPage, some
// of them empty.
inline constexpr uint32_t kRunBits = 7, kMaxRun = 1 << kRunBits;
inline constexpr uint32_t kRunsPerPage = kMaxPageNodes / kMaxRun;

// A splat's depth key, above a number that is in page order and that says where the splat is in the
// list: its run, and its place in that. Until it is sorted, a pair is just its splat's rank.
using Rank = uint64_t;
SPLATD_HD Rank RankOf(uint32_t depth_key, uint32_t order) { return Rank{depth_key} << 32 | order; }
SPLATD_HD uint32_t KeyOf(Rank rank) { return rank >> 32; }

struct alignas(8) SortedPair {
  uint32_t bin, splat;

  bool operator==(const SortedPair&) const = default;
};

// The slices of depth that the bin pass can count in shared memory.
inline constexpr uint32_t kSlicesAtOnce = 8192;
inline constexpr uint32_t kMostSliceBits = 3, kMostSlices = 1 << kMostSliceBits;  // Of one bin.

// Pairs of one bin that come after all those before them, and before all those after.
struct alignas(16) Segment {
  uint32_t bin, first, count;
  bool in_spare = false;
};
inline constexpr uint32_t kSegmentPairs = 3584;  // What a block sorts at once.

// A segment that is still too long after a split, in a list of them.
struct SplitAgain {
  Segment segment;
  SplitAgain* next;
};

// A bin, and where its pairs are in this round.
struct alignas(16) BinSpan {
  uint32_t bin, first, last;
};
inline constexpr int kBinCells = kCellsAcross * kCellsDown;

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
  float* closing_depths;  // Likewise.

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

  ListedPage* selected;               // In any order.
  ListedPage* pages;                  // Those to be projected next, in order.
  uint32_t *run_firsts, *run_counts;  // Of those pages' runs.
  // The list, in the order of projection.
  Footprint* footprints;
  Rank* ranks;
  BinBox* boxes;
  Surface* surfaces;
  uint32_t* splat_labels;
  uint32_t* places;  // Of a list that was set aside, in page order. Only if LaneSize::streams.

  uint32_t* slice_cuts;
  uint32_t* slice_counts;   // Of every bin.
  uint32_t* slice_cursors;  // Of the round's bins.
  Segment *segments, *long_segments;
  SplitAgain* split_again;  // One for each kSegmentPairs of the round.
  // Nothing is kept in these from one round to the next. `spare` is also where hits go, and then
  // resolved pixels.
  Rank *pairs, *spare;
  BinSpan* schedule;  // Longest first.

  // Between slabs, for every two pixels. Only if LaneSize::streams.
  uint4* color_states;
  float4* depth_states;

  uint32_t* pixels;
  float* depths;
  uint32_t* labels;
  float *opaque_depths, *closing_depths, *limits;  // Of each bin.
  uint64_t* tile_hashes;
  uint32_t* changed_tiles;

  // A list that does not fit goes through the later passes as an empty one.
  SPLATD_HD bool fits() const { return counters->totals.Fits(size); }
  SPLATD_HD uint32_t splats() const { return fits() ? counters->totals.splats : 0; }
  SPLATD_HD bool drawn() const {
    return fits() && task->step.last_slab &&
           (counters->task.stayed_open | counters->task.bins_left) == 0;
  }
  // The round's pairs once they are sorted: by bin, and then front to back.
  SPLATD_HD SortedPair* sorted_pairs() const { return reinterpret_cast<SortedPair*>(pairs); }
  SPLATD_HD CellHits hits() const { return {reinterpret_cast<uint32_t*>(spare)}; }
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

}  // namespace splatd::cuda
