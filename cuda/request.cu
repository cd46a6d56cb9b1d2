// The request pass: every slot is scored, and a top-k selection sends the host only the best of
// each shortlist. Scores have 12 bits, so one histogram finds the k-th best.

#include "core/render/request.h"
#include "cuda/block_scan.cuh"

namespace splatd::cuda {
namespace {

constexpr uint32_t kScoreThreads = 128, kTopThreads = 1024;
constexpr uint32_t kLongestList = ShortlistLength(Shortlist::kWanted);

__device__ bool Due(const LaneMemory& lane) { return !lane.task->request.has_view || lane.drawn(); }

__device__ void NoteError(const LaneMemory& lane, float error) {
  atomicMax(&lane.counters->task.worst_error_bits, BitCast<uint32_t>(error));
}

// What the objects make of each page, for ScoreKernel to add to what the scene does.
__global__ void AppraiseObjectsKernel(Table table, LaneMemory lane) {
  Enter(lane.start_of(Pass::kRequest));
  if (!Due(lane)) return;
  const TaskParams& task = *lane.task;
  ForSlotsAndDraws(task, task.views, [&](uint32_t index, uint32_t first, uint32_t end) {
    const Slot slot = table.slots[index];
    Appraisal page;
    for (uint32_t draw = first; draw < end; ++draw) {
      page.Add(
          Appraise(slot, task.request, {&lane.draws[draw], task.atlas, lane.opaque_depths, true}));
    }
    if (page.worth() != 0) UseAtomically(table.heat[index], task.epoch, page.worth());
    if (page.wanted != 0) atomicMax(&table.wanted[index], page.wanted);
    if (page.error > 0) NoteError(lane, page.error);
  });
}

__global__ void ScoreKernel(Table table, LaneMemory lane, bool objects) {
  Enter(objects ? nullptr : lane.start_of(Pass::kRequest));
  if (!Due(lane)) return;
  const TaskParams& task = *lane.task;
  for (uint32_t i = GridThread(); i < RoundUp(task.slots, kScoreGroup); i += GridThreads()) {
    SlotScores scores;
    if (i < task.slots) {
      const Slot slot = table.slots[i];
      Heat heat = table.heat[i];
      Appraisal page = Appraise(slot, task.request, {lane.draws, task.atlas, lane.opaque_depths});
      if (page.worth() != 0) heat = UseAtomically(table.heat[i], task.epoch, page.worth());
      if (objects) page.wanted = Max(page.wanted, atomicExch(&table.wanted[i], 0));
      scores = ScoreSlot(slot, page, heat, task.epoch, task.request.arena_units);
      if (page.error > 0) NoteError(lane, page.error);
      if (page.wanted >= kNeededWorth) {
        Counters::OfTask& counts = lane.counters->task;
        atomicAdd(slot.is(Slot::kFailed) ? &counts.failed : &counts.missing, 1);
      }
    }
    SPLATD_UNROLL
    for (int list = 0; list < kShortlists; ++list) {
      table.scores[list * table.score_stride + i] = scores.on[list];
    }
  }
}

// Visits this thread's share of the slots that have a score. Shares follow each other in order.
template <typename Visit>
__device__ void ForEachScore(const uint16_t* scores, uint32_t slots, Visit visit) {
  const uint32_t groups = DivideUp(slots, kScoreGroup), each = DivideUp(groups, kTopThreads);
  for (uint32_t group = threadIdx.x * each; group < Min(groups, (threadIdx.x + 1) * each);
       ++group) {
    const Word word = reinterpret_cast<const Word*>(scores)[group];
    const uint32_t parts[] = {word.x, word.y, word.z, word.w};
    if ((word.x | word.y | word.z | word.w) == 0) continue;
    SPLATD_UNROLL
    for (uint32_t i = 0; i < kScoreGroup; ++i) {
      const uint32_t score = parts[i / 2] >> i % 2 * 16 & 0xffff;
      if (score != 0) visit(Candidate{group * kScoreGroup + i, score});
    }
  }
}

// A block for each shortlist.
__global__ void __launch_bounds__(kTopThreads) TopKernel(Table table, LaneMemory lane) {
  constexpr uint32_t kEach = kWorthLimit / kTopThreads;
  __shared__ BlockSum sum;
  __shared__ uint32_t counts[kWorthLimit];  // And then where the next of each score goes.
  __shared__ Candidate best[kLongestList], sorted[kLongestList];
  __shared__ uint32_t last_score;
  for (uint32_t i = threadIdx.x; i < kWorthLimit; i += kTopThreads) counts[i] = 0;
  if (threadIdx.x == 0) last_score = 0;
  Enter();
  if (!Due(lane)) return;
  const uint32_t list = blockIdx.x, slots = lane.task->slots;
  const uint32_t most = ShortlistLength(static_cast<Shortlist>(list));
  const uint16_t* const scores = table.scores + list * table.score_stride;
  __syncthreads();
  ForEachScore(scores, slots, [&](Candidate c) { atomicAdd(&counts[c.score], 1); });
  __syncthreads();

  // From the best score down, to the one at which the list fills.
  const uint32_t top = kWorthLimit - 1 - threadIdx.x * kEach;
  uint32_t own_count = 0;
  for (uint32_t k = 0; k < kEach; ++k) own_count += counts[top - k];
  auto [better, all] = sum.Of(own_count);
  for (uint32_t k = 0; k < kEach; ++k) {
    const uint32_t count = counts[top - k];
    counts[top - k] = better;
    if (better < most && better + count >= most) last_score = top - k;
    better += count;
  }
  const uint32_t length = Min(all, most);
  if (threadIdx.x == 0) lane.mailbox.shortlists->lengths[list] = length;
  if (length == 0) return;
  __syncthreads();

  // Of those with the last score, the first slots get in.
  uint32_t ties = 0;
  ForEachScore(scores, slots, [&](Candidate c) {
    if (c.score > last_score) best[atomicAdd(&counts[c.score], 1)] = c;
    ties += c.score == last_score ? 1 : 0;
  });
  uint32_t place = sum.Of(ties).before;
  place += counts[last_score];
  if (ties > 0 && place < most) {
    ForEachScore(scores, slots, [&](Candidate c) {
      if (c.score == last_score && place < most) best[place++] = c;
    });
  }
  __syncthreads();

  // The other ties were placed in any order.
  if (threadIdx.x < length) {
    const Candidate own = best[threadIdx.x];
    place = threadIdx.x;
    if (own.score > last_score) {
      const uint32_t first = own.score + 1 < kWorthLimit ? counts[own.score + 1] : 0;
      place = first;
      for (uint32_t i = first; i < counts[own.score]; ++i) place += best[i].slot < own.slot ? 1 : 0;
    }
    sorted[place] = own;
  }
  __syncthreads();
  if (threadIdx.x < length) {
    lane.mailbox.shortlists->entries[list][threadIdx.x] = sorted[threadIdx.x];
  }
}

}  // namespace

void Request(const Queue& queue, const Table& table, const LaneMemory& lane, bool objects) {
  const PassRange range(Pass::kRequest);
  const uint32_t blocks = 4 * queue.multiprocessors;
  if (objects) Launch(queue, AppraiseObjectsKernel, blocks, kScoreThreads, table, lane);
  Launch(queue, ScoreKernel, blocks, kScoreThreads, table, lane, objects);
  Launch(queue, TopKernel, kShortlists, kTopThreads, table, lane);
}

}  // namespace splatd::cuda
