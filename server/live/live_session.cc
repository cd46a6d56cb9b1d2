#include "server/live/live_session.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "server/live/frame_size.h"

namespace splatd {
namespace {

// One being written, and the next being encoded.
constexpr int kMaxUnwrittenFrames = 2;
constexpr int kFinalJpegQuality = 95;
// Pages come in as frames are drawn, so a still view is drawn flat out, but shown only this often.
constexpr auto kRefinementInterval = std::chrono::milliseconds(33);
// A converged view that was held back tries again no more often than this. What it then finds is
// sent if its tau is under this share of what the client has.
constexpr auto kRetryInterval = std::chrono::seconds(2);
constexpr float kClearGain = 0.9f;
// On average, so that even a key frame fits one message. At 60 a second it is 126 Mbit/s.
constexpr double kMostVideoFrameBytes = 256 << 10;
// A session that has turned to video turns back only if the link has this much to spare.
constexpr double kJpegHeadroom = 2;

}  // namespace

LiveSession::LiveSession(Scheduler& scheduler, const SceneCatalog& catalog,
                         std::weak_ptr<LiveSink> sink)
    : Job(Kind::kLive, scheduler), catalog_(catalog), sink_(std::move(sink)) {}

void LiveSession::Configure(std::shared_ptr<const Scene> scene, const LiveSettings& settings) {
  {
    const std::lock_guard lock(mutex_);
    if (scene != scene_ || !settings.SendsSame(settings_)) StartOver();
    scene_ = std::move(scene);
    settings_ = settings;
    window_.SetCap(settings.max_bytes_per_second, Clock::now());
  }
  scheduler().Wake();
}

void LiveSession::SetPose(const View& view, uint64_t pose_number, int64_t most_pixels,
                          PlacedScenes placed) {
  {
    const std::lock_guard lock(mutex_);
    asked_ = Clock::now();
    if (view != view_) {
      quality_.OnMoved(asked_);
      reached_own_tau_ = false;
    }
    view_ = view;
    placed_ = std::move(placed);
    pose_number_ = pose_number;
    most_pixels_ = most_pixels;
    stage_ = Stage::kNewPose;
  }
  scheduler().Wake();
}

void LiveSession::Acknowledge(uint64_t frame_number) {
  std::unique_lock lock(mutex_);
  const bool was_shut = window_.NextFrameAt() == kNever;
  window_.OnAcknowledged(frame_number, Clock::now());
  lock.unlock();
  if (was_shut) scheduler().Wake();
}

void LiveSession::RequestKeyFrame() {
  const std::lock_guard lock(mutex_);
  key_frame_wanted_ = true;
}

void LiveSession::Close() {
  {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    window_.StopWaiting();
  }
  scheduler().Wake();
}

void LiveSession::OnWritten() {
  std::unique_lock lock(mutex_);
  const bool waited_for = unwritten_-- == kMaxUnwrittenFrames || closed_;
  lock.unlock();
  if (waited_for) scheduler().Wake();
}

bool LiveSession::Finished() const {
  return closed_ && unwritten_ == 0 && (!view_ || stage_ == Stage::kConverged);
}

Time LiveSession::StillAt() const {
  return closed_ || settings_.recording() ? kAtOnce : quality_.StillAt();
}

Time LiveSession::ReadyAt(const Renderer& renderer) {
  const std::lock_guard lock(mutex_);
  if (Finished() || (scene_ != nullptr && scene_->retired) || placed_.retired()) return kAtOnce;
  return NextFrameAt(renderer);
}

Time LiveSession::NextFrameAt(const Renderer& renderer) {
  if (!view_ || unwritten_ == kMaxUnwrittenFrames) return kNever;
  if (live_ == nullptr) return kAtOnce;
  if (stage_ == Stage::kSending) return window_.NextFrameAt();
  if (stage_ == Stage::kConverged && settings_.recording()) return kNever;
  if (stage_ == Stage::kConverged && held_back_by_ && *held_back_by_ != renderer.budgets()) {
    stage_ = Stage::kReduced;
  }
  if (stage_ == Stage::kConverged && !live_->MayImprove()) return kNever;
  const bool refining = stage_ == Stage::kRefining || stage_ == Stage::kRetrying;
  if (!live_->CanStart(SampleGrid(*view_).width, SampleGrid(*view_).height) ||
      (refining && !live_->CanRefine())) {
    return kNever;
  }
  if (stage_ == Stage::kConverged) return retry_at_;
  // Between the poses of a moving camera, another frame would only delay the next one.
  return std::max(window_.NextFrameAt(), stage_ == Stage::kNewPose ? kAtOnce : StillAt());
}

absl::StatusOr<Job::Outcome> LiveSession::Run(Renderer& renderer) {
  return drawing_ ? ContinueFrame(renderer) : StartFrame(renderer);
}

// The client's own thread may have changed anything since ReadyAt, so it is all looked at again,
// under the same lock as the frame is chosen under.
absl::StatusOr<Job::Outcome> LiveSession::StartFrame(Renderer& renderer) {
  std::unique_lock lock(mutex_);
  if (Finished()) return Outcome::kFinished;
  if (scene_ == nullptr) return Outcome::kGoOn;
  if (scene_->retired || placed_.retired()) RETURN_IF_ERROR(FollowScenes());
  if (scene_ != live_scene_) {
    live_ = renderer.OpenLive(scene_->id);
    live_scene_ = scene_;
  }
  if (NextFrameAt(renderer) > Clock::now()) return Outcome::kGoOn;
  if (stage_ == Stage::kSending) {
    SendNextBand(std::move(lock));
    return Outcome::kGoOn;
  }
  if (std::exchange(still_, std::nullopt)) resend_all_ = true;  // The client lacks some of it.
  if (stage_ == Stage::kConverged) {
    live_->Retry();
    stage_ = Stage::kRetrying;
  }
  drawing_ = Choose(renderer);
  lock.unlock();

  const Camera& camera = drawing_->view.camera;
  if (drawing_->settings.recording() &&
      (SampleGrid(drawing_->view).area() < drawing_->asked_pixels ||
       !live_->ReserveVideo(camera.width, camera.height))) {
    return absl::ResourceExhaustedError(
        "there is no room to record video of this size: see budgets.video_streams and "
        "budgets.live_pixels. It can have up to 4096x2304 pixels");
  }
  LiveOptions options = {.tiles = drawing_->tiles, .video = drawing_->video};
  options.depth = drawing_->depth;
  options.ids = options.depth != DepthMode::kNone && drawing_->settings.has_ids();
  RETURN_IF_ERROR(live_->Start(drawing_->view, options));
  return Outcome::kDrawing;
}

absl::StatusOr<Job::Outcome> LiveSession::ContinueFrame(Renderer& renderer) {
  ASSIGN_OR_RETURN(const LiveView::Progress progress, live_->Continue());
  if (progress == LiveView::Progress::kDrawing) return Outcome::kDrawing;
  const Choice choice = *std::exchange(drawing_, std::nullopt);
  if (progress == LiveView::Progress::kDone) {
    Deliver(choice, live_->TakeFrame(), renderer.budgets());
  } else {
    // The next frame must do what this one was to.
    const std::lock_guard lock(mutex_);
    if (choice.new_pose) stage_ = Stage::kNewPose;
    resend_all_ |= choice.resend_all;
    key_frame_wanted_ |= choice.video && choice.video->key;
  }
  return Outcome::kGoOn;
}

void LiveSession::StartOver() {
  stage_ = Stage::kNewPose;
  reached_own_tau_ = false;
  resend_all_ = true;
  asked_ = Clock::now();
}

absl::Status LiveSession::FollowScenes() {
  StartOver();
  ASSIGN_OR_RETURN(scene_, catalog_.Find(scene_->name));
  return view_ ? placed_.Follow(catalog_, view_->objects) : absl::OkStatus();
}

LiveSession::Choice LiveSession::Choose(const Renderer& renderer) {
  Choice choice = {
      .settings = settings_, .view = *view_, .placed = placed_, .pose_number = pose_number_};
  choice.asked_pixels = SampleGrid(*view_).area();
  choice.asked_tau = view_->tau;
  if (reached_own_tau_) choice.view.tau = std::min(view_->tau, settings_.still_tau);
  choice.began = Clock::now();
  choice.new_pose = stage_ == Stage::kNewPose;
  choice.asked = choice.new_pose ? asked_ : choice.began;
  choice.moving = choice.began < StillAt();
  FitLive(choice.view, most_pixels_, settings_.depth != DepthMode::kNone, renderer);
  choice.jpeg_quality = settings_.encoding == Encoding::kJpeg ? settings_.jpeg_quality : 0;

  choice.retry = stage_ == Stage::kRetrying;
  const bool unseen = settings_.recording()
                          ? stage_ != Stage::kComplete
                          : choice.retry || (stage_ == Stage::kRefining &&
                                             choice.began < last_frame_ + kRefinementInterval);
  if (!unseen) choice.depth = settings_.depth;
  if (!unseen && WantsVideo(choice)) ChooseVideo(choice);

  if (!choice.video && choice.moving && !settings_.fixed_quality) {
    const Quality quality = quality_.Choose(Pixels(choice.view.camera), choice.jpeg_quality,
                                            window_.UsableBytesPerSecond());
    choice.view.camera = Scaled(choice.view.camera, quality.scale);
    choice.reduced = quality.scale < 1;
    choice.jpeg_quality = quality.jpeg_quality;
  }

  if (unseen || choice.video) {
    choice.tiles = TileOutput::kNone;
  } else {
    choice.resend_all = std::exchange(resend_all_, false) || stage_ == Stage::kComplete;
    if (choice.resend_all || settings_.whole_frames) choice.tiles = TileOutput::kAll;
  }
  // A pose that comes during the draw sets it back.
  if (!choice.retry) stage_ = Stage::kRefining;
  return choice;
}

bool LiveSession::WantsVideo(const Choice& choice) {
  if (settings_.recording()) return true;
  // A key frame is costly, so the way back to tiles is taken only after the camera has rested.
  if (settings_.video == VideoUse::kIfLinkIsSlow && (!link_is_slow_ || client_has_final_)) {
    link_is_slow_ =
        !quality_.CarriesJpeg(Pixels(choice.view.camera), settings_.jpeg_quality,
                              window_.UsableBytesPerSecond() / (link_is_slow_ ? kJpegHeadroom : 1));
  }
  if (settings_.video != VideoUse::kAlways &&
      (settings_.video == VideoUse::kNever || !link_is_slow_)) {
    live_->EndVideo();
    return false;
  }
  // Video would only spoil a picture that is final, or is about to be.
  return stage_ != Stage::kComplete && (choice.moving || !client_has_final_);
}

void LiveSession::ChooseVideo(Choice& choice) {
  VideoQuality quality = {.bytes = settings_.recorded_frame_bytes};
  if (!settings_.recording()) {
    quality = settings_.fixed_quality ? VideoQuality{.bytes = kMostVideoFrameBytes}
                                      : quality_.ChooseVideo(Pixels(choice.view.camera),
                                                             window_.UsableBytesPerSecond());
  }
  const Camera camera = Scaled(choice.view.camera, choice.moving ? quality.scale : 1);
  if (!live_->ReserveVideo(camera.width, camera.height)) return;
  choice.reduced = camera != choice.view.camera;
  choice.view.camera = camera;
  choice.video = {.bytes = std::min(quality.bytes, kMostVideoFrameBytes),
                  .finest_qp = FinestQuantizer(settings_.jpeg_quality),
                  .key = std::exchange(key_frame_wanted_, false)};
}

// A view that the budgets hold back from its own tau asks for no more.
bool LiveSession::GoesFiner(const Choice& choice, const LiveFrame& frame) {
  if (!frame.converged || choice.retry || choice.reduced ||
      choice.settings.still_tau >= choice.view.tau || frame.tau_reached > choice.view.tau) {
    return false;
  }
  const std::lock_guard lock(mutex_);
  if (stage_ != Stage::kNewPose) reached_own_tau_ = true;
  return true;
}

void LiveSession::Deliver(const Choice& choice, LiveFrame frame, const Budgets& budgets) {
  if (GoesFiner(choice, frame)) frame.converged = false;
  if (frame.converged) retry_at_ = Clock::now() + kRetryInterval;
  if (choice.retry) {
    // Only a clear gain is sent, or two views that take pages from each other would never rest.
    const bool better = frame.tau_reached < kClearGain * sent_tau_ ||
                        frame.pages_failed < sent_failed_ ||
                        (frame.tau_reached == choice.view.tau && sent_tau_ > choice.view.tau);
    const std::lock_guard lock(mutex_);
    if (frame.converged && stage_ == Stage::kRetrying) {
      stage_ = better ? Stage::kComplete : Stage::kConverged;
    }
    return;
  }
  const Camera& camera = choice.view.camera;
  const bool changed = frame.tiles.image != nullptr || frame.video;
  const bool reduced = SampleGrid(choice.view).area() < choice.asked_pixels;
  const bool shown = choice.tiles != TileOutput::kNone;
  // The last pass covers the whole picture; once sent, it stands until a tile changes.
  const bool final = choice.settings.recording()
                         ? changed
                         : frame.converged && !choice.moving && shown &&
                               (changed ? frame.tiles.whole : client_has_final_);
  const bool in_bands = final && frame.tiles.whole && choice.settings.video != VideoUse::kNever;
  if (changed) client_has_final_ = final && !in_bands;
  if (final) std::tie(sent_tau_, sent_failed_) = std::tie(frame.tau_reached, frame.pages_failed);

  std::unique_lock lock(mutex_);
  quality_.OnDrawn(Pixels(camera), frame.draw_ms / 1e3);
  if (frame.video && frame.video->bytes.size() > kMaxPayloadBytes) {
    // Rate control has learnt from it, and the stream starts again with a smaller frame.
    key_frame_wanted_ = true;
    stage_ = Stage::kNewPose;
    return;
  }
  if (stage_ != Stage::kNewPose) {
    stage_ = in_bands          ? Stage::kSending
             : final           ? Stage::kConverged
             : choice.reduced  ? Stage::kReduced
             : frame.converged ? Stage::kComplete
                               : Stage::kRefining;
  }
  held_back_by_.reset();
  if (frame.tau_reached > choice.view.tau || reduced) held_back_by_ = budgets;
  if (!changed && !final && (!choice.new_pose || choice.settings.recording())) return;

  Codec codec = {choice.settings.encoding, choice.jpeg_quality, /*subsample=*/true};
  if (final) {
    codec = {choice.settings.final_encoding,
             std::max(choice.settings.jpeg_quality, kFinalJpegQuality)};
  }
  EncodedFrame encoded = {
      .pose_number = choice.pose_number,
      .width = camera.width,
      .height = camera.height,
      .samples = choice.view.samples,
      .converged = final,
      .reduced = reduced,
      .tau = choice.asked_tau,
      .tau_reached = frame.tau_reached,
      .splats_in_view = frame.splats_in_view,
      .pages_in_view = frame.pages_in_view,
      .pages_missing = frame.pages_missing,
      .pages_failed = frame.pages_failed,
      .jpeg_quality = codec.encoding == Encoding::kJpeg ? codec.jpeg_quality : 0,
      .queue_ms = Milliseconds(choice.began - choice.asked),
      .draw_ms = frame.draw_ms,
      .passes = frame.passes};
  if (choice.depth != DepthMode::kNone) {
    encoded.depth = std::make_shared<FrameDepth>(FrameDepth{
        camera, choice.settings.raw_channels, std::move(frame.depth), std::move(frame.ids)});
  }

  if (in_bands) {
    still_ = {std::make_shared<StillPicture>(std::move(frame.tiles.image), codec), encoded};
    return SendNextBand(std::move(lock));
  }
  if (frame.video) {
    encoded.jpeg_quality = 0;
    encoded.video_quantizer = frame.video->result.qp;
    encoded.key_frame = frame.video->key;
    encoded.encode_ms = frame.passes[Pass::kVideo];
    encoded.draw_ms -= encoded.encode_ms;
    const auto parts = std::make_shared<std::vector<FramePart>>(1);
    parts->front() = {{Encoding::kH264, PixelFormat::kRgb8, camera.width, camera.height,
                       std::move(frame.video->bytes)},
                      Rect{0, 0, camera.width, camera.height}};
    return Dispatch(std::move(lock), std::move(encoded), choice.began, /*quick=*/true,
                    /*moving=*/false, [parts] { return std::move(*parts); });
  }
  const bool quick =
      codec.encoding == Encoding::kJpeg && changed && frame.tiles.image->has_encoder();
  Dispatch(std::move(lock), std::move(encoded), choice.began, quick, choice.moving,
           [codec, tiles = std::make_shared<ChangedTiles>(std::move(frame.tiles))] {
             return EncodeTiles(std::move(*tiles), codec);
           });
}

void LiveSession::SendNextBand(std::unique_lock<std::mutex> lock) {
  EncodedFrame frame = still_->frame;
  still_->frame.queue_ms = still_->frame.draw_ms = 0;  // Only the first band was drawn for.
  still_->frame.passes = {};
  still_->frame.depth.reset();
  const std::shared_ptr<StillPicture> picture = still_->picture;
  const Rect band = picture->BandAt(still_->next_row, window_.UsableBytesPerSecond());
  still_->next_row = band.bottom();
  frame.converged = client_has_final_ = band.bottom() == frame.height;
  if (frame.converged) {
    still_.reset();
    if (stage_ == Stage::kSending) stage_ = Stage::kConverged;
  }
  Dispatch(std::move(lock), std::move(frame), Clock::now(), /*quick=*/false, /*moving=*/false,
           [picture, band] { return picture->Encode(band); });
}

void LiveSession::Dispatch(std::unique_lock<std::mutex> lock, EncodedFrame frame, Time began,
                           bool quick, bool moving, Encoder encode) {
  frame.number = ++frames_;
  ++unwritten_;
  last_frame_ = Clock::now();
  window_.OnDrawn(frames_, began);
  lock.unlock();

  // Waking a worker, on a cold core, takes about as long as the device's encoder does.
  if (quick && frame.depth == nullptr && scheduler().has_one_job()) {
    return Send(std::move(frame), moving, encode);
  }
  scheduler()
      .workers(Kind::kLive)
      .Post(
          [self = shared_from_this(), frame = std::move(frame), moving,
           encode = std::move(encode)]() mutable { self->Send(std::move(frame), moving, encode); });
}

void LiveSession::Send(EncodedFrame frame, bool moving, const Encoder& encode) {
  // Even for nobody: encoding frees the frame's image, which the render thread may be waiting for.
  const Time began = Clock::now();
  absl::StatusOr<std::vector<FramePart>> parts = encode();
  const std::shared_ptr<LiveSink> sink = sink_.lock();
  if (sink == nullptr || cancelled()) return;
  if (!parts.ok()) {
    return sink->End(
        absl::UnavailableError(absl::StrCat("cannot encode a frame: ", parts.status().message())));
  }
  if (frame.depth != nullptr) frame.raw_tiles = EncodeDepth(*std::exchange(frame.depth, nullptr));
  const Time now = Clock::now();
  frame.parts = *std::move(parts);
  frame.encode_ms += Milliseconds(now - began);

  size_t bytes = 0;
  for (const FramePart& part : frame.parts) bytes += part.image.data.size();
  for (const EncodedTile& tile : frame.raw_tiles) bytes += tile.image.data.size();
  std::unique_lock lock(mutex_);
  const Time guessed = window_.NextFrameAt();
  window_.OnSent(frame.number, bytes, now);
  if (moving && bytes > 0) {
    quality_.OnEncoded(int64_t{frame.width} * frame.height, frame.jpeg_quality, bytes);
  }
  const bool sooner = window_.NextFrameAt() < guessed && guessed > now;
  lock.unlock();
  sink->Send(std::move(frame));
  if (sooner) scheduler().Wake();
}

void LiveSession::Release() {
  still_.reset();
  live_.reset();
  live_scene_.reset();
  drawing_.reset();
  const std::lock_guard lock(mutex_);
  scene_.reset();
  placed_ = {};
}

void LiveSession::End(const absl::Status& status) {
  if (const std::shared_ptr<LiveSink> sink = sink_.lock()) sink->End(status);
}

}  // namespace splatd
