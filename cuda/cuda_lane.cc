#include "cuda/cuda_lane.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "cuda/trace.h"

namespace splatd::cuda {
namespace {

// A task that fails never says that it has finished, so the driver is asked too. That takes a lock
// which the encoders need, so it is asked only this often.
constexpr std::chrono::milliseconds kAskDriverEvery(2);

// Each pass that ran lasted until the next one started.
PassTimes TimesIn(const Mailbox& mailbox) {
  const Counters::OfTask& task = mailbox.counters->task;
  PassTimes times;
  for (size_t pass = 0; pass < times.ms.size(); ++pass) {
    const uint64_t start = task.started_ns[pass];
    uint64_t end = task.finished_ns;
    for (const uint64_t other : task.started_ns) {
      if (other > start) end = std::min(end, other);
    }
    if (start != 0 && start <= end) times.ms[pass] = 1e-6 * static_cast<double>(end - start);
  }
  return times;
}

// Adds a draw to the mailbox, and points it at where its tables will be on the device.
void PostDraw(const DrawParams& given, bool placed, const LaneMemory& lane) {
  const Mailbox& mailbox = lane.mailbox;
  TaskParams& task = *mailbox.task;
  DrawParams& draw = mailbox.draws[task.draws++] = given;
  if (const int count = given.lens.beam_count(); count > 0) {
    const uint32_t first = given.view * kMaxBeams;
    if (!placed) std::copy_n(given.lens.beams(), count, mailbox.beams + first);
    draw.lens.set_beams(lane.beams + first);
    task.beams = std::max(task.beams, first + count);
  }
  std::copy_n(given.cut_outs.first, given.cut_outs.count, mailbox.cut_outs + task.cut_outs);
  draw.cut_outs.first = lane.cut_outs + task.cut_outs;
  task.cut_outs += given.cut_outs.count;
}

}  // namespace

absl::StatusOr<std::unique_ptr<CudaLane>> CudaLane::Create(Queue gpu, const Scratch& scratch,
                                                           int index, Uploader& uploader) {
  std::unique_ptr<CudaLane> lane(new CudaLane(scratch, index, uploader));
  ASSIGN_OR_RETURN(lane->stream_, MakeStream(Priority::kNormal));
  gpu.stream = lane->stream_.get();
  lane->queue_ = gpu;
  return lane;
}

absl::Status CudaLane::Start(const Task& given) {
  const TraceRange range("task");
  Task task = given;
  slots_ = task.slots.value_or(slots_);
  RETURN_IF_ERROR(WriteSurplus(task));
  if (task.listing != Listing::kKeep) {
    RETURN_IF_ERROR(uploader_.ComeBefore(queue_.stream, transfers_awaited_));
  }
  const Mailbox& mailbox = own_.memory.mailbox;
  PostTask(task, slots_, task.image >= 0 ? scratch_.images[task.image] : nullptr, own_.memory);
  if (task.video) {
    const Canvas canvas = {own_.memory.pixels, own_.memory.depths, own_.memory.labels};
    own_.video.Post(task.VideoRequest(canvas, scratch_.references), task.video->motions);
  }
  if (task.listing != Listing::kKeep) set_aside_ = !task.blend;
  shape_ = ShapeOf(task, *mailbox.task);
  error_ = absl::OkStatus();
  first_totals_ = {};
  first_times_ = {};
  return Launch();
}

absl::Status CudaLane::Launch() {
  own_.memory.mailbox.task->number = ++number_;
  ask_driver_at_ = Clock::now() + kAskDriverEvery;
  if (shape_.recurs()) return graphs_.Run(shape_, queue_.stream, [this] { Enqueue(shape_); });
  Enqueue(shape_);
  return Check(cudaGetLastError(), "drawing");
}

// It projects the same pages again, with all else that the first left in the mailbox.
absl::Status CudaLane::StartSecondAttempt() {
  const Mailbox& mailbox = own_.memory.mailbox;
  first_totals_ = mailbox.counters->totals;
  first_times_ = TimesIn(mailbox);
  mailbox.task->restart = shape_.writes = shape_.rest = false;
  mailbox.task->second_attempt = shape_.second_attempt = shape_.culls_pages = true;
  return Launch();
}

void CudaLane::Enqueue(const Shape& shape) const {
  const auto& [table, lane, encoder] = own_;
  Receive(queue_, table, lane, shape.writes);
  if (shape.rest) ReceiveRest(queue_, lane);
  if (shape.listing != Listing::kKeep) {
    const auto list_pages = shape.listing == Listing::kSelect ? Select : ListGiven;
    if (!shape.second_attempt) list_pages(queue_, table, lane);
    if (shape.culls) SetLimits(queue_, table, lane, shape.culls_pages);
    Project(queue_, table, lane, shape.plain);
    if (!shape.blends) SetAside(queue_, lane);
  }
  if (shape.blends) {
    Bin(queue_, lane, shape.first_round);
    Sort(queue_, lane, shape.set_aside);
    FindHits(queue_, lane);
    Blend(queue_, lane, shape.depth, shape.labels);
  }
  if (shape.resolves) Resolve(queue_, lane, shape.depth, shape.supersampled);
  ReadBack(queue_, lane, shape.colors_read, shape.depths_read, shape.labels_read);
  if (shape.delivers) Deliver(queue_, lane);
  if (shape.tiles) PackTiles(queue_, lane);
  if (shape.request) Request(queue_, table, lane, shape.objects);
  if constexpr (video::kBuilt) {
    if (shape.video) EncodeVideo(queue_, encoder, shape.key_frame, shape.plain_motion, &lane);
  }
  Publish(queue_, lane);
}

bool CudaLane::done() {
  if (!error_.ok()) return true;
  if (published()) {
    const Counters& counters = *own_.memory.mailbox.counters;
    if (counters.task.stayed_open == 0 || !counters.totals.Fits(own_.memory.size)) return true;
    error_ = StartSecondAttempt();
  } else if (Clock::now() >= ask_driver_at_) {
    ask_driver_at_ = Clock::now() + kAskDriverEvery;
    const cudaError_t state = cudaStreamQuery(queue_.stream);
    if (state != cudaErrorNotReady) error_ = Check(state, "drawing");
  }
  return !error_.ok();
}

absl::StatusOr<TaskResult> CudaLane::Finish() {
  while (!done()) {
  }
  RETURN_IF_ERROR(error_);
  const Mailbox& mailbox = own_.memory.mailbox;
  const TaskParams& task = *mailbox.task;
  const LaneSize& size = own_.memory.size;
  TaskResult result = {
      .totals = mailbox.counters->totals,
      .splats_in_view = {mailbox.splats_in_view, mailbox.splats_in_view + task.views},
      .more_rounds = mailbox.counters->task.bins_left > 0,
      .rgba = mailbox.canvas.rgba,
      .depths = mailbox.canvas.depths,
      .labels = mailbox.canvas.labels,
      .passes = TimesIn(mailbox)};
  result.totals.splats = std::max(result.totals.splats, first_totals_.splats);
  result.second_attempt = shape_.second_attempt;
  result.passes += first_times_;
  result.passes += uploader_.TakeTimes();
  if (shape_.blends && (result.more_rounds || !result.totals.Fits(size))) return result;

  if (task.reads_closing_depths) {
    result.closing_depths.assign(mailbox.closing_depths,
                                 mailbox.closing_depths + task.atlas.bins());
  }
  if (shape_.tiles) {
    const TileLayout tiles = {mailbox.draws->picture().width, mailbox.draws->picture().height};
    result.tile_hashes.assign(mailbox.tile_hashes, mailbox.tile_hashes + tiles.count());
    result.changed_tiles = TileRunsIn(mailbox);
  }
  if constexpr (video::kBuilt) {
    if (shape_.video) result.video = own_.video.Collect();
  }
  if (shape_.request) result.feedback = FeedbackIn(mailbox);
  return result;
}

CudaLane::Shape CudaLane::ShapeOf(const Task& task, const TaskParams& posted) const {
  return {.writes = !task.writes.empty(),
          .listing = task.listing,
          .blends = task.blend.has_value(),
          .first_round = task.blend && task.blend->round == 0,
          .set_aside = task.blend && set_aside_,
          .culls = task.culling.has_value(),
          .culls_pages = task.culling && task.MayCullPages(),
          .depth = task.depth,
          .rest = posted.draws > 1 || posted.first_attempt() ||
                  posted.beams + posted.cut_outs + posted.deliveries > 0,
          .objects = !task.objects.empty(),
          .labels = task.labels,
          .plain = task.plain(),
          .resolves = task.blend && task.resolves(),
          .supersampled = task.supersampled(),
          .colors_read = task.read_colors ? task.resolved_pixels() : 0,
          .depths_read = task.read_depths ? task.resolved_pixels() : 0,
          .labels_read = task.read_labels ? task.resolved_pixels() : 0,
          .delivers = !task.deliveries.empty(),
          .tiles = task.image >= 0,
          .request = task.request.has_value(),
          .video = task.video.has_value(),
          .key_frame = task.video && task.video->request.key(),
          .plain_motion = !task.video || task.video->request.motion.plain()};
}

// Only a lane that is new, or has long been idle, has more than the mailbox holds.
absl::Status CudaLane::WriteSurplus(Task& task) {
  for (; task.writes.size() > kMailedWrites; task.writes = task.writes.subspan(kMailedWrites)) {
    PostTask({.writes = task.writes.first(kMailedWrites), .epoch = task.epoch}, slots_, nullptr,
             own_.memory);
    Receive(queue_, own_.table, own_.memory, /*writes=*/true);
    RETURN_IF_ERROR(Check(cudaStreamSynchronize(queue_.stream), "updating the page table"));
  }
  return absl::OkStatus();
}

bool CudaLane::published() const {
  return std::atomic_ref(*own_.memory.mailbox.finished).load(std::memory_order_acquire) == number_;
}

void PostTask(const Task& task, uint32_t slots, uint8_t* image, const LaneMemory& lane) {
  const Mailbox& mailbox = lane.mailbox;
  const CullingHint hint = task.culling.value_or(CullingHint());
  const std::span last_draws = task.objects.empty() ? task.draws : task.objects;
  const bool goes_on = task.blend && task.blend->round > 0;
  *mailbox.task = {.slots = slots,
                   .epoch = task.epoch,
                   .writes = static_cast<uint32_t>(task.writes.size()),
                   .views = static_cast<uint32_t>(task.draws.size()),
                   .items = static_cast<uint32_t>(task.items.size()),
                   .deliveries = static_cast<uint32_t>(task.deliveries.size()),
                   .end_page = last_draws.empty() ? 0 : last_draws.back().end_page,
                   .first_bin = goes_on ? mailbox.counters->round.end_bin : 0,
                   .atlas = task.atlas,
                   .restart = task.listing == Listing::kSelect || task.listing == Listing::kGiven,
                   .counts_pairs = task.blend && !goes_on,
                   .compare_tiles = !task.tile_hashes.empty(),
                   .surfaces = task.depth == DepthMode::kMedian,
                   .labels = task.labels,
                   .culls = task.culling.has_value(),
                   .second_attempt = task.culling && task.listing == Listing::kKeep,
                   .still = hint.still,
                   .reads_closing_depths = task.read_closing_depths,
                   .motion = hint.motion,
                   .step = task.blend.value_or(BlendStep()),
                   .image = image,
                   .request = task.request.value_or(RequestParams())};
  std::ranges::copy(task.writes, mailbox.writes);
  for (const DrawParams& draw : task.draws) PostDraw(draw, false, lane);
  for (const DrawParams& draw : task.objects) PostDraw(draw, true, lane);
  std::ranges::copy(hint.closing_depths, mailbox.closing_depths);
  std::ranges::copy(task.deliveries, mailbox.deliveries);
  std::ranges::copy(task.items, mailbox.items);
  std::ranges::copy(task.tile_hashes, mailbox.tile_hashes);
}

Feedback FeedbackIn(const Mailbox& mailbox) {
  const Counters::OfTask& task = mailbox.counters->task;
  Feedback feedback = {.missing = task.missing,
                       .failed = task.failed,
                       .worst_error = BitCast<float>(task.worst_error_bits)};
  for (int list = 0; list < kShortlists; ++list) {
    const Candidate* const best = mailbox.shortlists->entries[list];
    feedback.lists[list].assign(best, best + mailbox.shortlists->lengths[list]);
  }
  return feedback;
}

std::vector<TileRun> TileRunsIn(const Mailbox& mailbox) {
  std::vector<TileRun> runs(mailbox.counters->task.tile_runs);
  for (size_t i = 0; i < runs.size(); ++i) {
    runs[i] = {mailbox.run_firsts[i], mailbox.run_ends[i] - mailbox.run_firsts[i]};
  }
  return runs;
}

}  // namespace splatd::cuda
