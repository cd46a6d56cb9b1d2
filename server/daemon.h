// The daemon from start to exit.

#pragma once

#include <filesystem>

#include "server/config/settings.h"

namespace splatd {

// Serves until SIGTERM or SIGINT, reloading on SIGHUP, then drains and returns. If the device is
// lost or the render thread hangs, it tells its clients and exits the process with status 1.
// `port_file`, unless empty, is written once it serves.
absl::Status RunDaemon(const ConfigSource& source, const std::filesystem::path& port_file);

// Checks all that can be checked without a port or a device, and prints the memory plan.
absl::Status CheckConfig(const ConfigSource& source);

}  // namespace splatd
