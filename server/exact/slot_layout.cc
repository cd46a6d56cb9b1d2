#include "server/exact/slot_layout.h"

#include <absl/strings/str_format.h>

namespace splatd {
namespace {

uint64_t PlaneBytes(const SlotLayout& layout, Channel channel) {
  return PixelBytes(FormatOf(channel)) * layout.width * layout.height;
}

}  // namespace

absl::StatusOr<SlotLayout> SlotLayout::Of(std::span<const ExactView> views,
                                          std::span<const Channel> channels) {
  SlotLayout layout = {views.front().rect.width, views.front().rect.height};
  for (size_t i = 0; i < views.size(); ++i) {
    const Rect& rect = views[i].rect;
    if (rect.width == layout.width && rect.height == layout.height) continue;
    return absl::InvalidArgumentError(absl::StrFormat(
        "view %d is %dx%d, and view 0 is %dx%d; a slot's views must be of one size, or have a "
        "region",
        i, rect.width, rect.height, layout.width, layout.height));
  }
  for (const Channel channel : channels) {
    if (channel == Channel::kNormals) {
      return absl::InvalidArgumentError("channels: a slot cannot have normals; Render has them");
    }
    layout.tensors.push_back({channel, RoundUp(layout.bytes, kTensorAlignment)});
    layout.bytes = layout.tensors.back().offset + views.size() * PlaneBytes(layout, channel);
  }
  return layout;
}

Planes SlotLayout::PlanesOf(size_t view, std::byte* slot) const {
  const auto plane = [&](Channel wanted) -> void* {
    for (const auto& [channel, offset] : tensors) {
      if (channel == wanted) return slot + offset + view * PlaneBytes(*this, channel);
    }
    return nullptr;
  };
  return {.color = static_cast<uint8_t*>(plane(Channel::kColor)),
          .alpha = static_cast<uint8_t*>(plane(Channel::kAlpha)),
          .depth = static_cast<float*>(plane(Channel::kDepth)),
          .range = static_cast<float*>(plane(Channel::kRange)),
          .ids = static_cast<uint32_t*>(plane(Channel::kIds))};
}

}  // namespace splatd
