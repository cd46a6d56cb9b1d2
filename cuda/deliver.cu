// The deliver pass, a block for each bin and a warp for each row. Into host memory the bus bounds
// it, so it writes whole words, and takes few enough blocks to leave other lanes the GPU.

#include "core/render/deliver.h"
#include "cuda/kernel.cuh"

namespace splatd::cuda {
namespace {

constexpr uint32_t kDeliverWarps = 8;

struct WarpWriter {
  template <typename T, typename ValueAt>
  __device__ void Fill(T* to, int count, ValueAt value_at) const {
    for (int i = ThreadInWarp(); i < count; i += kWarp) to[i] = value_at(i);
  }

  template <typename ValueAt>
  __device__ void Fill(uint8_t* to, int count, ValueAt value_at) const {
    const int misalignment = reinterpret_cast<uintptr_t>(to) % 4;
    for (int i = 4 * static_cast<int>(ThreadInWarp()) - misalignment; i < count; i += 4 * kWarp) {
      if (i >= 0 && i + 4 <= count) {
        *reinterpret_cast<uchar4*>(to + i) = {value_at(i), value_at(i + 1), value_at(i + 2),
                                              value_at(i + 3)};
      } else {
        for (int k = Max(i, 0); k < Min(i + 4, count); ++k) to[k] = value_at(k);
      }
    }
  }
};

__global__ void __launch_bounds__(kDeliverWarps* kWarp) DeliverKernel(LaneMemory lane) {
  Enter(lane.start_of(Pass::kTiles));
  if (!lane.drawn()) return;
  const Atlas atlas = lane.task->atlas;
  for (int bin = blockIdx.x; bin < atlas.bins(); bin += gridDim.x) {
    const BinPlace place = lane.bins[bin];
    const DrawParams& draw = lane.draws[place.draw];
    const Delivery delivery = lane.deliveries[place.draw];
    const Rect pixels = Intersect(PixelsStartingIn(place.pixels, draw.samples), delivery.rect);
    if (pixels.width == 0) continue;
    for (int y = pixels.y + WarpIndex(); y < pixels.bottom(); y += kDeliverWarps) {
      DeliverRow(draw, atlas, lane.canvas(), delivery, pixels, y, WarpWriter());
    }
  }
}

}  // namespace

void Deliver(const Queue& queue, const LaneMemory& lane) {
  const PassRange range(Pass::kTiles);
  Launch(queue, DeliverKernel, 3 * queue.multiprocessors, kDeliverWarps * kWarp, lane);
}

}  // namespace splatd::cuda
