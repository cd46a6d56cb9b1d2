// One Watch call, as the render thread sees it.

#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "server/encode/encoding.h"
#include "server/live/quality_control.h"
#include "server/live/send_window.h"
#include "server/live/still_picture.h"
#include "server/scheduler/placed_scenes.h"
#include "server/scheduler/scene_catalog.h"
#include "server/scheduler/scheduler.h"

namespace splatd {

// Whether frames before the converged one are video. Without room for that they are tiles.
enum class VideoUse { kNever, kIfLinkIsSlow, kAlways };

struct LiveSettings {
  Encoding encoding = Encoding::kJpeg;
  Encoding final_encoding = Encoding::kJpeg;
  int jpeg_quality = kDefaultJpegQuality;
  double max_bytes_per_second = 0;  // 0 is no cap.
  bool fixed_quality = false;
  bool whole_frames = false;
  VideoUse video = VideoUse::kNever;
  // If not 0, each pose gets one converged frame of video, of this size on average, and no other.
  double recorded_frame_bytes = 0;
  // A still view that has reached its own tau goes on to this one, if it is finer.
  float still_tau = kInfinity;
  std::vector<Channel> raw_channels;   // Depth, range or ids, which go with each frame.
  DepthMode depth = DepthMode::kNone;  // Of those.

  bool recording() const { return recorded_frame_bytes > 0; }
  bool has_ids() const { return std::ranges::count(raw_channels, Channel::kIds) > 0; }
  // Whether a picture that was sent under `other` will do.
  bool SendsSame(const LiveSettings& other) const {
    return encoding == other.encoding && final_encoding == other.final_encoding &&
           video == other.video && still_tau == other.still_tau &&
           raw_channels == other.raw_channels && depth == other.depth;
  }

  bool operator==(const LiveSettings&) const = default;
};

struct EncodedFrame {
  uint64_t number = 0, pose_number = 0;
  int width = 0, height = 0, samples = 1;
  std::vector<FramePart> parts;
  std::shared_ptr<const FrameDepth> depth;
  std::vector<EncodedTile> raw_tiles;  // Each fits a message.

  bool converged = false;
  bool reduced = false;  // It is smaller than its view.
  float tau = 0, tau_reached = 0;
  uint64_t splats_in_view = 0;
  uint32_t pages_in_view = 0, pages_missing = 0, pages_failed = 0;
  int jpeg_quality = 0;     // 0 unless it is JPEG.
  int video_quantizer = 0;  // 0 unless it is video.
  bool key_frame = false;
  double queue_ms = 0, draw_ms = 0, encode_ms = 0;
  PassTimes passes;
};

// Where frames go. It is called on workers, so two frames may arrive out of order.
class LiveSink {
 public:
  virtual ~LiveSink() = default;
  // Call LiveSession::OnWritten once the frame's memory is free.
  virtual void Send(EncodedFrame frame) = 0;
  virtual void End(const absl::Status& status) = 0;
};

// Keeps only the newest pose and at most two frames, so a client can cost no more memory than
// that, whatever it sends and whether or not it reads. Its own functions are thread-safe.
class LiveSession final : public Job, public std::enable_shared_from_this<LiveSession> {
 public:
  LiveSession(Scheduler& scheduler, const SceneCatalog& catalog, std::weak_ptr<LiveSink> sink);

  // Comes before the first pose.
  void Configure(std::shared_ptr<const Scene> scene, const LiveSettings& settings);
  // `view` has passed ValidateView, and its objects are bound to `placed`.
  // A view of over `most_pixels` samples is drawn smaller.
  void SetPose(const View& view, uint64_t pose_number, int64_t most_pixels = INT64_MAX,
               PlacedScenes placed = {});
  void Acknowledge(uint64_t frame_number);
  void RequestKeyFrame();
  // No more poses or acknowledgements will come. It ends once the last pose has converged.
  void Close();
  void OnWritten();

  Time ReadyAt(const Renderer& renderer) override;
  absl::StatusOr<Outcome> Run(Renderer& renderer) override;
  bool TaskDone() const override { return live_->task_done(); }
  void Release() override;
  void End(const absl::Status& status) override;

