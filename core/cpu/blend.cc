// The blend pass. One thread takes a bin, in two square halves whose 64 patches are the bits of a
// word and stay in the L1 cache. With a splat in each SIMD element it finds the patches that each
// reaches; then, with a pixel in each SIMD element, it blends those that are still open. Arithmetic
// bounds it.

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
constexpr int kHalfPixels = kHalfPatches * Patch::kPixels;
static_assert(kHalves == 2 && kHalfPatches == 64);

constexpr uint32_t kNoSplat = UINT32_MAX;

// The splats that are blended between two looks at which patches are open.
constexpr int kGroup = 64;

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

struct Group {
  float x[kGroup], y[kGroup];  // From the centre of the bin's first pixel.
  float a[kGroup], b[kGroup], c[kGroup];
  float red[kGroup], green[kGroup], blue[kGroup], log2_opacity[kGroup], depth[kGroup];
  uint32_t number[kGroup];             // In the lane's list.
  uint32_t reach[kHalves][2][kGroup];  // The patches of a half's top four rows, and its others.

  uint64_t Reach(int half, int splat) const {
    return reach[half][0][splat] | uint64_t{reach[half][1][splat]} << 32;
  }
};

// 2^p for p from -126 on, to 1e-4.
HWY_INLINE FloatVec Exp2(FloatVec p) {
  const FloatVec shifted = p + All(0x1.8p23f);  // Its low bits are now p, rounded.
  const FloatVec f = p - (shifted - All(0x1.8p23f));
  FloatVec y = hn::MulAdd(f, All(0.05517167f), All(0.24261112f));
  y = hn::MulAdd(f, y, All(0.69326099f));
  y = hn::MulAdd(f, y, All(0.99992807f));
  return AsFloats(AsBits(y) + hn::ShiftLeft<23>(AsBits(shifted)));
}

// CellMask's rule, for patches and for a vector of the group's splats from `at` on.
HWY_INLINE void FindReach(Group& group, int at) {
  const FloatVec x = Load(group.x + at), y = Load(group.y + at);
  const FloatVec b = Load(group.b + at), c = Load(group.c + at);
  const FloatVec edge = hn::Max(All(0), Load(group.log2_opacity + at) - All(kLog2MinAlpha));
  const FloatVec half_height = hn::Sqrt(edge) / c, inverse_a = All(1) / Load(group.a + at);
  const FloatVec leftmost = b * half_height / hn::Sqrt(b * b + c * c);
  for (int word = 0; word < 2; ++word) {
    Bits left = AllBits(0), right = AllBits(0);
    for (int row = kSide / 2 * (word + 1); row-- > kSide / 2 * word;) {
      const FloatVec low = hn::Max(All(row * Patch::kSize) - y, hn::Neg(half_height));
      const FloatVec high = hn::Min(All((row + 1) * Patch::kSize - 1) - y, half_height);
      const auto extreme = [&](FloatVec dy, float side) HWY_ATTR {
        dy = hn::Min(hn::Max(dy, low), high);
        const FloatVec across = hn::Sqrt(hn::Max(All(0), hn::NegMulAdd(c * dy, c * dy, edge)));
        return hn::MulAdd(hn::NegMulAdd(b, dy, All(side) * across), inverse_a, x);
      };
      const FloatVec first = hn::Max(hn::Ceil(extreme(leftmost, -1)), All(0));
      const FloatVec last = hn::Min(hn::Floor(extreme(hn::Neg(leftmost), 1)), All(kBinWidth - 1));
      const Mask hit = hn::And(low <= high, first <= last);
      const auto patch = [&](FloatVec pixel) HWY_ATTR {
        return Truncated(hn::IfThenElseZero(hit, pixel) * All(1.0f / Patch::kSize));
      };
      const Bits run = ((AllBits(2) << patch(last)) - (AllBits(1) << patch(first))) &
                       AsBits(hn::VecFromMask(FloatTag(), hit));
      left = hn::ShiftLeft<kSide>(left) | (run & AllBits((1 << kSide) - 1));
      right = hn::ShiftLeft<kSide>(right) | hn::ShiftRight<kSide>(run);
    }
    Store(left, group.reach[0][word] + at);
    Store(right, group.reach[1][word] + at);
  }
}

