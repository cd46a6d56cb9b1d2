#include "core/cli/progress_bar.h"

#include <absl/strings/str_format.h>
#include <absl/time/clock.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace splatd {
namespace {

constexpr int kBarColumns = 20;
constexpr absl::Duration kRedrawPeriod = absl::Milliseconds(100);
constexpr absl::Duration kLeastTimeForEstimate = absl::Seconds(1);

}  // namespace

std::string FormatProgress(const std::string& stage, uint64_t done, uint64_t total,
                           absl::Duration elapsed) {
  if (total == 0) return done == 0 ? stage : absl::StrFormat("%s %d", stage, done);
  const double share = static_cast<double>(std::min(done, total)) / total;
  std::string bar(static_cast<size_t>(share * kBarColumns), '=');
  if (share < 1) bar += '>';
  std::string line =
      absl::StrFormat("%s [%-*s] %3d%%", stage, kBarColumns, bar, static_cast<int>(share * 100));
  if (share > 0 && share < 1 && elapsed >= kLeastTimeForEstimate) {
    const absl::Duration left = absl::Ceil(elapsed * ((1 - share) / share), absl::Seconds(1));
    absl::StrAppendFormat(&line, "  %s left", absl::FormatDuration(left));
  }
  return line;
}

ProgressBar::ProgressBar() : terminal_(isatty(STDERR_FILENO) != 0) {}

void ProgressBar::Update(const std::string& stage, uint64_t done, uint64_t total) {
  if (!terminal_) return;
  const std::lock_guard lock(mutex_);
  const absl::Time now = absl::Now();
  if (stage != stage_) {
    stage_ = stage;
    started_ = now;
  } else if (now - drawn_ < kRedrawPeriod) {
    return;
  }
  drawn_ = now;
  absl::FPrintF(stderr, "\r%s\033[K", FormatProgress(stage, done, total, now - started_));
}

void ProgressBar::Clear() {
  const std::lock_guard lock(mutex_);
  if (drawn_ == absl::InfinitePast()) return;
  drawn_ = absl::InfinitePast();
  std::fputs("\r\033[K", stderr);
}

}  // namespace splatd
