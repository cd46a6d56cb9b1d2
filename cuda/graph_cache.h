// The graphs of a lane: one for each of the few shapes of task that it has run lately.

#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "cuda/runtime.h"

namespace splatd::cuda {

// The driver keeps memory for each graph, so there is room for only this many.
inline constexpr size_t kGraphsPerLane = 8;

template <typename Shape>
class GraphCache {
 public:
  // Runs what `enqueue` puts on `stream`, as a graph if there is one or room for one.
  absl::Status Run(const Shape& shape, cudaStream_t stream, const std::function<void()>& enqueue) {
    ++runs_;
    auto entry = std::ranges::find(entries_, shape, &Entry::shape);
    if (entry == entries_.end()) {
      if (entries_.size() == kGraphsPerLane && !DropIdleGraph()) {
        enqueue();
        return Check(cudaGetLastError(), "drawing");
      }
      ASSIGN_OR_RETURN(Graph graph, Capture(stream, enqueue));
      entry = entries_.insert(entries_.end(), {shape, std::move(graph)});
    }
    entry->last_run = runs_;
    return Check(cudaGraphLaunch(entry->graph.get(), stream), "drawing");
  }

 private:
  // Recording costs as much as a frame, so shapes that take turns must not displace each other.
  static constexpr uint64_t kIdleRuns = 256;

  struct Entry {
    Shape shape;
    Graph graph;
    uint64_t last_run = 0;
  };

  bool DropIdleGraph() {
    const auto oldest = std::ranges::min_element(entries_, {}, &Entry::last_run);
    if (runs_ - oldest->last_run < kIdleRuns) return false;
    entries_.erase(oldest);
    return true;
  }

  std::vector<Entry> entries_;
  uint64_t runs_ = 0;
};

}  // namespace splatd::cuda
