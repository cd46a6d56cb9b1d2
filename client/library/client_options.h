// Where a daemon is, and who is calling.

#pragma once

#include <absl/time/time.h>

#include <filesystem>
#include <string>

namespace splatd::client {

struct ClientOptions {
  std::string server = "127.0.0.1:50051";  // HOST:PORT, or any other gRPC target.
  std::string token;                       // Sent with every call as a bearer token.

  // TLS is used if `tls` or any of the four after it is set. The files are PEM.
  bool tls = false;
  std::filesystem::path ca_file;                     // The system's authorities if empty.
  std::filesystem::path certificate_file, key_file;  // For mutual TLS.
  std::string server_name;  // The name in the daemon's certificate, if not the host in `server`.

  // For how long ListScenes, Render and Pick try again while the daemon is full or out of reach.
  absl::Duration retry_for = absl::Seconds(3);
};

}  // namespace splatd::client
