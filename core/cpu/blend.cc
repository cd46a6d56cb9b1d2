// The blend pass. One thread takes a bin, whose state stays in its L1 cache, and walks the bin's
// splats; a vector is a patch of pixels four wide. Arithmetic bounds it.

#include <tbb/parallel_for.h>

#include <algorithm>
#include <bit>

#include "core/cpu/passes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/blend.cc"
// A patch takes at least four lanes.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_RVV)
#define HWY_BROKEN_EMU128 0
#include <hwy/foreach_target.h>  // Before highway.h.

#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace splatd::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, 16>;
using Vector = hn::Vec<Floats>;

constexpr int kStrip = BinState::kStripWidth;
constexpr int kLanes = hn::MaxLanes(Floats());
constexpr int kPatchRows = kLanes / kStrip;

constexpr int IndexOf(int x, int y) { return (x / kStrip * kBinHeight + y) * kStrip + x % kStrip; }

// 2^p for p from -126 on, to 1e-4.
HWY_INLINE Vector Exp2(Vector p) {
  const Floats d;
  const hn::RebindToSigned<Floats> di;
  const Vector shifted = p + hn::Set(d, 0x1.8p23f);  // Its low bits are now p, rounded.
  const Vector f = p - (shifted - hn::Set(d, 0x1.8p23f));
  Vector y = hn::MulAdd(f, hn::Set(d, 0.05517167f), hn::Set(d, 0.24261112f));
  y = hn::MulAdd(f, y, hn::Set(d, 0.69326099f));
  y = hn::MulAdd(f, y, hn::Set(d, 0.99992807f));
  return hn::BitCast(d, hn::BitCast(di, y) + hn::ShiftLeft<23>(hn::BitCast(di, shifted)));
}

// Blends one splat into a rectangle of the bin at (left, top), widened to whole patches.
template <DepthMode kDepth>
HWY_INLINE void BlendRect(const Footprint& f, Vec3f color, float opacity, int left, int top,
                          const Rect& rect, BinState& state, float* depths) {
  const Floats d;
  HWY_ALIGN constexpr float kColumns[16] = {0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3};
  HWY_ALIGN constexpr float kRows[16] = {0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3};
  const Vector dx0 = hn::Load(d, kColumns) + hn::Set(d, left + 0.5f - f.x);
  const Vector dy0 = hn::Load(d, kRows) + hn::Set(d, top + 0.5f - f.y);
  for (int y = rect.y / kPatchRows * kPatchRows; y < rect.bottom(); y += kPatchRows) {
    const Vector dy = dy0 + hn::Set(d, y), v = dy * hn::Set(d, f.c), skew = dy * hn::Set(d, f.b);
    const Vector row_power = hn::NegMulAdd(v, v, hn::Set(d, opacity));
    for (int x = rect.x / kStrip * kStrip; x < rect.right(); x += kStrip) {
      const int i = IndexOf(x, y);
      const Vector u = hn::MulAdd(dx0 + hn::Set(d, x), hn::Set(d, f.a), skew);
      const Vector power = hn::NegMulAdd(u, u, row_power);
      const Vector alpha = hn::IfThenElseZero(power >= hn::Set(d, kLog2MinAlpha),
                                              hn::Min(Exp2(power), hn::Set(d, kMaxAlpha)));
      const Vector before = hn::Load(d, state.transmittance + i);
      const Vector weight = alpha * before, after = before - weight;
      hn::Store(hn::IfThenElseZero(after >= hn::Set(d, kMinTransmittance), after), d,
                state.transmittance + i);
      const auto add = [&](float* sums, float value) HWY_ATTR {
        hn::Store(hn::MulAdd(weight, hn::Set(d, value), hn::Load(d, sums + i)), d, sums + i);
      };
      add(state.red, color.x);
      add(state.green, color.y);
      add(state.blue, color.z);
      if constexpr (kDepth == DepthMode::kExpected) add(depths, f.depth);
      if constexpr (kDepth == DepthMode::kMedian) {
        const auto crosses = hn::And(before > hn::Set(d, 0.5f), after <= hn::Set(d, 0.5f));
        hn::Store(hn::IfThenElse(crosses, hn::Set(d, f.depth), hn::Load(d, depths + i)), d,
                  depths + i);
      }
    }
  }
}

// The cells, of `cells`, where more than `limit` still shows through.
HWY_INLINE uint32_t OpenCells(const BinState& state, uint32_t cells, float limit) {
  const Floats d;
  for (uint32_t rest = cells; rest != 0; rest &= rest - 1) {
    const int cell = std::countr_zero(rest);
    const int x = cell % kCellsAcross * kCellSize, y = cell / kCellsAcross * kCellSize;
    Vector most = hn::Zero(d);
    for (int row = y; row < y + kCellSize; row += kPatchRows) {
      most = hn::Max(most, hn::Max(hn::Load(d, state.transmittance + IndexOf(x, row)),
                                   hn::Load(d, state.transmittance + IndexOf(x + kStrip, row))));
    }
    if (hn::AllFalse(d, most > hn::Set(d, limit))) cells &= ~(1U << cell);
  }
  return cells;
}

