#include "client/load/picture_checker.h"

#include <algorithm>
#include <utility>

#include "client/library/assembly.h"

namespace splatd::load {
namespace {

constexpr std::chrono::milliseconds kSamplePeriod(250);

void CheckPicture(v1::Image image, PictureCounts* counts) {
  v1::WatchResponse alone;
  alone.set_width(image.width());
  alone.set_height(image.height());
  alone.mutable_rect()->set_width(image.width());
  alone.mutable_rect()->set_height(image.height());
  *alone.mutable_image() = std::move(image);

  ++counts->checked;
  Image picture;
  if (!client::Assemble(alone, &picture).ok()) {
    ++counts->broken;
  } else if (std::equal(picture.pixels.begin() + 3, picture.pixels.end(), picture.pixels.begin())) {
    ++counts->blank;
  }
}

}  // namespace

void PictureChecker::Offer(v1::Image* image) {
  const auto now = std::chrono::steady_clock::now();
  const std::lock_guard lock(mutex_);
  if (sample_ || now < next_sample_) return;
  next_sample_ = now + kSamplePeriod;
  sample_ = std::move(*image);
  offered_.notify_one();
}

PictureCounts PictureChecker::Finish() {
  {
    const std::lock_guard lock(mutex_);
    finished_ = true;
  }
  offered_.notify_one();
  if (thread_.joinable()) thread_.join();
  return counts_;
}

void PictureChecker::Run() {
  while (true) {
    std::unique_lock lock(mutex_);
    offered_.wait(lock, [this] { return sample_ || finished_; });
    if (!sample_) return;
    v1::Image image = *std::exchange(sample_, std::nullopt);
    lock.unlock();
    CheckPicture(std::move(image), &counts_);
  }
}

}  // namespace splatd::load
