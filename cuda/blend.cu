// The blend pass. A warp takes a cell of 8x8 pixels, two to a thread in half precision, and walks
// only the splats that hit that cell. Warps never wait for each other, and each stops when its own
// pixels are opaque. The idea of blending small cells out of a large bin's list, in fp16, is from
// HiGS (arXiv 2606.00352).
//
// A splat costs a warp about 15 instructions, two of them exponentials at an eighth of the rate, so
// instruction issue and the special function units bound it together. Separate lists for a cell's
// quarters would save a tenth to a fifth of the splats, which is about what making them costs.

#include <cuda_pipeline_primitives.h>

#include <cub/warp/warp_scan.cuh>

#include "cuda/kernel.cuh"

namespace splatd::cuda {
namespace {

constexpr uint32_t kBlendWarps = 4, kBlendThreads = kBlendWarps * kWarp, kBlendBlocksPerSm = 8;
constexpr uint32_t kUnroll = 4, kCheckEvery = 8;  // Splats, between looks for the cell's end.
constexpr uint32_t kNone = UINT32_MAX;

// Both cut-offs come free with the hardware's flush of halves under 2^-14: transmittance and the
// exponential are scaled so that kMinTransmittance and kMinAlpha fall there. Scaling the latter
// back, with saturation, also applies kMaxAlpha.
constexpr float kLightScale = 0x1p-14f / kMinTransmittance;
constexpr float kAlphaLimit = 0.990234375f;  // kMaxAlpha as a half.
constexpr float kAlphaGain = 64.875f;        // 2^14 * kMinAlpha / kAlphaLimit as a half.
constexpr float kPowerBias = -6.005433f;     // -log2(kAlphaGain * kAlphaLimit).

// Up to 32 splats, relative to the cell's centre, so that half precision is enough. A thread's two
// pixels are in one row, so what depends on the row alone is worked out for two splats at once.
struct Group {
  // Each array has a half for each of kUnroll splats.
  struct alignas(16) Batch {
    static constexpr uint32_t kPairs = kUnroll / 2;

    __half2 b[kPairs], c[kPairs];
    __half2 u[kPairs], v[kPairs];  // The two squared terms at the centre.
    struct alignas(8) Own {
      __half2 a_red, green_blue;
    } own[kUnroll];
    __half2 power[kPairs];  // The biased log2(opacity).
  };

  Batch batches[kWarp / kUnroll];
  float depths[kWarp];

  // Each thread sets one splat; a thread with none sets a clear one.
  __device__ void Set(const Footprint& f, bool present, float2 center) {
    Batch& batch = batches[ThreadInWarp() / kUnroll];
    const uint32_t place = ThreadInWarp() % kUnroll;
    const auto set = [place](__half2* first, __half2* second, __half2 both) {
      reinterpret_cast<__half*>(first)[place] = __low2half(both);
      reinterpret_cast<__half*>(second)[place] = __high2half(both);
    };
    const float dx = center.x - f.x, dy = center.y - f.y;
    set(batch.b, batch.c, __floats2half2_rn(f.b, f.c));
    set(batch.u, batch.v, __floats2half2_rn(fmaf(f.a, dx, f.b * dy), f.c * dy));
    const __half2 red_green = HalvesOf(f.red_green), blue_opacity = HalvesOf(f.blue_opacity);
    batch.own[place] = {__halves2half2(__float2half(f.a), __low2half(red_green)),
                        __halves2half2(__high2half(red_green), __low2half(blue_opacity))};
    reinterpret_cast<__half*>(batch.power)[place] =
        __float2half(present ? f.log2_opacity() + kPowerBias : -100.0f);
    depths[ThreadInWarp()] = f.depth;
  }
};

// The splats that hit a cell, front to back, 32 at a time. It takes the cell's bits a window of 32
// words at a time, and lists those that are set.
class HitReader {
 public:
  using Scan = cub::WarpScan<uint32_t>;
  struct Scratch {
    Scan::TempStorage scan;
    uint32_t next_words[kWarp];
    uint16_t pairs[kWarp * kWarp];  // From the window's first.
  };

