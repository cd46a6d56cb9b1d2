// The size of a lane, which the memory plan chooses and kernels read.

#pragma once

#include <cstdint>

#include "core/math/vec.h"

namespace splatd {

inline constexpr uint32_t kMaxFrameCutOuts = 512;

// What one frame may hold. Pixels are counted in whole bins.
struct LaneSize {
  uint32_t splats = 0;
  uint32_t pages = 0;
  uint32_t pixels = 0;
  uint32_t pairs = 0;         // Of one round.
  uint32_t exact_pixels = 0;  // Of a frame that is read back; no more than `pixels`.
  uint32_t views = 1;
  uint32_t objects = 0;       // Of all its views together.
  uint32_t video_pixels = 0;  // Of a frame that is encoded as video; 0 or `pixels`.
  bool streams = false;  // Whether its lists may take several tasks, and its pixels several slabs.

  bool operator==(const LaneSize&) const = default;
  uint32_t depth_pixels() const { return Max(exact_pixels, video_pixels); }
  // Of a frame whose depths are read back. A live lane that has depths for video reads up to 1080p.
  uint32_t read_depth_pixels() const { return Max(exact_pixels, Min(video_pixels, 1920U * 1088)); }
  uint32_t room(bool with_depth) const { return with_depth ? read_depth_pixels() : pixels; }
  int video_macroblocks() const { return static_cast<int>(video_pixels / 256); }
  // Of each of the two buffers that sorting takes.
  uint32_t sort_length() const { return Max(splats, pairs); }
};

}  // namespace splatd
