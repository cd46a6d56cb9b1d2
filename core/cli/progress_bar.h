// One line of progress on standard error.

#pragma once

#include <absl/time/time.h>

#include <cstdint>
#include <mutex>
#include <string>

namespace splatd {

// Draws nothing unless standard error is a terminal, and erases itself at the end. Thread-safe.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { Clear(); }

  // Cheap enough to call often. A new `stage` restarts the estimate of the time left. Where `total`
  // is 0, for unknown, the count is shown instead of a bar.
  void Update(const std::string& stage, uint64_t done, uint64_t total);

  // Makes room for other output, until the next Update.
  void Clear();

 private:
  const bool terminal_;
  std::mutex mutex_;
  std::string stage_;
  absl::Time started_;
  absl::Time drawn_ = absl::InfinitePast();
};

// Such as "reading [========>           ]  40%  1m30s left".
std::string FormatProgress(const std::string& stage, uint64_t done, uint64_t total,
                           absl::Duration elapsed);

}  // namespace splatd
