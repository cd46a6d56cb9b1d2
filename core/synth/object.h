// Things to place in a scene. Each is centred on the origin, and 1 high.

#pragma once

#include <cstdint>

#include "core/synth/surface.h"

namespace splatd::synth {

inline constexpr float kBarrelRadius = 0.35f;

// Patch `index` of the `count` that cover each. `seed` chooses the paint, or the wood's grain.
Patch CoverCrate(uint64_t index, uint64_t count, uint32_t seed);
Patch CoverBall(uint64_t index, uint64_t count, uint32_t seed);
Patch CoverBarrel(uint64_t index, uint64_t count, uint32_t seed);

}  // namespace splatd::synth
