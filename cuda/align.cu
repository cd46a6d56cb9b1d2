// The align pass, a block for each tile. It is short enough that its launch and the bus bound it,
// so it reads its views from the host's memory and writes its sums there, with no copy around it.

#include "cuda/kernel.cuh"
#include "cuda/workspace_passes.h"

namespace splatd::cuda {
namespace {

constexpr int kAlignWarps = 8;
static_assert(kAlignTile == kWarp, "a warp takes a row of its tile");

__global__ void __launch_bounds__(kAlignWarps* kWarp)
    AlignKernel(AlignParams params, const Alignment* views, AlignSums<float>* tiles) {
  constexpr int kSums = AlignSums<float>::kCount;
  alignas(Alignment) __shared__ std::byte view[sizeof(Alignment)];
  __shared__ float of_warps[kAlignWarps][kSums];
  CopyTogether(&views[blockIdx.y], view);
  __syncthreads();

  const Rect tile = params.Tile(blockIdx.x);
  const int x = tile.x + ThreadInWarp();
  AlignSums<float> sums;
  for (int y = tile.y + WarpIndex(); y < tile.bottom() && x < tile.right(); y += kAlignWarps) {
    AlignPixel(params, *reinterpret_cast<const Alignment*>(view), x, y, sums);
  }

  SPLATD_UNROLL
  for (int i = 0; i < kSums; ++i) {
    float sum = sums.of[i];
    SPLATD_UNROLL
    for (int apart = kWarp / 2; apart > 0; apart /= 2) {
      sum += __shfl_xor_sync(kWholeWarp, sum, apart);
    }
    if (ThreadInWarp() == 0) of_warps[WarpIndex()][i] = sum;
  }
  __syncthreads();
  if (threadIdx.x >= kSums) return;
  float sum = 0;
  for (const auto& of_warp : of_warps) sum += of_warp[threadIdx.x];
  tiles[blockIdx.y * gridDim.x + blockIdx.x].of[threadIdx.x] = sum;
}

}  // namespace

void Align(cudaStream_t stream, const AlignParams& params, std::span<const Alignment> views,
           AlignSums<float>* tiles) {
  Launch({stream}, AlignKernel, dim3(params.tiles(), views.size()), kAlignWarps * kWarp, params,
         views.data(), tiles);
}

}  // namespace splatd::cuda
