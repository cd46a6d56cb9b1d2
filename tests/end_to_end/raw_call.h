// A call made by hand, as by a stock client or one that misbehaves.

#pragma once

#include <google/protobuf/message_lite.h>

#include <memory>
#include <optional>
#include <string>

#include "client/library/client_options.h"
#include "core/status.h"

namespace splatd {

inline constexpr char kRenderMethod[] = "/splatd.v1.RenderService/Render";
inline constexpr char kSharedMethod[] = "/splatd.v1.RenderService/RenderShared";
inline constexpr char kPickMethod[] = "/splatd.v1.RenderService/Pick";
inline constexpr char kWatchMethod[] = "/splatd.v1.RenderService/Watch";

// It has a connection of its own, with gRPC's default limits. Every function waits, for two
// minutes at most. Destroying it cancels the call.
class RawCall {
 public:
  RawCall(const client::ClientOptions& options, const std::string& method);
  ~RawCall();

  bool Write(const std::string& bytes);
  bool Write(const google::protobuf::MessageLite& message) {
    return Write(message.SerializeAsString());
  }
  void CloseWrites();
  std::optional<std::string> Read();
  // Reads to the end.
  absl::Status Finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The first reply to one request, whatever the kind of method.
absl::StatusOr<std::string> CallOnce(const client::ClientOptions& options,
                                     const std::string& method, const std::string& request = "");

// Whether gRPC's health check says SERVING.
absl::StatusOr<bool> IsServing(const client::ClientOptions& options);

}  // namespace splatd
