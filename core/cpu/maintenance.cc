// The compress, compact, reorder and request passes.

#include <tbb/parallel_for_each.h>

#include <algorithm>
#include <cstring>

#include "core/cpu/passes.h"
#include "core/math/compress.h"

namespace splatd::cpu {

void Compress(const std::vector<Upload>& uploads, std::byte* arena) {
  tbb::parallel_for_each(uploads, [arena](const Upload& upload) {
    const Destination& place = upload.destination;
    CompressPage(upload.bytes->data(), place.stored, place.shape, place.resident, place.child_slots,
                 arena + place.offset);
  });
}

void MovePages(const std::vector<Move>& moves, std::byte* arena) {
  for (const Move& move : moves) std::memcpy(arena + move.to, arena + move.from, move.bytes);
}

void WriteSlots(std::span<const SlotWrite> writes, uint32_t epoch, const Table& table) {
  for (const SlotWrite& write : writes) {
    table.slots[write.slot] = write.value;
    if (write.fresh) table.heat[write.slot] = {.epoch = epoch};
  }
}

Feedback Request(const Table& table, const Task& task, const float* opaque_depths) {
  const RequestParams& request = *task.request;
  const DrawnFrame frame = {task.draws.data(), task.atlas, opaque_depths};
  Feedback feedback;
  for (uint32_t i = 0; i < table.slots.size(); ++i) {
    const Slot& slot = table.slots[i];
    Appraisal page = Appraise(slot, request, frame);
    for (const DrawParams& object : task.objects) {
      page.Add(Appraise(slot, request, {&object, task.atlas, opaque_depths, true}));
    }
    if (page.worth() != 0) table.heat[i].Use(task.epoch, page.worth());
    const SlotScores scores = ScoreSlot(slot, page, table.heat[i], task.epoch, request.arena_units);
    for (int list = 0; list < kShortlists; ++list) {
      if (scores.on[list] != 0) feedback.lists[list].push_back({i, scores.on[list]});
    }
    if (page.error > 0) ++(slot.is(Slot::kFailed) ? feedback.failed : feedback.missing);
    feedback.worst_error = std::max(feedback.worst_error, page.error);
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
