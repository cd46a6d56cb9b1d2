// The certificates and the key that the config names.

#pragma once

#include <optional>
#include <string>

#include "core/status.h"
#include "splatd/v1/config.pb.h"

namespace splatd {

struct TlsPem {
  std::string certificate, key, client_ca;

  bool operator==(const TlsPem&) const = default;
};

// Nothing if no key of `tls` is set. An error begins with the key that is at fault.
absl::StatusOr<std::optional<TlsPem>> ReadTls(const v1::Tls& tls);

}  // namespace splatd