HWY_INLINE void FillGroup(const Footprint* footprints, std::span<const uint64_t> pairs,
                          const Rect& bin, Group& group) {
  for (size_t at = 0; at < pairs.size(); at += kWidth) {
    const auto load = [&](int word) HWY_ATTR {
      return LoadWords([&](int i) {
        const uint32_t splat = pairs[std::min(at + i, pairs.size() - 1)];
        return reinterpret_cast<const Word*>(footprints + splat) + word;
      });
    };
    const auto [x, y, a, b] = load(0);
    const auto [c, depth, red_green, blue_opacity] = load(1);
    Store(AsFloats(x) - All(bin.x + 0.5f), group.x + at);
    Store(AsFloats(y) - All(bin.y + 0.5f), group.y + at);
    Store(AsFloats(a), group.a + at);
    Store(AsFloats(b), group.b + at);
    Store(AsFloats(c), group.c + at);
    Store(AsFloats(depth), group.depth + at);
    Store(FromHalves(red_green), group.red + at);
    Store(FromHalves(High(red_green)), group.green + at);
    Store(FromHalves(blue_opacity), group.blue + at);
    Store(FromHalves(High(blue_opacity)), group.log2_opacity + at);
    FindReach(group, at);
  }
}

// One half of a bin, while it is blended.
struct Half {
  int index;
  Patch* patches;
  float* depths;
  uint32_t* medians;  // If they are wanted: each pixel's median splat, if that is of this round.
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
    FloatVec most = Load(transmittance);
    for (int i = kWidth; i < Patch::kPixels; i += kWidth) {
      most = hn::Max(most, Load(transmittance + i));
    }
    half.open |= uint64_t{!hn::AllFalse(FloatTag(), most > All(0))} << index;
    half.showing |= uint64_t{!hn::AllFalse(FloatTag(), most > All(kHiddenTransmittance))} << index;
  }
}

template <DepthMode kDepth, bool kMedians>
HWY_INLINE void BlendSplat(const Group& group, int splat, uint64_t patches, const Half& half) {
  const FloatVec a = All(group.a[splat]), b = All(group.b[splat]), c = All(group.c[splat]);
  const FloatVec red = All(group.red[splat]), green = All(group.green[splat]);
  const FloatVec blue = All(group.blue[splat]);
  const FloatVec depth = All(group.depth[splat]);
  const FloatVec log2_opacity = All(group.log2_opacity[splat]);
  // The two terms of Footprint's sum of squares, in the top left vector.
  const FloatVec dx = Load(kInPatch.x) + All(half.index * kHalfSize - group.x[splat]);
  const FloatVec dy = Load(kInPatch.y) - All(group.y[splat]);
  const FloatVec first_u = hn::MulAdd(a, dx, b * dy), first_v = c * dy;
  Patch* const states = half.patches;
  for (; patches != 0; patches &= patches - 1) {
    const int index = std::countr_zero(patches);
    Patch& patch = states[index];
    const FloatVec top_u = hn::MulAdd(a, All(kInHalf.x[index]), first_u);
    SPLATD_UNROLL
    for (int i = 0; i < Patch::kPixels; i += kWidth) {
      const FloatVec y = All(i == 0 ? kInHalf.y[index] : kInHalf.y[index] + kInPatch.y[i]);
      const FloatVec u = hn::MulAdd(b, y, top_u), v = hn::MulAdd(c, y, first_v);
      const FloatVec power = hn::NegMulAdd(u, u, hn::NegMulAdd(v, v, log2_opacity));
      const FloatVec alpha =
          hn::IfThenElseZero(power >= All(kLog2MinAlpha), hn::Min(Exp2(power), All(kMaxAlpha)));
      const FloatVec before = Load(patch.transmittance + i);
      const FloatVec weight = alpha * before, after = before - weight;
      Store(hn::IfThenElseZero(after >= All(kMinTransmittance), after), patch.transmittance + i);
      const auto add = [&](float* sums, FloatVec value)
                           HWY_ATTR { Store(hn::MulAdd(weight, value, Load(sums + i)), sums + i); };
      add(patch.red, red);
      add(patch.green, green);
      add(patch.blue, blue);
      if constexpr (kDepth == DepthMode::kExpected) {
        add(half.depths + index * Patch::kPixels, depth);
      }
      const Mask crosses = hn::And(before > All(0.5f), after <= All(0.5f));
      if constexpr (kDepth == DepthMode::kCenter) {
        float* const depths = half.depths + index * Patch::kPixels + i;
        Store(hn::IfThenElse(crosses, depth, Load(depths)), depths);
      }
      if constexpr (kMedians) {
        uint32_t* const medians = half.medians + index * Patch::kPixels + i;
        Store(hn::IfThenElse(hn::RebindMask(BitsTag(), crosses), AllBits(group.number[splat]),
                             hn::LoadU(BitsTag(), medians)),
              medians);
      }
    }
  }
}

