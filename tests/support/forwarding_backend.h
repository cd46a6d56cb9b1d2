// A back end that passes every call on, for tests to override one or two.

#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/render/backend.h"

namespace splatd {

class ForwardingBackend : public Backend {
 public:
  explicit ForwardingBackend(std::unique_ptr<Backend> inner) : inner_(std::move(inner)) {}

  std::string name() const override { return inner_->name(); }
  bool asynchronous() const override { return inner_->asynchronous(); }
  bool has_encoder() const override { return inner_->has_encoder(); }
  bool encoder_ready() const override { return inner_->encoder_ready(); }
  uint64_t allocated_bytes() const override { return inner_->allocated_bytes(); }
  absl::Status Reserve(const MemoryPlan& plan) override { return inner_->Reserve(plan); }
  absl::Status Apply(Plan plan, uint32_t epoch) override {
    return inner_->Apply(std::move(plan), epoch);
  }
  absl::StatusOr<Feedback> Request(const RequestParams& request) override {
    return inner_->Request(request);
  }
  absl::Status StartLive(const LiveJob& job) override { return inner_->StartLive(job); }
  absl::StatusOr<LiveResult> FinishLive() override { return inner_->FinishLive(); }
  absl::StatusOr<ListTotals> Project(const DrawParams& draw, std::span<const uint32_t> slots,
                                     bool restart, uint32_t epoch) override {
    return inner_->Project(draw, slots, restart, epoch);
  }
  absl::StatusOr<bool> Blend(const DrawParams& draw, BlendStep step) override {
    return inner_->Blend(draw, step);
  }
  absl::Status ReadPixels(const DrawParams& draw, Picture& picture) override {
    return inner_->ReadPixels(draw, picture);
  }
  PassTimes TakeTimes() override { return inner_->TakeTimes(); }
  absl::StatusOr<std::vector<uint8_t>> ReadImage(const ImageRows& rows) override {
    return inner_->ReadImage(rows);
  }
  absl::StatusOr<std::string> EncodeImage(const ImageRows& rows, int quality,
                                          bool subsample) override {
    return inner_->EncodeImage(rows, quality, subsample);
  }

 private:
  std::unique_ptr<Backend> inner_;
};

}  // namespace splatd
