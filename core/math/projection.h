// From a node of a page to its footprint: the cut, morphing, EWA projection and shading.
//
// The arithmetic has one body, a template over the number type (see number.h). The GPU runs it on
// one node in each thread, and the CPU on a SIMD vector of nodes.

#pragma once

#include "core/math/footprint.h"
#include "core/math/morph.h"
#include "core/math/number.h"
#include "core/math/page_view.h"
#include "core/math/sh.h"
#include "core/math/surface.h"

namespace splatd {

inline constexpr float kHalfLog2E = 0.72134752f;

// A node of the cut, as it was read from its page.
template <typename F>
struct CutNode {
  Vec3<F> position;  // From the camera, in the object's axes.
  Vec3<F> log_scale;
  Vec3<F> axis;  // The x, y and z of its rotation's quaternion.
  F w;
  F opacity;
  F share;           // Of that opacity: see PageProjector::Share.
  MaskOf<F> merged;  // Whether it stands for other splats.
};

// A node on the screen. Unless it is seen, the rest means nothing.
template <typename F>
struct FlatNode {
  MaskOf<F> seen;                        // It touches a pixel of the region.
  MaskOf<F> counted;                     // Its first pixel is in DrawParams::counted.
  F x, y, a, b, c, depth, log2_opacity;  // As in Footprint.
  F left, top, right, bottom;            // As in BinBox; whole numbers.
};

// A pixel coordinate's gradient, turned into the Gaussian's own axes and multiplied by its standard
// deviations. The covariance on the screen is the dot products of two of these.
template <typename F>
SPLATD_HD Vec3<F> Spread(const CutNode<F>& node, const Vec3<F>& scale, const Vec3<F>& gradient) {
  const Vec3<F> twice = Cross(gradient, node.axis) * F(2);
  const Vec3<F> own = gradient + twice * node.w + Cross(twice, node.axis);
  return {own.x * scale.x, own.y * scale.y, own.z * scale.z};
}

// On a panorama's pole a splat covers whole rows, which its Jacobian alone does not show. So as the
// pole comes within its reach, its footprint grows sideways and loses its lean. `u` and `v` are its
// Spread along the rows and the columns.
template <typename F>
SPLATD_HD Vec3<F> WidenAtPole(const Lens<float>& lens, const ImagePoint<F>& point, const Vec3<F>& u,
                              const Vec3<F>& v) {
  constexpr float kPoleReach = 1.5f;  // The square of that reach, in standard deviations.
  const float focal = lens.axes().x.focal;
  const F yy = Max(Dot(v, v), F(1e-30f));
  // The square of the splat's height over its distance from the pole.
  const F nearness = yy * Dot(point.x_gradient, point.x_gradient) /
                     (Dot(point.y_gradient, point.y_gradient) * (focal * focal));
  const F covered = Min(F(0.9999f), nearness * kPoleReach);
  const Vec3<F> wide = (u - v * (covered * Dot(u, v) / yy)) / Sqrt(F(1) - covered);
  const float widest = 2 * lens.period();
  return wide * Min(F(1), F(widest) / Sqrt(Dot(wide, wide)));
}

// EWA splatting. Every test is written so that a NaN fails it. `kPlain` leaves out all that a plain
// pinhole does not need.
template <bool kPlain, typename F>
SPLATD_HD FlatNode<F> Flatten(const DrawParams& draw, const CutNode<F>& node, bool echo) {
  const Lens<float>& lens = draw.lens;
  const Vec3<F> right = draw.to_camera.rows[0].As<F>(), down = draw.to_camera.rows[1].As<F>(),
                forward = draw.to_camera.rows[2].As<F>();
  const Vec3<F> center = {Dot(right, node.position), Dot(down, node.position),
                          Dot(forward, node.position)};
  FlatNode<F> flat = {};
  Sighting<F> sighting = {.depth = center.z};
  if constexpr (!kPlain) sighting = lens.Sight(center, echo);
  flat.depth = sighting.depth;
  flat.seen = flat.depth > draw.near && flat.depth <= draw.far;
  if (!Any(flat.seen)) return flat;
  if constexpr (kPlain) sighting.point = lens.axes().Project(center);
  const ImagePoint<F>& point = sighting.point;
  flat.x = point.x;
  flat.y = point.y;

  // The covariance on the screen, bare and with the pixel filter.
  const Vec3<F> scale = {Exp(node.log_scale.x), Exp(node.log_scale.y), Exp(node.log_scale.z)};
  const Vec3<F> dx = point.x_gradient, dy = point.y_gradient;
  Vec3<F> u = Spread(node, scale, right * dx.x + down * dx.y + forward * dx.z);
  const Vec3<F> v = Spread(node, scale, right * dy.x + down * dy.y + forward * dy.z);
  if (!kPlain && lens.panoramic()) u = WidenAtPole(lens, point, u, v);
  const F xx = Dot(u, u), xy = Dot(u, v), yy = Dot(v, v);
  const Vec3<F> normal = Cross(u, v);
  const F bare = Dot(normal, normal);  // xx yy - xy^2, without the cancellation.
  const F filter = Choose(node.merged, F(draw.merged_filter_variance), F(draw.filter_variance));
  const F determinant = bare + filter * (xx + yy + filter);

  // With antialiasing, opacity falls as far as the filter has spread the splat.
  const F compensation = Sqrt(bare / determinant);
  const F opacity =
      node.share * Choose(node.merged, Min(node.opacity, F(kMergedOpacityCap)) * compensation,
                          draw.antialiased ? node.opacity * compensation : node.opacity);
  flat.seen = flat.seen && opacity >= kMinAlpha && determinant < kInfinity;
  if (!Any(flat.seen)) return flat;
  flat.log2_opacity = Log2(Clamp(opacity, F(kMinAlpha), F(kMaxOpacity)));

  const F height = yy + filter;
  flat.a = Sqrt(height * kHalfLog2E / determinant);
  flat.b = -flat.a * xy / height;
  flat.c = Sqrt(F(kHalfLog2E) / height);

  // The pixels whose centres lie in the box around the ellipse where alpha falls to kMinAlpha.
  const F reach_squared = Max(F(0), flat.log2_opacity - kLog2MinAlpha) * (1 / kHalfLog2E);
  const F half_width = Sqrt(reach_squared * (xx + filter));
  const F half_height = Sqrt(reach_squared * height);
  const F first_x = Max(Ceil(flat.x - half_width - 0.5f), F(0));
  const F first_y = Max(Ceil(flat.y - half_height - 0.5f), F(0));
  const Rect& counted = draw.counted;
  flat.counted = first_x >= F(counted.x) && first_x < F(counted.right()) &&
                 first_y >= F(counted.y) && first_y < F(counted.bottom());
  if constexpr (!kPlain) {
    if (echo) flat.counted = F(1) < F(0);  // The splat itself was counted.
    flat.seen = flat.seen && lens.Touches(flat.x, flat.y, half_width, half_height);
  }

  // The same from the region's top left, and then as bins of the atlas.
  const Rect& region = draw.region;
  const F left = Max(first_x - F(region.x), F(0)), top = Max(first_y - F(region.y), F(0));
  const F last_x = Floor(flat.x + half_width - 0.5f) - F(region.x);
  const F last_y = Floor(flat.y + half_height - 0.5f) - F(region.y);
  flat.seen = flat.seen && left <= last_x && left < F(region.width) && top <= last_y &&
              top < F(region.height);
  flat.left = Floor(left * (1.0f / kBinWidth)) + F(draw.atlas_x);
  flat.top = Floor(top * (1.0f / kBinHeight)) + F(draw.atlas_y);
  flat.right = Floor(Min(last_x, F(region.width - 1)) * (1.0f / kBinWidth)) + F(draw.atlas_x);
  flat.bottom = Floor(Min(last_y, F(region.height - 1)) * (1.0f / kBinHeight)) + F(draw.atlas_y);
  return flat;
}

// A false colour, from blue at 0 through green to red at 1.
SPLATD_HD Vec3f Ramp(float t) {
  const auto bump = [t](float at) { return Clamp(1.5f - std::fabs(4 * t - at), 0.0f, 1.0f); };
  return {bump(3), bump(2), bump(1)};
}

// An entry of a lane's list of splats.
struct Projected {
  Footprint footprint;
  BinBox bins;
  uint32_t depth_key;
  bool counted;
  uint16_t row;  // In its page.
};

// A resident page as one draw sees it.
class PageProjector {
 public:
  // `number` is the page's in the frame: see DrawParams::NumberOf.
  SPLATD_HD PageProjector(const DrawParams& draw, const std::byte* bytes, uint32_t number)
      : draw_(draw),
        page_(bytes, draw.format),
        number_(number),
        origin_((page_.header().origin - draw.viewpoint.position).As<float>()),
        parent_origin_((page_.header().parent_origin - draw.viewpoint.position).As<float>()) {}

