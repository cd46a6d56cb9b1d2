// How much of each node shows, and how much it stands out from what is behind it.
//
// A capture's surfaces are many splats deep, and a tree is mostly its dark inside. Moments know
// nothing of that, so the nodes are drawn, a neighbourhood at a time, from all round.

#pragma once

#include <cstddef>
#include <span>

#include "core/hierarchy/moments.h"

namespace splatd {

// Sets each node's `shown` and `contrast`.
void MeasureVisibility(std::span<Moments> nodes);

// About the most memory that it takes for so many nodes.
size_t VisibilityBytes(size_t nodes);

}  // namespace splatd
