// Writing a file that appears whole or not at all.

#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include "core/status.h"

namespace splatd {

// It has no name until Commit, so a program that fails or is killed leaves nothing behind and an
// existing file untouched.
class NewFile {
 public:
  static absl::StatusOr<std::unique_ptr<NewFile>> Create(const std::filesystem::path& path);

  NewFile(const NewFile&) = delete;
  NewFile& operator=(const NewFile&) = delete;
  ~NewFile();

  // Thread-safe.
  absl::Status Write(uint64_t offset, std::span<const std::byte> bytes);
  absl::StatusOr<uint64_t> Size() const;
  // Syncs it, and puts it in place.
  absl::Status Commit();

 private:
  NewFile(std::filesystem::path path, std::string temporary, int descriptor, bool named);

  std::filesystem::path path_;
  std::string temporary_;
  int descriptor_;
  bool named_;  // Whether it exists under its temporary name.
};

}  // namespace splatd
