// The tiles pass: hash each tile; mark, scan and scatter those that changed; pack them as RGB.

#include "core/render/tile_packing.h"
#include "cuda/block_scan.cuh"

namespace splatd::cuda {
namespace {

constexpr uint32_t kTileThreads = 256, kMarkThreads = 1024;
static_assert(kTileSize == kWarp);

__device__ TileLayout GridOf(const LaneMemory& lane) {
  const Rect picture = lane.draws->picture();
  return {picture.width, picture.height};
}

// A warp for each tile, and a thread for each column.
__global__ void HashKernel(LaneMemory lane) {
  Enter(lane.start_of(Pass::kTiles));
  if (!lane.drawn()) return;
  const TileLayout grid = GridOf(lane);
  const int stride = lane.task->atlas.stride();
  for (uint32_t tile = GridThread() / kWarp; tile < grid.count(); tile += GridThreads() / kWarp) {
    uint64_t hash = 0;
    SPLATD_UNROLL
    for (int y = 0; y < kTileSize; ++y) {
      hash += HashPixel(lane.pixels[PixelOfTile(grid, tile, ThreadInWarp(), y, stride)],
                        y * kTileSize + ThreadInWarp());
    }
    for (uint32_t step = 1; step < kWarp; step *= 2) {
      hash += __shfl_xor_sync(kWholeWarp, hash, step);
    }
    if (ThreadInWarp() == 0) lane.tile_hashes[tile] = hash;
  }
}

// One block. It goes one tile past the last, which ends any open run.
__global__ void __launch_bounds__(kMarkThreads) MarkKernel(LaneMemory lane) {
  __shared__ BlockSum sum;
  __shared__ bool marks[kMarkThreads];
  Enter();
  if (!lane.drawn()) return;
  const Mailbox& host = lane.mailbox;
  const uint32_t tiles = GridOf(lane).count();
  uint32_t changed = 0, runs = 0;
  bool open = false;
  for (uint32_t first = 0; first <= tiles; first += kMarkThreads) {
    const uint32_t tile = first + threadIdx.x;
    bool marked = false;
    if (tile < tiles) {
      marked = !lane.task->compare_tiles || host.tile_hashes[tile] != lane.tile_hashes[tile];
      host.tile_hashes[tile] = lane.tile_hashes[tile];
    }
    marks[threadIdx.x] = marked;
    __syncthreads();
    const bool follows = threadIdx.x > 0 ? marks[threadIdx.x - 1] : open;
    open = marks[kMarkThreads - 1];

    // Tiles are counted in the low half, and runs in the high.
    const auto [before, all] = sum.Of(!marked ? 0 : follows ? 1 : 0x10001);
    if (marked) lane.changed_tiles[changed + (before & 0xffff)] = tile;
    if (marked && !follows) host.run_firsts[runs + (before >> 16)] = tile;
    if (!marked && follows) host.run_ends[runs + (before >> 16) - 1] = tile;
    changed += all & 0xffff;
    runs += all >> 16;
    __syncthreads();
  }
  if (threadIdx.x != 0) return;
  lane.counters->task.changed_tiles = changed;
  lane.counters->task.tile_runs = runs;
}

// A thread packs four pixels into three words.
__global__ void PackKernel(LaneMemory lane) {
  Enter();
  const TileLayout grid = GridOf(lane);
  const uint32_t changed = lane.counters->task.changed_tiles, across = grid.columns();
  const bool whole = GoesWhole(grid, changed);
  const uint32_t width = whole ? grid.width : across * kTileSize;
  const uint32_t height = whole ? grid.height : DivideUp(changed, across) * kTileSize;
  const int stride = lane.task->atlas.stride();
  auto* const out = reinterpret_cast<uint32_t*>(lane.task->image);

  const auto pixel_at = [&](uint32_t x, uint32_t y) -> uint32_t {
    if (whole) return y < height ? lane.pixels[y * stride + x] : 0;
    const uint32_t place = y / kTileSize * across + x / kTileSize;
    if (place >= changed) return 0;
    return lane
        .pixels[PixelOfTile(grid, lane.changed_tiles[place], x % kTileSize, y % kTileSize, stride)];
  };
  for (uint32_t quad = GridThread(); 4 * quad < width * height; quad += GridThreads()) {
    uint32_t x = 4 * quad % width, y = 4 * quad / width, rgba[4];
    SPLATD_UNROLL
    for (uint32_t& pixel : rgba) {
      pixel = pixel_at(x, y);
      if (++x == width) x = 0, ++y;
    }
    out[3 * quad] = __byte_perm(rgba[0], rgba[1], 0x4210);
    out[3 * quad + 1] = __byte_perm(rgba[1], rgba[2], 0x5421);
    out[3 * quad + 2] = __byte_perm(rgba[2], rgba[3], 0x6542);
  }
}

}  // namespace

void PackTiles(const Queue& queue, const LaneMemory& lane) {
  const PassRange range(Pass::kTiles);
  Launch(queue, HashKernel, 2 * queue.multiprocessors, kTileThreads, lane);
  Launch(queue, MarkKernel, 1, kMarkThreads, lane);
  Launch(queue, PackKernel, 8 * queue.multiprocessors, kTileThreads, lane);
}

}  // namespace splatd::cuda
