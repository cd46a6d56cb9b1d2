// The end of the blend pass for frames with several samples or a lens that masks, a block for each
// bin. Memory bounds it.

#include "core/render/resolve.h"
#include "cuda/kernel.cuh"

namespace splatd::cuda {
namespace {

constexpr uint32_t kResolveThreads = 256;

// The last round has no more use for its hits, so the means wait there.
__device__ Canvas Spare(const LaneMemory& lane) {
  return lane.canvas().Spare(reinterpret_cast<uint32_t*>(lane.spare), lane.size.pixels);
}

template <typename Visit>
__device__ void ForEachPixel(const LaneMemory& lane, Visit visit) {
  if (!lane.drawn()) return;
  const Atlas atlas = lane.task->atlas;
  for (int bin = blockIdx.x; bin < atlas.bins(); bin += gridDim.x) {
    const BinPlace place = lane.bins[bin];
    const DrawParams& draw = lane.draws[place.draw];
    const Rect pixels = PixelsStartingIn(place.pixels, draw.samples);
    for (int i = threadIdx.x; i < pixels.area(); i += kResolveThreads) {
      visit(draw, atlas, pixels.x + i % pixels.width, pixels.y + i / pixels.width);
    }
  }
}

__global__ void ResolveKernel(LaneMemory lane, DepthMode depth, bool in_place) {
  Enter();
  const Canvas canvas = lane.canvas();
  ForEachPixel(lane, [&](const DrawParams& draw, const Atlas& atlas, int x, int y) {
    ResolvePixel(draw, atlas, depth, x, y, canvas, in_place ? canvas : Spare(lane));
  });
}

__global__ void CopyBackKernel(LaneMemory lane, DepthMode depth) {
  Enter();
  ForEachPixel(lane, [&](const DrawParams& draw, const Atlas& atlas, int x, int y) {
    lane.canvas().CopyPixel(Spare(lane), PlaceOfPixel(draw, atlas, x, y), depth);
  });
}

}  // namespace

void Resolve(const Queue& queue, const LaneMemory& lane, DepthMode depth, bool supersampled) {
  const PassRange range(Pass::kBlend);
  const uint32_t blocks = 8 * queue.multiprocessors;
  Launch(queue, ResolveKernel, blocks, kResolveThreads, lane, depth, !supersampled);
  if (supersampled) Launch(queue, CopyBackKernel, blocks, kResolveThreads, lane, depth);
}

}  // namespace splatd::cuda
