#include "cuda/results.h"

namespace splatd::cuda {

// Each pass that ran lasted until the next one started.
PassTimes TimesIn(const Mailbox& mailbox) {
  const Progress::Step& step = mailbox.progress->step;
  PassTimes times;
  uint64_t end = step.finished_ns;
  for (const Pass pass : {Pass::kRequest, Pass::kTiles, Pass::kBlend, Pass::kBin, Pass::kSort,
                          Pass::kProject, Pass::kSelect}) {
    const uint64_t start = step.started_ns[static_cast<int>(pass)];
    if (start == 0 || start > end) continue;
    times[pass] = 1e-6 * static_cast<double>(end - start);
    end = start;
  }
  return times;
}

Feedback FeedbackIn(const Mailbox& mailbox) {
  const Progress::Step& step = mailbox.progress->step;
  Feedback feedback = {.missing = step.missing,
                       .worst_error = BitCast<float>(step.worst_error_bits)};
  for (int list = 0; list < kShortlists; ++list) {
    const Candidate* const best = mailbox.shortlists->entries[list];
    feedback.lists[list].assign(best, best + mailbox.shortlists->lengths[list]);
  }
  return feedback;
}

std::vector<TileRun> TileRunsIn(const Mailbox& mailbox) {
  std::vector<TileRun> runs(mailbox.progress->step.tile_runs);
  for (size_t i = 0; i < runs.size(); ++i) {
    runs[i] = {mailbox.run_firsts[i], mailbox.run_ends[i] - mailbox.run_firsts[i]};
  }
  return runs;
}

}  // namespace splatd::cuda
