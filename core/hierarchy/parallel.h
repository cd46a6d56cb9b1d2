// The builder's two shapes of parallel work, on oneTBB. Both stop at the first error.

#pragma once

#include <absl/functional/function_ref.h>

#include <cstddef>
#include <initializer_list>

#include "core/status.h"

namespace splatd {

// The cores that this process may use.
int AvailableThreads();

// Runs `work`, and the parallel work that it starts, on at most `threads` threads.
absl::Status RunOnThreads(int threads, absl::FunctionRef<absl::Status()> work);

// Below the `threads` of RunOnThreads, and no other running thread's.
int WorkerIndex();

absl::Status ParallelFor(size_t count, absl::FunctionRef<absl::Status(size_t index)> work);

struct PipelineStage {
  enum Order { kParallel, kInOrder };

  Order order;
  absl::FunctionRef<absl::Status(size_t slot)> work;
};

// Passes pieces of work through `stages` until `produce` returns false. Each piece has one of
// `slots` slots to itself from start to end, so that buffers can be reused.
absl::Status RunPipeline(size_t slots, absl::FunctionRef<absl::StatusOr<bool>(size_t slot)> produce,
                         std::initializer_list<PipelineStage> stages);

}  // namespace splatd
