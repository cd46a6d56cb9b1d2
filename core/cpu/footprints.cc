// PageProjector's steps with a node in each lane. Arithmetic bounds it.

#include "core/cpu/footprints.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/footprints.cc"
#include <hwy/foreach_target.h>  // Before highway.h.

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include "core/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace splatd::cpu::HWY_NAMESPACE {

// Up to a vector of a cut's nodes. The last is repeated in the lanes left over.
struct Nodes {
  int count;
  uint32_t rows[kLanes];
  float shares[kLanes];
};

struct Rows {
  Vectors position, log_scale, color;
  Vectors axis;  // The rotation's x, y and z.
  Floats w, opacity;
};

struct Flat {
  Mask seen, counted;
  Floats x, y, a, b, c, depth, log2_opacity;
  Bits bins;
};

HWY_INLINE Vectors FirstThree(const Words& words) {
  return {AsFloats(words.x), AsFloats(words.y), AsFloats(words.z)};
}

// The fixed-point number in the high 16 bits of each lane.
HWY_INLINE Floats FromFixed(Bits bits, float step) {
  return hn::ConvertTo(FloatTag(), hn::ShiftRight<16>(hn::BitCast(IntTag(), bits))) * All(step);
}

HWY_INLINE Rows UnpackRows(const ArenaPage& page, const Nodes& nodes) {
  const auto load = [&](uint32_t word) HWY_ATTR {
    return LoadWords([&](int lane) { return page.RowWord(nodes.rows[lane], word); });
  };
  const Words a = load(0), b = load(1);
  if (page.format().precision == Precision::kFull) {
    const Words q = load(2);
    return {FirstThree(a),       FirstThree(b),
            FirstThree(load(3)), {AsFloats(q.y), AsFloats(q.z), AsFloats(q.w)},
            AsFloats(q.x),       AsFloats(a.w)};
  }
  const auto log_scale = [](Bits pair)
                             HWY_ATTR { return FromFixed(hn::ShiftLeft<16>(pair), kLogScaleStep); };
  const Vectors axis = {FromFixed(b.x, kRotationStep), FromFixed(b.y, kRotationStep),
                        FromFixed(b.z, kRotationStep)};
  return {FirstThree(a),
          {log_scale(b.x), log_scale(b.y), log_scale(b.z)},
          {FromHalves(High(a.w)), FromHalves(b.w), FromHalves(High(b.w))},
          axis,
          hn::Sqrt(hn::Max(All(0), All(1) - Dot(axis, axis))),
          FromHalves(a.w)};
}

// A row of the Jacobian in the Gaussian's own axes, times its standard deviations. The covariance
// on the screen is the dot products of the two rows.
HWY_INLINE Vectors Spread(const Rows& rows, const Vectors& scale, const Vectors& row) {
  const Vectors twice = Cross(row, rows.axis) * All(2);
  const Vectors own = row + twice * rows.w + Cross(twice, rows.axis);
  return {own.x * scale.x, own.y * scale.y, own.z * scale.z};
}

HWY_INLINE Mask Between(Floats x, int begin, int end) {
  return hn::And(x >= All(begin), x < All(end));
}

