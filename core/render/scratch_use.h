// What frames have lately needed of scratch. In a tight budget the memory plan follows it, and the
// arena has the rest.

#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <utility>

#include "core/render/budgets.h"

namespace splatd {

// A new plan costs a few frames' time. So what is held rises at once and with room to spare, and
// falls only when it has been far too much for a long while.
class ScratchGovernor {
 public:
  using Time = std::chrono::steady_clock::time_point;
  static constexpr std::chrono::seconds kPeriod{60};

  void NoteLive(uint64_t splats) { peak_.live_splats = std::max(peak_.live_splats, splats); }
  void NoteExact() { peak_.exact = true; }

  const ScratchUse& held() const { return held_; }
  // Whether frames have needed more than is held.
  bool is_short() const {
    return peak_.live_splats > held_.live_splats || (peak_.exact && !held_.exact);
  }

  // Returns whether what is held has changed.
  bool Update(Time now) {
    const ScratchUse before = held_;
    const auto roomy = static_cast<uint64_t>(kMargin * peak_.live_splats);
    if (peak_.live_splats > held_.live_splats) held_.live_splats = roomy;
    held_.exact |= peak_.exact;
    if (!period_began_ || now - *period_began_ >= kPeriod) {
      if (kMargin * roomy < held_.live_splats) held_.live_splats = roomy;
      held_.exact = std::exchange(peak_, {}).exact;
      period_began_ = now;
    }
    return held_ != before;
  }

 private:
  static constexpr double kMargin = 1.2;

  ScratchUse held_, peak_;  // The second is of this period.
  std::optional<Time> period_began_;
};

}  // namespace splatd
