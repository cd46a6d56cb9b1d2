// The blend pass. One thread takes a bin, in two square halves whose 64 patches are the bits of a
// word and stay in the L1 cache. With a splat in each lane it finds the patches that each reaches;
// then, with a pixel in each lane, it blends those that are still open. Arithmetic bounds it.

#include <tbb/parallel_for.h>

#include <algorithm>
#include <array>
#include <bit>

#include "core/cpu/passes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/blend.cc"
#include <hwy/foreach_target.h>  // Before highway.h.

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include "core/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace splatd::cpu::HWY_NAMESPACE {

constexpr int kHalfSize = kBinHeight, kSide = kHalfSize / Patch::kSize;  // In pixels; in patches.
constexpr int kHalves = kBinWidth / kHalfSize, kHalfPatches = kSide * kSide;
static_assert(kHalves == 2 && kHalfPatches == 64);

// The splats that are blended between two looks at which patches are open.
constexpr int kBatch = 64;

template <int kCount, int kAcross, int kStep>
struct Grid {
  float x[kCount], y[kCount];

  constexpr Grid() {
    for (int i = 0; i < kCount; ++i) {
      const int row = i / kAcross;
      x[i] = i % kAcross * kStep;
      y[i] = row * kStep;
    }
  }
};
constexpr Grid<Patch::kPixels, Patch::kSize, 1> kInPatch;
constexpr Grid<kHalfPatches, kSide, Patch::kSize> kInHalf;

struct Batch {
  float x[kBatch], y[kBatch];  // From the centre of the bin's first pixel.
  float a[kBatch], b[kBatch], c[kBatch];
  float red[kBatch], green[kBatch], blue[kBatch], log2_opacity[kBatch], depth[kBatch];
  uint32_t reach[kHalves][2][kBatch];  // The patches of a half's top four rows, and its others.

  uint64_t Reach(int half, int splat) const {
    return reach[half][0][splat] | uint64_t{reach[half][1][splat]} << 32;
  }
};

// 2^p for p from -126 on, to 1e-4.
HWY_INLINE Floats Exp2(Floats p) {
  const Floats shifted = p + All(0x1.8p23f);  // Its low bits are now p, rounded.
  const Floats f = p - (shifted - All(0x1.8p23f));
  Floats y = hn::MulAdd(f, All(0.05517167f), All(0.24261112f));
  y = hn::MulAdd(f, y, All(0.69326099f));
  y = hn::MulAdd(f, y, All(0.99992807f));
  return AsFloats(AsBits(y) + hn::ShiftLeft<23>(AsBits(shifted)));
}

// CellMask's rule, for patches and for a vector of the batch's splats from `at` on.
HWY_INLINE void FindReach(Batch& batch, int at) {
  const Floats x = Load(batch.x + at), y = Load(batch.y + at);
  const Floats b = Load(batch.b + at), c = Load(batch.c + at);
  const Floats edge = hn::Max(All(0), Load(batch.log2_opacity + at) - All(kLog2MinAlpha));
  const Floats half_height = hn::Sqrt(edge) / c, inverse_a = All(1) / Load(batch.a + at);
  const Floats leftmost = b * half_height / hn::Sqrt(b * b + c * c);
  for (int word = 0; word < 2; ++word) {
    Bits left = AllBits(0), right = AllBits(0);
    for (int row = kSide / 2 * (word + 1); row-- > kSide / 2 * word;) {
      const Floats low = hn::Max(All(row * Patch::kSize) - y, hn::Neg(half_height));
      const Floats high = hn::Min(All((row + 1) * Patch::kSize - 1) - y, half_height);
      const auto extreme = [&](Floats dy, float side) HWY_ATTR {
        dy = hn::Min(hn::Max(dy, low), high);
        const Floats across = hn::Sqrt(hn::Max(All(0), hn::NegMulAdd(c * dy, c * dy, edge)));
        return hn::MulAdd(hn::NegMulAdd(b, dy, All(side) * across), inverse_a, x);
      };
      const Floats first = hn::Max(hn::Ceil(extreme(leftmost, -1)), All(0));
      const Floats last = hn::Min(hn::Floor(extreme(hn::Neg(leftmost), 1)), All(kBinWidth - 1));
      const Mask hit = hn::And(low <= high, first <= last);
      const auto patch = [&](Floats pixel) HWY_ATTR {
        return Truncated(hn::IfThenElseZero(hit, pixel) * All(1.0f / Patch::kSize));
      };
      const Bits run = ((AllBits(2) << patch(last)) - (AllBits(1) << patch(first))) &
                       AsBits(hn::VecFromMask(FloatTag(), hit));
      left = hn::ShiftLeft<kSide>(left) | (run & AllBits((1 << kSide) - 1));
      right = hn::ShiftLeft<kSide>(right) | hn::ShiftRight<kSide>(run);
    }
    Store(left, batch.reach[0][word] + at);
    Store(right, batch.reach[1][word] + at);
  }
}

