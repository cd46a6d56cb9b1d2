// Reading what a finished job left in its mailbox.

#pragma once

#include <vector>

#include "cuda/frame.h"

namespace splatd::cuda {

PassTimes TimesIn(const Mailbox& mailbox);
Feedback FeedbackIn(const Mailbox& mailbox);
std::vector<TileRun> TileRunsIn(const Mailbox& mailbox);

}  // namespace splatd::cuda
