// What follows blending: resolving samples and a lens's mask, and delivering to shared memory.

#include "core/render/resolve.h"

#include <tbb/parallel_for.h>

#include "core/cpu/passes.h"

namespace splatd::cpu {
namespace {

struct RowWriter {
  template <typename T, typename ValueAt>
  void Fill(T* to, int count, ValueAt value_at) const {
    for (int i = 0; i < count; ++i) to[i] = value_at(i);
  }
};

}  // namespace

void Resolve(LaneMemory& lane, const Task& task) {
  const auto for_each_pixel = [&](auto visit) {
    for (const DrawParams& draw : task.draws) {
      const Rect picture = draw.picture();
      tbb::parallel_for(picture.y, picture.bottom(), [&](int y) {
        for (int x = picture.x; x < picture.right(); ++x) visit(draw, x, y);
      });
    }
  };
  // The last round has no more use for the colours that it carried, so the means wait there.
  auto* const words = reinterpret_cast<uint32_t*>(lane.states.data());
  const Canvas canvas = lane.CanvasFor(task), spare = canvas.Spare(words, task.atlas.pixels());
  for_each_pixel([&](const DrawParams& draw, int x, int y) {
    ResolvePixel(draw, task.atlas, task.depth, x, y, canvas, task.supersampled() ? spare : canvas);
  });
  if (!task.supersampled()) return;
  for_each_pixel([&](const DrawParams& draw, int x, int y) {
    canvas.CopyPixel(spare, PlaceOfPixel(draw, task.atlas, x, y), task.depth);
  });
}

void Deliver(const LaneMemory& lane, const Task& task) {
  tbb::parallel_for(size_t{0}, task.draws.size(), [&](size_t view) {
    const Rect pixels = Intersect(task.draws[view].picture(), task.deliveries[view].rect);
    tbb::parallel_for(pixels.y, pixels.bottom(), [&](int y) {
      DeliverRow(task.draws[view], task.atlas, lane.CanvasFor(task), task.deliveries[view], pixels,
                 y, RowWriter());
    });
  });
}

}  // namespace splatd::cpu
