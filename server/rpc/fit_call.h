// What Gradient and Locate have in common: a request whose bulk comes in several messages.

#pragma once

#include <algorithm>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "server/exact/fit_job.h"
#include "server/rpc/call.h"
#include "server/rpc/request_size.h"
#include "server/rpc/services.h"

namespace splatd {

// The first message says what is wanted, and how many bytes of input that takes. No more is read
// until the result budget has room for them. Each step leads to the next, so although they run on
// several threads, no two run at once.
template <typename Request, typename Work>
class FitCall : public Call<ReadReactor>, public FitJob<Work>::Sink {
 public:
  absl::Status Begin(const std::shared_ptr<FitCall>& self, grpc::ByteBuffer* response) {
    weak_self_ = self;
    response_ = response;
    settings_ = serving_.control.settings();
    ASSIGN_OR_RETURN(rights_, Authenticate(*settings_));
    RETURN_IF_ERROR(Open(CallKind::kBatch, settings_->config.limits().batches()));
    Read();
    return absl::OkStatus();
  }

  void OnReadDone(bool ok) override { EndOnError(ok ? Receive() : CutShort()); }

  void OnRoom() override {
    unfilled_ = Allocate();
    EndOnError(Append(*std::exchange(first_, nullptr)));
  }

  void End(const absl::Status& status) override { Call::End(status); }

 protected:
  using MakeWork = typename FitJob<Work>::MakeWork;
  using Buffers = std::deque<std::span<std::byte>>;

  // `field` is the name of the one that holds the input.
  FitCall(const char* method, const char* field, Serving& serving,
          grpc::CallbackServerContext* context)
      : Call(method, serving, context), field_(field) {}

  virtual const std::string& InputOf(const Request& message) const = 0;
  // Checks the first message, and calls AskForRoom, at once or when its scenes are open.
  virtual absl::Status Prepare(const std::shared_ptr<const Request>& first) = 0;
  // These two are called on a worker. The first returns where the input goes, in order.
  virtual Buffers Allocate() = 0;
  virtual absl::StatusOr<MakeWork> Digest() = 0;

  // `bytes` is all the host memory that the call will hold.
  void AskForRoom(uint64_t bytes, std::shared_ptr<const Scene> scene, PlacedScenes placed) {
    fit_ = std::make_shared<FitJob<Work>>(*serving_.scheduler, serving_.results, bytes,
                                          std::move(scene), std::move(placed), weak_self_);
    Schedule(fit_);
  }

  template <typename Response>
  void Reply(const Response& response) {
    const absl::StatusOr<grpc::ByteBuffer> bytes = ToWire(response);
    {
      const std::lock_guard lock(mutex_);
      if (!ending_ && bytes.ok()) *response_ = *bytes;
    }
    End(bytes.status());
  }

  std::shared_ptr<const Settings> settings_;
  Rights rights_;

 private:
  void EndOnError(const absl::Status& status) {
    if (!status.ok()) End(status);
  }

  // The client's time runs from the first read of a series, so a trickle cannot hold memory.
  void Read() {
    const std::lock_guard lock(mutex_);
    if (ending_) return;
    awaited_since_ = std::min(awaited_since_, Clock::now());
    StartRead(&incoming_);
  }

  void StopAwaiting() {
    const std::lock_guard lock(mutex_);
    awaited_since_ = kNever;
  }

  absl::Status Receive() {
    ASSIGN_OR_RETURN(const auto message,
                     ReadRequest<Request>(incoming_, settings_->config.limits()));
    incoming_.Clear();
    if (fit_ != nullptr) return Append(*message);
    StopAwaiting();
    first_ = message;
    return Prepare(message);
  }

  absl::Status CutShort() const {
    if (fit_ == nullptr) return absl::InvalidArgumentError("the call has no request");
    size_t missing = 0;
    for (const std::span<std::byte> buffer : unfilled_) missing += buffer.size();
    return absl::InvalidArgumentError(absl::StrCat(field_, ": ", missing, " bytes are missing"));
  }

  absl::Status Append(const Request& message) {
    std::span rest = std::as_bytes(std::span(InputOf(message)));
    while (!unfilled_.empty() && !rest.empty()) {
      std::span<std::byte>& buffer = unfilled_.front();
      const size_t count = std::min(rest.size(), buffer.size());
      std::ranges::copy(rest.first(count), buffer.begin());
      rest = rest.subspan(count);
      buffer = buffer.subspan(count);
      if (buffer.empty()) unfilled_.pop_front();
    }
    if (!rest.empty()) {
      return absl::InvalidArgumentError(
          absl::StrCat(field_, ": ", rest.size(), " bytes are too many"));
    }
    unfilled_.empty() ? StartDigesting() : Read();
    return absl::OkStatus();
  }

  void StartDigesting() {
    StopAwaiting();
    serving_.scheduler->workers(Job::Kind::kBatch).Post([weak = weak_self_] {
      const std::shared_ptr<FitCall> self = weak.lock();
      if (self == nullptr) return;
      absl::StatusOr<MakeWork> make = self->Digest();
      make.ok() ? self->fit_->Provide(*std::move(make)) : self->End(make.status());
    });
  }

  const char* const field_;
  std::weak_ptr<FitCall> weak_self_;
  grpc::ByteBuffer* response_ = nullptr;  // Valid until it is finished.
  grpc::ByteBuffer incoming_;
  std::shared_ptr<const Request> first_;  // Until there is room for its input.
  std::shared_ptr<FitJob<Work>> fit_;
  Buffers unfilled_;
};

}  // namespace splatd