HWY_INLINE void FillBatch(const Footprint* footprints, std::span<const uint64_t> pairs,
                          const Rect& bin, Batch& batch) {
  for (size_t at = 0; at < pairs.size(); at += kLanes) {
    const auto load = [&](int word) HWY_ATTR {
      return LoadWords([&](int lane) {
        const uint32_t splat = pairs[std::min(at + lane, pairs.size() - 1)];
        return reinterpret_cast<const Word*>(footprints + splat) + word;
      });
    };
    const auto [x, y, a, b] = load(0);
    const auto [c, depth, red_green, blue_opacity] = load(1);
    Store(AsFloats(x) - All(bin.x + 0.5f), batch.x + at);
    Store(AsFloats(y) - All(bin.y + 0.5f), batch.y + at);
    Store(AsFloats(a), batch.a + at);
    Store(AsFloats(b), batch.b + at);
    Store(AsFloats(c), batch.c + at);
    Store(AsFloats(depth), batch.depth + at);
    Store(FromHalves(red_green), batch.red + at);
    Store(FromHalves(High(red_green)), batch.green + at);
    Store(FromHalves(blue_opacity), batch.blue + at);
    Store(FromHalves(High(blue_opacity)), batch.log2_opacity + at);
    FindReach(batch, at);
  }
}

// One half of a bin, while it is blended.
struct Half {
  int index;
  Patch* patches;
  float* depths;
  // Where any light still shows through, and where more than kHiddenTransmittance does.
  uint64_t open = 0, showing = 0;
};

// Looks again at some of its patches.
HWY_INLINE void Inspect(Half& half, uint64_t patches) {
  half.open &= ~patches;
  half.showing &= ~patches;
  for (; patches != 0; patches &= patches - 1) {
    const int index = std::countr_zero(patches);
    const float* const transmittance = half.patches[index].transmittance;
    Floats most = Load(transmittance);
    for (int i = kLanes; i < Patch::kPixels; i += kLanes) {
      most = hn::Max(most, Load(transmittance + i));
    }
    half.open |= uint64_t{!hn::AllFalse(FloatTag(), most > All(0))} << index;
    half.showing |= uint64_t{!hn::AllFalse(FloatTag(), most > All(kHiddenTransmittance))} << index;
  }
}

