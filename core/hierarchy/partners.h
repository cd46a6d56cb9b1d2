// Each node's cheapest partner to merge with, among its neighbours on the curve.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/hierarchy/moments.h"
#include "core/math/packing.h"

namespace splatd {

// The cost of merging a and b is an area:
//
//   D    = sa sb / (sa + sb) * (colour * (kMixingShare + (1 - kMixingShare) U)
//                               + (kShapeCost + kContrastCost * contrast) U + kStackingCost)
//   cost = kCostScale * D^(3/4) * (T * (1 + layers))^(1/4)
//
// sa and sb are their shown weights, and `colour` the mean squared difference of their RGB. T is
// the trace of the mixture's covariance. U says how unlike their shapes and places are: it is 1
// less the Bhattacharyya coefficient of the two Gaussians, each blurred by kShapeBlur * T.
// `contrast` is mostly the lesser node's, since that is the one that moves. `layers` is their
// weight over their mean area: a deep stack is less like a Gaussian than a thin one.
//
// D is the squared error that the merge adds to a picture. Alone it lets wide, faint blurs through;
// as sqrt(D * T) it spends splats on what is large rather than on what shows.
inline constexpr float kCostScale = 7.3f;  // It puts a good tau near one pixel.
// Two colours in one place are blended anyway, so only this share of their difference counts.
inline constexpr float kMixingShare = 0.2f;
// A wrong shape shows as far as the node differs from what is behind it. Without the constant part,
// a plain curved surface would merge until its depths and normals were wrong.
inline constexpr float kShapeCost = 0.055f, kContrastCost = 3.5f;
inline constexpr float kShapeBlur = 0.035f;
// Even equal splats differ from their merge, because opacity saturates.
inline constexpr float kStackingCost = 0.0005f;

// How far a node looks either way. Sixteen would gain under 0.1 dB.
inline constexpr int kPartnerWindow = 6;

// A cost and a partner in one number that orders as the cost does. Equal costs go to the nearer
// partner and then to the pair that starts at an even place, so that equal nodes all pair off.
struct Choice {
  static constexpr int32_t kPartnerBits = 0xff;

  int32_t bits;  // From the top: the cost, the distance, an odd start, a partner that comes first.

  float cost() const { return BitCast<float>(bits & ~kPartnerBits); }
  int offset() const { return ((bits & kPartnerBits) >> 2) * ((bits & 1) != 0 ? -1 : 1); }
};

// Sets choices[i] for nodes[order[i]], of which there are at least two.
void ChoosePartners(std::span<const Moments> nodes, std::span<const uint32_t> order,
                    std::vector<Choice>& choices);

}  // namespace splatd
