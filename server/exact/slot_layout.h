// Where the pictures of a batch lie in a slot of a ring.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/render/renderer.h"
#include "server/encode/encoding.h"

namespace splatd {

// Slots and tensors start at multiples of this, as CUDA's own allocations do.
inline constexpr uint64_t kTensorAlignment = 256;

// One channel of every view, view after view.
struct Tensor {
  Channel channel;
  uint64_t offset;  // In bytes from the start of the slot.
};

struct SlotLayout {
  // InvalidArgument for normals, or unless the rectangles of the views are all of one size.
  static absl::StatusOr<SlotLayout> Of(std::span<const ExactView> views,
                                       std::span<const Channel> channels);

  Planes PlanesOf(size_t view, std::byte* slot) const;

  int width = 0, height = 0;
  std::vector<Tensor> tensors = {};  // In the order of the channels.
  uint64_t bytes = 0;
};

}  // namespace splatd