template <DepthMode kDepth>
HWY_INLINE void BlendSplat(const Batch& batch, int splat, uint64_t patches, const Half& half) {
  const Floats a = All(batch.a[splat]), b = All(batch.b[splat]), c = All(batch.c[splat]);
  const Floats red = All(batch.red[splat]), green = All(batch.green[splat]);
  const Floats blue = All(batch.blue[splat]), depth = All(batch.depth[splat]);
  const Floats log2_opacity = All(batch.log2_opacity[splat]);
  // The two terms of Footprint's sum of squares, in the top left vector.
  const Floats dx = Load(kInPatch.x) + All(half.index * kHalfSize - batch.x[splat]);
  const Floats dy = Load(kInPatch.y) - All(batch.y[splat]);
  const Floats first_u = hn::MulAdd(a, dx, b * dy), first_v = c * dy;
  Patch* const states = half.patches;
  for (; patches != 0; patches &= patches - 1) {
    const int index = std::countr_zero(patches);
    Patch& patch = states[index];
    const Floats top_u = hn::MulAdd(a, All(kInHalf.x[index]), first_u);
    SPLATD_UNROLL
    for (int i = 0; i < Patch::kPixels; i += kLanes) {
      const Floats y = All(i == 0 ? kInHalf.y[index] : kInHalf.y[index] + kInPatch.y[i]);
      const Floats u = hn::MulAdd(b, y, top_u), v = hn::MulAdd(c, y, first_v);
      const Floats power = hn::NegMulAdd(u, u, hn::NegMulAdd(v, v, log2_opacity));
      const Floats alpha =
          hn::IfThenElseZero(power >= All(kLog2MinAlpha), hn::Min(Exp2(power), All(kMaxAlpha)));
      const Floats before = Load(patch.transmittance + i);
      const Floats weight = alpha * before, after = before - weight;
      Store(hn::IfThenElseZero(after >= All(kMinTransmittance), after), patch.transmittance + i);
      const auto add = [&](float* sums, Floats value)
                           HWY_ATTR { Store(hn::MulAdd(weight, value, Load(sums + i)), sums + i); };
      add(patch.red, red);
      add(patch.green, green);
      add(patch.blue, blue);
      if constexpr (kDepth == DepthMode::kExpected) {
        add(half.depths + index * Patch::kPixels, depth);
      }
      if constexpr (kDepth == DepthMode::kMedian) {
        float* const medians = half.depths + index * Patch::kPixels + i;
        const Mask crosses = hn::And(before > All(0.5f), after <= All(0.5f));
        Store(hn::IfThenElse(crosses, depth, Load(medians)), medians);
      }
    }
  }
}

template <DepthMode kDepth>
HWY_NOINLINE void BlendBatch(const Batch& batch, int count, Half& half) {
  // Those that reach nothing are left out first, as a branch for each would often be mispredicted.
  uint64_t splats = 0, touched = 0;
  for (int i = 0; i < count; ++i) {
    const uint64_t patches = batch.Reach(half.index, i) & half.open;
    splats |= uint64_t{patches != 0} << i;
    touched |= patches;
  }
  for (; splats != 0; splats &= splats - 1) {
    const int splat = std::countr_zero(splats);
    BlendSplat<kDepth>(batch, splat, batch.Reach(half.index, splat) & half.open, half);
  }
  Inspect(half, touched);
}

void BlendSplats(const Lane& lane, DepthMode depth, std::span<const uint64_t> pairs,
                 const Rect& bin, std::array<Half, kHalves>& halves, float& opaque_depth) {
  const auto blend = depth == DepthMode::kNone     ? BlendBatch<DepthMode::kNone>
                     : depth == DepthMode::kMedian ? BlendBatch<DepthMode::kMedian>
                                                   : BlendBatch<DepthMode::kExpected>;
  for (Half& half : halves) Inspect(half, UINT64_MAX);
  Batch batch;
  do {
    const int count = std::min<size_t>(kBatch, pairs.size());
    FillBatch(lane.footprints.data(), pairs.first(count), bin, batch);
    pairs = pairs.subspan(count);
    for (const uint32_t splat : pairs.first(std::min<size_t>(kBatch, pairs.size()))) {
      hwy::Prefetch(&lane.footprints[splat]);
    }
    for (Half& half : halves) blend(batch, count, half);
    if ((halves[0].showing | halves[1].showing) == 0) {
      opaque_depth = std::min(opaque_depth, batch.depth[count - 1]);
    }
  } while (!pairs.empty() && (halves[0].open | halves[1].open) != 0);
}

