// The small files that commands write.

#pragma once

#include <filesystem>
#include <string_view>

#include "core/status.h"

namespace splatd {

// Makes the folder if need be. A failure leaves an existing file untouched.
absl::Status ReplaceFile(const std::filesystem::path& path, std::string_view bytes);

}  // namespace splatd
