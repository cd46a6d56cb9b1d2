#include "core/hierarchy/parallel.h"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/task_arena.h>

#include <atomic>

namespace splatd {
namespace {

class FirstError {
 public:
  bool failed() const { return failed_; }
  void Add(const absl::Status& status) {
    if (!status.ok() && !failed_.exchange(true)) status_ = status;
  }
  // Once the work has ended.
  const absl::Status& status() const { return status_; }

 private:
  std::atomic<bool> failed_ = false;
  absl::Status status_;
};

}  // namespace

int AvailableThreads() { return tbb::this_task_arena::max_concurrency(); }

absl::Status RunOnThreads(int threads, absl::FunctionRef<absl::Status()> work) {
  return tbb::task_arena(threads).execute(work);
}

int WorkerIndex() { return tbb::this_task_arena::current_thread_index(); }

absl::Status ParallelFor(size_t count, absl::FunctionRef<absl::Status(size_t)> work) {
  FirstError error;
  const auto run = [&](size_t index) {
    if (!error.failed()) error.Add(work(index));
  };
  tbb::parallel_for(size_t{0}, count, run, tbb::simple_partitioner());
  return error.status();
}

absl::Status RunPipeline(size_t slots, absl::FunctionRef<absl::StatusOr<bool>(size_t)> produce,
                         std::initializer_list<PipelineStage> stages) {
  constexpr auto kInOrder = tbb::filter_mode::serial_in_order;
  FirstError error;
  size_t produced = 0;
  tbb::filter<void, size_t> chain(kInOrder, [&](tbb::flow_control& control) {
    const size_t slot = produced++ % slots;
    const absl::StatusOr<bool> more = error.failed() ? false : produce(slot);
    error.Add(more.status());
    if (!more.value_or(false)) control.stop();
    return slot;
  });
  for (const PipelineStage& stage : stages) {
    const auto mode =
        stage.order == PipelineStage::kInOrder ? kInOrder : tbb::filter_mode::parallel;
    chain = chain & tbb::filter<size_t, size_t>(mode, [&error, &stage](size_t slot) {
              if (!error.failed()) error.Add(stage.work(slot));
              return slot;
            });
  }
  // Pieces end in order, which is what frees each slot before its next turn.
  tbb::parallel_pipeline(slots, chain & tbb::filter<size_t, void>(kInOrder, [](size_t) {}));
  return error.status();
}

}  // namespace splatd