  __device__ HitReader(const LaneMemory& lane, const BinSpan& span, uint32_t cell, Scratch& scratch)
      : cell_hits_(lane.hits()),
        scratch_(scratch),
        first_(span.first),
        last_(span.last),
        cell_(cell),
        window_(first_ / kWarp - kWarp) {
    __pipeline_wait_prior(0);  // The last cell may have ended with a word on its way.
    SendForNextWindow();
  }

  // This thread's pair. Threads past the last hit get kNone.
  __device__ uint32_t Next() {
    uint32_t pair = kNone;
    for (uint32_t served = 0;;) {
      if (const uint32_t turn = ThreadInWarp() - served; turn < hits_ - taken_) {
        pair = window_ * kWarp + scratch_.pairs[taken_ + turn];
      }
      const uint32_t more = Min(kWarp - served, hits_ - taken_);
      served += more;
      taken_ += more;
      if (served == kWarp || (window_ + kWarp) * kWarp >= last_) break;
      ListNextWindow();
    }
    return pair;
  }

 private:
  __device__ void ListNextWindow() {
    window_ += kWarp;
    __pipeline_wait_prior(0);
    uint32_t word = scratch_.next_words[ThreadInWarp()] & OwnBits(), end = 0;
    __syncwarp();
    Scan(scratch_.scan).InclusiveSum(__popc(word), end, hits_);
    for (uint16_t* out = scratch_.pairs + end; word != 0;) {
      const uint32_t bit = HighestBit(word);
      word ^= 1U << bit;
      *--out = ThreadInWarp() * kWarp + bit;
    }
    __syncwarp();
    taken_ = 0;
    SendForNextWindow();
  }

  // A word for each thread. A load into a register would be waited for at the next branch.
  __device__ void SendForNextWindow() {
    const uint32_t index = window_ + kWarp + ThreadInWarp();
    if (index * kWarp < last_) {
      __pipeline_memcpy_async(&scratch_.next_words[ThreadInWarp()], &cell_hits_.Word(index, cell_),
                              sizeof(uint32_t));
    }
    __pipeline_commit();
  }

  // The bits of this thread's word that are not of the neighbouring bins.
  __device__ uint32_t OwnBits() const {
    const int pair = (window_ + ThreadInWarp()) * kWarp;
    const auto from = [pair](int first) {
      return __funnelshift_lc(0, kWholeWarp, Max(0, first - pair));
    };
    return from(first_) & ~from(last_);
  }

  const CellHits cell_hits_;
  Scratch& scratch_;
  const uint32_t first_, last_, cell_;
  uint32_t window_;  // The first of the 32 words in hand.
  uint32_t hits_ = 0, taken_ = 0;
};

// A thread's two pixels. Light and colour are scaled by kLightScale.
template <DepthMode kDepth, bool kLabels>
struct PixelPair {
  static constexpr bool kByMedian = kDepth == DepthMode::kMedian || kDepth == DepthMode::kCenter;

  __half2 red, green, blue, light;
  float2 depth, weight;  // Sums for the expected depth; or the last depth with over half the light.
  uint2 median;          // This slab's last splat with over half of it, or kNone.
  __half2 lit;           // How many of this group's splats have had over half of it.

  // Blends a batch whose first splat has `depths[0]`. The pixels are at `x` and `y`.
  // The copy takes the batch from shared memory into registers, in a few wide loads.
  // NOLINTBEGIN(performance-unnecessary-value-param)
  __device__ void Add(const Group::Batch batch, const float* depths, __half2 x, __half2 y) {
    SPLATD_UNROLL
    for (uint32_t k = 0; k < Group::Batch::kPairs; ++k) {
      const __half2 u = __hfma2(batch.b[k], y, batch.u[k]), v = __hfma2(batch.c[k], y, batch.v[k]);
      const __half2 power = __hfma2(__hneg2(v), v, batch.power[k]);
      AddOne(batch.own[2 * k], __low2half2(u), __low2half2(power), depths[2 * k], x);
      AddOne(batch.own[2 * k + 1], __high2half2(u), __high2half2(power), depths[2 * k + 1], x);
    }
  }

