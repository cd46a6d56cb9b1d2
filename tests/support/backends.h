// The back ends of this build, by name.

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/render/backend.h"

namespace splatd {

// "cpu", and then "cuda" if it was built.
std::vector<std::string> BackendNames();

// FailedPrecondition for one that was not built, or that has no device here.
absl::StatusOr<std::unique_ptr<Backend>> MakeNamedBackend(const std::string& name,
                                                          int cpu_threads = 0);

}  // namespace splatd
