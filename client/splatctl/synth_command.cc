// splatctl synth: a scene file made from nothing.

#include <memory>

#include "client/splatctl/build_flags.h"
#include "client/splatctl/commands.h"
#include "core/synth/synth.h"

namespace splatd {

Action DeclareSynth(Flags flags) {
  auto build = std::make_shared<BuildFlags>();
  auto synth = std::make_shared<SynthOptions>(SynthOptions{.splats = 0});
  build->Declare(flags);
  flags.Choice("--kind", &synth->kind, "A town, or an object that is 1 high about its origin",
               {{"town", SynthKind::kTown},
                {"crate", SynthKind::kCrate},
                {"ball", SynthKind::kBall},
                {"barrel", SynthKind::kBarrel}});
  flags.Number("--splats", &synth->splats,
               "How many to make, if not 2,000,000 for a town and 100,000 for an object", 1);
  flags.Number("--sh-degree", &synth->sh_degree, "Of their colour", 0, kMaxShDegree);
  flags.Number("--seed", &synth->seed, "Another seed gives another town, or other paint");
  return [build, synth]() -> absl::Status {
    constexpr uint64_t kObjectSplats = 100'000;
    if (synth->splats == 0) {
      synth->splats = synth->kind == SynthKind::kTown ? SynthOptions().splats : kObjectSplats;
    }
    ASSIGN_OR_RETURN(const std::unique_ptr<SplatSource> source, Synthesize(*synth));
    return build->Build(*source);
  };
}

}  // namespace splatd
