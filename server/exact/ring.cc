#include "server/exact/ring.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <utility>

namespace splatd {

Ring::Ring(Scheduler& scheduler, RingSocket& socket, const RingShape& shape,
           std::weak_ptr<RingSink> sink)
    : Job(Kind::kBatch, scheduler),
      socket_(socket),
      shape_(shape),
      sink_(std::move(sink)),
      slots_(shape.slots, SlotState::kFree) {}

absl::Status Ring::Queue(BatchRequest request) {
  ASSIGN_OR_RETURN(SlotLayout layout, SlotLayout::Of(request.views, request.output.channels));
  if (layout.bytes > shape_.slot_bytes) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%d views of %dx%d take %d bytes in these channels, and the ring's slot_bytes is %d",
        request.views.size(), layout.width, layout.height, layout.bytes, shape_.slot_bytes));
  }
  {
    const std::lock_guard lock(mutex_);
    const auto free = std::ranges::find(slots_, SlotState::kFree);
    if (free == slots_.end()) {
      return absl::InvalidArgumentError(
          absl::StrCat("none of the ring's ", slots_.size(), " slots is free; release one first"));
    }
    *free = SlotState::kQueued;
    const auto slot = static_cast<uint32_t>(free - slots_.begin());
    queue_.push_back({std::move(request.views),
                      std::move(request.output),
                      Clock::now(),
                      {++batches_, slot, slot * shape_.slot_bytes, std::move(layout),
                       std::move(request.scene), std::move(request.placed)}});
  }
  scheduler().Wake();
  return absl::OkStatus();
}

absl::Status Ring::GiveBack(uint32_t slot) {
  const std::lock_guard lock(mutex_);
  if (slot >= slots_.size() || slots_[slot] != SlotState::kWithClient) {
    return absl::InvalidArgumentError(
        absl::StrCat("release names slot ", slot, ", which the client does not hold"));
  }
  slots_[slot] = SlotState::kFree;
  return absl::OkStatus();
}

void Ring::Close() {
  {
    const std::lock_guard lock(mutex_);
    closed_ = true;
  }
  scheduler().Wake();
}

std::vector<std::string> Ring::SceneNames() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> names;
  for (const Queued& queued : queue_) {
    names.push_back(queued.result.scene->name);
    std::ranges::move(queued.result.placed.Names(), std::back_inserter(names));
  }
  return names;
}

Time Ring::ReadyAt(const Renderer& /*renderer*/) {
  if (render_.running()) return render_.ReadyAt();
  const std::lock_guard lock(mutex_);
  return memory_ == nullptr || !queue_.empty() || closed_ ? kAtOnce : kNever;
}

absl::StatusOr<Job::Outcome> Ring::Run(Renderer& renderer) {
  if (memory_ == nullptr) RETURN_IF_ERROR(Open(renderer));
  if (!render_.running()) {
    std::unique_lock lock(mutex_);
    if (queue_.empty()) return closed_ ? Outcome::kFinished : Outcome::kGoOn;
    drawn_ = &queue_.front();
    lock.unlock();
    RETURN_IF_ERROR(StartBatch(renderer));
  }
  ASSIGN_OR_RETURN(const Outcome outcome, render_.Run([this](const ExactPicture& picture) {
    drawn_->result.splats_in_view.push_back(picture.splats_in_view);
    drawn_->result.report.passes += picture.passes;
  }));
  if (!render_.running()) FinishBatch();
  return outcome;
}

absl::Status Ring::Open(Renderer& renderer) {
  const bool on_host = shape_.place == MemoryPlace::kHost;
  const std::string key = on_host ? "shared_memory.host_memory" : "shared_memory.device_memory";
  const Budgets& budgets = renderer.budgets();
  if ((on_host ? budgets.shared_host_bytes : budgets.shared_device_bytes) == 0) {
    return absl::FailedPreconditionError(absl::StrCat(
        "this daemon keeps no ", key, on_host ? "" : ", or has no GPU; ask for host memory"));
  }
  absl::StatusOr<std::unique_ptr<SharedMemory>> memory =
      renderer.Share(shape_.place, shape_.slots * shape_.slot_bytes);
  RETURN_IF_ERROR(Annotate(memory.status(), key));
  memory_ = *std::move(memory);
  ASSIGN_OR_RETURN(ticket_, socket_.Offer(memory_->descriptor(), [weak = sink_] {
    if (const std::shared_ptr<RingSink> sink = weak.lock()) sink->OnFetched();
  }));
  if (const std::shared_ptr<RingSink> sink = sink_.lock()) {
    sink->Send(OpenedRing{socket_.path(), ticket_, memory_->bytes(), memory_->gpu_uuid()});
  }
  return absl::OkStatus();
}

absl::Status Ring::StartBatch(Renderer& renderer) {
  auto& [views, output, asked, result] = *drawn_;
  began_ = Clock::now();
  result.report = {.tau = views.front().view.tau, .queue_ms = Milliseconds(began_ - asked)};
  for (size_t i = 0; i < views.size(); ++i) {
    views[i].into = result.layout.PlanesOf(i, memory_->address() + result.offset);
  }
  return render_.Start(renderer, result.scene->id, std::move(views), output);
}

void Ring::FinishBatch() {
  std::unique_lock lock(mutex_);
  FilledSlot filled = std::move(std::exchange(drawn_, nullptr)->result);
  queue_.pop_front();
  slots_[filled.slot] = SlotState::kWithClient;
  const bool more = !queue_.empty();
  lock.unlock();

  filled.report.draw_ms = Milliseconds(Clock::now() - began_);
  auto send = [weak = sink_, filled = std::move(filled)]() mutable {
    if (const std::shared_ptr<RingSink> sink = weak.lock()) sink->Send(std::move(filled));
  };
  // Waking a worker takes longer than sending does, so it is done only if work is waiting.
  if (!more && scheduler().has_one_job()) return send();
  scheduler().workers(Kind::kBatch).Post(std::move(send));
}

void Ring::Release() {
  // Both use the memory, so they go before it.
  render_.Stop();
  socket_.Withdraw(ticket_);
  memory_.reset();
  const std::lock_guard lock(mutex_);
  queue_.clear();
}

void Ring::End(const absl::Status& status) {
  if (const std::shared_ptr<RingSink> sink = sink_.lock()) sink->End(status);
}

}  // namespace splatd
