// The cut rule: which nodes stand for the scene in a view, and which pages can hold them.

#pragma once

#include "core/math/number.h"
#include "core/math/packing.h"
#include "core/math/page_layout.h"

namespace splatd {

// No splat reaches further than this many standard deviations: sqrt(2 ln(255 * kMaxOpacity)).
inline constexpr float kMaxOpacity = 4;
inline constexpr float kMaxReach = 3.73f;

// A node's distance as a share of the distance at which it opens: it opens below 1. `position` is
// from the camera. Errors and spheres nest, so a parent's slack is never above its child's, and
// each node can decide alone.
//
// A view allows an error of `per_distance` for each unit of distance. An orthographic one instead
// allows the same, `everywhere`.
SPLATD_HD float Slack(Vec3f position, NodeBound bound, float per_distance, float everywhere = 0) {
  return (Max(0.0f, Length(position) - bound.radius()) * per_distance + everywhere) / bound.error();
}

// Where a camera is and what it can see, for testing whole pages.
struct Viewpoint {
  // What `sides` and `limits` are.
  enum class Shape : uint8_t {
    kFrustum,  // Inward normals of planes through the camera, not of unit length. No limits.
    kCones,    // The view is within each limit, in radians, of its side's unit vector.
    kBox,      // Orthographic: the view is where Dot(side, p) is at least the limit.
  };
  static constexpr int kSides = 4;

  Vec3d position;
  Vec3f forward;
  Vec3f sides[kSides];
  float reach;  // How far inside a side a splat's footprint can lie, in standard deviations.
  float near, far;
  float focal;

  // The rest is for lenses other than a plain pinhole.
  Shape shape;
  bool by_range;  // Near and far are distances, and not along `forward`.
  float limits[kSides];
  float field;         // One more cone, about `forward`.
  float travel, turn;  // The most that a rolling shutter takes the camera from this pose.
};

// A page's box as seen from a viewpoint, grown to cover fp32 rounding here and in Slack.
struct PageBox {
  Vec3f center, half_size;

  SPLATD_HD PageBox(const PageBounds& bounds, const Viewpoint& from) {
    center = (bounds.origin - from.position).As<float>() + bounds.centers.center();
    half_size = bounds.centers.size() / 2;
    const float rounding = 4e-6f * MaxComponent(Abs(center) + Abs(bounds.centers.min) + half_size);
    half_size += {rounding, rounding, rounding};
  }

  // The greatest value of Dot(direction, p) in the box.
  SPLATD_HD float Extent(Vec3f direction) const {
    return Dot(direction, center) + Dot(Abs(direction), half_size);
  }
  SPLATD_HD float Distance() const { return Length(Max(Abs(center) - half_size, {0, 0, 0})); }
};

// InView for the shapes other than a frustum.
SPLATD_HD bool InOtherView(const PageBox& box, float max_scale, const Viewpoint& from) {
  const float nearest = box.Distance(), farthest = Length(Abs(box.center) + box.half_size);
  const float sway = from.travel + from.turn * farthest;  // How far the shutter can move a point.
  bool inside = from.by_range
                    ? farthest + from.travel >= from.near && nearest - from.travel <= from.far
                    : box.Extent(from.forward) + sway >= from.near &&
                          -box.Extent(-from.forward) - sway <= from.far;
  // Motion moves a splat's centre, and shears its footprint as if the splat were that much longer.
  const float smear = 2 + from.reach / 2;
  if (from.shape == Viewpoint::Shape::kBox) {
    for (int i = 0; i < Viewpoint::kSides; ++i) {
      inside = inside &&
               box.Extent(from.sides[i]) + from.reach * max_scale + smear * sway >= from.limits[i];
    }
    return inside;
  }
  const float spread = smear * from.turn + (from.reach * max_scale + smear * from.travel) /
                                               Max(nearest - from.travel, from.near);
  for (int i = 0; i <= Viewpoint::kSides && inside; ++i) {
    const bool side = i < Viewpoint::kSides;
    const float angle = (side ? from.limits[i] : from.field) + spread;
    if (!(angle < static_cast<float>(kPi))) continue;
    const float cos = SinCos<float>::Of(angle).cos - 1e-6f;
    inside =
        box.Extent(side ? from.sides[i] : from.forward) >= cos * (cos > 0 ? nearest : farthest);
  }
  return inside;
}

// False only if nothing in the page or beneath it can touch a pixel.
SPLATD_HD bool InView(const PageBounds& bounds, const Viewpoint& from) {
  const PageBox box(bounds, from);
  if (from.shape != Viewpoint::Shape::kFrustum) return InOtherView(box, bounds.max_scale, from);
  bool inside = box.Extent(from.forward) >= from.near && -box.Extent(-from.forward) <= from.far;
  for (const Vec3f side : from.sides) {
    inside = inside && box.Extent(side) >= -from.reach * bounds.max_scale;
  }
  return inside;
}

// InView with a margin of about this share of the page's distance, on each side.
inline constexpr float kKeptMargin = 1.0f / 32;
SPLATD_HD bool NearlyInView(PageBounds bounds, const Viewpoint& from) {
  const PageBox box(bounds, from);
  bounds.max_scale += kKeptMargin * Length(Abs(box.center) + box.half_size) / from.reach;
  return InView(bounds, from);
}

// The most pixels of error that a view can have for want of this page. No entry of the page opens
// unless this is above tau.
SPLATD_HD float PageError(const PageBounds& bounds, const Viewpoint& from) {
  const float distance = from.shape == Viewpoint::Shape::kBox
                             ? 1
                             : PageBox(bounds, from).Distance() - bounds.max_radius;
  return distance > 0 ? Max(1e-30f, 1.0001f * bounds.max_error * from.focal / distance) : kInfinity;
}

// False only if a view with this tau draws nothing from the page or beneath it.
SPLATD_HD bool MayDraw(const PageBounds& bounds, const Viewpoint& from, float tau) {
  return PageError(bounds, from) > tau && InView(bounds, from);
}

}  // namespace splatd
