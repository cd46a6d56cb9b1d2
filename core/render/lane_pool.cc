#include "core/render/lane_pool.h"

#include <algorithm>
#include <utility>

namespace splatd {

LanePool::Lease::Lease(LanePool& pool, int index)
    : pool_(pool), index_(index), generation_(pool.generation_) {
  pool_.lanes_[index].leased = true;
}

LanePool::Lease::~Lease() {
  if (!revoked()) pool_.Free(index_);
}

bool LanePool::Lease::done() const {
  return revoked() || !pool_.lanes_[index_].running || pool_.device_.lane(index_).done();
}

absl::StatusOr<TaskResult> LanePool::Lease::Finish() {
  pool_.Await(index_);
  return *std::exchange(pool_.lanes_[index_].result, std::nullopt);
}

std::unique_ptr<TileImage> LanePool::Lease::TakeImage(int width, int height) {
  return pool_.images_.Wrap(std::exchange(pool_.lanes_[index_].image, -1), width, height);
}

LanePool::LanePool(Device& device, std::function<void()> wake)
    : device_(device), wake_(std::move(wake)), images_(device, wake_) {}

void LanePool::Revoke() {
  for (int lane = 0; lane < std::ssize(lanes_); ++lane) Free(lane);
  images_.Reset(0);
  ++generation_;
}

void LanePool::Reset(const MemoryPlan& plan) {
  plan_ = plan;
  lanes_.assign(plan.lanes(), {});
  images_.Reset(plan.images, plan.band_pixels);
  references_.Reset(plan.reference_bytes);
}

bool LanePool::HasLive(const LaneSize& need, bool with_image) const {
  return FindLive(need) && (!with_image || images_.has_free());
}

std::unique_ptr<LanePool::Lease> LanePool::TakeLive(const LaneSize& need, bool with_image) {
  std::unique_ptr<Lease> lease =
      LeaseOut(HasLive(need, with_image) ? FindLive(need) : std::nullopt);
  if (lease != nullptr && with_image) lanes_[lease->index()].image = images_.Take();
  return lease;
}

std::unique_ptr<LanePool::Lease> LanePool::TakeAny() {
  const bool own_is_free = !lanes_[exact_lane()].leased && exact_queue_.empty();
  return LeaseOut(own_is_free ? exact_lane() : FindLive({}));
}

std::unique_ptr<LanePool::Lease> LanePool::TakeExact(const void* owner) {
  if (std::ranges::find(exact_queue_, owner) == exact_queue_.end()) exact_queue_.push_back(owner);
  if (lanes_[exact_lane()].leased || exact_queue_.front() != owner) return LeaseOut(std::nullopt);
  exact_queue_.pop_front();
  return LeaseOut(exact_lane());
}

void LanePool::StopQueueing(const void* owner) {
  if (std::erase(exact_queue_, owner) > 0) wake_();
}

absl::Status LanePool::Start(int lane, const Task& task, uint64_t transfer) {
  RETURN_IF_ERROR(device_.lane(lane).Start(task));
  lanes_[lane].running = true;
  lanes_[lane].transfer = transfer;
  return absl::OkStatus();
}

absl::StatusOr<TaskResult> LanePool::Interpose(int lane, const Task& task) {
  Await(lane);
  RETURN_IF_ERROR(device_.lane(lane).Start(task));
  ASSIGN_OR_RETURN(TaskResult result, device_.lane(lane).Finish());
  total_times_ += result.passes;
  return result;
}

std::optional<uint64_t> LanePool::OldestTransferInUse() {
  std::optional<uint64_t> oldest;
  for (int lane = 0; lane < std::ssize(lanes_); ++lane) {
    if (!lanes_[lane].running || device_.lane(lane).done()) continue;
    oldest = std::min(lanes_[lane].transfer, oldest.value_or(UINT64_MAX));
  }
  return oldest;
}

void LanePool::AwaitAll() {
  for (int lane = 0; lane < std::ssize(lanes_); ++lane) Await(lane);
}

std::optional<int> LanePool::FindLive(const LaneSize& need) const {
  for (int lane = exact_lane() - 1; lane >= 0; --lane) {
    const LaneSize& size = plan_.lane(lane);
    if (!lanes_[lane].leased && need.splats <= size.splats && need.pages <= size.pages &&
        need.pixels <= size.pixels) {
      return lane;
    }
  }
  return std::nullopt;
}

std::unique_ptr<LanePool::Lease> LanePool::LeaseOut(std::optional<int> lane) {
  wanted_ |= !lane;
  return std::unique_ptr<Lease>(lane ? new Lease(*this, *lane) : nullptr);
}

void LanePool::Await(int lane) {
  State& state = lanes_[lane];
  if (!std::exchange(state.running, false)) return;
  state.result = device_.lane(lane).Finish();
  if (state.result->ok()) total_times_ += (*state.result)->passes;
}

void LanePool::Free(int lane) {
  Await(lane);
  const int image = std::exchange(lanes_[lane], {}).image;
  if (image >= 0) images_.GiveBack(image);
  if (std::exchange(wanted_, false)) wake_();
}

}  // namespace splatd