  // `u` and `power` are the splat's in this row, at the cell's centre.
  __device__ void AddOne(Group::Batch::Own s, __half2 u, __half2 power, float splat_depth,
                         __half2 x) {
    // NOLINTEND(performance-unnecessary-value-param)
    u = __hfma2(__low2half2(s.a_red), x, u);
    power = __hfma2(__hneg2(u), u, power);
    const __half2 alpha = __hmul2_rn(FlushedSaturatedMul(Exp2(power), __float2half2_rn(kAlphaGain)),
                                     __float2half2_rn(kAlphaLimit));
    const __half2 share = __hmul2_rn(alpha, light);
    red = __hfma2(share, __high2half2(s.a_red), red);
    green = __hfma2(share, __low2half2(s.green_blue), green);
    blue = __hfma2(share, __high2half2(s.green_blue), blue);
    if constexpr (kDepth == DepthMode::kExpected) {
      const float2 shares = __half22float2(share);
      depth = {fmaf(shares.x, splat_depth, depth.x), fmaf(shares.y, splat_depth, depth.y)};
      weight = {weight.x + shares.x, weight.y + shares.y};
    }
    if constexpr (kByMedian || kLabels) {
      lit = __hadd2_rn(lit, __hgt2(light, __float2half2_rn(kLightScale / 2)));
    }
    light = FlushedFma(__hneg2(alpha), light, light);
  }

  // Light only falls, so the splats that had over half of it are the group's first. `splat` is the
  // one that this thread set in the group.
  __device__ void EndGroup(const Group& group, uint32_t splat) {
    if constexpr (kByMedian || kLabels) {
      const int left = __half2int_rn(__low2half(lit)), right = __half2int_rn(__high2half(lit));
      if (kByMedian && left > 0) depth.x = group.depths[left - 1];
      if (kByMedian && right > 0) depth.y = group.depths[right - 1];
      lit = __float2half2_rn(0);
      if constexpr (kDepth == DepthMode::kMedian || kLabels) {
        const uint32_t of_left = __shfl_sync(kWholeWarp, splat, left - 1);
        const uint32_t of_right = __shfl_sync(kWholeWarp, splat, right - 1);
        median = {left > 0 ? of_left : median.x, right > 0 ? of_right : median.y};
      }
    }
  }

  // A pixel's median splat if that is of this slab's list, or else kNone.
  __device__ uint32_t MedianOf(int i) const {
    const float left = i == 0 ? __low2float(light) : __high2float(light);
    return left > kLightScale / 2 ? kNone : i == 0 ? median.x : median.y;
  }

  __device__ void WriteLabels(const LaneMemory& lane, uint32_t pixel) const {
    SPLATD_UNROLL
    for (int i = 0; i < 2; ++i) {
      const uint32_t splat = MedianOf(i);
      if (splat == kNone && !lane.task->step.first_slab) continue;
      lane.labels[pixel + i] = splat != kNone ? lane.splat_labels[splat] : 0;
    }
  }

  __device__ void MeetSurfaces(const LaneMemory& lane, const DrawParams& draw, int x, int y) {
#pragma unroll 1
    for (int i = 0; i < 2; ++i) {
      const uint32_t splat = MedianOf(i);
      if (splat == kNone) continue;
      const float found =
          DepthOnSurface(draw, x + i, y, lane.surfaces[splat], i == 0 ? depth.x : depth.y);
      depth = {i == 0 ? found : depth.x, i == 0 ? depth.y : found};
    }
  }

  // Whether no pixel of the warp lets more than `transmittance` through.
  __device__ bool AllWithin(float transmittance) const {
    return __all_sync(kWholeWarp, __hble2(light, __float2half2_rn(transmittance * kLightScale))) !=
           0;
  }

  __device__ bool AnyLight() const { return __any_sync(kWholeWarp, BitsOf(light) != 0) != 0; }

