#include "core/render/image_pool.h"

#include <utility>

namespace splatd {

class ImagePool::Loan final : public TileImage {
 public:
  Loan(ImagePool& pool, ImageRows all, bool has_encoder)
      : pool_(pool), all_(all), has_encoder_(has_encoder) {}
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;

  ~Loan() override {
    // Once the buffer is back the pool may be destroyed.
    const std::function<void()> on_return = pool_.on_return_;
    {
      const std::lock_guard lock(pool_.mutex_);
      pool_.free_.push_back(all_.image);
      pool_.returned_.notify_all();
    }
    on_return();
  }

  int width() const override { return all_.width; }
  int height() const override { return all_.rows; }
  bool has_encoder() const override { return has_encoder_; }

  absl::StatusOr<std::vector<uint8_t>> ReadRgb() override { return pool_.backend_.ReadImage(all_); }

  absl::StatusOr<std::string> EncodeJpeg(int top, int rows, int quality, bool subsample) override {
    return pool_.backend_.EncodeImage({all_.image, all_.width, top, rows}, quality, subsample);
  }

 private:
  ImagePool& pool_;
  const ImageRows all_;
  const bool has_encoder_;
};

ImagePool::ImagePool(Backend& backend, std::function<void()> on_return)
    : backend_(backend), on_return_(std::move(on_return)) {
  for (int buffer = 0; buffer < kImageBuffers; ++buffer) free_.push_back(buffer);
}

std::optional<int> ImagePool::FindFree() const {
  const std::lock_guard lock(mutex_);
  if (free_.empty()) return std::nullopt;
  return free_.back();
}

std::unique_ptr<TileImage> ImagePool::Lend(int buffer, int width, int height, bool has_encoder) {
  const std::lock_guard lock(mutex_);
  std::erase(free_, buffer);
  return std::make_unique<Loan>(*this, ImageRows{buffer, width, 0, height}, has_encoder);
}

void ImagePool::WaitUntilAllReturned() const {
  std::unique_lock lock(mutex_);
  returned_.wait(lock, [this] { return free_.size() == kImageBuffers; });
}

}  // namespace splatd
