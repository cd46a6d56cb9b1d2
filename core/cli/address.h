// Addresses to listen on.

#pragma once

#include <string>

#include "core/status.h"

namespace splatd {

struct Address {
  std::string host;  // An IPv6 address keeps its brackets.
  int port = 0;
  bool loopback = false;  // Only this machine can reach it.

  std::string ToString() const { return absl::StrCat(host, ":", port); }
};

// Takes HOST:PORT. Of names, only localhost counts as loopback.
absl::StatusOr<Address> ParseAddress(const std::string& text);

}  // namespace splatd
