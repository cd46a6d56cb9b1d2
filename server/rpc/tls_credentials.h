// TLS that follows the settings, so that a reload renews certificates.

#pragma once

#include <grpcpp/security/server_credentials.h>

#include <memory>

#include "server/control.h"

namespace splatd {

// Each new connection gets the files that `control`'s settings have then, which must have some. A
// client's certificate is verified if shown, and required call by call, so health needs none. The
// result must outlive the server.
std::shared_ptr<grpc::ServerCredentials> MakeTlsCredentials(const Control& control);

}  // namespace splatd
