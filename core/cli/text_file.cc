#include "core/cli/text_file.h"

#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

#include <cerrno>
#include <fstream>

#include "core/byte_size.h"

namespace splatd {

absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kMiB + 1, '\0');
  if (!file || file.read(text.data(), text.size()).bad()) {
    return absl::ErrnoToStatus(errno, "cannot read " + path.string());
  }
  text.resize(file.gcount());
  if (text.size() > kMiB) {
    return absl::InvalidArgumentError(path.string() + " is over 1MiB; is it the right file?");
  }
  if (absl::StrContains(text, '\0')) {
    return absl::InvalidArgumentError(path.string() + " is UTF-16 or binary; save it as UTF-8");
  }
  // Only a line feed ends a comment, so with other line ends the first would swallow the file.
  return absl::StrReplaceAll(absl::StripPrefix(text, "\xef\xbb\xbf"),
                             {{"\r\n", "\n"}, {"\r", "\n"}});
}

}  // namespace splatd
