// The compress, compact, reorder and request passes.

#include <tbb/parallel_for_each.h>

#include <algorithm>
#include <cstring>

#include "core/cpu/passes.h"
#include "core/math/compress.h"

namespace splatd::cpu {

void Compress(const std::vector<Upload>& uploads, std::byte* arena) {
  tbb::parallel_for_each(uploads, [arena](const Upload& upload) {
    const Placement& place = upload.placement;
    CompressPage(StoredPage(upload.bytes->data(), place.stored), place.child_slots, place.resident,
                 arena + place.offset, 0, 1);
  });
}

void MovePages(const std::vector<Move>& moves, std::byte* arena) {
  for (const Move& move : moves) std::memcpy(arena + move.to, arena + move.from, move.bytes);
}

Feedback Request(const Table& table, const RequestParams& request, const DrawParams& draw,
                 const float* opaque_depths) {
  Feedback feedback;
  for (uint32_t i = 0; i < table.slots.size(); ++i) {
    const SlotScores scores =
        ScoreSlot(table.slots[i], table.heat[i], request, draw, opaque_depths);
    for (int list = 0; list < kShortlists; ++list) {
      if (scores.on[list] != 0) feedback.lists[list].push_back({i, scores.on[list]});
    }
    feedback.missing += scores.error > 0 && !table.slots[i].is(Slot::kFailed) ? 1 : 0;
    feedback.worst_error = std::max(feedback.worst_error, scores.error);
  }
  for (int list = 0; list < kShortlists; ++list) {
    std::vector<Candidate>& all = feedback.lists[list];
    const size_t best = std::min<size_t>(all.size(), ShortlistLength(static_cast<Shortlist>(list)));
    std::partial_sort(all.begin(), all.begin() + best, all.end());
    all.resize(best);
  }
  return feedback;
}

}  // namespace splatd::cpu
