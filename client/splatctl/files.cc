#include "client/splatctl/files.h"

#include <absl/strings/match.h>
#include <absl/strings/strip.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>

#include "core/byte_size.h"

namespace splatd {

absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kMiB + 1, '\0');
  file.read(text.data(), std::ssize(text));
  if (file) return absl::InvalidArgumentError(path.string() + " is larger than 1MiB");
  if (!file.eof()) return absl::ErrnoToStatus(errno, path.string());
  text.resize(file.gcount());
  if (absl::StrContains(text, '\0')) {
    return absl::InvalidArgumentError(path.string() + " is UTF-16 or binary; save it as UTF-8");
  }
  return std::string(absl::StripPrefix(text, "\xEF\xBB\xBF"));
}

absl::Status ReplaceFile(const std::filesystem::path& path, std::string_view bytes) {
  std::error_code error;
  if (path.has_parent_path()) std::filesystem::create_directories(path.parent_path(), error);
  if (error) return absl::ErrnoToStatus(error.value(), path.parent_path().string());

  const std::string temporary = path.parent_path() / absl::StrCat(".splatctl-", gettid());
  std::ofstream file(temporary, std::ios::binary);
  file << bytes;
  file.close();
  if (file && std::rename(temporary.c_str(), path.c_str()) == 0) return absl::OkStatus();
  absl::Status status = absl::ErrnoToStatus(errno, path.string());
  std::filesystem::remove(temporary, error);
  return status;
}

}  // namespace splatd
