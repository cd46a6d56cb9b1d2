// What the commands that make a scene file share.

#pragma once

#include <filesystem>

#include "core/cli/flags.h"
#include "core/hierarchy/builder.h"

namespace splatd {

struct BuildFlags {
  std::filesystem::path output;
  BuildOptions options;
  bool json = false;

  void Declare(Flags flags);
  // Builds with a progress bar, and prints what was made and what was left out.
  absl::Status Build(SplatSource& source) const;
};

}  // namespace splatd
