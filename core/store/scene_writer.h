// Writing a .gsh scene file.

#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <utility>

#include "core/status.h"
#include "core/store/new_file.h"
#include "core/store/scene_file.h"

namespace splatd {

class SceneWriter {
 public:
  // Pages may lie anywhere from here on, in any order.
  static constexpr uint64_t kFirstPageOffset = 512;

  // Only a scene file or an empty one may be in the way. It is untouched until Commit.
  static absl::StatusOr<std::unique_ptr<SceneWriter>> Create(const std::filesystem::path& path);

  // Writes one or more encoded pages. Thread-safe.
  absl::Status Write(uint64_t offset, std::span<const std::byte> bytes) {
    return file_->Write(offset, bytes);
  }

  // Writes the header, syncs, and puts the file in place. Returns `info` with `bytes` filled in.
  absl::StatusOr<SceneInfo> Commit(SceneInfo info);

 private:
  explicit SceneWriter(std::unique_ptr<NewFile> file) : file_(std::move(file)) {}

  std::unique_ptr<NewFile> file_;
};

}  // namespace splatd