// Every test is written so that a NaN fails it.
HWY_INLINE Flat Flatten(const DrawParams& d, const Rows& rows, const Vectors& position, Mask merged,
                        Floats share) {
  const FloatTag tag;
  const auto [right, down, forward] = d.to_camera.rows;
  Flat flat;
  flat.depth = Dot(All(forward), position);
  const Floats inverse_z = All(1) / flat.depth;
  const Floats slope_x = Dot(All(right), position) * inverse_z;
  const Floats slope_y = Dot(All(down), position) * inverse_z;
  const Vectors back = All(-forward);
  const Vectors scale = {hn::Exp(tag, rows.log_scale.x), hn::Exp(tag, rows.log_scale.y),
                         hn::Exp(tag, rows.log_scale.z)};
  const Vectors u = Spread(rows, scale,
                           (All(right) + back * Within(slope_x, d.min_slope_x, d.max_slope_x)) *
                               (All(d.fx) * inverse_z));
  const Vectors v = Spread(
      rows, scale,
      (All(down) + back * Within(slope_y, d.min_slope_y, d.max_slope_y)) * (All(d.fy) * inverse_z));
  const Floats xx = Dot(u, u), xy = Dot(u, v), yy = Dot(v, v);
  const Vectors normal = Cross(u, v);
  const Floats bare = Dot(normal, normal);
  const Floats filter = hn::IfThenElse(merged, All(kMergedFilterVariance), All(kFilterVariance));
  const Floats determinant = bare + filter * (xx + yy + filter);

  const Floats compensation = hn::Sqrt(bare / determinant);
  const Floats opacity =
      share * hn::IfThenElse(merged, hn::Min(rows.opacity, All(kMergedOpacityCap)) * compensation,
                             d.antialiased ? rows.opacity * compensation : rows.opacity);
  flat.log2_opacity = hn::Log2(tag, Within(opacity, kMinAlpha, kMaxOpacity));

  const Floats reach_squared =
      hn::Max(All(0), flat.log2_opacity - All(kLog2MinAlpha)) * All(1 / kHalfLog2E);
  const Floats height = yy + filter;
  const Floats half_width = hn::Sqrt(reach_squared * (xx + filter));
  const Floats half_height = hn::Sqrt(reach_squared * height);
  flat.x = hn::MulAdd(All(d.fx), slope_x, All(d.cx));
  flat.y = hn::MulAdd(All(d.fy), slope_y, All(d.cy));
  flat.a = hn::Sqrt(All(kHalfLog2E) * height / determinant);
  flat.b = hn::Neg(flat.a) * xy / height;
  flat.c = hn::Sqrt(All(kHalfLog2E) / height);

  const Floats first_x = hn::Ceil(flat.x - half_width - All(0.5f));
  const Floats first_y = hn::Ceil(flat.y - half_height - All(0.5f));
  const Floats last_x = hn::Floor(flat.x + half_width - All(0.5f));
  const Floats last_y = hn::Floor(flat.y + half_height - All(0.5f));
  const auto overlaps = [](Floats first, Floats last, int begin, int end) HWY_ATTR {
    return hn::And(first <= last, hn::And(first < All(end), last >= All(begin)));
  };
  flat.seen = hn::And(hn::And(hn::And(flat.depth > All(d.near), flat.depth <= All(d.far)),
                              hn::And(opacity >= All(kMinAlpha), determinant < All(kInfinity))),
                      hn::And(overlaps(first_x, last_x, d.region.x, d.region.right()),
                              overlaps(first_y, last_y, d.region.y, d.region.bottom())));
  flat.counted = hn::And(Between(hn::Max(first_x, All(0)), d.counted.x, d.counted.right()),
                         Between(hn::Max(first_y, All(0)), d.counted.y, d.counted.bottom()));

  const auto bin = [&](Floats pixel, int begin, int length, int bin_size) HWY_ATTR {
    const Floats inside = Within(hn::IfThenElseZero(flat.seen, pixel - All(begin)), 0, length - 1);
    return Truncated(inside * All(1.0f / bin_size));
  };
  flat.bins = bin(first_x, d.region.x, d.region.width, kBinWidth) |
              hn::ShiftLeft<8>(bin(first_y, d.region.y, d.region.height, kBinHeight)) |
              hn::ShiftLeft<16>(bin(last_x, d.region.x, d.region.width, kBinWidth)) |
              hn::ShiftLeft<24>(bin(last_y, d.region.y, d.region.height, kBinHeight));
  return flat;
}

