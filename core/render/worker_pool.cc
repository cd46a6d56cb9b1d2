#include "core/render/worker_pool.h"

#include <atomic>
#include <thread>
#include <utility>  // Before Asio, which needs it and does not say so.

// Its queue's mutex already orders memory, and ThreadSanitizer cannot follow fences.
#define BOOST_ASIO_DISABLE_FENCED_BLOCK
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>

namespace splatd {

struct WorkerPool::Threads : boost::asio::thread_pool {
  using thread_pool::thread_pool;
};

WorkerPool::WorkerPool(int threads)
    : threads_(std::make_unique<Threads>(threads)), count_(threads) {}

WorkerPool::~WorkerPool() { threads_->join(); }

void WorkerPool::Post(std::function<void()> work) {
  boost::asio::post(threads_->get_executor(), std::move(work));
}

void WorkerPool::ForEach(size_t count, const std::function<void(size_t)>& work) {
  struct Progress {
    std::atomic<size_t> taken = 0, done = 0;
  };
  // A thread that wakes late finds nothing left to take, and so never touches `work`.
  const auto progress = std::make_shared<Progress>();
  const auto help = [progress, count, &work] {
    for (size_t i = progress->taken++; i < count; i = progress->taken++) {
      work(i);
      ++progress->done;
    }
  };
  for (size_t i = 1; i < count && std::cmp_less_equal(i, count_); ++i) Post(help);
  help();
  while (progress->done < count) std::this_thread::yield();
}

}  // namespace splatd