// Pixels outside the region start opaque, so that they keep no patch open.
void Clear(const Half& half, const Rect& bin) {
  for (int index = 0; index < kHalfPatches; ++index) {
    Patch& patch = half.patches[index];
    const Floats width = All(bin.width - half.index * kHalfSize - kInHalf.x[index]);
    const Floats height = All(bin.height - kInHalf.y[index]);
    for (int i = 0; i < Patch::kPixels; i += kLanes) {
      for (float* const sums : {patch.red, patch.green, patch.blue}) Store(All(0), sums + i);
      const Mask inside = hn::And(Load(kInPatch.x + i) < width, Load(kInPatch.y + i) < height);
      Store(hn::IfThenElseZero(inside, All(1)), patch.transmittance + i);
    }
  }
  if (half.depths != nullptr) std::fill_n(half.depths, kHalfPatches * Patch::kPixels, 0.0f);
}

// PackPixel and FinishDepth, for a half whose first pixel is `first`. A lane has room for whole
// bins.
void Finish(const Half& half, const DrawParams& draw, size_t first, Lane& lane) {
  const auto byte = [](Floats v)
                        HWY_ATTR { return Truncated(Within(v, 0, 1) * All(255) + All(0.5f)); };
  const size_t stride = draw.stride();
  for (int index = 0; index < kHalfPatches; ++index) {
    const size_t corner = first + (index / kSide * stride + index % kSide) * Patch::kSize;
    const auto write = [&](const auto* square, auto* picture) {
      for (int y = 0; y < Patch::kSize; ++y) {
        std::memcpy(picture + corner + y * stride, square + y * Patch::kSize,
                    Patch::kSize * sizeof(*square));
      }
    };
    const Patch& patch = half.patches[index];
    uint32_t pixels[Patch::kPixels];
    float depths[Patch::kPixels];
    for (int i = 0; i < Patch::kPixels; i += kLanes) {
      const Floats transmittance = Load(patch.transmittance + i), alpha = All(1) - transmittance;
      const auto over = [&](const float* sums, float background) HWY_ATTR {
        return byte(hn::MulAdd(transmittance, All(background), Load(sums + i)));
      };
      Store(over(patch.red, draw.background.x) |
                hn::ShiftLeft<8>(over(patch.green, draw.background.y)) |
                hn::ShiftLeft<16>(over(patch.blue, draw.background.z)) |
                hn::ShiftLeft<24>(byte(alpha)),
            pixels + i);
      if (half.depths == nullptr) continue;
      const Floats depth = Load(half.depths + index * Patch::kPixels + i);
      const bool mean = draw.depth == DepthMode::kExpected;
      Store(mean ? hn::IfThenElse(alpha > All(0), depth / alpha, depth) : depth, depths + i);
    }
    write(pixels, lane.pixels.data());
    if (half.depths != nullptr) write(depths, lane.depths.data());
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
  const auto half_of = [&](int i) {
    const size_t first = (index * kHalves + i) * kHalfPatches * Patch::kPixels;
    return Half{i, state.patches + i * kHalfPatches,
                draw.depth == DepthMode::kNone ? nullptr : &lane.depth_states[first]};
  };
  std::array halves = {half_of(0), half_of(1)};

  if (begin) {
    for (const Half& half : halves) Clear(half, bin);
    lane.opaque_depths[index] = kInfinity;
  }
  if (!pairs.empty()) BlendSplats(lane, draw.depth, pairs, bin, halves, lane.opaque_depths[index]);
  if (!end) return;
  for (const Half& half : halves) {
    Finish(half, draw, top * draw.stride() + left + half.index * kHalfSize, lane);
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
    if (begin || end || !own.empty()) {
      HWY_DYNAMIC_DISPATCH(BlendBin)(lane, draw, own, bin, begin, end);
    }
  });
}

const char* VectorInstructions() { return HWY_DYNAMIC_DISPATCH(TargetName)(); }

}  // namespace splatd::cpu
#endif
