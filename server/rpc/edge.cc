#include "server/rpc/edge.h"

#include <grpc/grpc_security_constants.h>
#include <grpcpp/security/auth_context.h>

#include <string>

#include "server/log.h"

namespace splatd {
namespace {

// A status travels in metadata, of which clients take 8 KiB, after escaping that can triple it.
constexpr size_t kMaxStatusBytes = 2000;

}  // namespace

Credentials CredentialsOf(const grpc::ServerContextBase& context) {
  Credentials credentials;
  const std::string peer = context.peer();
  credentials.from_loopback = peer.starts_with("ipv4:127.") || peer.starts_with("ipv6:%5B::1%5D:");
  const auto& metadata = context.client_metadata();
  if (const auto found = metadata.find("authorization"); found != metadata.end()) {
    credentials.authorization.assign(found->second.data(), found->second.size());
  }
  // The handshake has already refused a certificate that the authority did not sign.
  if (const auto tls = context.auth_context();
      tls != nullptr && !tls->FindPropertyValues(GRPC_X509_PEM_CERT_PROPERTY_NAME).empty()) {
    const std::vector<grpc::string_ref> names = tls->FindPropertyValues(GRPC_X509_CN_PROPERTY_NAME);
    credentials.common_name = names.empty() ? "" : std::string(names[0].data(), names[0].size());
  }
  return credentials;
}

absl::StatusOr<Rights> Authenticate(const grpc::ServerContextBase& context,
                                    const Settings& settings) {
  return settings.authenticator.Check(CredentialsOf(context));
}

grpc::Status Conclude(Serving& serving, const char* method, const absl::Status& status) {
  serving.metrics.OnCallEnded(method, status.code());
  const std::string message(status.message().substr(0, kMaxStatusBytes));
  // A client's own mistakes are for the client to hear of, or it could fill the log.
  const bool our_fault = absl::IsDataLoss(status) || absl::IsInternal(status);
  if (!status.ok()) {
    Log(our_fault ? LogLevel::kError : LogLevel::kDebug, method, " ended with ",
        absl::StatusCodeToString(status.code()), ": ", message);
  }
  return {static_cast<grpc::StatusCode>(status.code()), message};
}

}  // namespace splatd
