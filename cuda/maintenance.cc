#include "cuda/maintenance.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <utility>

#include "core/render/carver.h"

namespace splatd::cuda {
namespace {

constexpr size_t kWritesPerParcel = 4096;
constexpr std::array kTransferPasses = {Pass::kCompress, Pass::kCompact, Pass::kReorder};

absl::Status CheckPlan(cudaError_t error) { return Check(error, "updating the arena"); }

}  // namespace

absl::StatusOr<std::unique_ptr<Maintenance>> Maintenance::Create(const Queue& frames,
                                                                 const Scratch& scratch,
                                                                 uint64_t upload_bytes) {
  std::unique_ptr<Maintenance> maintenance(new Maintenance(frames, scratch));
  RETURN_IF_ERROR(CheckPlan(cudaGetDevice(&maintenance->device_)));
  ASSIGN_OR_RETURN(maintenance->stream_, MakeStream(Priority::kUrgent));
  for (Parcel& parcel : maintenance->parcels_) {
    ASSIGN_OR_RETURN(parcel, MakeParcel(upload_bytes));
  }
  return maintenance;
}

absl::StatusOr<Maintenance::Parcel> Maintenance::MakeParcel(uint64_t upload_bytes) {
  Parcel parcel;
  const auto carve = [&](Carver memory) {
    parcel.bytes = memory.Take<std::byte>(upload_bytes);
    parcel.pages = memory.Take<StagedPage>(Plan::kMaxUploads);
    parcel.moves = memory.Take<Move>(Plan::kMaxMoves);
    parcel.writes = memory.Take<SlotWrite>(kWritesPerParcel);
    return memory.bytes();
  };
  ASSIGN_OR_RETURN(parcel.memory, AllocatePinned(carve(Carver())));
  carve(Carver(parcel.memory.get()));
  for (Event& mark : parcel.marks) {
    ASSIGN_OR_RETURN(mark, MakeEvent(cudaEventDefault));
  }
  ASSIGN_OR_RETURN(parcel.applied, MakeEvent());
  return parcel;
}

absl::Status Maintenance::Apply(const Plan& plan, uint32_t epoch) {
  RETURN_IF_ERROR(Settle());
  RETURN_IF_ERROR(Transfer(plan));
  return Commit(plan.writes, epoch);
}

absl::Status Maintenance::ApplyBeside(Plan plan, uint32_t epoch) {
  RETURN_IF_ERROR(Settle());
  const auto done = std::make_shared<std::promise<absl::Status>>();
  pending_ = {done->get_future(), std::exchange(plan.writes, {}), epoch};
  uploader_.Post([this, done, plan = std::move(plan)] {
    const absl::Status status = CheckPlan(cudaSetDevice(device_));
    done->set_value(status.ok() ? Transfer(plan) : status);
  });
  return absl::OkStatus();
}

absl::Status Maintenance::Settle() {
  if (!pending_.transferred.valid()) return absl::OkStatus();
  RETURN_IF_ERROR(pending_.transferred.get());
  return Commit(pending_.writes, pending_.epoch);
}

absl::Status Maintenance::NextParcel() {
  current_ = 1 - current_;
  RETURN_IF_ERROR(CheckPlan(cudaEventSynchronize(parcels_[current_].applied.get())));
  ReadTimes(parcels_[current_]);
  return absl::OkStatus();
}

absl::Status Maintenance::Transfer(const Plan& plan) {
  RETURN_IF_ERROR(NextParcel());
  if (plan.uploads.size() + plan.compactions.size() + plan.reorderings.size() == 0) {
    return absl::OkStatus();
  }
  Parcel& parcel = parcels_[current_];
  const Parcel& earlier = parcels_[1 - current_];
  size_t bytes = 0;
  for (size_t i = 0; i < plan.uploads.size(); ++i) {
    const auto& [page, placement] = plan.uploads[i];
    std::memcpy(&parcel.bytes[bytes], page->data(), page->size());
    parcel.pages[i] = {scratch_.staging + bytes, placement};
    bytes += page->size();
  }
  const auto compactions = parcel.moves.first(plan.compactions.size());
  const auto reorderings = parcel.moves.subspan(compactions.size(), plan.reorderings.size());
  std::ranges::copy(plan.compactions, compactions.begin());
  std::ranges::copy(plan.reorderings, reorderings.begin());

  const Queue queue = {stream_.get(), frames_.multiprocessors};
  const auto mark = [&](int i) {
    return CheckPlan(cudaEventRecord(parcel.marks[i].get(), queue.stream));
  };
  // Until the earlier plan takes effect, a frame may be reading the bytes that it freed.
  RETURN_IF_ERROR(CheckPlan(cudaStreamWaitEvent(queue.stream, earlier.applied.get(), 0)));
  RETURN_IF_ERROR(mark(0));
  RETURN_IF_ERROR(CheckPlan(cudaMemcpyAsync(scratch_.staging, parcel.bytes.data(), bytes,
                                            cudaMemcpyHostToDevice, queue.stream)));
  Compress(queue, parcel.pages.first(plan.uploads.size()), scratch_.table.arena);
  RETURN_IF_ERROR(mark(1));
  MovePages(queue, Pass::kCompact, compactions, scratch_.table.arena);
  RETURN_IF_ERROR(mark(2));
  MovePages(queue, Pass::kReorder, reorderings, scratch_.table.arena);
  RETURN_IF_ERROR(mark(3));
  parcel.under_way = true;
  return CheckPlan(cudaGetLastError());
}

absl::Status Maintenance::Commit(std::span<const SlotWrite> writes, uint32_t epoch) {
  if (const Parcel& parcel = parcels_[current_]; parcel.under_way) {
    RETURN_IF_ERROR(CheckPlan(cudaStreamWaitEvent(frames_.stream, parcel.marks.back().get(), 0)));
  }
  // Only a rewrite of the whole table takes more than one parcel.
  while (true) {
    Parcel& parcel = parcels_[current_];
    const size_t count = std::min(writes.size(), parcel.writes.size());
    std::ranges::copy(writes.first(count), parcel.writes.begin());
    writes = writes.subspan(count);
    WriteSlots(frames_, parcel.writes.first(count), scratch_.table, epoch);
    RETURN_IF_ERROR(CheckPlan(cudaEventRecord(parcel.applied.get(), frames_.stream)));
    if (writes.empty()) return CheckPlan(cudaGetLastError());
    RETURN_IF_ERROR(NextParcel());
  }
}

void Maintenance::ReadTimes(Parcel& parcel) {
  if (!parcel.under_way || cudaEventQuery(parcel.marks.back().get()) != cudaSuccess) return;
  parcel.under_way = false;
  for (size_t i = 0; i < kTransferPasses.size(); ++i) {
    float ms = 0;
    cudaEventElapsedTime(&ms, parcel.marks[i].get(), parcel.marks[i + 1].get());
    times_[kTransferPasses[i]] += ms;
  }
}

PassTimes Maintenance::TakeTimes() {
  if (pending_.transferred.valid() &&
      pending_.transferred.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
    return {};
  }
  for (Parcel& parcel : parcels_) ReadTimes(parcel);
  return std::exchange(times_, {});
}

}  // namespace splatd::cuda
