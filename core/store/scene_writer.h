// Writing a .gsh scene file.

#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include "core/status.h"
#include "core/store/scene_file.h"

namespace splatd {

// The file has no name until Commit, so a build that fails or is killed leaves nothing behind and
// an existing output untouched.
class SceneWriter {
 public:
  // Pages may lie anywhere from here on, in any order.
  static constexpr uint64_t kFirstPageOffset = 512;

  static absl::StatusOr<std::unique_ptr<SceneWriter>> Create(const std::filesystem::path& path);

  SceneWriter(const SceneWriter&) = delete;
  SceneWriter& operator=(const SceneWriter&) = delete;
  ~SceneWriter();

  // Writes one or more encoded pages. Thread-safe.
  absl::Status Write(uint64_t offset, std::span<const std::byte> bytes);

  // Writes the header, syncs, and puts the file in place. Returns `info` with `bytes` filled in.
  absl::StatusOr<SceneInfo> Commit(SceneInfo info);

 private:
  SceneWriter(std::filesystem::path path, std::string temporary, int descriptor, bool named);

  std::filesystem::path path_;
  std::string temporary_;
  int descriptor_;
  bool named_;  // Whether it exists under its temporary name.
};

}  // namespace splatd
