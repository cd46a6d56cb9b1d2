// A file that is read at any offset. Tests put faulty ones in its place.

#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include "core/status.h"

namespace splatd {

// Thread-safe.
class File {
 public:
  virtual ~File() = default;

  // The size when it was opened.
  virtual uint64_t size() const = 0;
  // Fills all of `out`, or fails.
  virtual absl::Status Read(uint64_t offset, std::span<std::byte> out) const = 0;
};

enum class OsCache { kUse, kBypass };

absl::StatusOr<std::unique_ptr<File>> OpenFile(const std::filesystem::path& path,
                                               OsCache cache = OsCache::kUse);

// Text that changes whenever the file does, even if it keeps its size and modification time.
absl::StatusOr<std::string> FileStamp(const std::filesystem::path& path);

// The first `size` bytes of a file or all of a shorter one, or nothing if it cannot be read.
std::string HeadOf(const std::filesystem::path& path, size_t size);

}  // namespace splatd
