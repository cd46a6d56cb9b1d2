#include "client/library/connection.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <sstream>

#include "client/library/percent_encode.h"

namespace splatd::client {
namespace {

absl::StatusOr<std::string> ReadPem(const std::filesystem::path& path) {
  if (path.empty()) return "";
  std::ifstream file(path);
  if (!file) return absl::ErrnoToStatus(errno, path.string());
  std::ostringstream text;
  text << file.rdbuf();
  if (!absl::StrContains(text.str(), "-----BEGIN ")) {
    return absl::InvalidArgumentError(absl::StrCat(path.string(), " is not a PEM file"));
  }
  return text.str();
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> Credentials(
    const ClientOptions& options) {
  if (options.certificate_file.empty() != options.key_file.empty()) {
    return absl::InvalidArgumentError("a client certificate and its key must be given together");
  }
  if (!options.tls && options.ca_file.empty() && options.key_file.empty() &&
      options.server_name.empty()) {
    return grpc::InsecureChannelCredentials();
  }
  grpc::SslCredentialsOptions ssl;
  ASSIGN_OR_RETURN(ssl.pem_root_certs, ReadPem(options.ca_file));
  ASSIGN_OR_RETURN(ssl.pem_cert_chain, ReadPem(options.certificate_file));
  ASSIGN_OR_RETURN(ssl.pem_private_key, ReadPem(options.key_file));
  return grpc::SslCredentials(ssl);
}

grpc::ChannelArguments Arguments(const ClientOptions& options) {
  grpc::ChannelArguments arguments;
  // A socket for each Client, so that one's frames never queue behind another's.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // gRPC would wait up to two minutes before it looked for a restarted daemon.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 500);
  // A converged session is silent, so only pings can tell that its daemon has vanished.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 20'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  if (!options.server_name.empty()) arguments.SetSslTargetNameOverride(options.server_name);
  return arguments;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Connection>> Connection::Open(ClientOptions options) {
  // gRPC aborts the process on any other metadata.
  if (!std::ranges::all_of(options.token, absl::ascii_isprint)) {
    return absl::InvalidArgumentError("the token must be one line of printable ASCII");
  }
  ASSIGN_OR_RETURN(const auto credentials, Credentials(options));
  auto channel = grpc::CreateCustomChannel(options.server, credentials, Arguments(options));
  return std::make_shared<const Connection>(std::move(options), std::move(channel));
}

std::unique_ptr<grpc::ClientContext> Connection::NewCall(const std::string& scene,
                                                         absl::Time deadline) const {
  auto context = std::make_unique<grpc::ClientContext>();
  if (!options_.token.empty()) context->AddMetadata("authorization", "Bearer " + options_.token);
  if (!scene.empty()) context->AddMetadata("splatd-scene", PercentEncode(scene));
  context->set_deadline(absl::ToChronoTime(deadline));
  return context;
}

absl::Status Connection::ToStatus(const grpc::Status& status) const {
  absl::Status result(static_cast<absl::StatusCode>(status.error_code()), status.error_message());
  if (!absl::IsUnavailable(result)) return result;
  return Annotate(result, absl::StrCat("splatd at ", options_.server, " is unavailable"));
}

}  // namespace splatd::client