  SPLATD_HD const DrawParams& draw() const { return draw_; }
  SPLATD_HD const ArenaPage& page() const { return page_; }
  SPLATD_HD Vec3f origin() const { return origin_; }
  SPLATD_HD bool echo() const { return draw_.IsEcho(number_); }

  // Of an entry or an inner node. An entry's is the same, bit for bit, as in the parent page.
  SPLATD_HD float SlackOf(uint32_t row) const {
    const Vec3f origin = row < page_.shape().entries ? parent_origin_ : origin_;
    return Slack(origin + page_.Position(row), page_.Bound(row), draw_.tau_over_focal,
                 draw_.parallel_error);
  }

  SPLATD_HD float OpennessOf(uint32_t row) const { return Openness(SlackOf(row), draw_.morph); }

  // What a node's opacity is multiplied by: 1 in the cut, 0 outside it, and between them while it
  // morphs. Without morphing, just one node has a share on the way from the root to each leaf.
  // `openness` has OpennessOf each entry and inner node, and `resident` a bit for each child page
  // that may be opened into.
  SPLATD_HD float Share(uint32_t row, const float* openness, uint32_t resident) const {
    const uint32_t parent = page_.Link(row);
    const float given = parent == kNoParent ? 1 : openness[parent];
    const float own = row < page_.shape().parents() ? openness[row] : 0;
    if (own == 0) return given;
    const uint32_t child = page_.ChildPage(row);
    return child == kSamePage || (resident >> child & 1) != 0 ? given - own : given;
  }

