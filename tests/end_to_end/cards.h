// Red cards before the wall: objects whose places in a picture are known.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "tests/end_to_end/fixture.h"

namespace splatd {

// The side of CardView's picture. A card's centre is in its middle row, at 50 + 40 x.
inline constexpr int kCardViewSide = 100;

// For a config: the wall's file again, as the scene "card".
std::string CardConfig();

// That scene's red square alone, moved sideways.
Object Card(uint32_t id, double x);

// From the origin, at full detail.
View CardView(ObjectList objects = {});

// Of the scene "wall", raw, in every channel but normals.
v1::RenderRequest CardRequest(const std::vector<View>& views);

// The bytes of each channel, view after view, as in a slot of a ring.
using Tensors = std::map<v1::Channel, std::string>;
absl::StatusOr<Tensors> RenderTensors(const client::Client& client,
                                      const v1::RenderRequest& request);

// A pixel in the middle row of the first view's ids or depths.
template <typename T>
T MiddleRow(const std::string& tensor, int x) {
  T value = 0;
  tensor.copy(reinterpret_cast<char*>(&value), sizeof(T),
              (kCardViewSide / 2 * kCardViewSide + x) * sizeof(T));
  return value;
}

}  // namespace splatd
