// From a row of a page to its footprint: the cut, morphing, EWA projection and shading.

#pragma once

#include "core/math/covariance.h"
#include "core/math/footprint.h"
#include "core/math/morph.h"
#include "core/math/page_view.h"
#include "core/math/sh.h"

namespace splatd {

// The variance of the pixel filter for source splats, in square pixels.
inline constexpr float kFilterVariance = 0.3f;
inline constexpr float kHalfLog2E = 0.72134752f;

// A false colour, from blue at 0 through green to red at 1.
SPLATD_HD Vec3f Ramp(float t) {
  const auto bump = [t](float at) { return Clamp(1.5f - std::fabs(4 * t - at), 0.0f, 1.0f); };
  return {bump(3), bump(2), bump(1)};
}

struct Projected {
  Footprint footprint;
  BinBox bins;
  uint32_t depth_key;
  bool counted;
};

// A resident page as one view sees it.
class PageProjector {
 public:
  SPLATD_HD PageProjector(const DrawParams& draw, const std::byte* bytes, uint32_t page_number)
      : draw_(draw),
        page_(bytes, draw.format),
        number_(page_number),
        origin_((page_.header().origin - draw.viewpoint.position).As<float>()),
        parent_origin_((page_.header().parent_origin - draw.viewpoint.position).As<float>()) {}

  SPLATD_HD const DrawParams& draw() const { return draw_; }
  SPLATD_HD const ArenaPage& page() const { return page_; }
  SPLATD_HD Vec3f origin() const { return origin_; }

  SPLATD_HD bool InSlab(uint32_t depth_key) const {
    const uint64_t order = BlendOrder(depth_key, number_);
    return order >= draw_.slab.first && order <= draw_.slab.last;
  }

  // Of an entry or an inner node. An entry's is the same, bit for bit, as in the parent page.
  SPLATD_HD float SlackOf(uint32_t row) const {
    return Slack(OriginOf(row) + page_.Position(row), page_.Bound(row), draw_.tau_over_focal);
  }

  // What a node's opacity is multiplied by: 1 in the cut, 0 outside it, and between them while it
  // morphs. `slacks` has SlackOf each entry and inner node, and `resident` a bit for each child
  // page that may be opened into.
  SPLATD_HD float Share(uint32_t row, const float* slacks, uint32_t resident) const {
    const uint32_t parent = page_.Link(row);
    const float given = parent == kNoParent ? 1 : Openness(slacks[parent], draw_.morph);
    if (given == 0 || row >= page_.shape().parents()) return given;
    const uint32_t child = page_.ChildPage(row);
    if (child != kSamePage && (resident >> child & 1) == 0) return given;
    return given - Openness(slacks[row], draw_.morph);
  }

  // Whether a node is drawn. Without morphing, just one is on the way from the root to each leaf.
  SPLATD_HD bool InCut(uint32_t row, const float* slacks, uint32_t resident) const {
    return Share(row, slacks, resident) > 0;
  }

  // Of a node in the cut. Returns false if it touches no pixel of the region or is not in the slab.
  SPLATD_HD bool Project(uint32_t row, const float* slacks, uint32_t resident,
                         Projected& out) const {
    const Shape shape = ShapeOf(row, Share(row, slacks, resident));
    float log2_opacity = 0;
    if (!Flatten(shape, out, log2_opacity)) return false;
    Paint(row, shape, log2_opacity, out.footprint);
    return true;
  }

 private:
  // A node as it is drawn.
  struct Shape {
    Vec3f position;  // From the camera.
    Covariance covariance;
    Vec3f color;
    float opacity;
    float filter;      // The pixel filter's variance.
    bool compensated;  // Whether its opacity falls as the filter spreads it.
  };

  SPLATD_HD Shape ShapeOf(uint32_t row, float share) const {
    const bool merged = row < page_.shape().parents();
    const auto [position, own] = page_.RowAt(row);
    return {origin_ + position,
            CovarianceOf(own),
            own.color,
            (merged ? Min(own.opacity, kMergedOpacityCap) : own.opacity) * share,
            merged ? kMergedFilterVariance : kFilterVariance,
            merged || draw_.antialiased};
  }

