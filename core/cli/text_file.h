// The small text files that people type: configs, tokens, waypoints.

#pragma once

#include <filesystem>
#include <string>

#include "core/status.h"

namespace splatd {

// Without any byte-order mark, and with Unix line ends. A file of over 1 MiB, or in UTF-16, is
// refused.
absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& path);

}  // namespace splatd
