#include "core/store/scene_writer.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <string>
#include <utility>

#include "core/store/scene_header.h"

namespace splatd {
namespace {

static_assert(kSceneHeaderBytes <= SceneWriter::kFirstPageOffset);

std::filesystem::path FolderOf(const std::filesystem::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

std::string TemporaryName(const std::filesystem::path& path) {
  return absl::StrCat(path.string(), ".", gettid(), ".partial");
}

absl::Status WriteError(const std::filesystem::path& path) {
  return absl::ErrnoToStatus(errno, "cannot write " + path.string());
}

}  // namespace

absl::StatusOr<std::unique_ptr<SceneWriter>> SceneWriter::Create(
    const std::filesystem::path& path) {
  std::error_code ignored;
  if (exists(path, ignored) && !is_regular_file(path, ignored)) {
    return absl::InvalidArgumentError("cannot write " + path.string() + ": it is not a file");
  }
  int descriptor = open(FolderOf(path).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  // Network file systems have no nameless files.
  const bool named = descriptor < 0 && errno == EOPNOTSUPP;
  std::string temporary = TemporaryName(path);
  if (named) descriptor = open(temporary.c_str(), O_CREAT | O_TRUNC | O_WRONLY | O_CLOEXEC, 0666);
  if (descriptor < 0) return WriteError(path);
  return std::unique_ptr<SceneWriter>(
      new SceneWriter(path, std::move(temporary), descriptor, named));
}

SceneWriter::SceneWriter(std::filesystem::path path, std::string temporary, int descriptor,
                         bool named)
    : path_(std::move(path)),
      temporary_(std::move(temporary)),
      descriptor_(descriptor),
      named_(named) {}

SceneWriter::~SceneWriter() {
  close(descriptor_);
  if (named_) unlink(temporary_.c_str());
}

absl::Status SceneWriter::Write(uint64_t offset, std::span<const std::byte> bytes) {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count =
        pwrite(descriptor_, bytes.data() + done, bytes.size() - done, offset + done);
    if (count < 0 && errno != EINTR) return WriteError(path_);
    if (count > 0) done += count;
  }
  // Sending large writes on to the disk now leaves Commit little to wait for.
  if (bytes.size() >= 1 << 20) {
    sync_file_range(descriptor_, offset, bytes.size(), SYNC_FILE_RANGE_WRITE);
  }
  return absl::OkStatus();
}

absl::StatusOr<SceneInfo> SceneWriter::Commit(SceneInfo info) {
  struct stat about = {};
  if (fstat(descriptor_, &about) != 0) return WriteError(path_);
  info.bytes = about.st_size;
  RETURN_IF_ERROR(Write(0, EncodeSceneHeader(info)));
  if (fsync(descriptor_) != 0) return WriteError(path_);

  // A link cannot replace a file, so it takes a link and a rename.
  if (!named_) {
    const std::string self = absl::StrCat("/proc/self/fd/", descriptor_);
    if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      return WriteError(path_);
    }
    named_ = true;
  }
  if (std::rename(temporary_.c_str(), path_.c_str()) != 0) return WriteError(path_);
  named_ = false;

  if (const int folder = open(FolderOf(path_).c_str(), O_RDONLY | O_CLOEXEC); folder >= 0) {
    fsync(folder);
    close(folder);
  }
  return info;
}

}  // namespace splatd
