// The builder's inner loop. It is bound by arithmetic: each lane prices one pair, out of a tile of
// nodes that has been turned into one array per number and stays in the first-level cache.

#include "core/hierarchy/partners.h"

#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/hierarchy/partners.cc"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <hwy/contrib/math/math-inl.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace splatd::HWY_NAMESPACE {  // NOLINT(google-readability-namespace-comments)
namespace hn = hwy::HWY_NAMESPACE;

constexpr size_t kTileNodes = 256;
constexpr size_t kMaxLanes = 16;
constexpr int32_t kNoChoice = std::numeric_limits<int32_t>::max();

using Floats = hn::CappedTag<float, kMaxLanes>;
using Ints = hn::RebindToSigned<Floats>;
using V = hn::Vec<Floats>;

// A mean is the sum of two floats, so that a difference is accurate however far out the pair is.
enum Column {
  kHigh = 0,
  kLow = 3,
  kDiagonal = 6,
  kOffDiagonal = 9,
  kColor = 12,
  kWeight = 15,
  kShown,
  kContrast,
  kColumns
};
struct Tile {
  alignas(64) float columns[kColumns][RoundUp(kTileNodes + kPartnerWindow, kMaxLanes)];
};

// Past the end of `order`, it repeats the last node.
void FillTile(std::span<const Moments> nodes, std::span<const uint32_t> order, size_t count,
              Tile& tile) {
  for (size_t i = 0; i < count; ++i) {
    const Moments& later = nodes[order[Min(i + 16, order.size() - 1)]];
    __builtin_prefetch(&later.mean);
    __builtin_prefetch(&later.contrast);  // A node spans two cache lines.
    const Moments& node = nodes[order[Min(i, order.size() - 1)]];
    const auto put = [&](int column, Vec3f value) {
      tile.columns[column][i] = value.x;
      tile.columns[column + 1][i] = value.y;
      tile.columns[column + 2][i] = value.z;
    };
    // Masked, as g++ 12 vectorises a round trip through float into nothing.
    const auto top = [](double x) { return BitCast<double>(BitCast<uint64_t>(x) >> 29 << 29); };
    const Vec3d high = {top(node.mean.x), top(node.mean.y), top(node.mean.z)};
    put(kHigh, high.As<float>());
    put(kLow, (node.mean - high).As<float>());
    put(kDiagonal, node.covariance.diagonal);
    put(kOffDiagonal, node.covariance.off_diagonal);
    put(kColor, node.color);
    tile.columns[kWeight][i] = node.weight;
    tile.columns[kShown][i] = node.shown;
    tile.columns[kContrast][i] = node.contrast;
  }
}

HWY_INLINE V Determinant(V xx, V yy, V zz, V xy, V xz, V yz) {
  return xx * (yy * zz - yz * yz) + xy * (xz * yz - xy * zz) + xz * (xy * yz - xz * yy);
}

// In proportion to the mean area of a Gaussian's outline.
HWY_INLINE V Area(V xx, V yy, V zz, V xy, V xz, V yz) {
  return hn::Sqrt(xx * (yy + zz) + yy * zz - xy * xy - xz * xz - yz * yz);
}

