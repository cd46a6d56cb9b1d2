#include "core/cli/address.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <arpa/inet.h>

#include <algorithm>

namespace splatd {

absl::StatusOr<Address> ParseAddress(const std::string& text) {
  const size_t colon = text.rfind(':');
  Address address = {.host = text.substr(0, colon)};
  const std::string& host = address.host;

  in_addr v4 = {};
  in6_addr v6 = {};
  bool valid_host = true;
  if (inet_pton(AF_INET, host.c_str(), &v4) == 1) {
    address.loopback = ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  } else if (host.starts_with('[') && host.ends_with(']')) {
    valid_host = inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &v6) == 1;
    address.loopback = IN6_IS_ADDR_LOOPBACK(&v6);
  } else {
    valid_host = !host.empty() && std::ranges::all_of(host, [](char c) {
      return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
    });
    address.loopback = host == "localhost";
  }

  if (colon == std::string::npos || !valid_host ||
      !absl::SimpleAtoi(text.substr(colon + 1), &address.port) || address.port < 0 ||
      address.port > 65535) {
    return absl::InvalidArgumentError(absl::StrCat(
        "'", text, "' is not HOST:PORT, such as 127.0.0.1:50051, 0.0.0.0:50051 or [::1]:50051"));
  }
  return address;
}

}  // namespace splatd
