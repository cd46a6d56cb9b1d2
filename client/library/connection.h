// The gRPC channel behind a Client. Not part of the library's interface.

#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include <memory>
#include <string>
#include <utility>

#include "client/library/client_options.h"
#include "core/status.h"

namespace splatd::client {

// Thread-safe.
class Connection {
 public:
  static absl::StatusOr<std::shared_ptr<const Connection>> Open(ClientOptions options);

  Connection(ClientOptions options, std::shared_ptr<grpc::Channel> channel)
      : options_(std::move(options)), channel_(std::move(channel)) {}

  const ClientOptions& options() const { return options_; }
  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }

  // With the token, and with the scene's name for a proxy to route on.
  std::unique_ptr<grpc::ClientContext> NewCall(const std::string& scene,
                                               absl::Time deadline = absl::InfiniteFuture()) const;
  absl::Status ToStatus(const grpc::Status& status) const;

 private:
  const ClientOptions options_;
  const std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace splatd::client
