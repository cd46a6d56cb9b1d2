#include "server/exact/batch.h"

#include <algorithm>
#include <utility>

namespace splatd {

Batch::Batch(Scheduler& scheduler, ResultBudget& results, BatchRequest request,
             std::weak_ptr<BatchSink> sink)
    : Job(Kind::kBatch, scheduler),
      request_(std::move(request)),
      sink_(std::move(sink)),
      memory_(results, [&scheduler] { scheduler.Wake(); }) {}

void Batch::OnWritten() {
  std::unique_lock lock(mutex_);
  const uint64_t bytes = unwritten_.front();
  unwritten_.pop_front();
  lock.unlock();
  memory_.GiveBack(bytes);
  scheduler().Wake();
}

Time Batch::ReadyAt(const Renderer& renderer) {
  if (render_.running()) return render_.ReadyAt();
  if (!AllStarted()) return RoomForBands(renderer) > 0 ? kAtOnce : kNever;
  const std::lock_guard lock(mutex_);
  return unwritten_.empty() ? kAtOnce : kNever;
}

absl::StatusOr<Job::Outcome> Batch::Run(Renderer& renderer) {
  if (!render_.running()) {
    if (AllStarted()) return Outcome::kFinished;
    RETURN_IF_ERROR(StartBands(renderer));
    if (!render_.running()) return Outcome::kGoOn;
  }
  return render_.Run([this](ExactPicture picture) { FinishBand(std::move(picture)); });
}

uint64_t Batch::RoomForBands(const Renderer& renderer) {
  const uint64_t most = BandBytes(request_.band_pixels, request_.output);
  if (memory_.held() > most) return 0;
  const uint64_t least = BandBytes(BandOf(0).area(), request_.output);
  return std::min(std::max(most, least), memory_.Offer(least, renderer.plan().result_bytes));
}

Rect Batch::BandOf(uint64_t bytes) const {
  const auto& [view, region, into] = request_.views[next_view_];
  return NextBand(view.camera, region, request_.output, region.y + next_row_,
                  BandPixels(bytes, request_.output));
}

absl::Status Batch::StartBands(Renderer& renderer) {
  const ExactOutput& output = request_.output;
  const uint64_t room = RoomForBands(renderer);
  const double queue_ms = Milliseconds(Clock::now() - asked_);
  std::vector<ExactView> views;
  uint64_t taken = 0;
  while (room > 0 && !AllStarted()) {
    const auto& [view, region, into] = request_.views[next_view_];
    const Rect rect = BandOf(room - std::min(room, taken));
    const uint64_t bytes = BandBytes(rect.area(), output);
    const bool ends_view = rect.bottom() >= region.bottom();
    // A view is not cut just to fill the room that earlier ones have left.
    if (taken > 0 && (taken + bytes > room || !ends_view)) break;
    views.push_back({view, rect});
    bands_.push_back({next_view_, bytes, queue_ms});
    taken += bytes;
    next_row_ = ends_view ? 0 : rect.bottom() - region.y;
    next_view_ += ends_view ? 1 : 0;
  }
  if (views.empty()) return absl::OkStatus();
  memory_.Take(taken);
  return render_.Start(renderer, request_.scene->id, std::move(views), output);
}

void Batch::FinishBand(ExactPicture picture) {
  const StartedBand started = bands_.front();
  bands_.pop_front();
  const auto& [view, region, into] = request_.views[started.view];
  if (picture.rect.y <= region.y) {
    report_ = {.tau = view.tau, .queue_ms = started.queue_ms};
    depth_above_.clear();
  }
  report_.splats_in_view += picture.splats_in_view;
  report_.draw_ms += picture.draw_ms;
  report_.passes += picture.passes;
  const auto band = std::make_shared<const ExactBand>(
      ExactBand{view.camera, region, std::move(picture), std::move(depth_above_)});
  depth_above_ = band->DepthToCarry();
  if (band->picture.rect.bottom() >= region.bottom()) asked_ = Clock::now();

  // Raw strips are only ever copied, and small ones pass through those copies side by side.
  const bool raw = request_.output.color.encoding == Encoding::kRaw;
  const std::vector<Rect> rects =
      band->Strips(request_.output, request_.strip_bytes / (raw ? 3 : 1));
  for (const Rect& rect : rects) {
    EncodedStrip strip = {++strips_, static_cast<uint32_t>(started.view), region};
    if (rect.bottom() == region.bottom()) strip.report = report_;
    {
      const std::lock_guard lock(mutex_);
      unwritten_.push_back(&rect == &rects.back() ? started.bytes : 0);
    }
    scheduler().workers(Kind::kBatch).Post([self = shared_from_this(), band, rect, strip] {
      self->Encode(*band, rect, strip);
    });
  }
}

void Batch::Encode(const ExactBand& band, const Rect& rect, EncodedStrip strip) {
  const std::shared_ptr<BatchSink> sink = sink_.lock();
  if (sink == nullptr || cancelled()) return;
  const Time began = Clock::now();
  absl::StatusOr<std::vector<EncodedTile>> tiles = band.Encode(rect, request_.output);
  if (!tiles.ok()) return sink->End(tiles.status());
  strip.tiles = *std::move(tiles);
  if (strip.report) strip.report->encode_ms = Milliseconds(Clock::now() - began);
  sink->Send(std::move(strip));
}

void Batch::Release() {
  render_.Stop();
  request_.scene.reset();
  request_.placed = {};
  memory_.Close();
}

void Batch::End(const absl::Status& status) {
  if (const std::shared_ptr<BatchSink> sink = sink_.lock()) sink->End(status);
}

}  // namespace splatd
