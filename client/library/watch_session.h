// A live view that outlasts its calls: if the daemon is lost or full, it tries again by itself.

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "core/image/image.h"
#include "core/status.h"
#include "splatd/v1/render.pb.h"

namespace splatd::client {

class Connection;

// Valid during the callback that it is passed to.
struct Frame {
  uint64_t number = 0;  // Rises across reconnections.
  uint64_t pose_number = 0;
  const Image& picture;  // RGB. Smaller than the view while the daemon saves time or bits.
  const v1::FrameReport& report;
  // Row by row at the picture's size, if WatchOptions.channels asked for them.
  std::span<const float> depth = {}, range = {};
  std::span<const uint32_t> ids = {};
};

// All are optional, and run on the session's own thread. They may call the session, but must not
// destroy it.
struct WatchCallbacks {
  // Each finished frame. Without this, nothing is decoded.
  std::function<void(const Frame&)> on_frame;
  // Each message as it came, but for a frame number that rises across reconnections.
  std::function<void(v1::WatchResponse)> on_message;
  // A call has failed. Unless `retrying`, the session is over.
  std::function<void(const absl::Status&, bool retrying)> on_error;

  // A frame is acknowledged when the callbacks return. Set this if frames are passed on to some
  // final consumer, and call Acknowledge when that has them.
  bool manual_acknowledge = false;

  // The daemon has ended a call that kept it waiting. The next pose or option opens another.
  std::function<void(const absl::Status&)> on_idle;
};

// Thread-safe, and no method waits for the network. Destroying it ends the call, and waits for a
// callback that is running.
class WatchSession {
 public:
  virtual ~WatchSession() = default;

  // Replaces any pose that has not yet been sent. Frames carry `pose_number` back.
  virtual void Move(v1::View view, uint64_t pose_number = 0) = 0;
  virtual void SetOptions(v1::WatchOptions options) = 0;
  virtual void Acknowledge(uint64_t frame_number) = 0;
  // Makes the next frame of video one that a decoder can start from.
  virtual void RequestKeyFrame() {}

 private:
  friend class Client;
  static std::unique_ptr<WatchSession> Open(std::shared_ptr<const Connection> connection,
                                            v1::WatchOptions options, WatchCallbacks callbacks);
};

}  // namespace splatd::client
