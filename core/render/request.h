// The request pass, for one slot: what a view makes of its page, and its score on each shortlist.

#pragma once

#include <cstdint>

#include "core/math/footprint.h"
#include "core/residency/plan.h"
#include "core/residency/worth.h"

namespace splatd {

struct RequestParams {
  uint32_t epoch = 0;
  uint32_t arena_units = 1;

  bool has_view = false;  // If not, the rest is unused and no page is wanted.
  bool occlusion = false, prefetch = false;
  float tau = 0;
  Viewpoint wide;   // A little more than the view sees.
  Viewpoint ahead;  // Where the camera is heading.
};

struct SlotScores {
  uint16_t on[kShortlists] = {};  // 0 keeps it off the list.
  float error = 0;                // In pixels, if the view needs it and it is not resident.
};

// Whether all of a page lies behind the depths at which the bins it covers became opaque. `margin`
// pixels more must be covered too, and count as open where they are off the screen.
SPLATD_HD bool IsHidden(const PageBounds& bounds, const DrawParams& draw,
                        const float* opaque_depths, float margin, float depth_share) {
  constexpr int kMostBins = 48;  // A page that covers more is too near to be worth testing.
  const PageBox box(bounds, draw.viewpoint);
  const Vec3f forward = draw.to_camera.rows[2];
  const float nearest = -box.Extent(-forward), farthest = box.Extent(forward);
  if (!(nearest > draw.near)) return false;

  const float reach = draw.viewpoint.reach * bounds.max_scale;
  const auto extent = [&](Vec3f direction, float focal) {
    const float most = box.Extent(direction) + reach;
    return focal * most / (most > 0 ? nearest : farthest) + margin;
  };
  const int left = FirstPixel(draw.cx - extent(-draw.to_camera.rows[0], draw.fx));
  const int right = LastPixel(draw.cx + extent(draw.to_camera.rows[0], draw.fx));
  const int top = FirstPixel(draw.cy - extent(-draw.to_camera.rows[1], draw.fy));
  const int bottom = LastPixel(draw.cy + extent(draw.to_camera.rows[1], draw.fy));
  const Rect whole = {left, top, Max(1, right - left + 1), Max(1, bottom - top + 1)};
  const Rect seen = Intersect(whole, draw.region);
  if (seen.area() == 0 || (margin > 0 && seen.area() != whole.area())) return false;

  const int x0 = seen.x / kBinWidth, x1 = (seen.right() - 1) / kBinWidth;
  const int y0 = seen.y / kBinHeight, y1 = (seen.bottom() - 1) / kBinHeight;
  if ((x1 - x0 + 1) * (y1 - y0 + 1) > kMostBins) return false;
  for (int y = y0; y <= y1; ++y) {
    for (int x = x0; x <= x1; ++x) {
      if (opaque_depths[y * draw.bins_across() + x] >= nearest * depth_share) return false;
    }
  }
  return true;
}

// A page is kept on easier terms than it is wanted on: a wider view, a smaller error, a stricter
// test for being hidden. So a trembling camera does not load and evict the same pages in turn.
SPLATD_HD SlotScores ScoreSlot(const Slot& slot, Heat& heat, const RequestParams& request,
                               const DrawParams& draw, const float* opaque_depths) {
  SlotScores scores;
  if (!slot.is(Slot::kKnown)) return scores;

  uint32_t wanted = 0;
  if (request.has_view && slot.scene == draw.scene) {
    const float error = PageError(slot.bounds, draw.viewpoint), tau = request.tau;
    const bool close = error > 0.75f * tau && InView(slot.bounds, request.wide);
    const auto hidden = [&](float margin, float depth_share) {
      return request.occlusion && IsHidden(slot.bounds, draw, opaque_depths, margin, depth_share);
    };
    uint32_t kept = 0;
    if (close && !hidden(kBinHeight, 0.9f)) {
      kept = error > 0.9f * tau ? NeededWorth(error) : SpareWorth(error);
      if (!slot.is(Slot::kResident) && error > 0.9f * tau && InView(slot.bounds, draw.viewpoint) &&
          !hidden(0, 0.97f)) {
        if (error > tau) scores.error = error;
        wanted = error > tau ? NeededWorth(error) : request.prefetch ? SpareWorth(error) : 0;
      }
    }
    // A moving camera uncovers something in every frame, so hidden pages are read ahead too: only
    // those that would show plainly, and as the first to go.
    if (request.prefetch && wanted == 0) {
      const float ahead =
          InView(slot.bounds, request.ahead) ? PageError(slot.bounds, request.ahead) : 0;
      const float coming = Max(ahead, close ? error : 0);
      if (coming > tau) {
        const bool covered = kept == 0 && hidden(0, 0.97f);
        wanted = !covered ? SpareWorth(coming) : coming > 1.2f * tau ? SpareWorth(coming / 4) : 0;
      }
    }
    if (Max(kept, wanted) != 0) heat.Use(request.epoch, Max(kept, wanted));
  }

  const auto score = [&](Shortlist list, uint32_t value) {
    scores.on[static_cast<int>(list)] = value;
  };
  if (!slot.is(Slot::kResident)) {
    if (!slot.is(Slot::kFailed)) score(Shortlist::kWanted, wanted);
    return scores;
  }
  if (slot.is(Slot::kEvictable)) {
    score(Shortlist::kVictims, kWorthLimit - heat.WorthAt(request.epoch));
  }
  const uint32_t place =
      Min(kWorthLimit - 2, slot.unit / DivideUp(request.arena_units, kWorthLimit));
  if (heat.hot(request.epoch)) {
    score(Shortlist::kHot, 1 + place);
  } else {
    score(Shortlist::kCold, kWorthLimit - 1 - place);
  }
  return scores;
}

// The select pass, for one slot: whether a live view may draw anything from its page.
SPLATD_HD bool IsSelected(const Slot& slot, const DrawParams& draw) {
  return slot.is(Slot::kResident) && slot.scene == draw.scene &&
         PageError(slot.bounds, draw.viewpoint) > draw.tau && InView(slot.bounds, draw.viewpoint);
}

}  // namespace splatd