  // Every test is written so that a NaN fails it.
  SPLATD_HD bool Flatten(const Shape& shape, Projected& out, float& log2_opacity) const {
    const DrawParams& d = draw_;
    const Vec3f t = d.to_camera * shape.position;
    if (!(t.z > d.near && t.z <= d.far)) return false;
    out.depth_key = DepthKey(t.z);
    if (!InSlab(out.depth_key)) return false;

    // The rows of the Jacobian, turned into the scene's axes.
    const float inverse_z = 1 / t.z, slope_x = t.x * inverse_z, slope_y = t.y * inverse_z;
    const Vec3f forward = d.to_camera.rows[2];
    const Vec3f u = (d.to_camera.rows[0] - forward * Clamp(slope_x, d.min_slope_x, d.max_slope_x)) *
                    (d.fx * inverse_z);
    const Vec3f v = (d.to_camera.rows[1] - forward * Clamp(slope_y, d.min_slope_y, d.max_slope_y)) *
                    (d.fy * inverse_z);
    const Vec3f spread_u = shape.covariance * u;
    const float xx = Max(0.0f, Dot(u, spread_u)), xy = Dot(v, spread_u);
    const float yy = Max(0.0f, Dot(v, shape.covariance * v));
    const float bare = Max(0.0f, xx * yy - xy * xy);
    const float determinant = bare + shape.filter * (xx + yy + shape.filter);

    float opacity = shape.opacity;
    if (shape.compensated) opacity *= std::sqrt(bare / determinant);
    if (!(opacity >= kMinAlpha && determinant < kInfinity)) return false;
    log2_opacity = std::log2(Min(opacity, kMaxOpacity));

    const float reach_squared = (log2_opacity - kLog2MinAlpha) * (1 / kHalfLog2E);
    const float height = yy + shape.filter;
    const float half_width = std::sqrt(reach_squared * (xx + shape.filter));
    const float half_height = std::sqrt(reach_squared * height);
    const float x = d.fx * slope_x + d.cx, y = d.fy * slope_y + d.cy;
    const int first_x = Max(0, FirstPixel(x - half_width)),
              first_y = Max(0, FirstPixel(y - half_height));
    const int left = Max(0, first_x - d.region.x), top = Max(0, first_y - d.region.y);
    const int right = Min(d.region.width - 1, LastPixel(x + half_width) - d.region.x);
    const int bottom = Min(d.region.height - 1, LastPixel(y + half_height) - d.region.y);
    if (left > right || top > bottom) return false;

    const float a = std::sqrt(kHalfLog2E * height / determinant);
    out.footprint = {x, y, a, -a * xy / height, std::sqrt(kHalfLog2E / height), t.z, 0, 0};
    out.bins = {static_cast<uint8_t>(left / kBinWidth), static_cast<uint8_t>(top / kBinHeight),
                static_cast<uint8_t>(right / kBinWidth), static_cast<uint8_t>(bottom / kBinHeight)};
    out.counted = first_x >= d.counted.x && first_x < d.counted.right() && first_y >= d.counted.y &&
                  first_y < d.counted.bottom();
    return true;
  }

  SPLATD_HD void Paint(uint32_t row, const Shape& shape, float log2_opacity,
                       Footprint& footprint) const {
    Vec3f color = Shade(page_, row, shape.color, shape.position);
    if (draw_.display != Display::kColor) color = FalseColor(row, footprint.depth, color);
    footprint.red_green = PackHalves(color.x, color.y);
    footprint.blue_opacity = PackHalves(color.z, log2_opacity);
  }

  SPLATD_HD Vec3f OriginOf(uint32_t row) const {
    return row < page_.shape().entries ? parent_origin_ : origin_;
  }

  // Depth runs from red to blue. Detail shows source splats in grey, and merged nodes in a colour
  // that repeats every eight doublings of their error.
  SPLATD_HD Vec3f FalseColor(uint32_t row, float depth, Vec3f color) const {
    if (draw_.display == Display::kDepth) {
      return Ramp(1 - Clamp((std::log2(depth) - draw_.ramp_start) * draw_.ramp_scale, 0.0f, 1.0f));
    }
    const float grey = 0.35f + 0.2f * Min(3.0f, color.x + color.y + color.z);
    if (row >= page_.shape().parents()) return {grey, grey, grey};
    return Ramp(((page_.Bound(row).bits >> 23 & 7) + 0.5f) / 8) * grey;
  }

  const DrawParams& draw_;
  ArenaPage page_;
  uint32_t number_;
  Vec3f origin_, parent_origin_;  // From the camera.
};

}  // namespace splatd