// Of merging the nodes from `a` on with those from `b` on.
HWY_INLINE V MergeCosts(const Tile& tile, size_t a, size_t b) {
  const Floats d;
  const auto of = [&](size_t node, int column)
                      HWY_ATTR { return hn::LoadU(d, &tile.columns[column][node]); };
  const auto apart = [&](int column) HWY_ATTR { return of(b, column) - of(a, column); };
  const auto trace_of = [&](size_t node) HWY_ATTR {
    return of(node, kDiagonal) + of(node, kDiagonal + 1) + of(node, kDiagonal + 2);
  };
  const V one = hn::Set(d, 1.0f);

  const V x = apart(kHigh) + apart(kLow), y = apart(kHigh + 1) + apart(kLow + 1),
          z = apart(kHigh + 2) + apart(kLow + 2);
  const V per_shown = one / (of(a, kShown) + of(b, kShown));
  const V share_a = of(a, kShown) * per_shown, share_b = of(b, kShown) * per_shown;
  const V trace =
      share_a * trace_of(a) + share_b * trace_of(b) + share_a * share_b * (x * x + y * y + z * z);

  // Covariances are in units of the trace, which keeps their determinants within range.
  const V unit = one / trace, blur = hn::Set(d, kShapeBlur);
  const V axx = of(a, kDiagonal) * unit + blur, bxx = of(b, kDiagonal) * unit + blur;
  const V ayy = of(a, kDiagonal + 1) * unit + blur, byy = of(b, kDiagonal + 1) * unit + blur;
  const V azz = of(a, kDiagonal + 2) * unit + blur, bzz = of(b, kDiagonal + 2) * unit + blur;
  const V axy = of(a, kOffDiagonal) * unit, bxy = of(b, kOffDiagonal) * unit;
  const V axz = of(a, kOffDiagonal + 1) * unit, bxz = of(b, kOffDiagonal + 1) * unit;
  const V ayz = of(a, kOffDiagonal + 2) * unit, byz = of(b, kOffDiagonal + 2) * unit;
  const V both =
      Determinant(axx, ayy, azz, axy, axz, ayz) * Determinant(bxx, byy, bzz, bxy, bxz, byz);

  // With S their sum, B = sqrt(8 sqrt(det A det B) / det S) exp(-d' inverse(S) d / 4).
  const V xx = axx + bxx, yy = ayy + byy, zz = azz + bzz;
  const V xy = axy + bxy, xz = axz + bxz, yz = ayz + byz;
  const V per_determinant = one / Determinant(xx, yy, zz, xy, xz, yz);
  const V cross =
      x * y * (xz * yz - xy * zz) + x * z * (xy * yz - xz * yy) + y * z * (xy * xz - xx * yz);
  const V form = x * x * (yy * zz - yz * yz) + y * y * (xx * zz - xz * xz) +
                 z * z * (xx * yy - xy * xy) + cross + cross;
  const V exponent =
      hn::Max(form * unit * per_determinant * hn::Set(d, -0.25f), hn::Set(d, -20.0f));
  const V overlap =
      hn::Sqrt(hn::Sqrt(both) * per_determinant * hn::Set(d, 8.0f)) * hn::Exp(d, exponent);
  // Shapes so unlike that the sums above overflow do not overlap.
  const V unlike = one - hn::IfThenElseZero(overlap < hn::Set(d, 2.0f), hn::Min(overlap, one));

  const V red = apart(kColor), green = apart(kColor + 1), blue = apart(kColor + 2);
  const V color = (red * red + green * green + blue * blue) * hn::Set(d, 1.0f / 3);
  const V contrast = share_b * of(a, kContrast) + share_a * of(b, kContrast);
  const V difference = color * (hn::Set(d, kMixingShare) + hn::Set(d, 1 - kMixingShare) * unlike) +
                       (hn::Set(d, kShapeCost) + hn::Set(d, kContrastCost) * contrast) * unlike +
                       hn::Set(d, kStackingCost);
  const V area =
      share_a * Area(axx, ayy, azz, axy, axz, ayz) + share_b * Area(bxx, byy, bzz, bxy, bxz, byz);
  const V extent = trace + (of(a, kWeight) + of(b, kWeight)) / area;  // T * (1 + layers).
  const V root = hn::Sqrt(of(a, kShown) * share_b * difference);
  const V cost = root * hn::Sqrt(root * hn::Sqrt(extent)) * hn::Set(d, kCostScale);
  const V most = hn::Set(d, 1e36f);
  return hn::IfThenElse(cost < most, cost, most);
}

// `choices` has room for kMaxLanes + kPartnerWindow more than `order`.
void ChooseInTiles(std::span<const Moments> nodes, std::span<const uint32_t> order,
                   int32_t* choices) {
  const Ints d;
  const auto one = hn::Set(d, 1);
  const auto offer = [&](size_t at, hn::Vec<Ints> choice) HWY_ATTR {
    hn::StoreU(hn::Min(hn::LoadU(d, choices + at), choice), d, choices + at);
  };
  Tile tile;
  alignas(64) int32_t offers[kTileNodes];
  for (size_t first = 0; first < order.size(); first += kTileNodes) {
    const size_t count = RoundUp(Min(kTileNodes, order.size() - first), hn::Lanes(d));
    FillTile(nodes, order.subspan(first), count + kPartnerWindow, tile);
    for (int distance = 1; distance <= kPartnerWindow; ++distance) {
      const auto end = hn::Set(d, static_cast<int32_t>(order.size() - first) - distance);
      for (size_t i = 0; i < count; i += hn::Lanes(d)) {
        const auto place = hn::Iota(d, i);
        const auto cost = hn::BitCast(d, MergeCosts(tile, i, i + distance));
        const auto choice = hn::AndNot(hn::Set(d, Choice::kPartnerBits), cost) |
                            hn::Set(d, distance << 2) | hn::ShiftLeft<1>(place & one);
        hn::Store(hn::IfThenElse(place < end, choice, hn::Set(d, kNoChoice)), d, offers + i);
      }
      // In loops of their own, so that no load overlaps a store that is still in flight.
      for (size_t i = 0; i < count; i += hn::Lanes(d)) offer(first + i, hn::Load(d, offers + i));
      for (size_t i = 0; i < count; i += hn::Lanes(d)) {
        offer(first + i + distance, hn::Load(d, offers + i) | one);
      }
    }
  }
}

}  // namespace splatd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace splatd {

HWY_EXPORT(ChooseInTiles);

void ChoosePartners(std::span<const Moments> nodes, std::span<const uint32_t> order,
                    std::vector<Choice>& choices) {
  choices.assign(order.size() + HWY_NAMESPACE::kMaxLanes + kPartnerWindow,
                 {HWY_NAMESPACE::kNoChoice});
  HWY_DYNAMIC_DISPATCH(ChooseInTiles)(nodes, order, &choices.data()->bits);
  choices.resize(order.size());
}

}  // namespace splatd
#endif
