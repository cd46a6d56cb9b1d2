// Who a caller is, and what it may do.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/status.h"
#include "splatd/v1/config.pb.h"

namespace splatd {

struct Credentials {
  std::string authorization;  // The metadata of that name.
  // Set if the caller showed a certificate that the configured authority signed.
  std::optional<std::string> common_name;
  bool from_loopback = false;
};

struct Rights {
  bool admin = false;
  std::vector<std::string> scenes;  // All if empty.

  bool MaySee(const std::string& scene) const;
};

class Authenticator {
 public:
  // Reads the tokens. An error begins with the key that is at fault.
  static absl::StatusOr<Authenticator> Create(const v1::Config& config);

  // Whether callers have to show anything. If not, those on this machine are administrators.
  bool required() const { return needs_certificate_ || !tokens_.empty(); }

  // Unauthenticated, or the caller's rights. No message holds a secret.
  absl::StatusOr<Rights> Check(const Credentials& credentials) const;

 private:
  struct Token {
    std::string secret;
    Rights rights;
  };

  bool needs_certificate_ = false;
  std::vector<std::string> admin_common_names_;
  std::vector<Token> tokens_;
};

}  // namespace splatd
