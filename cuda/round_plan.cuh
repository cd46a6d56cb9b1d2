// The plan of a round: which bins it takes, where their pairs lie, and the work that this makes for
// the sort and the blend. One block works on each part.

#pragma once

#include <utility>

#include "core/render/occlusion.h"
#include "cuda/block_scan.cuh"

namespace splatd::cuda {

// Each of an atlas's bins has two to the power of this many slices.
__device__ inline uint32_t SliceBits(uint32_t bins) {
  return 31 - __clz(Clamp(kSlicesAtOnce / bins, 1U, kMostSlices));
}

// It lives in shared memory. All the block's threads call Lay, and then one of the others.
class RoundPlan {
 public:
  static constexpr uint32_t kThreads = 512;

  // Takes as many of the next bins as the round has room for.
  __device__ void Lay(const LaneMemory& lane) {
    const uint32_t all_bins = lane.task->atlas.bins(), first_bin = lane.task->first_bin;
    const uint32_t bits = SliceBits(all_bins);
    const uint32_t offered = Min(all_bins - first_bin, kSlicesAtOnce >> bits);
    if (threadIdx.x == 0) first_bin_ = first_bin, bits_ = bits, bins_ = segments_ = long_ = 0;
    classes_[threadIdx.x] = 0;
    Sum(lane.slice_counts + (first_bin << bits), offered << bits);
    __syncthreads();
    // The buffers have room for any one bin, whatever the limit on a round.
    const auto fits = [&](uint32_t i) {
      return i < offered && (StartOf(i + 1) <= lane.size.pairs || StartOf(i) == 0);
    };
    for (uint32_t i = threadIdx.x; fits(i); i += kThreads) {
      if (!fits(i + 1)) bins_ = i + 1;
    }
    __syncthreads();
  }

  // Sets the round, and the cursors from which its pairs are written.
  __device__ void Begin(const LaneMemory& lane) const {
    const uint32_t all_bins = lane.task->atlas.bins(), end_bin = first_bin_ + bins_;
    for (uint32_t i = threadIdx.x; 4 * i < bins_ << bits_; i += kThreads) {
      reinterpret_cast<uint4*>(lane.slice_cursors)[i] = reinterpret_cast<const uint4*>(starts_)[i];
    }
    if (threadIdx.x == 0) {
      lane.counters->round = {first_bin_, end_bin, StartOf(bins_)};
      lane.counters->task.bins_left = all_bins - end_bin;
    }
    // A first attempt has one round. It leaves the bins that do not fit as if they had stayed open.
    for (uint32_t bin = end_bin + threadIdx.x; bin < all_bins && lane.task->first_attempt();
         bin += kThreads) {
      lane.limits[bin] = kMaxDepth;
      lane.closing_depths[bin] = kInfinity;
      lane.counters->task.stayed_open = 1;
    }
  }

  // Joins each bin's slices into segments for the sort.
  __device__ void MakeSegments(const LaneMemory& lane) {
    for (uint32_t i = threadIdx.x; i < bins_; i += kThreads) {
      const uint32_t end = (i + 1) << bits_;
      for (uint32_t slice = i << bits_, first = starts_[slice]; slice++ < end;) {
        if (slice < end && starts_[slice + 1] - first <= kSegmentPairs) continue;
        const Segment segment = {first_bin_ + i, first, starts_[slice] - first};
        if (segment.count > kSegmentPairs) {
          lane.long_segments[atomicAdd(&long_, 1)] = segment;
        } else if (segment.count > 0) {
          lane.segments[atomicAdd(&segments_, 1)] = segment;
        }
        first = starts_[slice];
      }
    }
    __syncthreads();
    if (threadIdx.x != 0) return;
    lane.counters->round.segments = segments_;
    lane.counters->round.long_segments = long_;
  }

  // Lists the bins that are not finished. The longest go first, so that the blend does not end with
  // a few warps working alone.
  __device__ void Schedule(const LaneMemory& lane) {
    const TaskParams& task = *lane.task;
    const auto for_each_bin = [&](auto visit) {
      for (uint32_t i = threadIdx.x; i < bins_; i += kThreads) {
        const BinSpan span = {first_bin_ + i, StartOf(i), StartOf(i + 1)};
        if (task.culls && lane.limits[span.bin] == kFinishedBin) continue;
        visit(span, atomicAdd(&classes_[LengthClass(span.last - span.first)], 1));
      }
    };
    for_each_bin([](const BinSpan&, uint32_t) {});
    __syncthreads();
    const auto [before, due] = sum_.Of(classes_[threadIdx.x]);
    classes_[threadIdx.x] = before;
    __syncthreads();
    for_each_bin([&](const BinSpan& span, uint32_t place) {
      lane.schedule[place] = span;
      if (task.step.first_slab) lane.opaque_depths[span.bin] = lane.closing_depths[span.bin] = 0;
    });
    if (threadIdx.x == 0) lane.counters->task.bins_due = due;
  }

 private:
  // Sixteen classes to a doubling, from the top bits of a float, with the longest first.
  __device__ static uint32_t LengthClass(uint32_t pairs) {
    return (BitCast<uint32_t>(0x1p31f) - BitCast<uint32_t>(static_cast<float>(pairs + 1))) >> 19;
  }

  __device__ uint32_t StartOf(uint32_t bin) const { return starts_[bin << bits_]; }

  // Threads load in turn, and then each adds up some consecutive counts.
  __device__ void Sum(const uint32_t* counts, uint32_t slices) {
    constexpr uint32_t kEach = kSlicesAtOnce / kThreads;
    uint32_t loaded[kEach];
    SPLATD_UNROLL
    for (uint32_t k = 0, i = threadIdx.x; k < kEach; ++k, i += kThreads) {
      loaded[k] = i < slices ? counts[i] : 0;
    }
    SPLATD_UNROLL
    for (uint32_t k = 0; k < kEach; ++k) starts_[k * kThreads + threadIdx.x] = loaded[k];
    __syncthreads();

    uint4* const own = reinterpret_cast<uint4*>(starts_) + threadIdx.x * (kEach / 4);
    uint4 fours[kEach / 4];
    uint32_t total = 0;
    SPLATD_UNROLL
    for (uint32_t k = 0; k < kEach / 4; ++k) {
      const uint4 four = fours[k] = own[k];
      total = Min(total + four.x + four.y + four.z + four.w, BlockSum::kMost);
    }
    const auto sums = sum_.Of(total);
    uint32_t before = sums.before;
    const auto next = [&](uint32_t count) {
      return std::exchange(before, Min(before + count, BlockSum::kMost));
    };
    SPLATD_UNROLL
    for (uint32_t k = 0; k < kEach / 4; ++k) {
      own[k] = {next(fours[k].x), next(fours[k].y), next(fours[k].z), next(fours[k].w)};
    }
    if (threadIdx.x == 0) starts_[kSlicesAtOnce] = sums.all;
  }

  // The pairs before each slice from the round's first bin on, and the end.
  alignas(16) uint32_t starts_[kSlicesAtOnce + 4];
  uint32_t classes_[kThreads];
  uint32_t first_bin_, bins_, bits_, segments_, long_;
  BlockSum sum_;
};

}  // namespace splatd::cuda
