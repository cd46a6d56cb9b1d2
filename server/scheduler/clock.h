// The clock that the daemon schedules by.

#pragma once

#include <chrono>

namespace splatd {

using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;

inline constexpr Time kAtOnce = {};
inline constexpr Time kNever = Time::max();

inline double Seconds(Clock::duration span) { return std::chrono::duration<double>(span).count(); }
inline double Milliseconds(Clock::duration span) { return 1e3 * Seconds(span); }
inline Clock::duration FromSeconds(double seconds) {
  return std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

}  // namespace splatd
