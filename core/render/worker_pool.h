// Threads for the work that the render thread must not do.

#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace splatd {

class WorkerPool {
 public:
  explicit WorkerPool(int threads);
  // Runs what was posted, then joins.
  ~WorkerPool();

  // Thread-safe. Work starts in order.
  void Post(std::function<void()> work);
  // Calls `work` with each number below `count`, on the caller's thread and on any that are free,
  // and returns when all are done.
  void ForEach(size_t count, const std::function<void(size_t)>& work);

  int threads() const { return count_; }

 private:
  struct Threads;  // Keeps Asio out of this header.
  std::unique_ptr<Threads> threads_;
  const int count_;
};

}  // namespace splatd
