#include "server/config/auth.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>

#include "core/cli/text_file.h"

namespace splatd {
namespace {

constexpr size_t kMinSecretBytes = 16, kMaxSecretBytes = 1024;

absl::StatusOr<std::string> ReadSecret(const std::string& path) {
  if (path.empty()) return absl::InvalidArgumentError("a token needs a file");
  ASSIGN_OR_RETURN(std::string secret, ReadTextFile(path));
  absl::StripAsciiWhitespace(&secret);
  if (secret.size() < kMinSecretBytes || secret.size() > kMaxSecretBytes ||
      !std::ranges::all_of(secret, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError(
        absl::StrCat(path, " must hold one word of ", kMinSecretBytes, " to ", kMaxSecretBytes,
                     " ASCII characters; `openssl rand -hex 32` makes one"));
  }
  return secret;
}

// Its time depends on the guess's length alone.
bool IsSecret(absl::string_view guess, const std::string& secret) {
  size_t difference = guess.size() ^ secret.size();
  for (size_t i = 0; i < guess.size(); ++i) {
    difference |= static_cast<unsigned char>(guess[i] ^ secret[i % secret.size()]);
  }
  return difference == 0;
}

}  // namespace

bool Rights::MaySee(const std::string& scene) const {
  return scenes.empty() || std::ranges::count(scenes, scene) > 0;
}

absl::StatusOr<Authenticator> Authenticator::Create(const v1::Config& config) {
  const v1::Auth& auth = config.auth();
  Authenticator result;
  result.needs_certificate_ = !config.tls().client_ca_file().empty();
  result.admin_common_names_.assign(auth.admin_common_names().begin(),
                                    auth.admin_common_names().end());
  if (!result.admin_common_names_.empty() &&
      (!result.needs_certificate_ || auth.tokens_size() > 0)) {
    return absl::InvalidArgumentError(
        "auth.admin_common_names[0]: applies only with tls.client_ca_file and no tokens");
  }

  for (const v1::Token& token : auth.tokens()) {
    const std::string key = absl::StrCat("auth.tokens[", result.tokens_.size(), "]");
    absl::StatusOr<std::string> secret = ReadSecret(token.file());
    RETURN_IF_ERROR(Annotate(secret.status(), key + ".file"));
    if (std::ranges::count(result.tokens_, *secret, &Token::secret) > 0) {
      return absl::InvalidArgumentError(key + ".file: an earlier token has the same secret");
    }
    if (token.admin() && token.scenes_size() > 0) {
      return absl::InvalidArgumentError(
          key + ".admin: an administrator can load any scene, so it cannot be limited to some");
    }
    result.tokens_.push_back(
        {*std::move(secret), {token.admin(), {token.scenes().begin(), token.scenes().end()}}});
  }
  return result;
}

absl::StatusOr<Rights> Authenticator::Check(const Credentials& credentials) const {
  if (!required()) return Rights{.admin = credentials.from_loopback};
  if (needs_certificate_ && !credentials.common_name) {
    return absl::UnauthenticatedError("this daemon needs a client certificate");
  }
  if (tokens_.empty()) {
    return Rights{.admin = std::ranges::count(admin_common_names_, *credentials.common_name) > 0};
  }

  constexpr absl::string_view kScheme = "Bearer ";
  const absl::string_view value = credentials.authorization;
  if (!absl::StartsWithIgnoreCase(value, kScheme)) {
    return absl::UnauthenticatedError(
        "this daemon needs a token, in the metadata 'authorization: Bearer TOKEN'");
  }
  const absl::string_view guess = absl::StripAsciiWhitespace(value.substr(kScheme.size()));
  for (const Token& token : tokens_) {
    if (IsSecret(guess, token.secret)) return token.rights;
  }
  return absl::UnauthenticatedError("the token is not one that this daemon knows");
}

}  // namespace splatd
