// The parts of a running daemon that every call uses.

#pragma once

#include <memory>
#include <utility>

#include "server/control.h"
#include "server/exact/result_budget.h"
#include "server/exact/ring_socket.h"
#include "server/live/admission.h"
#include "server/log.h"
#include "server/metrics.h"
#include "server/open_calls.h"
#include "server/scene_paths.h"
#include "server/scheduler/scene_catalog.h"
#include "server/scheduler/scheduler.h"

namespace splatd {

// Each part is thread-safe, and uses only those above it.
struct Serving {
  Serving(std::unique_ptr<Scheduler> running, ConfigSource source, Settings settings)
      : remote(RemoteOptionsFor(settings)),
        scheduler(std::move(running)),
        catalog(*scheduler),
        library(catalog, [](const std::string& message) { Log(LogLevel::kWarning, message); }),
        control(std::move(source), std::move(settings), *scheduler, catalog, library, remote) {}
  // Their threads use the rest.
  ~Serving() {
    StopReading();
    scheduler->Stop();
  }

  // Ends whatever waits for a server or for the library.
  void StopReading() {
    remote.Stop();
    library.Stop();
  }

  const Time started = Clock::now();
  ResultBudget results;
  RemoteStore remote;
  const std::unique_ptr<Scheduler> scheduler;
  SceneCatalog catalog;
  Library library;
  Control control;
  PixelAdmission admission;
  OpenCalls calls;
  Metrics metrics;
  std::unique_ptr<RingSocket> ring_socket;  // Set before any call comes, if memory is shared.
};

}  // namespace splatd