template <DepthMode kDepth, bool kMedians>
HWY_NOINLINE void BlendGroup(const Group& group, int count, Half& half) {
  // Those that reach nothing are left out first, as a branch for each would often be mispredicted.
  uint64_t splats = 0, touched = 0;
  for (int i = 0; i < count; ++i) {
    const uint64_t patches = group.Reach(half.index, i) & half.open;
    splats |= uint64_t{patches != 0} << i;
    touched |= patches;
  }
  for (; splats != 0; splats &= splats - 1) {
    const int splat = std::countr_zero(splats);
    BlendSplat<kDepth, kMedians>(group, splat, group.Reach(half.index, splat) & half.open, half);
  }
  Inspect(half, touched);
}

void BlendSplats(LaneMemory& lane, DepthMode depth, std::span<const uint64_t> pairs,
                 const Rect& bin, std::array<Half, kHalves>& halves, int index) {
  using enum DepthMode;
  const bool medians = halves[0].medians != nullptr;
  const auto blend = depth == kNone     ? BlendGroup<kNone, false>
                     : depth == kMedian ? BlendGroup<kMedian, true>
                     : depth == kCenter
                         ? (medians ? BlendGroup<kCenter, true> : BlendGroup<kCenter, false>)
                     : medians ? BlendGroup<kExpected, true>
                               : BlendGroup<kExpected, false>;
  for (Half& half : halves) Inspect(half, UINT64_MAX);
  Group group;
  do {
    const int count = std::min<size_t>(kGroup, pairs.size());
    FillGroup(lane.footprints.data(), pairs.first(count), bin, group);
    if (medians) std::copy_n(pairs.begin(), count, group.number);
    pairs = pairs.subspan(count);
    for (const uint32_t splat : pairs.first(std::min<size_t>(kGroup, pairs.size()))) {
      hwy::Prefetch(&lane.footprints[splat]);
    }
    for (Half& half : halves) blend(group, count, half);
    if ((halves[0].showing | halves[1].showing) == 0) {
      lane.opaque_depths[index] = std::min(lane.opaque_depths[index], group.depth[count - 1]);
    }
    if ((halves[0].open | halves[1].open) == 0) {
      lane.closing_depths[index] = std::min(lane.closing_depths[index], group.depth[count - 1]);
      return;
    }
  } while (!pairs.empty());
}

// Gives depths and labels to the pixels that found their median splat in this round, while its list
// is there. `first` is the bin's first pixel in the atlas.
void ReadMedians(LaneMemory& lane, const Task& task, const BinPlace& bin, size_t first,
                 const Half& half) {
  for (int i = 0; i < kHalfPixels; ++i) {
    const uint32_t splat = half.medians[i];
    if (splat == kNoSplat) continue;
    const int patch = i / Patch::kPixels, pixel = i % Patch::kPixels;
    const int x = half.index * kHalfSize + patch % kSide * Patch::kSize + pixel % Patch::kSize;
    const int y = patch / kSide * Patch::kSize + pixel / Patch::kSize;
    if (task.labels) lane.labels[first + y * task.atlas.stride() + x] = lane.splat_labels[splat];
    if (task.depth != DepthMode::kMedian) continue;
    half.depths[i] = DepthOnSurface(task.draws[bin.draw], bin.pixels.x + x, bin.pixels.y + y,
                                    lane.surfaces[splat], lane.footprints[splat].depth);
  }
}

// Pixels outside the region start opaque, so that they keep no patch open.
void Clear(const Half& half, const Rect& bin) {
  for (int index = 0; index < kHalfPatches; ++index) {
    Patch& patch = half.patches[index];
    const FloatVec width = All(bin.width - half.index * kHalfSize - kInHalf.x[index]);
    const FloatVec height = All(bin.height - kInHalf.y[index]);
    for (int i = 0; i < Patch::kPixels; i += kWidth) {
      for (float* const sums : {patch.red, patch.green, patch.blue}) Store(All(0), sums + i);
      const Mask inside = hn::And(Load(kInPatch.x + i) < width, Load(kInPatch.y + i) < height);
      Store(hn::IfThenElseZero(inside, All(1)), patch.transmittance + i);
    }
  }
  if (half.depths != nullptr) std::fill_n(half.depths, kHalfPixels, 0.0f);
}