template <DepthMode kDepth>
HWY_INLINE void BlendSplats(const Lane& lane, std::span<const uint64_t> pairs, const Rect& bin,
                            BinState& state, float* depths, float& opaque_depth) {
  constexpr size_t kCheckEvery = 64, kLookAhead = 8;
  uint32_t open = ~0U, showing = ~0U;
  for (size_t i = 0; i < pairs.size() && open != 0; ++i) {
    hwy::Prefetch(
        &lane.footprints[static_cast<uint32_t>(pairs[std::min(i + kLookAhead, pairs.size() - 1)])]);
    const Footprint f = lane.footprints[static_cast<uint32_t>(pairs[i])];
    const Vec3f color = f.color();
    const float opacity = f.log2_opacity();

    // A small splat is blended over its box; a large one over the open cells that it reaches.
    const float half_height = std::sqrt(f.edge()) / f.c;
    const float half_width = half_height * std::sqrt(f.b * f.b + f.c * f.c) / f.a;
    if (half_width * half_height < 48) {
      const int x = std::max(0, FirstPixel(f.x - half_width) - bin.x);
      const int y = std::max(0, FirstPixel(f.y - half_height) - bin.y);
      const int right = std::min(bin.width, LastPixel(f.x + half_width) - bin.x + 1);
      const int bottom = std::min(bin.height, LastPixel(f.y + half_height) - bin.y + 1);
      BlendRect<kDepth>(f, color, opacity, bin.x, bin.y, {x, y, right - x, bottom - y}, state,
                        depths);
    } else {
      for (uint32_t cells = CellMask(f, bin.x, bin.y) & open; cells != 0; cells &= cells - 1) {
        const int cell = std::countr_zero(cells);
        const Rect rect = {cell % kCellsAcross * kCellSize, cell / kCellsAcross * kCellSize,
                           kCellSize, kCellSize};
        BlendRect<kDepth>(f, color, opacity, bin.x, bin.y, rect, state, depths);
      }
    }

    if ((i + 1) % kCheckEvery != 0 && i + 1 < pairs.size()) continue;
    open = OpenCells(state, open, 0);
    showing = OpenCells(state, showing & open, kHiddenTransmittance);
    if (showing == 0) opaque_depth = std::min(opaque_depth, f.depth);
  }
}

void BlendBin(Lane& lane, const DrawParams& draw, std::span<const uint64_t> pairs, int index,
              bool begin, bool end) {
  const int left = index % draw.bins_across() * kBinWidth,
            top = index / draw.bins_across() * kBinHeight;
  const Rect bin =
      Intersect({draw.region.x + left, draw.region.y + top, kBinWidth, kBinHeight}, draw.region);
  // A frame of one round never touches the lane's states.
  BinState local;
  BinState& state = begin && end ? local : lane.states[index];
  float* const depths =
      draw.depth == DepthMode::kNone ? nullptr : &lane.depth_states[index * BinState::kPixels];
  float& opaque_depth = lane.opaque_depths[index];
  if (begin) {
    state = {};
    for (int y = 0; y < bin.height; ++y) {
      for (int x = 0; x < bin.width; ++x) state.transmittance[IndexOf(x, y)] = 1;
    }
    if (depths != nullptr) std::fill_n(depths, BinState::kPixels, 0.0f);
    opaque_depth = kInfinity;
  }

  if (draw.depth == DepthMode::kNone) {
    BlendSplats<DepthMode::kNone>(lane, pairs, bin, state, depths, opaque_depth);
  } else if (draw.depth == DepthMode::kMedian) {
    BlendSplats<DepthMode::kMedian>(lane, pairs, bin, state, depths, opaque_depth);
  } else {
    BlendSplats<DepthMode::kExpected>(lane, pairs, bin, state, depths, opaque_depth);
  }

  for (int y = 0; end && y < bin.height; ++y) {
    for (int x = 0; x < bin.width; ++x) {
      const int i = IndexOf(x, y), out = (top + y) * draw.stride() + left + x;
      const float transmittance = state.transmittance[i];
      lane.pixels[out] =
          PackPixel({state.red[i], state.green[i], state.blue[i]}, transmittance, draw.background);
      if (depths != nullptr)
        lane.depths[out] = FinishDepth(draw.depth, depths[i], 1 - transmittance);
    }
  }
}

const char* TargetName() { return hwy::TargetName(HWY_TARGET); }

}  // namespace splatd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace splatd::cpu {

HWY_EXPORT(BlendBin);
HWY_EXPORT(TargetName);

void Blend(Lane& lane, const DrawParams& draw, std::span<const uint64_t> pairs, bool begin,
           bool end) {
  tbb::parallel_for(0, draw.bins(), [&](int bin) {
    const auto own = std::ranges::equal_range(
        pairs, bin, {}, [](uint64_t pair) { return static_cast<int>(pair >> 32); });
    if (begin || end || !own.empty())
      HWY_DYNAMIC_DISPATCH(BlendBin)(lane, draw, own, bin, begin, end);
  });
}

const char* VectorInstructions() { return HWY_DYNAMIC_DISPATCH(TargetName)(); }

}  // namespace splatd::cpu
#endif
