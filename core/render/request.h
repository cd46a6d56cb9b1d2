// The request pass, for one slot: what a live view makes of its page, and the page's score on each
// shortlist.

#pragma once

#include <cstdint>

#include "core/math/footprint.h"
#include "core/residency/feedback.h"
#include "core/residency/slot.h"
#include "core/residency/worth.h"

namespace splatd {

struct RequestParams {
  uint32_t arena_units = 1;

  bool has_view = false;  // If not, the rest is unused and no page is wanted.
  bool occlusion = false, prefetch = false;
  float tau = 0;  // As asked for. The frame may have been drawn coarser.
  // For the view's own scene: a little more than it sees, and where the camera is heading.
  Viewpoint wide, ahead;
};

// The frame that the pass follows, and one of its draws.
struct DrawnFrame {
  const DrawParams* draw = nullptr;
  Atlas atlas;
  const float* opaque_depths = nullptr;  // For each bin, the depth behind which it shows nothing.
  bool placed = false;                   // The draw is of an object.
};

// How sure the test for a hidden page must be.
struct HiddenTest {
  float margin;       // This many pixels around the page must be covered too, and on the screen.
  float depth_share;  // What covers it must be nearer than this share of the page's depth.
};

// A page is kept on easier terms than it is loaded on, so that a trembling camera does not load and
// evict the same pages in turn. That is hysteresis in three things: the view (RequestParams::wide),
// the error, and the test for being hidden. Errors below are in multiples of tau.
inline constexpr float kKeptAsSpareError = 0.75f;  // Over this, a resident page is a spare one.
inline constexpr float kKeptAsNeededError = 0.9f;  // Over this, it counts as needed; a page that is
                                                   // not resident is read ahead.
// A moving camera uncovers something in every frame, so hidden pages are read ahead too: only those
// that would show plainly, and with their error discounted, so that they are the first to go.
inline constexpr float kHiddenPrefetchError = 1.2f, kHiddenDiscount = 0.25f;

// Where a page's splats can show, and the depth at which they begin.
struct PageCover {
  PixelRange columns, rows;
  float nearest;  // 0 if the rest is not known.
};

SPLATD_HD PageCover CoverOf(const PageBounds& bounds, const DrawParams& draw) {
  const PageBox page(bounds, draw.viewpoint);
  const auto [right, down, forward] = draw.to_camera.rows;
  const Lens<float>& lens = draw.lens;
  if (lens.plain()) {
    const float reach = draw.viewpoint.reach * bounds.max_scale * draw.scale;
    // In the camera's axes, around all that the page's splats can reach.
    const Boxf box = {
        {-page.Extent(-right) - reach, -page.Extent(-down) - reach, -page.Extent(-forward)},
        {page.Extent(right) + reach, page.Extent(down) + reach, page.Extent(forward)}};
    return {lens.axes().Columns(box), lens.axes().Rows(box), box.min.z};
  }
  // Across a page that is small for its distance, any lens is nearly as it is at the page's centre.
  constexpr float kLargest = 0.2f, kBend = 1.3f;
  const float reach = kMaxReach * bounds.max_scale;
  const auto [at, depth] = lens.Sight(draw.to_camera * page.center);
  const float size = (Length(page.half_size) + reach) * draw.scale;
  if (!(size < kLargest * depth) || MayEcho(bounds, draw)) return {};
  const auto range = [&](float middle, Vec3f gradient) {
    const Vec3f own = draw.to_camera.Transposed() * gradient;
    const float half = kBend * (Dot(Abs(own), page.half_size) + Length(own) * reach);
    return PixelRange{middle - half, middle + half};
  };
  const float sway = draw.viewpoint.travel + draw.viewpoint.turn * Length(page.center);
  return {range(at.x, at.x_gradient), range(at.y, at.y_gradient),
          (lens.by_range() ? page.Distance() * draw.scale : -page.Extent(-forward)) -
              sway * draw.scale};
}

// Whether all of a page lies behind the depths at which the bins that it covers became opaque.
SPLATD_HD bool IsHidden(const PageBounds& bounds, const DrawnFrame& frame, HiddenTest test) {
  constexpr int kMostBins = 48;  // A page that covers more is too near to be worth testing.
  const DrawParams& draw = *frame.draw;
  const auto [columns, rows, nearest] = CoverOf(bounds, draw);
  if (!(nearest > draw.near)) return false;

  const int left = FirstPixel(columns.low - test.margin), top = FirstPixel(rows.low - test.margin);
  const Rect whole = {left, top, Max(1, LastPixel(columns.high + test.margin) - left + 1),
                      Max(1, LastPixel(rows.high + test.margin) - top + 1)};
  const Rect seen = Intersect(whole, draw.region);
  if (seen.area() == 0 || (test.margin > 0 && seen.area() != whole.area())) return false;

  // A live frame's region is its whole image, alone in the atlas.
  const int x0 = seen.x / kBinWidth, x1 = (seen.right() - 1) / kBinWidth;
  const int y0 = seen.y / kBinHeight, y1 = (seen.bottom() - 1) / kBinHeight;
  if ((x1 - x0 + 1) * (y1 - y0 + 1) > kMostBins) return false;
  for (int y = y0; y <= y1; ++y) {
    for (int x = x0; x <= x1; ++x) {
      if (frame.opaque_depths[y * frame.atlas.across + x] >= nearest * test.depth_share) {
        return false;
      }
    }
  }
  return true;
}

// What a draw makes of a page. Worths are those of worth.h, or 0 for none.
struct Appraisal {
  uint32_t kept = 0;    // As a page to keep.
  uint32_t wanted = 0;  // As a page to load.
  float error = 0;      // In pixels, if the view needs it and it is not resident.