// PackPixel and FinishDepth, for a half whose first pixel is `first`. A lane has room for whole
// bins.
void Finish(const Half& half, const Task& task, Vec3f background, size_t first, LaneMemory& lane) {
  const auto byte = [](FloatVec v)
                        HWY_ATTR { return Truncated(Within(v, 0, 1) * All(255) + All(0.5f)); };
  const size_t stride = task.atlas.stride();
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
    for (int i = 0; i < Patch::kPixels; i += kWidth) {
      const FloatVec transmittance = Load(patch.transmittance + i), alpha = All(1) - transmittance;
      const auto over = [&](const float* sums, float behind) HWY_ATTR {
        return byte(hn::MulAdd(transmittance, All(behind), Load(sums + i)));
      };
      Store(over(patch.red, background.x) | hn::ShiftLeft<8>(over(patch.green, background.y)) |
                hn::ShiftLeft<16>(over(patch.blue, background.z)) | hn::ShiftLeft<24>(byte(alpha)),
            pixels + i);
      if (half.depths == nullptr) continue;
      const FloatVec depth = Load(half.depths + index * Patch::kPixels + i);
      const bool mean = task.depth == DepthMode::kExpected;
      Store(mean ? hn::IfThenElse(alpha > All(0), depth / alpha, depth) : depth, depths + i);
    }
    write(pixels, lane.pixels.data());
    if (half.depths != nullptr) write(depths, lane.depths.data());
  }
}

void BlendBin(LaneMemory& lane, const Task& task, std::span<const uint64_t> pairs, int index,
              bool begin, bool end) {
  const size_t stride = task.atlas.stride();
  const size_t first =
      index / task.atlas.across * kBinHeight * stride + index % task.atlas.across * kBinWidth;
  const BinPlace bin = PlaceOfBin(task.atlas, index, task.draws.data(), task.draws.size());
  // A frame of one round never touches the lane's states.
  BinState local;
  BinState& state = begin && end ? local : lane.states[index];
  std::array<uint32_t, kBinPixels> medians;
  const bool finds_medians = task.labels || task.depth == DepthMode::kMedian;
  if (finds_medians) medians.fill(kNoSplat);
  const auto half_of = [&](int i) {
    return Half{i, state.patches + i * kHalfPatches,
                task.depth == DepthMode::kNone
                    ? nullptr
                    : &lane.depth_states[(index * kHalves + i) * kHalfPixels],
                finds_medians ? &medians[i * kHalfPixels] : nullptr};
  };
  std::array halves = {half_of(0), half_of(1)};

  if (begin) {
    for (const Half& half : halves) Clear(half, bin.pixels);
    lane.opaque_depths[index] = lane.closing_depths[index] = kInfinity;
    for (int y = 0; task.labels && y < kBinHeight; ++y) {
      std::fill_n(&lane.labels[first + y * stride], kBinWidth, 0);
    }
  }
  if (!pairs.empty()) {
    BlendSplats(lane, task.depth, pairs, bin.pixels, halves, index);
  }
  for (const Half& half : halves) {
    if (finds_medians && !pairs.empty()) ReadMedians(lane, task, bin, first, half);
    if (end) Finish(half, task, bin.background, first + half.index * kHalfSize, lane);
  }
}

const char* TargetName() { return hwy::TargetName(HWY_TARGET); }

}  // namespace splatd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace splatd::cpu {

HWY_EXPORT(BlendBin);
HWY_EXPORT(TargetName);

void Blend(LaneMemory& lane, const Task& task, std::span<const uint64_t> pairs, bool begin,
           bool end) {
  tbb::parallel_for(0, task.atlas.bins(), [&](int bin) {
    if (!lane.limits.empty() && lane.limits[bin] == kFinishedBin) return;
    const auto own = std::ranges::equal_range(
        pairs, bin, {}, [](uint64_t pair) { return static_cast<int>(pair >> 32); });
    if (begin || end || !own.empty()) {
      HWY_DYNAMIC_DISPATCH(BlendBin)(lane, task, own, bin, begin, end);
    }
  });
}

const char* VectorInstructions() { return HWY_DYNAMIC_DISPATCH(TargetName)(); }

}  // namespace splatd::cpu
#endif
