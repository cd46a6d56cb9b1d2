// A procedural town in a landscape, and things to place in it, for demos and tests.

#pragma once

#include <cstdint>
#include <memory>

#include "core/splat_source.h"
#include "core/status.h"

namespace splatd {

// All but the town are centred on the origin and 1 high: a cube, a sphere, and an upright cylinder
// that is 0.7 across.
enum class SynthKind : uint8_t { kTown, kCrate, kBall, kBarrel };

struct SynthOptions {
  uint64_t splats = 2'000'000;  // Exactly this many.
  int sh_degree = 0;
  uint64_t seed = 1;
  SynthKind kind = SynthKind::kTown;
};

// Units are metres and up is -Y. Memory does not depend on the number of splats, and the same
// options give the same splats.
absl::StatusOr<std::unique_ptr<SplatSource>> Synthesize(const SynthOptions& options);

}  // namespace splatd
