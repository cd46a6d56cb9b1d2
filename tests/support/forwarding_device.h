// A device that passes every call on, its lanes' too, for tests to override one or two.

#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/render/device.h"

namespace splatd {

class ForwardingDevice : public Device {
 public:
  explicit ForwardingDevice(std::unique_ptr<Device> inner) : inner_(std::move(inner)) {}

  std::string name() const override { return inner_->name(); }
  bool asynchronous() const override { return inner_->asynchronous(); }
  const MemoryNeeds& needs() const override { return inner_->needs(); }
  uint64_t allocated_bytes() const override { return inner_->allocated_bytes(); }
  absl::Status Reserve(const MemoryPlan& plan) override { return inner_->Reserve(plan); }
  absl::Status Apply(Transfer transfer, bool beside) override {
    return inner_->Apply(std::move(transfer), beside);
  }
  absl::StatusOr<std::unique_ptr<SharedMemory>> Share(MemoryPlace place, uint64_t bytes) override {
    return inner_->Share(place, bytes);
  }
  Lane& lane(int index) override { return lanes_.try_emplace(index, *this, index).first->second; }
  JpegEncoder* encoder() override { return inner_->encoder(); }
  Workspace& workspace() override { return inner_->workspace(); }
  absl::StatusOr<std::vector<uint8_t>> ReadImage(const ImageRows& rows) override {
    return inner_->ReadImage(rows);
  }

  virtual absl::Status Start(int lane, const Task& task) { return inner_->lane(lane).Start(task); }
  virtual bool Done(int lane) { return inner_->lane(lane).done(); }
  virtual absl::StatusOr<TaskResult> Finish(int lane) { return inner_->lane(lane).Finish(); }

 private:
  class ForwardingLane final : public Lane {
   public:
    ForwardingLane(ForwardingDevice& device, int index) : device_(device), index_(index) {}

    absl::Status Start(const Task& task) override { return device_.Start(index_, task); }
    bool done() override { return device_.Done(index_); }
    absl::StatusOr<TaskResult> Finish() override { return device_.Finish(index_); }

   private:
    ForwardingDevice& device_;
    const int index_;
  };

  std::unique_ptr<Device> inner_;
  std::map<int, ForwardingLane> lanes_;
};

}  // namespace splatd
