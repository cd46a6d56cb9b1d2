// The exclusive scan over the threads of a large block.

#pragma once

#include <cub/warp/warp_scan.cuh>

#include "cuda/kernel.cuh"

namespace splatd::cuda {

// It lives in shared memory. It is two warp scans, where cub::BlockScan has each thread join the
// warps' totals one by one: with 32 warps that takes microseconds, and some kernels do little else.
template <typename T>
class BlockScan {
 public:
  struct Result {
    T before, all;
  };

  // All the block's threads call it, with a barrier between one call and the next. T{} must change
  // nothing that it is joined with.
  template <typename Join>
  __device__ Result Of(T value, Join join) {
    Scan scan(scans_[WarpIndex()]);
    T in_warp = {}, of_warp = {}, of_warps = {}, all = {};
    scan.ExclusiveScan(value, in_warp, T{}, join, of_warp);
    if (ThreadInWarp() == 0) totals_[WarpIndex()] = of_warp;
    __syncthreads();
    const T total = ThreadInWarp() < blockDim.x / kWarp ? totals_[ThreadInWarp()] : T{};
    scan.ExclusiveScan(total, of_warps, T{}, join, all);
    return {join(scan.Broadcast(of_warps, WarpIndex()), in_warp), all};
  }

 private:
  using Scan = cub::WarpScan<T>;

  typename Scan::TempStorage scans_[kWarp];
  T totals_[kWarp];
};

class BlockSum {
 public:
  // Sums stop here, and no value may be larger.
  static constexpr uint32_t kMost = INT32_MAX;

  __device__ BlockScan<uint32_t>::Result Of(uint32_t value) {
    return scan_.Of(value, [](uint32_t a, uint32_t b) { return Min(a + b, kMost); });
  }

 private:
  BlockScan<uint32_t> scan_;
};

}  // namespace splatd::cuda
