#include "core/render/image_pool.h"

#include <numeric>
#include <utility>

namespace splatd {

class ImagePool::Loan final : public TileImage {
 public:
  Loan(ImagePool& pool, ImageRows all) : pool_(pool), all_(all), encoder_(pool.device_.encoder()) {
    if (encoder_ != nullptr && !encoder_->ready()) encoder_ = nullptr;
  }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() override { pool_.GiveBack(all_.image); }

  int width() const override { return all_.width; }
  int height() const override { return all_.rows; }
  bool has_encoder() const override { return encoder_ != nullptr; }
  int encoder_rows() const override {
    const uint32_t rows = pool_.band_pixels_ / all_.width;
    return std::cmp_less(rows, all_.rows) ? rows / kTileSize * kTileSize : all_.rows;
  }

  absl::StatusOr<std::vector<uint8_t>> ReadRgb() override { return pool_.device_.ReadImage(all_); }

  absl::StatusOr<std::string> EncodeJpeg(int top, int rows, int quality, bool subsample) override {
    return encoder_->Encode({all_.image, all_.width, top, rows}, quality, subsample);
  }

 private:
  ImagePool& pool_;
  const ImageRows all_;
  JpegEncoder* encoder_;
};

ImagePool::ImagePool(Device& device, std::function<void()> on_return)
    : device_(device), on_return_(std::move(on_return)) {}

void ImagePool::Reset(int buffers, uint32_t band_pixels) {
  std::unique_lock lock(mutex_);
  returned_.wait(lock, [this] { return free_.size() == buffers_; });
  band_pixels_ = band_pixels;
  free_.resize(buffers_ = buffers);
  std::iota(free_.begin(), free_.end(), 0);
}

bool ImagePool::has_free() const {
  const std::lock_guard lock(mutex_);
  return !free_.empty();
}

bool ImagePool::AllFree() {
  const std::lock_guard lock(mutex_);
  all_awaited_ = free_.size() < buffers_;
  return !all_awaited_;
}

int ImagePool::Take() {
  const std::lock_guard lock(mutex_);
  const int buffer = free_.back();
  free_.pop_back();
  return buffer;
}

void ImagePool::GiveBack(int buffer) {
  // A copy, because the pool may be destroyed as soon as the buffer is back.
  const std::function<void()> on_return = on_return_;
  std::unique_lock lock(mutex_);
  const bool awaited = free_.empty() || std::exchange(all_awaited_, false);
  free_.push_back(buffer);
  returned_.notify_all();
  lock.unlock();
  if (awaited) on_return();
}

std::unique_ptr<TileImage> ImagePool::Wrap(int buffer, int width, int height) {
  return std::make_unique<Loan>(*this, ImageRows{buffer, width, 0, height});
}

}  // namespace splatd
