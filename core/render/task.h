// A task: some passes for a lane to run, and what they leave behind.
//
// A live frame is one task, unless it has more pairs than fit and takes further rounds. So are the
// exact views of one atlas. A view that streams its pages takes many tasks for its list, and then
// one for each round.

#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/math/atlas.h"
#include "core/render/deliver.h"
#include "core/render/lane_size.h"
#include "core/render/occlusion.h"
#include "core/render/passes.h"
#include "core/render/request.h"
#include "core/render/resolve.h"
#include "core/video/annex_b.h"
#include "core/view/tile_layout.h"

namespace splatd {

// A resident page as one of the frame's draws sees it. The project pass takes a list of these.
struct Item {
  uint32_t draw, slot;
  bool echo = false;    // See DrawParams::copies.
  bool placed = false;  // Its draw is one of Task::objects, and not of Task::draws.
};

// What a task does with the lane's list of projected splats.
enum class Listing : uint8_t {
  kKeep,    // Nothing.
  kSelect,  // Replaces it with the splats of the resident pages that the draws can see.
  kGiven,   // Replaces it with those of Task::items.
  kAppend,  // Adds those of Task::items.
};

// Pixels are blended from one or more slabs, each in one or more rounds.
struct BlendStep {
  uint32_t round = 0;
  bool first_slab = true, last_slab = true;
};

// A frame of a video stream. The lane fills in the request's pointers.
struct VideoStep {
  video::FrameRequest request;
  uint64_t reference_offset = 0;  // Among the device's reference frames.
  // For each of Task::objects, if the task has labels, and those are their places from 1.
  std::span<const Motion> motions = {};
};

// Its spans need to last only until Lane::Start returns. The parts run in the order below.
struct Task {
  // These bring the lane's copy of the page table up to date; the pager fills them in. A task that
  // only blends another round has none, so a live frame sees one table throughout.
  std::span<const SlotWrite> writes;
  std::optional<uint32_t> slots;  // None from here on is in use. If unset, as before.
  uint32_t epoch = 0;             // In which pages count as used.

  // Of each view's scene. They have the same samples, and either all or none have a plain lens.
  std::span<const DrawParams> draws;
  std::span<const DrawParams> objects;  // Of the objects in those views.
  Atlas atlas;

  // Select and project. A view's items come in page order, also from one task to the next. A list
  // that is made by tasks that do not blend keeps only its splats, and so takes any number of
  // pages.
  Listing listing = Listing::kKeep;
  std::span<const Item> items;  // No more than LaneSize::pages.

  // Sort, bin and blend. A list that does not fit is not blended.
  std::optional<BlendStep> blend;
  DepthMode depth = DepthMode::kNone;
  // Gives each pixel the label of its median splat's draw, or 0. It needs a depth, and goes with
  // every task of a list.
  bool labels = false;
  // For a task that lists and blends, and then for each of its further rounds.
  std::optional<CullingHint> culling;

  // The rest waits for the last round.
  bool read_colors = false, read_depths = false, read_labels = false;  // For the host.
  bool read_closing_depths = false;
  std::span<const Delivery> deliveries;  // For each view, or none.
  int image = -1;  // The buffer that the first draw's changed tiles go to, if any.
  std::span<const uint64_t> tile_hashes;  // Of the last frame; if empty, every tile has changed.
  std::optional<VideoStep> video;         // Of the first draw. It needs a depth.
  std::optional<RequestParams> request;   // For the only view, if it has one.

  const DrawParams& DrawOf(const Item& item) const {
    return (item.placed ? objects : draws)[item.draw];
  }
  // In a first attempt. An exact view counts every splat in view, so it projects them all.
  bool MayCullPages() const { return plain() && !draws.front().exact; }
  bool plain() const { return draws.empty() || draws.front().lens.plain(); }
  bool supersampled() const { return !draws.empty() && draws.front().samples > 1; }
  bool resolves() const {
    return std::ranges::any_of(draws, [](const DrawParams& draw) { return NeedsResolve(draw); });
  }
  // From the atlas's first pixel to the last of its pictures.
  size_t resolved_pixels() const {
    return static_cast<size_t>(atlas.stride()) *
           DivideUp(atlas.down * kBinHeight, draws.front().samples);
  }

  // That of `video`, given where the lane has its pixels and the device its reference frames.
  video::FrameRequest VideoRequest(const Canvas& canvas, std::byte* references) const {
    video::FrameRequest filled = video->request;
    filled.rgba = canvas.rgba;
    filled.depth = canvas.depths;
    filled.labels = video->motions.empty() ? nullptr : canvas.labels;
    filled.object_motions = video->motions.data();
    filled.stride = atlas.stride();
    filled.reference = references + video->reference_offset;
    return filled;
  }
};

// Of a lane's list. The counts go on past the lane's size.
struct ListTotals {
  uint64_t splats = 0;
  uint64_t pages = 0;           // Of the last task that projected.
  Slab span = {UINT64_MAX, 0};  // Of the splats of exact draws.

  SPLATD_HD bool Fits(const LaneSize& lane) const {
    return splats <= lane.splats && pages <= lane.pages;
  }
};

struct TaskResult {
  ListTotals totals;
  std::vector<uint64_t> splats_in_view;  // For each view: see DrawParams::counted.
  bool more_rounds = false;              // The slab has pairs that are still to be blended.
  bool second_attempt = false;           // Culling needed one.
  std::vector<float> closing_depths;

  // As PlaceOfPixel says, and valid until the lane next blends.
  const uint32_t* rgba = nullptr;
  const float* depths = nullptr;
  const uint32_t* labels = nullptr;

  std::vector<uint64_t> tile_hashes;
  std::vector<TileRun> changed_tiles;
  video::CodedFrame video;
  Feedback feedback;
  PassTimes passes;  // With those of any transfers that have finished since the last result.
};

}  // namespace splatd
