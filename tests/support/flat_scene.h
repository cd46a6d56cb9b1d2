// A small scene with all its pages in hand, for tests that lay out the arena themselves.

#pragma once

#include <cstdint>
#include <vector>

#include "core/math/draw_params.h"
#include "core/residency/plan.h"
#include "tests/support/scenes.h"

namespace splatd {

struct FlatScene {
  static constexpr uint32_t kId = 7;

  static absl::StatusOr<FlatScene> Build(const SplatCloud& cloud, Precision stored,
                                         PageFormat resident);
  // In half precision, with all of its SH.
  static absl::StatusOr<FlatScene> Build(const SplatCloud& cloud) {
    return Build(cloud, Precision::kHalf, {.sh_degree = static_cast<uint8_t>(cloud.sh_degree)});
  }

  DrawParams Draw(const View& view) const;
  // Every page's slot, in page order.
  std::vector<uint32_t> Slots() const;
  // Of a page in the arena.
  uint64_t BytesOf(uint32_t page) const;

  SceneInfo info;
  PageFormat format;
  // Makes every page resident. Its uploads and writes are in page order; slots run the other way.
  Plan plan;
  uint64_t arena_bytes = 0;
};

}  // namespace splatd
