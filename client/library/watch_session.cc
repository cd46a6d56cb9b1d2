// Each session has a thread and a completion queue of its own. A write starts on the thread that
// asks for it, and a message is handled on the thread that read it, so no hand-over adds latency.

#include "client/library/watch_session.h"

#include <grpcpp/completion_queue.h>

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "client/library/assembly.h"
#include "client/library/backoff.h"
#include "client/library/connection.h"
#include "splatd/v1/render.grpc.pb.h"

namespace splatd::client {
namespace {

class ResumingSession final : public WatchSession {
 public:
  ResumingSession(std::shared_ptr<const Connection> connection, v1::WatchOptions options,
                  WatchCallbacks callbacks)
      : connection_(std::move(connection)), callbacks_(std::move(callbacks)) {
    *latest_.mutable_options() = Decodable(std::move(options));
    thread_ = std::thread(&ResumingSession::Run, this);
  }

  ~ResumingSession() override {
    {
      const std::lock_guard lock(mutex_);
      closing_ = true;
      if (call_ != nullptr) call_->context->TryCancel();
    }
    changed_.notify_all();
    thread_.join();
  }

  void Move(v1::View view, uint64_t pose_number) override {
    const std::lock_guard lock(mutex_);
    *latest_.mutable_view() = view;
    latest_.set_pose_number(pose_number);
    Unsent().set_pose_number(pose_number);
    *Unsent().mutable_view() = std::move(view);
    Flush();
  }

  void SetOptions(v1::WatchOptions options) override {
    const std::lock_guard lock(mutex_);
    *Unsent().mutable_options() = *latest_.mutable_options() = Decodable(std::move(options));
    Flush();
  }

  void Acknowledge(uint64_t frame_number) override {
    const std::lock_guard lock(mutex_);
    if (call_ == nullptr || frame_number <= call_->frames_before) return;
    Unsent().set_ack_frame_number(frame_number - call_->frames_before);
    Flush();
  }

  void RequestKeyFrame() override {
    const std::lock_guard lock(mutex_);
    if (call_ == nullptr) return;  // A new call starts with one.
    Unsent().set_key_frame(true);
    Flush();
  }

 private:
  struct WatchCall {
    grpc::CompletionQueue queue;
    std::unique_ptr<grpc::ClientContext> context;
    std::unique_ptr<grpc::ClientAsyncReaderWriter<v1::WatchRequest, v1::WatchResponse>> stream;
    uint64_t frames_before = 0;  // From earlier calls.
    bool can_write = false;      // gRPC allows one write at a time, and none after a failed one.
  };

  v1::WatchOptions Decodable(v1::WatchOptions options) const {
    if (callbacks_.on_frame && !VideoDecoder::Available()) options.set_accepts_video(false);
    return options;
  }

  // These two need the mutex.
  v1::WatchRequest& Unsent() { return unsent_ ? *unsent_ : unsent_.emplace(); }
  void Flush() {
    if (call_ == nullptr) {
      changed_.notify_all();
    } else if (call_->can_write && unsent_) {
      call_->can_write = false;
      call_->stream->Write(*unsent_, &call_->can_write);
      unsent_.reset();
    }
  }

  void Run() {
    for (Backoff backoff;;) {
      const uint64_t frames_before = last_frame_;
      const absl::Status status = RunCall();
      if (last_frame_ > frames_before) backoff.Reset();

      std::unique_lock lock(mutex_);
      if (closing_) return;
      lock.unlock();
      if (absl::IsDeadlineExceeded(status)) {
        // The daemon has cleared out an idle call. There is no need for another until a change.
        if (callbacks_.on_idle) callbacks_.on_idle(status);
        lock.lock();
        changed_.wait(lock, [&] { return closing_ || unsent_; });
        continue;
      }
      const bool retrying = IsTransient(status);
      if (callbacks_.on_error) callbacks_.on_error(status, retrying);
      if (!retrying) return;
      lock.lock();
      changed_.wait_for(lock, absl::ToChronoNanoseconds(backoff.Next()), [&] { return closing_; });
    }
  }

  // Returns why the call ended, which is never OK.
  absl::Status RunCall() {
    WatchCall call = {.frames_before = last_frame_};
    {
      const std::lock_guard lock(mutex_);
      if (closing_) return absl::CancelledError();
      call.context = connection_->NewCall(latest_.options().scene());
      call.stream = v1::RenderService::Stub(connection_->channel())
                        .AsyncWatch(call.context.get(), &call.queue, &call.can_write);
      unsent_ = latest_;
      call_ = &call;
    }
    absl::Status status = Pump(call);
    {
      const std::lock_guard lock(mutex_);
      call_ = nullptr;
    }
    if (!status.ok()) call.context->TryCancel();
    grpc::Status end;
    call.stream->Finish(&end, &end);
    call.queue.Shutdown();
    void* tag = nullptr;
    for (bool ok = false; call.queue.Next(&tag, &ok);) {
    }
    status.Update(connection_->Conclude(end));
    status.Update(absl::UnavailableError("splatd ended the session"));
    return status;
  }

  // Reads and writes until the stream ends, or a message is bad.
  absl::Status Pump(WatchCall& call) {
    v1::WatchResponse message;
    call.stream->Read(&message, &message);
    void* tag = nullptr;
    for (bool ok = false; call.queue.Next(&tag, &ok);) {
      if (tag == &call.can_write) {
        const std::lock_guard lock(mutex_);
        call.can_write = ok;
        Flush();
      } else if (ok) {
        last_frame_ = call.frames_before + message.frame_number();
        message.set_frame_number(last_frame_);
        RETURN_IF_ERROR(Deliver(std::exchange(message, {})));
        call.stream->Read(&message, &message);
      } else {
        break;
      }
    }
    return absl::OkStatus();
  }

  absl::Status Deliver(v1::WatchResponse message) {
    const bool ends_frame = message.has_report();
    if (callbacks_.on_frame) {
      RETURN_IF_ERROR(Assemble(message, &picture_, video_));
      RETURN_IF_ERROR(Assemble(message, &distances_));
      if (ends_frame) {
        callbacks_.on_frame({last_frame_, message.pose_number(), picture_, message.report(),
                             distances_.depth, distances_.range, distances_.ids});
      }
    }
    if (callbacks_.on_message) callbacks_.on_message(std::move(message));
    if (ends_frame && !callbacks_.manual_acknowledge) Acknowledge(last_frame_);
    return absl::OkStatus();
  }

  const std::shared_ptr<const Connection> connection_;
  const WatchCallbacks callbacks_;

  std::mutex mutex_;
  std::condition_variable changed_;
  v1::WatchRequest latest_;  // All that a new call must be told.
  std::optional<v1::WatchRequest> unsent_;
  WatchCall* call_ = nullptr;
  bool closing_ = false;

  // These belong to the thread.
  uint64_t last_frame_ = 0;
  Image picture_;
  Distances distances_;
  VideoDecoder video_;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<WatchSession> WatchSession::Open(std::shared_ptr<const Connection> connection,
                                                 v1::WatchOptions options,
                                                 WatchCallbacks callbacks) {
  return std::make_unique<ResumingSession>(std::move(connection), std::move(options),
                                           std::move(callbacks));
}

}  // namespace splatd::client
