// The deliver pass: a frame's pictures go from the atlas to their planes in shared memory.

#pragma once

#include "core/render/resolve.h"
#include "core/render/shared_memory.h"

namespace splatd {

// Where the pixels of one view go.
struct alignas(16) Delivery {
  Planes planes;
  Rect rect;  // What the planes hold, which may be more or less than the draw's region.
};

// Delivers one row of `pixels`, which lie within both the draw's picture and the delivery's rect.
// `writer.Fill(to, count, value_at)` sets each to[i] to value_at(i), in whatever way suits it.
template <typename Writer>
SPLATD_HD void DeliverRow(const DrawParams& draw, const Atlas& atlas, const Canvas& canvas,
                          const Delivery& delivery, const Rect& pixels, int y, Writer writer) {
  const auto& [planes, rect] = delivery;
  const int64_t from = PlaceOfPixel(draw, atlas, pixels.x, y);
  const int64_t to = int64_t{y - rect.y} * rect.width + pixels.x - rect.x;
  const auto* const rgba = reinterpret_cast<const uint8_t*>(canvas.rgba + from);
  const int count = pixels.width;
  if (planes.color != nullptr) {
    writer.Fill(planes.color + 3 * to, 3 * count, [&](int i) { return rgba[i + i / 3]; });
  }
  if (planes.alpha != nullptr) {
    writer.Fill(planes.alpha + to, count, [&](int i) { return rgba[4 * i + 3]; });
  }
  if (planes.ids != nullptr) {
    writer.Fill(planes.ids + to, count, [&](int i) { return canvas.labels[from + i]; });
  }
  // The canvas has either depth or range, as the lens goes, and the other follows from the ray.
  for (const bool range : {false, true}) {
    float* const plane = range ? planes.range : planes.depth;
    if (plane == nullptr) continue;
    writer.Fill(plane + to, count, [&](int i) {
      const float drawn = canvas.depths[from + i], n = draw.samples;
      if (range == draw.lens.by_range() || drawn == 0) return drawn;
      const Vec3f ray = draw.lens.OwnRay((pixels.x + i + 0.5f) * n, (y + 0.5f) * n).direction;
      return drawn * (range ? Length(ray) : ray.z);
    });
  }
}

}  // namespace splatd
