// Lends the back end's image buffers to frames on their way to a client.

#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "core/render/backend.h"

namespace splatd {

// Thread-safe.
class ImagePool {
 public:
  ImagePool(Backend& backend, std::function<void()> on_return);

  // A buffer that is not lent. Only the render thread lends, so it stays free until it does.
  std::optional<int> FindFree() const;
  std::unique_ptr<TileImage> Lend(int buffer, int width, int height, bool has_encoder);
  void WaitUntilAllReturned() const;

 private:
  class Loan;

  Backend& backend_;
  const std::function<void()> on_return_;
  mutable std::mutex mutex_;
  mutable std::condition_variable returned_;
  std::vector<int> free_;
};

}  // namespace splatd
