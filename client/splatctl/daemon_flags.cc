#include "client/splatctl/daemon_flags.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include <vector>

#include "client/splatctl/output.h"
#include "core/cli/text_file.h"

namespace splatd {

void DaemonFlags::Declare(Flags flags) {
  flags.Text("--server", &options.server, "The daemon")
      .ValueName("HOST:PORT")
      .Environment("SPLATD_SERVER");
  flags.Text("--token-file", &token_file, "Holds a bearer token")
      .ValueName("FILE")
      .Environment("SPLATD_TOKEN_FILE");
  flags.Switch("--tls", &options.tls, "Use TLS; the next four flags imply it");
  flags.Text("--ca-file", &options.ca_file, "Trust this authority, not the system's")
      .ValueName("FILE")
      .Environment("SPLATD_CA_FILE");
  flags.Text("--cert-file", &options.certificate_file, "A client certificate, for mutual TLS")
      .ValueName("FILE");
  flags.Text("--key-file", &options.key_file, "Its private key").ValueName("FILE");
  flags.Text("--server-name", &options.server_name, "The name in the daemon's certificate")
      .ValueName("NAME");
}

absl::StatusOr<client::ClientOptions> DaemonFlags::Resolve() const {
  client::ClientOptions resolved = options;
  if (token_file.empty()) return resolved;
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(token_file));
  resolved.token = std::string(absl::StripAsciiWhitespace(text));
  if (resolved.token.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(token_file.string(), " holds no token"));
  }
  return resolved;
}

absl::StatusOr<client::Client> DaemonFlags::Connect() const {
  ASSIGN_OR_RETURN(client::ClientOptions resolved, Resolve());
  return client::Client::Create(std::move(resolved));
}

absl::StatusOr<v1::Scene> FindScene(const v1::ListScenesResponse& list, const std::string& name) {
  std::vector<std::string> names;
  for (const v1::Scene& scene : list.scenes()) {
    if (scene.name() == name || (name.empty() && list.scenes_size() == 1)) return scene;
    names.push_back(Printable(scene.name()));
  }
  if (names.empty()) return absl::NotFoundError("the daemon has no scenes");
  const std::string choices = absl::StrJoin(names, ", ");
  if (name.empty()) return absl::InvalidArgumentError("give --scene, as one of: " + choices);
  return absl::NotFoundError(
      absl::StrCat("there is no scene '", Printable(name), "'; the daemon has: ", choices));
}

}  // namespace splatd