  __device__ void Load(const LaneMemory& lane, uint32_t index) {
    const uint4 state = lane.color_states[index];
    red = HalvesOf(state.x), green = HalvesOf(state.y), blue = HalvesOf(state.z);
    light = HalvesOf(state.w);
    if constexpr (kDepth != DepthMode::kNone) {
      const float4 sums = lane.depth_states[index];
      depth = {sums.x, sums.y}, weight = {sums.z, sums.w};
    }
  }

  __device__ void Save(const LaneMemory& lane, uint32_t index) const {
    lane.color_states[index] = {BitsOf(red), BitsOf(green), BitsOf(blue), BitsOf(light)};
    if constexpr (kDepth != DepthMode::kNone) {
      lane.depth_states[index] = {depth.x, depth.y, weight.x, weight.y};
    }
  }

  __device__ void Finish(const LaneMemory& lane, uint32_t pixel, Vec3f background) const {
    const float2 r = __half22float2(red), g = __half22float2(green), b = __half22float2(blue);
    const float2 t = __half22float2(light);
    constexpr float kBack = 1 / kLightScale;
    *reinterpret_cast<uint2*>(&lane.pixels[pixel]) = {
        PackPixel(Vec3f{r.x, g.x, b.x} * kBack, t.x * kBack, background),
        PackPixel(Vec3f{r.y, g.y, b.y} * kBack, t.y * kBack, background)};
    if constexpr (kDepth != DepthMode::kNone) {
      const auto finish = [](float sum, float total, float left) {
        return kByMedian && left > kLightScale / 2 ? 0 : FinishDepth(kDepth, sum, total);
      };
      *reinterpret_cast<float2*>(&lane.depths[pixel]) = {finish(depth.x, weight.x, t.x),
                                                         finish(depth.y, weight.y, t.y)};
    }
  }
};

struct WarpScratch {
  Group group;
  HitReader::Scratch hits;
};

template <DepthMode kDepth, bool kLabels>
__device__ void BlendCell(const LaneMemory& lane, const BinSpan& span, uint32_t cell,
                          WarpScratch& scratch) {
  const Rect bin = lane.bins[span.bin].pixels;
  const int left = cell % kCellsAcross * kCellSize, top = cell / kCellsAcross * kCellSize;
  const int column = ThreadInWarp() % (kCellSize / 2) * 2, row = ThreadInWarp() / (kCellSize / 2);
  constexpr float kMiddle = kCellSize / 2.0f;
  const float2 center = {bin.x + left + kMiddle, bin.y + top + kMiddle};
  const __half2 x = __floats2half2_rn(column + 0.5f - kMiddle, column + 1.5f - kMiddle);
  const __half2 y = __float2half2_rn(row + 0.5f - kMiddle);
  const uint32_t state = (span.bin * kBinCells + cell) * kWarp + ThreadInWarp();

  PixelPair<kDepth, kLabels> pixels = {};
  pixels.median = {kNone, kNone};
  if (lane.task->step.first_slab) {
    const auto light = [&](int i) {
      return left + column + i < bin.width && top + row < bin.height ? kLightScale : 0;
    };
    pixels.light = __floats2half2_rn(light(0), light(1));
  } else {
    pixels.Load(lane, state);
  }
  // A bin is opaque, or closed, from the depth at which its last cell is. Depths order as their
  // bits do.
  const auto note = [&](float* of_bins, float depth) {
    if (ThreadInWarp() != 0) return;
    atomicMax(reinterpret_cast<uint32_t*>(&of_bins[span.bin]), BitCast<uint32_t>(depth));
  };
  bool hidden = pixels.AllWithin(kHiddenTransmittance);

  // While one group is blended, the next one's footprints and the numbers of the one after are on
  // their way.
  HitReader hits(lane, span, cell, scratch.hits);
  const auto fetch = [&](uint32_t splat) {
    return splat != kNone ? lane.footprints[splat] : Footprint{};
  };
  const auto splat_of = [&](uint32_t pair) {
    return pair != kNone ? lane.sorted_pairs()[pair].splat : kNone;
  };
  const uint32_t first_pair = hits.Next(), second_pair = hits.Next();
  uint32_t splat = splat_of(first_pair), next_splat = splat_of(second_pair);
  Footprint footprint = fetch(splat);
  Group& group = scratch.group;
  while (const uint32_t count = __popc(__ballot_sync(kWholeWarp, splat != kNone))) {
    __syncwarp();
    group.Set(footprint, splat != kNone, center);
    __syncwarp();
    // Next has loops, at which loads in flight would be waited for, so it comes before them.
    const uint32_t own_splat = splat, pair = hits.Next();
    splat = next_splat;
    footprint = fetch(splat);
    next_splat = splat_of(pair);

    uint32_t done = 0;
    SPLATD_UNROLL
    for (uint32_t i = 0; i < kWarp / kUnroll; ++i) {
      pixels.Add(group.batches[i], &group.depths[i * kUnroll], x, y);
      done += kUnroll;
      if (done % kCheckEvery == 0 && (done >= count || !pixels.AnyLight())) break;
    }
    const float& last_depth = group.depths[Min(done, count) - 1];
    pixels.EndGroup(group, own_splat);
    if (!hidden && pixels.AllWithin(kHiddenTransmittance)) {
      hidden = true;
      note(lane.opaque_depths, last_depth);
    }
    if (hidden && !pixels.AnyLight()) {
      note(lane.closing_depths, last_depth);
      break;
    }
  }

  if constexpr (kDepth == DepthMode::kMedian) {
    pixels.MeetSurfaces(lane, lane.draws[lane.bins[span.bin].draw], bin.x + left + column,
                        bin.y + top + row);
  }
  const Atlas atlas = lane.task->atlas;
  const uint32_t atlas_x = span.bin % atlas.across * kBinWidth + left + column;
  const uint32_t atlas_y = span.bin / atlas.across * kBinHeight + top + row;
  const uint32_t pixel = atlas_y * atlas.stride() + atlas_x;
  if constexpr (kLabels) pixels.WriteLabels(lane, pixel);
  if (!lane.task->step.last_slab) return pixels.Save(lane, state);
  if (!hidden) note(lane.opaque_depths, kInfinity);
  if (pixels.AnyLight()) {
    note(lane.closing_depths, kInfinity);
    if (lane.task->culls && lane.limits[span.bin] < kInfinity) lane.counters->task.stayed_open = 1;
  }
  pixels.Finish(lane, pixel, lane.bins[span.bin].background);
}

// The grid just fills the GPU. A warp's first cell is fixed, which spreads the longest over all the
// schedulers; after that it takes the next that is free.
template <DepthMode kDepth, bool kLabels>
__global__ void __launch_bounds__(kBlendThreads, kBlendBlocksPerSm) BlendKernel(LaneMemory lane) {
  __shared__ WarpScratch scratch[kBlendWarps];
  Enter(lane.start_of(Pass::kBlend));
  const uint32_t cells = lane.counters->task.bins_due * kBinCells;
  for (uint32_t cell = GridThread() / kWarp; cell < cells;) {
    BlendCell<kDepth, kLabels>(lane, lane.schedule[cell / kBinCells], cell % kBinCells,
                               scratch[WarpIndex()]);
    if (ThreadInWarp() == 0) {
      cell = GridThreads() / kWarp + atomicAdd(&lane.counters->task.cells_taken, 1);
    }
    cell = __shfl_sync(kWholeWarp, cell, 0);
  }
}

template <bool kLabels>
auto KernelFor(DepthMode depth) {
  return depth == DepthMode::kMedian   ? BlendKernel<DepthMode::kMedian, kLabels>
         : depth == DepthMode::kCenter ? BlendKernel<DepthMode::kCenter, kLabels>
                                       : BlendKernel<DepthMode::kExpected, kLabels>;
}

}  // namespace

void Blend(const Queue& queue, const LaneMemory& lane, DepthMode depth, bool labels) {
  const PassRange range(Pass::kBlend);
  const auto kernel = depth == DepthMode::kNone ? BlendKernel<DepthMode::kNone, false>
                      : labels                  ? KernelFor<true>(depth)
                                                : KernelFor<false>(depth);
  Launch(queue, kernel, kBlendBlocksPerSm * queue.multiprocessors, kBlendThreads, lane);
}

}  // namespace splatd::cuda