  SPLATD_HD uint32_t worth() const { return Max(kept, wanted); }
  // Takes in what another draw makes of the page.
  SPLATD_HD void Add(const Appraisal& other) {
    *this = {Max(kept, other.kept), Max(wanted, other.wanted), Max(error, other.error)};
  }
};

SPLATD_HD Appraisal Appraise(const Slot& slot, const RequestParams& request,
                             const DrawnFrame& frame) {
  constexpr HiddenTest kToDrop = {.margin = kBinHeight, .depth_share = 0.9f};
  constexpr HiddenTest kToSkip = {.margin = 0, .depth_share = 0.97f};
  Appraisal page;
  if (!request.has_view || !slot.is(Slot::kKnown) || slot.scene != frame.draw->scene) return page;
  const Viewpoint& view = frame.draw->viewpoint;
  if (frame.draw->cut_outs.Hide(slot.bounds, view)) return page;
  const auto hidden = [&](HiddenTest test) {
    return request.occlusion && IsHidden(slot.bounds, frame, test);
  };

  const float error = PageError(slot.bounds, view), tau = request.tau;
  const bool close =
      error > kKeptAsSpareError * tau &&
      (frame.placed ? NearlyInView(slot.bounds, view) : InView(slot.bounds, request.wide));
  if (close && !hidden(kToDrop)) {
    const bool nearly_needed = error > kKeptAsNeededError * tau;
    page.kept = nearly_needed ? NeededWorth(error) : SpareWorth(error);
    if (!slot.is(Slot::kResident) && nearly_needed && InView(slot.bounds, view) &&
        !hidden(kToSkip)) {
      if (error > tau) page.error = error;
      page.wanted = error > tau ? NeededWorth(error) : request.prefetch ? SpareWorth(error) : 0;
    }
  }
  if (!request.prefetch || page.wanted != 0) return page;

  // Nothing is known of where an object is heading.
  const bool is_ahead = !frame.placed && InView(slot.bounds, request.ahead);
  const float ahead = is_ahead ? PageError(slot.bounds, request.ahead) : 0;
  const float coming = Max(ahead, close ? error : 0);
  if (!(coming > tau)) return page;
  if (page.kept != 0 || !hidden(kToSkip)) {
    page.wanted = SpareWorth(coming);
  } else if (coming > kHiddenPrefetchError * tau) {
    page.wanted = SpareWorth(coming * kHiddenDiscount);
  }
  return page;
}

// A slot's score on each shortlist; 0 keeps it off the list.
struct SlotScores {
  uint16_t on[kShortlists] = {};
};

// `heat` already has this view's use of the page in it.
SPLATD_HD SlotScores ScoreSlot(const Slot& slot, const Appraisal& page, Heat heat, uint32_t epoch,
                               uint32_t arena_units) {
  SlotScores scores;
  const auto score = [&](Shortlist list, uint32_t value) {
    scores.on[static_cast<int>(list)] = value;
  };
  if (!slot.is(Slot::kResident)) {
    if (!slot.is(Slot::kFailed)) score(Shortlist::kWanted, page.wanted);
    return scores;
  }
  if (slot.is(Slot::kEvictable)) score(Shortlist::kVictims, kWorthLimit - heat.WorthAt(epoch));
  const uint32_t place = Min(kWorthLimit - 2, slot.unit / DivideUp(arena_units, kWorthLimit));
  if (heat.hot(epoch)) {
    score(Shortlist::kHot, 1 + place);
  } else {
    score(Shortlist::kCold, kWorthLimit - 1 - place);
  }
  return scores;
}

// The select pass, for one slot: whether a draw may take anything from its page.
SPLATD_HD bool IsSelected(const Slot& slot, const DrawParams& draw) {
  return slot.is(Slot::kResident) && slot.scene == draw.scene && MayDraw(slot.bounds, draw);
}

}  // namespace splatd
