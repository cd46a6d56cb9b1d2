// Watch: poses and acknowledgements in, frames out.

#include <grpcpp/impl/codegen/proto_utils.h>

#include "server/rpc/call.h"
#include "server/rpc/replies.h"
#include "server/rpc/requests.h"
#include "server/rpc/services.h"

namespace splatd {
namespace {

using WatchReactor = grpc::ServerBidiReactor<v1::WatchRequest, v1::WatchResponse>;

class WatchCall final : public StreamingCall<WatchReactor, v1::WatchResponse>, public LiveSink {
 public:
  WatchCall(Serving& serving, grpc::CallbackServerContext* context)
      : StreamingCall("Watch", serving, context) {}

  absl::Status Begin(const std::shared_ptr<WatchCall>& self) {
    RETURN_IF_ERROR(FollowSettings());
    awaited_since_ = Clock::now();
    session_ = std::make_shared<LiveSession>(*serving_.scheduler, serving_.catalog, self);
    RETURN_IF_ERROR(Open(Job::Kind::kLive, settings_->config.limits().sessions(), session_));
    ReadNext();
    return absl::OkStatus();
  }

  void OnReadDone(bool ok) override {
    if (!ok) {
      Acknowledge(kEveryFrame);
      return session_->Close();
    }
    if (const absl::Status status = Apply(); !status.ok()) return End(status);
    ReadNext();
  }

  void Send(EncodedFrame frame) override {
    const uint64_t number = frame.number;
    const Time now = Clock::now();
    serving_.admission.OnFrame(int64_t{frame.width} * frame.height, now);
    serving_.metrics.OnFrame(frame);
    {
      const std::lock_guard lock(mutex_);
      last_sent_ = std::max(last_sent_, number);
      if (last_acknowledged_ < number) awaited_since_ = std::min(awaited_since_, now);
    }
    Write(number, FrameReplies(std::move(frame), serving_.scheduler->stats()));
  }

  void End(const absl::Status& status) override { StreamingCall::End(status); }

 private:
  static constexpr uint64_t kEveryFrame = ~uint64_t{0};

  void OnGroupWritten() override { session_->OnWritten(); }

  void ReadNext() {
    const std::lock_guard lock(mutex_);
    if (!ending_) StartRead(&request_);
  }

  absl::Status Apply() {
    RETURN_IF_ERROR(FollowSettings());
    if (request_.has_options() || (request_.has_view() && !options_)) {
      RETURN_IF_ERROR(Configure(request_.options()));
    }
    if (request_.has_view()) {
      ASSIGN_OR_RETURN(const View view, ParseView(request_.view(), home_, settings_->config));
      if (!admitted_) RETURN_IF_ERROR(Admit(view.camera));
      session_->SetPose(view, request_.pose_number());
    }
    if (const uint64_t frame = request_.ack_frame_number(); frame != 0) {
      Acknowledge(std::min(frame, kEveryFrame - 1));
      session_->Acknowledge(frame);
    }
    return absl::OkStatus();
  }

  // After a reload, the caller's token and limits are looked at again.
  absl::Status FollowSettings() {
    std::shared_ptr<const Settings> now = serving_.control.settings();
    if (now == settings_) return absl::OkStatus();
    settings_ = std::move(now);
    ASSIGN_OR_RETURN(rights_, Authenticate(*context_, *settings_));
    return options_ ? Configure(*options_) : absl::OkStatus();
  }

  absl::Status Configure(v1::WatchOptions options) {
    ASSIGN_OR_RETURN(const LiveSettings live, ParseWatchOptions(options, settings_->config));
    ASSIGN_OR_RETURN(std::shared_ptr<const Scene> scene,
                     ResolveScene(serving_.catalog, rights_, options.scene()));
    options.set_scene(scene->name);
    options_ = std::move(options);
    home_ = scene->home;
    session_->Configure(std::move(scene), live);
    return absl::OkStatus();
  }

  absl::Status Admit(const Camera& camera) {
    const int64_t pixels = std::min<int64_t>(int64_t{camera.width} * camera.height,
                                             serving_.scheduler->stats().plan.live.pixels);
    RETURN_IF_ERROR(serving_.admission.Admit(
        pixels, settings_->config.limits().megapixels_per_second() * 1e6, Clock::now()));
    admitted_ = true;
    const std::lock_guard lock(mutex_);
    awaited_since_ = kNever;
    return absl::OkStatus();
  }

  // Restarts the idle clock if that is news, or stops it if nothing more is owed.
  void Acknowledge(uint64_t frame) {
    const std::lock_guard lock(mutex_);
    if (frame != kEveryFrame) frame = std::min(frame, last_sent_);
    if (frame <= last_acknowledged_) return;
    last_acknowledged_ = frame;
    awaited_since_ = frame < last_sent_ ? Clock::now() : kNever;
  }

  std::shared_ptr<LiveSession> session_;
  uint64_t last_sent_ = 0, last_acknowledged_ = 0;  // Under the lock.

  // There is one read at a time, and these are its own.
  v1::WatchRequest request_;
  std::shared_ptr<const Settings> settings_;
  Rights rights_;
  std::optional<v1::WatchOptions> options_;
  Camera home_;
  bool admitted_ = false;
};

}  // namespace

WatchReactor* StartWatch(Serving& serving, grpc::CallbackServerContext* context) {
  return WatchCall::Start<WatchCall>(serving, context);
}

}  // namespace splatd
