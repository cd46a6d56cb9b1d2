// The small files that commands read and write.

#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "core/status.h"

namespace splatd {

// Up to 1 MiB of UTF-8, without the byte-order mark that some editors add.
absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& path);

// Makes the folder if need be. A failure leaves an existing file untouched.
absl::Status ReplaceFile(const std::filesystem::path& path, std::string_view bytes);

}  // namespace splatd