 private:
  // How far the client's picture is from the best that its pose can give.
  enum class Stage {
    kNewPose,
    kReduced,    // It was drawn smaller, to keep up with motion.
    kRefining,   // Pages are still coming.
    kComplete,   // Only the last pass, at high quality, is left.
    kSending,    // That was drawn, and is going out in bands.
    kConverged,  // It was sent.
    kRetrying,   // It was held back, and is being drawn unseen to learn whether it still is.
  };

  // One frame's decisions, made under the lock and carried out without it.
  struct Choice {
    LiveSettings settings;
    View view;            // At the size and the tau to draw.
    PlacedScenes placed;  // A new pose may come while these are drawn.
    float asked_tau = 0;
    int64_t asked_pixels = 0;  // In samples.
    uint64_t pose_number = 0;
    Time asked, began;
    bool new_pose = false, moving = false, reduced = false;
    bool retry = false, resend_all = false;
    TileOutput tiles = TileOutput::kChanged;
    int jpeg_quality = 0;
    std::optional<VideoOptions> video;
    DepthMode depth = DepthMode::kNone;
  };

  // The converged frame, while bands of it are left to send.
  struct Still {
    std::shared_ptr<StillPicture> picture;
    EncodedFrame frame;  // What each band reports.
    int next_row = 0;
  };

  using Encoder = std::function<absl::StatusOr<std::vector<FramePart>>()>;

  // These eight need the lock.
  bool Finished() const;
  Time StillAt() const;
  void StartOver();
  absl::Status FollowScenes();
  Time NextFrameAt(const Renderer& renderer);
  Choice Choose(const Renderer& renderer);
  bool WantsVideo(const Choice& choice);
  void ChooseVideo(Choice& choice);

  absl::StatusOr<Outcome> StartFrame(Renderer& renderer);
  absl::StatusOr<Outcome> ContinueFrame(Renderer& renderer);

  // Whether the view, of which `frame` would be the last, now goes on to `still_tau`.
  bool GoesFiner(const Choice& choice, const LiveFrame& frame);
  // Moves on to the stage that `frame` reached, and hands it to a worker if it is worth sending.
  void Deliver(const Choice& choice, LiveFrame frame, const Budgets& budgets);
  void SendNextBand(std::unique_lock<std::mutex> lock);
  // Numbers the frame, which `encode` then gives its parts, on this thread only if `quick`.
  void Dispatch(std::unique_lock<std::mutex> lock, EncodedFrame frame, Time began, bool quick,
                bool moving, Encoder encode);
  void Send(EncodedFrame frame, bool moving, const Encoder& encode);

  const SceneCatalog& catalog_;
  const std::weak_ptr<LiveSink> sink_;

  std::mutex mutex_;
  std::shared_ptr<const Scene> scene_;
  LiveSettings settings_;
  std::optional<View> view_;
  PlacedScenes placed_;  // Those of its objects.
  uint64_t pose_number_ = 0;
  int64_t most_pixels_ = 0;
  Time asked_;
  Stage stage_ = Stage::kNewPose;
  bool resend_all_ = false, key_frame_wanted_ = false;
  bool reached_own_tau_ = false;  // So that `still_tau` applies, until the view changes.
  bool closed_ = false;
  int unwritten_ = 0;
  SendWindow window_;
  QualityControl quality_;

  // The render thread's own.
  std::shared_ptr<const Scene> live_scene_;
  std::unique_ptr<LiveView> live_;
  std::optional<Choice> drawing_;  // Of the frame in flight.
  uint64_t frames_ = 0;
  Time last_frame_;
  bool client_has_final_ = false;
  bool link_is_slow_ = false;  // For JPEG.
  std::optional<Still> still_;
  std::optional<Budgets> held_back_by_;  // Set if the converged frame was less than was asked for.
  // Of the converged frame that the client has, which a retry must better to be sent.
  float sent_tau_ = 0;
  uint32_t sent_failed_ = 0;
  Time retry_at_;
};

}  // namespace splatd
