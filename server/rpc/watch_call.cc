// Watch: poses and acknowledgements in, frames out.

#include "server/rpc/call.h"
#include "server/rpc/replies.h"
#include "server/rpc/request_limits.h"
#include "server/rpc/request_size.h"
#include "server/rpc/request_views.h"
#include "server/rpc/requests.h"
#include "server/rpc/services.h"

namespace splatd {
namespace {

class WatchCall final : public StreamingCall<BidiReactor>, public LiveSink {
 public:
  WatchCall(Serving& serving, grpc::CallbackServerContext* context)
      : StreamingCall("Watch", serving, context) {}

  absl::Status Begin(const std::shared_ptr<WatchCall>& self) {
    RETURN_IF_ERROR(FollowSettings());
    by_link_ = rights_.link_expires.has_value();
    awaited_since_ = Clock::now();
    session_ = std::make_shared<LiveSession>(*serving_.scheduler, serving_.catalog, self);
    RETURN_IF_ERROR(Open(CallKind::kSession, settings_->config.limits().sessions()));
    Schedule(session_);
    ReadNext();
    return absl::OkStatus();
  }

  void OnReadDone(bool ok) override {
    if (!ok) {
      Acknowledge(kEveryFrame);
      return session_->Close();
    }
    if (const absl::Status status = Receive(); !status.ok()) End(status);
  }

  void Send(EncodedFrame frame) override {
    const uint64_t number = frame.number;
    const Time now = Clock::now();
    serving_.admission.OnFrame(int64_t{frame.width} * frame.height * frame.samples * frame.samples,
                               now);
    serving_.metrics.OnFrame(frame);
    {
      const std::lock_guard lock(mutex_);
      last_sent_ = std::max(last_sent_, number);
      if (last_acknowledged_ < number) awaited_since_ = std::min(awaited_since_, now);
    }
    std::vector<v1::WatchResponse> replies =
        FrameReplies(std::move(frame), serving_.scheduler->stats());
    if (by_link_) replies.back().mutable_report()->clear_memory();
    Write(number, replies);
  }

  void End(const absl::Status& status) override { StreamingCall::End(status); }

 private:
  using Request = std::shared_ptr<const v1::WatchRequest>;

  static constexpr uint64_t kEveryFrame = ~uint64_t{0};

  void OnGroupWritten() override { session_->OnWritten(); }

  void ReadNext() {
    const std::lock_guard lock(mutex_);
    if (!ending_) StartRead(&request_);
  }

  // While a scene opens, nothing more is read.
  absl::Status Receive() {
    RETURN_IF_ERROR(FollowSettings());
    ASSIGN_OR_RETURN(const Request request,
                     ReadRequest<v1::WatchRequest>(request_, settings_->config.limits()));
    RETURN_IF_ERROR(CheckDisplay(request->view(), rights_));
    const View home = home_;
    if (!request->has_options() && (!request->has_view() || options_)) return Apply(request, home);
    return UseScene(rights_, request->options().scene(),
                    [this, request, home](std::shared_ptr<const Scene> scene) {
                      RETURN_IF_ERROR(Configure(request->options(), std::move(scene)));
                      return Apply(request, home);
                    });
  }

  // All but its options, before which the default view was `home`. Then it reads the next.
  absl::Status Apply(const Request& request, const View& home) {
    if (request->key_frame()) session_->RequestKeyFrame();
    if (request->has_view()) pose_ = request;
    const bool follows_home =
        pose_ != nullptr && (pose_->view().has_camera() ? home_.near != home.near : home_ != home);
    if (!request->has_view() && !follows_home) return AcknowledgeAndReadNext(*request);

    ASSIGN_OR_RETURN(const std::set<std::string> names, CheckLimits(pose_->view()));
    return PlaceScenes(rights_, names, [this, request](PlacedScenes placed) {
      ASSIGN_OR_RETURN(const View view,
                       ParseView(pose_->view(), {home_, placed, settings_->config}));
      RETURN_IF_ERROR(Admit(view));
      session_->SetPose(view, pose_->pose_number(), admitted_pixels_, std::move(placed));
      return AcknowledgeAndReadNext(*request);
    });
  }

  absl::Status AcknowledgeAndReadNext(const v1::WatchRequest& request) {
    if (const uint64_t frame = request.ack_frame_number(); frame != 0) {
      Acknowledge(std::min(frame, kEveryFrame - 1));
      session_->Acknowledge(frame);
    }
    ReadNext();
    return absl::OkStatus();
  }

  // After a reload, the caller's token and limits are looked at again.
  absl::Status FollowSettings() {
    std::shared_ptr<const Settings> now = serving_.control.settings();
    if (now == settings_) return absl::OkStatus();
    settings_ = std::move(now);
    ASSIGN_OR_RETURN(rights_, Authenticate(*settings_));
    if (!options_) return absl::OkStatus();
    // The session holds the scene, so it is open if it still exists.
    if (!rights_.MaySee(options_->scene())) return NoSuchScene(options_->scene());
    ASSIGN_OR_RETURN(std::shared_ptr<const Scene> scene, serving_.catalog.Find(options_->scene()));
    return Configure(*options_, std::move(scene));
  }

  absl::Status Configure(v1::WatchOptions options, std::shared_ptr<const Scene> scene) {
    ASSIGN_OR_RETURN(const LiveSettings live, ParseWatchOptions(options, settings_->config));
    options.set_scene(scene->name);
    options_ = std::move(options);
    home_ = scene->DefaultView();
    session_->Configure(std::move(scene), live);
    return absl::OkStatus();
  }

  // A new session that does not fit is refused. One that grows too far is drawn at its old size.
  absl::Status Admit(const View& view) {
    const int64_t asked = SampleGrid(view).area();
    if (asked <= admitted_pixels_) return absl::OkStatus();
    const int64_t most = serving_.scheduler->stats().plan.live.pixels;
    const absl::Status room = serving_.admission.Admit(
        std::min(asked, most) - std::min(admitted_pixels_, most),
        settings_->config.limits().megapixels_per_second() * 1e6, Clock::now());
    if (!room.ok()) return admitted_pixels_ == 0 ? room : absl::OkStatus();
    if (std::exchange(admitted_pixels_, asked) > 0) return absl::OkStatus();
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
  bool by_link_ = false;
  uint64_t last_sent_ = 0, last_acknowledged_ = 0;  // Under the lock.

  // There is one read at a time, and these are its own.
  grpc::ByteBuffer request_;
  Request pose_;  // The last that had a view.
  std::shared_ptr<const Settings> settings_;
  Rights rights_;
  std::optional<v1::WatchOptions> options_;
  View home_;
  int64_t admitted_pixels_ = 0;
};

}  // namespace

BidiReactor* StartWatch(Serving& serving, grpc::CallbackServerContext* context) {
  return WatchCall::Start<WatchCall>(serving, context);
}

}  // namespace splatd
