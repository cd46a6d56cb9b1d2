// Turns one page's WebSocket messages into calls to the daemon.
//
// A message is a word, a space, and a message of render.proto as JSON. Those to the page go on with
// a newline and the bytes of an image, if there is one.
//
//   From the page           To the page
//   hello TOKEN             scenes ListScenesResponse. It must come first, and may come again.
//   watch WatchRequest      frame WatchResponse, and its image. Options start a new session.
//   pick PickRequest        pick PickResponse
//   render RenderRequest    render ViewReport, and the one view as a PNG
//   (any)                   error {call, code, message, retrying}

#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "client/library/client.h"

namespace splatd::viewer {

// Belongs to one thread, which it never makes wait for the daemon.
class Bridge {
 public:
  // Called on any thread, even after the bridge is gone.
  using Send = std::function<void(std::string message)>;
  // Runs a task that may wait, on some other thread.
  using Spawn = std::function<void(std::function<void()>)>;

  Bridge(client::ClientOptions daemon, Send send, Spawn spawn);

  void Receive(const std::string& message);

 private:
  using Call = std::function<absl::StatusOr<std::string>(const client::Client&)>;

  absl::Status Dispatch(const std::string& word, const std::string& argument);
  absl::Status Hello(const std::string& token);
  absl::Status Watch(const std::string& json);
  absl::Status Pick(const std::string& json);
  absl::Status Render(const std::string& json);
  // Sends the page what `call` returns.
  absl::Status Start(const std::string& word, Call call);

  const client::ClientOptions daemon_;
  const Send send_;
  const Spawn spawn_;
  const std::shared_ptr<std::atomic<int>> calls_under_way_ = std::make_shared<std::atomic<int>>();
  std::string token_;
  std::optional<client::Client> client_;
  std::unique_ptr<client::WatchSession> session_;
};

}  // namespace splatd::viewer