  // Whether the draw's cut-outs hide a node.
  SPLATD_HD bool IsCutOut(uint32_t row) const {
    return draw_.cut_outs.Hide(origin_ + page_.Position(row));
  }

  // Of one node in the cut. Returns false if it touches no pixel of the region or is not in the
  // slab. core/cpu/footprints.cc takes the same steps for a vector of nodes.
  template <bool kPlain = false>
  SPLATD_HD bool Project(uint32_t row, float share, Projected& out) const {
    const auto [offset, own] = page_.RowAt(row);
    const Quat& q = own.rotation;
    const CutNode<float> node = {origin_ + offset,
                                 own.log_scale,
                                 {q.x, q.y, q.z},
                                 q.w,
                                 own.opacity,
                                 share,
                                 row < page_.shape().parents()};
    const FlatNode<float> flat = Flatten<kPlain>(draw_, node, echo());
    if (!flat.seen) return false;

    const Vec3f color = Shade(own.color, node.position, RowSh{page_, row});
    out.footprint = {flat.x,
                     flat.y,
                     flat.a,
                     flat.b,
                     flat.c,
                     flat.depth,
                     PackHalves(color.x, color.y),
                     PackHalves(color.z, flat.log2_opacity)};
    out.bins = {static_cast<uint8_t>(flat.left), static_cast<uint8_t>(flat.top),
                static_cast<uint8_t>(flat.right), static_cast<uint8_t>(flat.bottom)};
    out.counted = flat.counted;
    return Finish(row, out);
  }

  // The last step for a node that is seen, once the rest of `splat` is set: its key, and any false
  // colour. Returns whether it is in the slab.
  SPLATD_HD bool Finish(uint32_t row, Projected& splat) const {
    Footprint& footprint = splat.footprint;
    if (draw_.display != Display::kColor) {
      const Vec3f color = FalseColor(row, footprint);
      footprint.red_green = PackHalves(color.x, color.y);
      footprint.blue_opacity = PackHalves(color.z, footprint.log2_opacity());
    }
    splat.row = row;
    splat.depth_key = DepthKey(footprint.depth);
    const uint64_t order = BlendOrder(splat.depth_key, number_);
    return order >= draw_.slab.first && order <= draw_.slab.last;
  }

  SPLATD_HD Surface SurfaceAt(uint32_t row) const {
    const auto [offset, own] = page_.RowAt(row);
    return SurfaceOf(draw_, origin_ + offset, own);
  }

 private:
  // Depth runs from red to blue. Detail shows source splats in grey, and merged nodes in a colour
  // that repeats every eight doublings of their error.
  SPLATD_HD Vec3f FalseColor(uint32_t row, const Footprint& footprint) const {
    if (draw_.display == Display::kDepth) {
      const float place = (std::log2(footprint.depth) - draw_.ramp_start) * draw_.ramp_scale;
      return Ramp(1 - Clamp(place, 0.0f, 1.0f));
    }
    const Vec3f color = footprint.color();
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