HWY_INLINE Vectors SumSh(const ArenaPage& page, const Nodes& nodes, const Vectors& position) {
  const int count = ShValues(page.format().sh_degree);
  Floats values[RoundUp(ShValues(kMaxShDegree), 8)];
  for (int i = 0, word = 0; i < count; ++word) {
    const Words words = LoadWords([&](int lane) { return &page.ShWord(nodes.rows[lane], word); });
    for (const Bits part : {words.x, words.y, words.z, words.w}) {
      if (page.format().precision == Precision::kFull) {
        values[i++] = AsFloats(part);
      } else {
        values[i++] = FromHalves(part);
        values[i++] = FromHalves(High(part));
      }
    }
  }

  const Vectors direction =
      position * (All(1) / hn::Max(All(1e-30f), hn::Sqrt(Dot(position, position))));
  float x[kLanes], y[kLanes], z[kLanes];
  Store(direction.x, x);
  Store(direction.y, y);
  Store(direction.z, z);
  Vectors sum = All(Vec3f{0, 0, 0});
  SPLATD_UNROLL
  for (int i = 0; i < ShValues(kMaxShDegree); i += 3) {
    if (i == count) break;
    float basis[kLanes];  // With `i` a constant, the compiler makes vectors of this loop.
    for (int lane = 0; lane < kLanes; ++lane) {
      basis[lane] = ShBasis(i / 3 + 1, {x[lane], y[lane], z[lane]});
    }
    sum = sum + Vectors{values[i], values[i + 1], values[i + 2]} * Load(basis);
  }
  return sum;
}

// Returns the end of those that it wrote.
HWY_INLINE Projected* ProjectNodes(const PageProjector& projector, const Nodes& nodes,
                                   Projected* out) {
  const ArenaPage& page = projector.page();
  const Rows rows = UnpackRows(page, nodes);
  const Vectors position = All(projector.origin()) + rows.position;
  const auto merged = hn::LoadU(BitsTag(), nodes.rows) < AllBits(page.shape().parents());
  const Flat flat = Flatten(projector.draw(), rows, position, hn::RebindMask(FloatTag(), merged),
                            Load(nodes.shares));
  if (hn::AllFalse(FloatTag(), flat.seen)) return out;

  Vectors color = rows.color;
  if (page.format().sh_degree > 0) color = color + SumSh(page, nodes, position);
  const auto half = [](Floats channel) HWY_ATTR { return ToHalves(hn::Max(channel, All(0))); };

  uint32_t footprints[2][4 * kLanes], bins[kLanes];
  hn::StoreInterleaved4(AsBits(flat.x), AsBits(flat.y), AsBits(flat.a), AsBits(flat.b), BitsTag(),
                        footprints[0]);
  hn::StoreInterleaved4(
      AsBits(flat.c), AsBits(flat.depth), half(color.x) | hn::ShiftLeft<16>(half(color.y)),
      half(color.z) | hn::ShiftLeft<16>(ToHalves(flat.log2_opacity)), BitsTag(), footprints[1]);
  Store(flat.bins, bins);
  const uint32_t seen = BitsOf(flat.seen), counted = BitsOf(flat.counted);
  for (int lane = 0; lane < nodes.count; ++lane) {
    for (const int word : {0, 1}) {
      std::memcpy(reinterpret_cast<Word*>(&out->footprint) + word, &footprints[word][4 * lane],
                  sizeof(Word));
    }
    out->bins = BitCast<BinBox>(bins[lane]);
    out->depth_key = DepthKey(out->footprint.depth);
    out->counted = (counted >> lane & 1) != 0;
    out += seen >> lane & (projector.InSlab(out->depth_key) ? 1 : 0);
  }
  return out;
}

uint32_t ProjectCut(const PageProjector& projector, const PageCut& cut, Projected* out) {
  Projected* end = out;
  for (uint32_t first = 0; first < cut.count; first += kLanes) {
    Nodes nodes;
    nodes.count = std::min<int>(kLanes, cut.count - first);
    for (int lane = 0; lane < kLanes; ++lane) {
      const uint32_t i = first + std::min(lane, nodes.count - 1);
      nodes.rows[lane] = cut.rows[i];
      nodes.shares[lane] = cut.shares[i];
    }
    end = ProjectNodes(projector, nodes, end);
  }
  return end - out;
}

}  // namespace splatd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace splatd::cpu {

HWY_EXPORT(ProjectCut);

uint32_t ProjectCut(const PageProjector& projector, const PageCut& cut, Projected* out) {
  return HWY_DYNAMIC_DISPATCH(ProjectCut)(projector, cut, out);
}

}  // namespace splatd::cpu
#endif
