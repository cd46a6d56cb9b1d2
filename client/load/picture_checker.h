// Proof that what arrives is pictures, at little cost to the measurement.

#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <thread>

#include "splatd/v1/render.pb.h"

namespace splatd::load {

struct PictureCounts {
  uint64_t checked = 0;
  uint64_t broken = 0;  // They did not decode to their stated size.
  uint64_t blank = 0;   // They were all one colour.
};

// Decodes a few images a second on a thread of its own. Thread-safe.
class PictureChecker {
 public:
  PictureChecker() : thread_(&PictureChecker::Run, this) {}
  ~PictureChecker() { Finish(); }

  // Takes an RGB image if a sample is due. Never waits for the decoder.
  void Offer(v1::Image* image);
  PictureCounts Finish();

 private:
  void Run();

  std::mutex mutex_;
  std::condition_variable offered_;
  std::optional<v1::Image> sample_;
  std::chrono::steady_clock::time_point next_sample_;
  bool finished_ = false;
  PictureCounts counts_;  // Belongs to the thread.
  std::thread thread_;
};

}  // namespace splatd::load
