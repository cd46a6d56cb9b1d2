// The files of page/, which the build embeds.

#pragma once

#include <optional>
#include <string_view>

namespace splatd::viewer {

struct PageFile {
  const char* content_type;
  std::string_view content;
};

// `target` is that of an HTTP request, such as "/" or "/main.js?x".
std::optional<PageFile> FindPageFile(std::string_view target);

}  // namespace splatd::viewer
