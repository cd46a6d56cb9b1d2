#include "core/render/viewpoint.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/math/draw_params.h"

namespace splatd {
namespace {

using Kind = Lens<double>::Kind;

// Room for rounding in a splat's reach.
constexpr double kReachSlack = 1.01;

// A rectangle of the image, in samples.
struct Window {
  double left, top, right, bottom;
};

// A side of the view in the camera's axes: see Viewpoint::Shape.
struct Side {
  Vec3d vector;
  double limit = 0;
};
using Sides = std::array<Side, Viewpoint::kSides>;

Sides Frustum(const Pinhole<double>& lens, const Window& w) {
  return {{{lens.ColumnPlane(w.left)},
           {-lens.ColumnPlane(w.right)},
           {lens.RowPlane(w.top)},
           {-lens.RowPlane(w.bottom)}}};
}

Sides BoxSides(const Pinhole<double>& lens, const Window& w) {
  return {{{{1, 0, 0}, lens.x.Slope(w.left)},
           {{-1, 0, 0}, -lens.x.Slope(w.right)},
           {{0, 1, 0}, lens.y.Slope(w.top)},
           {{0, -1, 0}, -lens.y.Slope(w.bottom)}}};
}

double AngleBetween(Vec3d a, Vec3d b) { return std::atan2(Length(Cross(a, b)), Dot(a, b)); }

// Two meridians, unless they are over half a turn apart, and two circles of latitude.
Sides PanoramaCones(const Lens<double>& lens, const Window& w) {
  const double left = lens.axes().x.Slope(w.left), right = lens.axes().x.Slope(w.right);
  const double meridian = right - left < kPi ? kPi / 2 : kPi;
  const auto cone = [&](Vec3d pole, double row) {
    return Side{pole, AngleBetween(pole, lens.OwnRay(w.left, row).direction)};
  };
  return {{{{std::cos(left), 0, -std::sin(left)}, meridian},
           {{-std::cos(right), 0, std::sin(right)}, meridian},
           cone({0, 1, 0}, w.top),
           cone({0, -1, 0}, w.bottom)}};
}

// The rays along a closed path in the image.
class Outline {
 public:
  static constexpr int kPoints = 32;

  // `place(i)` is the x and y of the path's point i.
  Outline(const Lens<double>& lens, auto place) {
    for (int i = 0; i < kPoints; ++i) {
      const auto [x, y] = place(i);
      rays_[i] = lens.radial().Direction(lens.axes().x.Slope(x), lens.axes().y.Slope(y));
    }
    for (int i = 0; i < kPoints; ++i) step_ = Max(step_, Length(ray(i + 1) - ray(i)));
  }

  Vec3d ray(int i) const { return rays_[i % kPoints]; }

  // Between two of its points the path may bulge, by a share of the step between them.
  double WidestAngle(Vec3d axis) const {
    constexpr double kBulge = 0.125;
    const auto along = [&](Vec3d ray) { return Dot(ray, axis); };
    return AngleBetween(axis, std::ranges::min(rays_, {}, along)) + kBulge * step_;
  }

