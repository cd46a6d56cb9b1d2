// A draw: one object as one view sees it, in the form that the passes read.

#pragma once

#include <cstdint>

#include "core/math/cut_out.h"
#include "core/math/display.h"
#include "core/math/lens.h"

namespace splatd {

// Splats are sorted into bins, and a bin is blended cell by cell. Both grids start at the top left
// of the view's whole image, so a pixel's arithmetic does not depend on the region it is drawn in.
inline constexpr int kBinWidth = 64, kBinHeight = 32, kBinPixels = kBinWidth * kBinHeight;
inline constexpr int kCellSize = 8;
inline constexpr int kCellsAcross = kBinWidth / kCellSize, kCellsDown = kBinHeight / kCellSize;

// How far the pixel filter alone carries a splat, in pixels: kMaxReach * sqrt(0.3), rounded up.
inline constexpr float kFilterReach = 3;

// Depths from kMinDepth to kMaxDepth have keys of this many bits.
inline constexpr int kDepthKeyBits = 30;

// Splats blend in order of depth, then of page number, then of row.
SPLATD_HD uint32_t DepthKey(float depth) {
  return BitCast<uint32_t>(depth) - BitCast<uint32_t>(kMinDepth);
}
SPLATD_HD float DepthOfKey(uint32_t key) {
  return BitCast<float>(key + BitCast<uint32_t>(kMinDepth));
}
SPLATD_HD uint64_t BlendOrder(uint32_t depth_key, uint32_t page) {
  return uint64_t{depth_key} << 32 | page;
}

// A stretch of BlendOrder, with both ends included.
struct Slab {
  uint64_t first = 0, last = UINT64_MAX;

  bool operator==(const Slab&) const = default;
};

struct alignas(16) DrawParams {
  // The view.
  uint32_t view = 0;  // Which of the frame's it is.
  Lens<float> lens;
  // Each pixel of the picture is this many samples each way. Until the end of the blend pass every
  // "pixel", here and in the lens, is a sample.
  int samples = 1;
  Rect region;           // The pixels to draw. It starts on the grid of bins.
  Rect counted;          // Splats whose first pixel in the image lies here count as in view.
  int atlas_x, atlas_y;  // The bin of the frame's atlas that holds the region's top left.
  Slab slab;
  float near, far;
  float tau;
  float tau_over_focal, parallel_error;  // For Slack. One of them is 0.
  bool morph;
  bool exact;  // Nodes open whether or not their children are resident.
  Display display;
  float ramp_start, ramp_scale;  // Of log2(depth), under Display::kDepth.
  Vec3f background;
  // How far along a slanted surface the pixel filter can carry a splat, for each unit of depth.
  float blur;

  // The object. The camera is carried into its axes, so its pages are read as they are.
  Viewpoint viewpoint;  // Sees the region and the slab.
  Mat3f to_camera;      // From the object's axes and units to the camera's.
  float scale = 1;      // Of those units.
  CutBoxes cut_outs;
  uint32_t label = 0;       // What its pixels get in a frame with labels. The view's scene has 0.
  Vec3f seam, across_seam;  // Of a panorama: level unit vectors toward its seam, and square to it.
  uint32_t scene;
  // In this frame, the scene's pages are numbered from first_page to before end_page.
  uint32_t first_page, end_page;
  PageFormat format;
  bool antialiased;
  // Of the pixel filter for source splats and for merged nodes, in square pixels.
  float filter_variance, merged_filter_variance;

  SPLATD_HD int bins_across() const { return DivideUp(region.width, kBinWidth); }
  SPLATD_HD int bins_down() const { return DivideUp(region.height, kBinHeight); }
  // The region in the pixels of the picture.
  SPLATD_HD Rect picture() const {
    return {region.x / samples, region.y / samples, region.width / samples,
            region.height / samples};
  }

  // A page that lies on a panorama's seam is projected twice: as it is, and then as its echo.
  SPLATD_HD uint32_t copies() const { return lens.panoramic() ? 2 : 1; }
  SPLATD_HD uint32_t NumberOf(uint32_t page, bool echo = false) const {
    return first_page + page * copies() + (echo ? 1 : 0);
  }
  SPLATD_HD bool IsEcho(uint32_t number) const {
    return ((number - first_page) & (copies() - 1)) != 0;
  }
};

// False only if the draw takes nothing from the page or beneath it.
SPLATD_HD bool MayDraw(const PageBounds& bounds, const DrawParams& draw) {
  return MayDraw(bounds, draw.viewpoint, draw.tau) && !draw.cut_outs.Hide(bounds, draw.viewpoint);
}

// False only if no splat of the page has an echo that reaches the image.
SPLATD_HD bool MayEcho(const PageBounds& bounds, const DrawParams& draw) {
  if (draw.copies() == 1) return false;
  const Viewpoint& from = draw.viewpoint;
  const PageBox box(bounds, from);
  const float farthest = Length(Abs(box.center) + box.half_size);
  const float margin = from.reach * bounds.max_scale +
                       kFilterReach * farthest / draw.lens.axes().x.focal +
                       (2 + from.reach / 2) * (from.travel + from.turn * farthest);
  // The seam is half of a plane.
  return box.Extent(draw.seam) >= -margin && box.Extent(draw.across_seam) >= -margin &&
         box.Extent(-draw.across_seam) >= -margin;
}

}  // namespace splatd
