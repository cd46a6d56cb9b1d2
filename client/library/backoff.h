// When, and how soon, a failed call is made again.

#pragma once

#include <absl/random/random.h>
#include <absl/status/status.h>
#include <absl/time/time.h>

#include <algorithm>

namespace splatd::client {

// The daemon is full or going away. A proxy that loses its daemon in mid-call resets the stream,
// which gRPC reports as one of the last three.
inline bool IsTransient(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsResourceExhausted(status) ||
         absl::IsInternal(status) || absl::IsCancelled(status) || absl::IsUnknown(status);
}

// Growing pauses, with jitter so that the clients of a lost daemon do not all come back at once.
class Backoff {
 public:
  absl::Duration Next() {
    const absl::Duration pause = ceiling_ * absl::Uniform(random_, 0.25, 1.0);
    ceiling_ = std::min(2 * ceiling_, kLongest);
    return pause;
  }
  void Reset() { ceiling_ = kFirst; }

 private:
  static constexpr absl::Duration kFirst = absl::Milliseconds(100);
  static constexpr absl::Duration kLongest = absl::Seconds(1);

  absl::Duration ceiling_ = kFirst;
  absl::InsecureBitGen random_;
};

}  // namespace splatd::client
