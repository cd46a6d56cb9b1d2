// The calls that are under way.

#pragma once

#include <array>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "core/status.h"
#include "server/config/settings.h"
#include "server/scheduler/clock.h"

namespace splatd {

enum class CallKind {
  kSession,  // Watch.
  kBatch,    // Render, Pick, Gradient and Locate.
  kRing,     // RenderShared. It counts as a batch, but like a session it has no end of its own.
};
inline constexpr std::array kCallKinds = {CallKind::kSession, CallKind::kBatch, CallKind::kRing};

// Thread-safe, and no function waits for the render thread.
class OpenCall {
 public:
  virtual ~OpenCall() = default;

  // Only the first status counts. It reaches the client after the message now being written.
  virtual void End(const absl::Status& status) = 0;
  // Ends it if it has been waiting for its client since before `deadline`.
  virtual void EndIfIdle(Time deadline, const absl::Status& status) = 0;
  // Ends it if `settings` would not let its caller make it.
  virtual void EndIfBarred(const Settings& settings) = 0;
};

// Thread-safe.
class OpenCalls {
 public:
  // ResourceExhausted if `limit` calls that count as its kind are open, or what Refuse was given.
  absl::Status Add(CallKind kind, uint32_t limit, std::shared_ptr<OpenCall> call);
  void Remove(OpenCall* call);
  uint32_t Count(CallKind kind) const;

  // No call is added from now on.
  void Refuse(const absl::Status& status);
  void EndAll(CallKind kind, const absl::Status& status);
  void EndIdle(CallKind kind, Time deadline, const absl::Status& status);
  void EndBarred(const Settings& settings);
  // Returns whether there are none left.
  bool WaitUntilEmpty(Time deadline) const;

 private:
  using Calls = std::map<OpenCall*, std::shared_ptr<OpenCall>>;

  // A copy, because a call removes itself as it ends.
  Calls Copy(CallKind kind) const;

  mutable std::mutex mutex_;
  mutable std::condition_variable removed_;
  std::array<Calls, kCallKinds.size()> calls_;
  absl::Status refusal_;
};

}  // namespace splatd
