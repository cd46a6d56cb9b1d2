// Lends the device's image buffers to live frames, from their drawing until they are encoded.

#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "core/render/changed_tiles.h"
#include "core/render/device.h"

namespace splatd {

// Buffers are taken on the render thread, and come back on any.
class ImagePool {
 public:
  ImagePool(Device& device, std::function<void()> on_return);

  // Waits until every buffer is back, and then has this many. See MemoryPlan::band_pixels.
  void Reset(int buffers, uint32_t band_pixels = UINT32_MAX);

  bool has_free() const;
  // If not, `on_return` is called for the next that comes back.
  bool AllFree();
  // has_free() must hold. The buffer is the caller's until it is given back or wrapped.
  int Take();
  void GiveBack(int buffer);
  // Destroying the result gives the buffer back.
  std::unique_ptr<TileImage> Wrap(int buffer, int width, int height);

 private:
  class Loan;

  Device& device_;
  const std::function<void()> on_return_;
  mutable std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<int> free_;
  size_t buffers_ = 0;
  uint32_t band_pixels_ = UINT32_MAX;
  bool all_awaited_ = false;
};

}  // namespace splatd
