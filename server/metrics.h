// What the daemon tells Prometheus. docs/operations.md lists the metrics.

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "core/cli/address.h"
#include "server/exact/batch.h"
#include "server/exact/ring.h"
#include "server/live/live_session.h"
#include "splatd/v1/admin.pb.h"

namespace splatd {

// Thread-safe. No label holds text from a client.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  // Serves /metrics, with gauges read from `stats` at each scrape. Returns the port.
  absl::StatusOr<int> Serve(const Address& address, std::function<v1::GetStatsResponse()> stats);

  void OnCallEnded(const char* method, absl::StatusCode code);
  void OnFrame(const EncodedFrame& frame);
  void OnStrip(const EncodedStrip& strip);
  void OnSlot(const FilledSlot& filled);

  uint64_t frames() const;
  uint64_t views() const;

 private:
  struct State;  // Keeps prometheus-cpp out of this header.
  std::unique_ptr<State> state_;
};

}  // namespace splatd
