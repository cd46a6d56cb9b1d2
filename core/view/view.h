// What a client asks to see.

#pragma once

#include <boost/core/noinit_adaptor.hpp>
#include <cstdint>
#include <vector>

#include "core/math/camera.h"
#include "core/math/display.h"
#include "core/status.h"
#include "core/view/objects.h"

namespace splatd {

// A node opens while its error covers more than tau pixels. Zero is full detail.
inline constexpr float kDefaultTau = 1.05f;
inline constexpr int kMaxImageSide = 16384;  // In samples.
inline constexpr int kMaxSamples = 8;

struct View {
  Camera camera;
  float tau = kDefaultTau;
  bool morph = true;
  float near = kDefaultNear;  // Splats whose centres are not between these depths are left out.
  float far = kInfinity;
  Vec3f background = {0, 0, 0};
  Display display = Display::kColor;
  int samples = 1;  // Each pixel is the mean of this many each way, and tau is in their size.
  ObjectList objects = {};
  std::vector<CutOut> cut_outs = {};  // Of the scene. They leave the objects whole.

  bool operator==(const View&) const = default;
};

// The whole image, in samples.
inline Rect SampleGrid(const View& view) {
  return {0, 0, view.camera.width * view.samples, view.camera.height * view.samples};
}

// InvalidArgument, naming the field, unless it can be drawn.
absl::Status ValidateOptics(const Camera& camera);
absl::Status ValidateView(const View& view);

// A vector that does not clear what it is about to be filled with.
template <typename T>
using PixelVector = std::vector<T, boost::noinit_adaptor<std::allocator<T>>>;

// A rectangle of a view, row by row.
struct Picture {
  Rect rect;
  PixelVector<uint8_t> rgba;  // Colour over the background, and the splats' own alpha.
  // Camera z, or the range for a lens that goes by that; 0 where nothing is. Empty under
  // DepthMode::kNone.
  PixelVector<float> depth;
  // Of the object with each pixel's median splat, or 0. Empty unless they were asked for.
  PixelVector<uint32_t> ids = {};
};

}  // namespace splatd