 private:
  std::array<Vec3d, kPoints> rays_;
  double step_ = 0;
};

// A radial lens's edges are curved. Each side starts as the plane through two corners, and opens as
// a cone until the whole outline is inside it.
Sides RadialCones(const Lens<double>& lens, const Window& w) {
  constexpr int kEach = Outline::kPoints / Viewpoint::kSides;
  const std::array<std::pair<double, double>, 5> corners = {{{w.left, w.top},
                                                             {w.right, w.top},
                                                             {w.right, w.bottom},
                                                             {w.left, w.bottom},
                                                             {w.left, w.top}}};
  const Outline outline(lens, [&](int i) {
    const auto &from = corners[i / kEach], &to = corners[i / kEach + 1];
    const double t = static_cast<double>(i % kEach) / kEach;
    return std::pair(std::lerp(from.first, to.first, t), std::lerp(from.second, to.second, t));
  });
  Sides sides;
  for (int i = 0; i < Viewpoint::kSides; ++i) {
    const Vec3d normal = Cross(outline.ray(i * kEach), outline.ray((i + 1) * kEach));
    const Vec3d axis = Length(normal) > 1e-12 ? Normalize(normal) : Vec3d{0, 0, 1};
    // The outline bounds the angle only if the direction furthest from the axis is outside it.
    const ImagePoint<double> back = lens.axes().InPixels(lens.radial().Project(-axis));
    const bool holds_back =
        back.x >= w.left && back.x <= w.right && back.y >= w.top && back.y <= w.bottom;
    sides[i] = {axis, holds_back ? kPi : outline.WidestAngle(axis)};
  }
  return sides;
}

// The angle from the optical axis within which a radial lens's valid pixels lie.
double FieldOf(const Lens<double>& lens) {
  if (lens.kind() != Kind::kRadial || !lens.masks()) return kPi;
  const double radius = lens.radial().edge() + 2 * kFilterReach / lens.least_focal();
  const auto& [x, y] = lens.axes();
  const Outline circle(lens, [&](int i) {
    const double angle = 2 * kPi * i / Outline::kPoints;
    return std::pair(x.center + x.focal * radius * std::cos(angle),
                     y.center + y.focal * radius * std::sin(angle));
  });
  return circle.WidestAngle({0, 0, 1});
}

Sides SidesOf(const Lens<double>& lens, const Window& window) {
  switch (lens.kind()) {
    case Kind::kRadial:
      return RadialCones(lens, window);
    case Kind::kPanorama:
      return PanoramaCones(lens, window);
    case Kind::kOrthographic:
      return BoxSides(lens.axes(), window);
    case Kind::kPinhole:
      break;
  }
  Sides sides = Frustum(lens.axes(), window);
  if (lens.plain()) return sides;
  for (Side& side : sides) side = {Normalize(side.vector), kPi / 2};
  return sides;
}

}  // namespace

Viewpoint ViewpointOf(const View& view, const Rect& rect) {
  const Pose pose = Midway(view.camera);
  const Lens<double> lens(view.camera, view.samples);
  const bool parallel = lens.orthographic();
  const double latest = Shutter<double>::kLatest;
  Viewpoint from = {.position = pose.position,
                    .forward = pose.rotation.Column(2).As<float>(),
                    .reach = static_cast<float>(kReachSlack * kMaxReach * lens.MostStretch()),
                    .near = view.near,
                    .far = std::min(view.far, kMaxDepth),
                    .focal = static_cast<float>(lens.focal()),
                    .shape = lens.plain() ? Viewpoint::Shape::kFrustum
                             : parallel   ? Viewpoint::Shape::kBox
                                          : Viewpoint::Shape::kCones,
                    .by_range = lens.by_range(),
                    .field = static_cast<float>(FieldOf(lens)),
                    .travel = static_cast<float>(latest * Length(lens.shutter().shift)),
                    .turn = static_cast<float>(latest * lens.shutter().angle)};
  const double margin = kFilterReach;
  const Sides sides = SidesOf(
      lens, {rect.x - margin, rect.y - margin, rect.right() + margin, rect.bottom() + margin});
  for (int i = 0; i < Viewpoint::kSides; ++i) {
    from.sides[i] = (pose.rotation * sides[i].vector).As<float>();
    from.limits[i] = static_cast<float>(sides[i].limit);
  }
  return from;
}

Viewpoint CarryIn(Viewpoint from, const Placement& placement) {
  // A rotation that was rounded is not undone by its transpose, which shows far from the origin.
  from.position =
      placement.rotation.Inverse() * (from.position - placement.position) / placement.scale;
  const Mat3f back = placement.rotation.Transposed().As<float>();
  const auto scale = static_cast<float>(placement.scale);
  from.forward = back * from.forward;
  for (Vec3f& side : from.sides) side = back * side;
  for (float* const length : {&from.near, &from.far, &from.travel}) *length /= scale;
  if (from.shape == Viewpoint::Shape::kBox) {
    for (float& limit : from.limits) limit /= scale;
    from.focal *= scale;
  }
  return from;
}

}  // namespace splatd
