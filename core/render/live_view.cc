#include "core/render/live_view.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "core/render/culler.h"
#include "core/render/frame_draws.h"
#include "core/render/live_demand.h"
#include "core/render/motion.h"
#include "core/render/tile_packing.h"

namespace splatd {
namespace {

constexpr int kMostOverflows = 64;  // In a row.
// A spare lane is taken only if it has this much more room than the last frame used.
constexpr double kGrowthAllowed = 1.2;

class Live final : public LiveView {
 public:
  Live(Pager& pager, LanePool& lanes, SceneId scene, Culling culling)
      : pager_(pager),
        lanes_(lanes),
        scene_(scene),
        demand_(pager),
        culler_(culling),
        video_(lanes.references()) {}

  bool CanStart(int width, int height) const override {
    return !lanes_.must_grow() && lanes_.HasLive(Need(width, height), /*with_image=*/true);
  }

  absl::Status Start(const View& view, const LiveOptions& options) override {
    began_ = Clock::now();
    RETURN_IF_ERROR(pager_.FindScene(scene_).status());
    RETURN_IF_ERROR(TakeLane(view, options));
    // What the governor has learnt holds only for lanes of that size.
    const uint32_t splats = lanes_.plan().live.splats;
    if (std::exchange(governed_splats_, splats) != splats) governor_ = {};
    view_ = view;
    moved_ = view != last_view_;
    absl::Status status = StartFrame(options);
    if (!status.ok()) lease_.reset();
    return status;
  }

  bool task_done() const override { return lease_->done(); }

  absl::StatusOr<Progress> Continue() override {
    absl::StatusOr<Progress> progress = lease_->revoked() ? Progress::kDropped : FinishTask();
    if (progress.ok() && *progress == Progress::kDrawing) return progress;
    lease_.reset();
    frame_.draw_ms += std::chrono::duration<double, std::milli>(Clock::now() - began_).count();
    return progress;
  }

  LiveFrame TakeFrame() override { return std::exchange(frame_, {}); }

  bool ReserveVideo(int width, int height) override { return video_.Reserve({width, height}); }
  void EndVideo() override { video_.End(); }

  bool CanRefine() const override { return demand_.reads_done(); }
  bool MayImprove() const override { return demand_.may_get_more(); }
  void Retry() override { demand_.AskAgain(); }

 private:
  using Clock = std::chrono::steady_clock;

  // What the next frame is likely to take. The first lane always has that much.
  LaneSize Need(int width, int height) const {
    const LaneSize& most = lanes_.plan().live;
    const auto within = [](double wanted, uint32_t limit) -> uint32_t {
      return std::min<double>(wanted, limit);
    };
    return {.splats = within(kGrowthAllowed * last_totals_.splats, most.splats),
            .pages = within(kGrowthAllowed * last_totals_.pages, most.pages),
            .pixels = within(Atlas::Around({0, 0, width, height}).pixels(), most.pixels)};
  }

  absl::Status TakeLane(const View& view, const LiveOptions& options) {
    RETURN_IF_ERROR(ValidateView(view));
    const int width = SampleGrid(view).width, height = SampleGrid(view).height;
    const uint32_t most_pixels =
        lanes_.plan().live.room(options.depth != DepthMode::kNone || options.ids);
    if (!Atlas::Around({0, 0, width, height}).Fits(most_pixels)) {
      return absl::InvalidArgumentError(absl::StrCat("a live frame of ", width, "x", height,
                                                     " is over the limit of ", most_pixels,
                                                     " pixels"));
    }
    if (options.video && !video_.Holds({view.camera.width, view.camera.height})) {
      return absl::FailedPreconditionError("no room is held for video of this size");
    }
    lease_ =
        lanes_.TakeLive(Need(width, height), !options.video && options.tiles != TileOutput::kNone);
    if (lease_ != nullptr) return absl::OkStatus();
    return absl::FailedPreconditionError("every lane or image buffer is in use");
  }

  absl::Status StartFrame(const LiveOptions& options) {
    const RequestParams request = RequestFor(view_, options);
    RETURN_IF_ERROR(SetUpDraws(std::max(request.tau, demand_.pressure())));
    task_ = {.draws = draws_.views(),
             .objects = draws_.objects(),
             .atlas = Atlas::Around(SampleGrid(view_)),
             .listing = Listing::kSelect,
             .blend = BlendStep(),
             .depth = options.depth,
             .labels = options.ids,
             .read_depths = options.depth != DepthMode::kNone,
             .read_labels = options.ids,
             .image = lease_->image(),
             .request = request};
    if (options.tiles == TileOutput::kChanged &&
        hashed_ == TileLayout{view_.camera.width, view_.camera.height}) {
      task_.tile_hashes = tile_hashes_;
    }
    if (options.video) {
      task_.video = video_.Next(view_, draws_.sources(), *options.video);
      task_.labels |= !task_.video->motions.empty();
    }
    if (!task_.read_depths && (task_.video || task_.labels)) task_.depth = DepthMode::kCenter;
    culler_.Prepare(view_, task_);
    return demand_.StartFrame(*lease_, task_, moved_);
  }

  absl::Status SetUpDraws(float tau) {
    const auto find = [this](SceneId id) { return pager_.FindScene(id); };
    ASSIGN_OR_RETURN(const ArenaScene scene, find(scene_));
    coarsened_ = view_;
    coarsened_.tau = tau;
    draws_.Clear();
    RETURN_IF_ERROR(draws_.Add(coarsened_, DrawParamsOf(coarsened_, scene), find));
    draws_.LabelByPlace();
    if (draws_.Fits(lease_->size())) return absl::OkStatus();
    return absl::ResourceExhaustedError(absl::StrCat(
        draws_.objects().size(), " objects are in view, and these budgets hold ",
        lease_->size().objects, " in a live frame; raise the device and host memory budgets"));
  }

  RequestParams RequestFor(const View& view, const LiveOptions& options) {
    const int width = SampleGrid(view).width, height = SampleGrid(view).height;
    const int margin = kKeptMargin * std::max(width, height);
    RequestParams request = {
        .has_view = true,
        .occlusion = options.occlusion,
        .tau = std::max(view.tau, governor_.floor()),
        .wide = ViewpointOf(view, {-margin, -margin, width + 2 * margin, height + 2 * margin})};
    if (const std::optional<Camera> camera = motion_.Predict(view.camera);
        camera && options.prefetch) {
      View ahead = view;
      ahead.camera = *camera;
      request.prefetch = true;
      request.ahead = ViewpointOf(ahead, {0, 0, width, height});
    }
    return request;
  }

  absl::StatusOr<Progress> FinishTask() {
    ASSIGN_OR_RETURN(TaskResult result, lease_->Finish());
    frame_.passes += result.passes;
    frame_.second_attempt |= result.second_attempt;
    // Lanes and tau are chosen so that the next frame fits even if it is not culled.
    last_totals_ = result.totals;
    last_totals_.splats = std::max(result.totals.splats, result.splats_in_view.front());
    NoteUse(result.more_rounds);
    if (!result.totals.Fits(lease_->size())) return Overflowed();
    if (result.more_rounds) {
      task_.listing = Listing::kKeep;
      ++task_.blend->round;
      RETURN_IF_ERROR(pager_.Start(*lease_, task_));
      return Progress::kDrawing;
    }
    FinishFrame(std::move(result));
    return Progress::kDone;
  }

  // A frame with too many splats is never shown. The next gets the largest lane, and is coarser if
  // even that would be too small.
  absl::StatusOr<Progress> Overflowed() {
    if (Load() > 1) governor_.Overflowed(coarsened_.tau, Load());
    if (++overflows_ < kMostOverflows) return Progress::kDropped;
    overflows_ = 0;
    return absl::ResourceExhaustedError("no level of detail fits the splats allowed per frame");
  }

  void FinishFrame(TaskResult result) {
    overflows_ = 0;
    last_view_ = view_;
    frame_.culled = task_.culling.has_value();
    result.passes = frame_.passes;
    culler_.Learn(result);
    const Feedback& feedback = result.feedback;
    frame_.tiles = TakeTiles(result);
    if (task_.read_depths) frame_.depth = TakePlane(result.depths);
    if (task_.read_labels) frame_.ids = TakeIds(result);
    if (task_.video) {
      video_.OnEncoded(result.video);
      frame_.video = std::move(result.video);
      hashed_ = {};  // It replaces the picture that those were of.
    }
    frame_.splats_in_view = result.splats_in_view.front();
    frame_.tau_reached = std::max(coarsened_.tau, std::min(feedback.worst_error, kCoarsestTau));
    frame_.pages_in_view = result.totals.pages;
    frame_.pages_missing = feedback.missing + feedback.failed;
    frame_.pages_failed = feedback.failed;

    const bool tau_settled = governor_.Fitted(view_.tau, Load(), moved_) &&
                             !(governor_.floor() > 0 && lanes_.must_grow());
    frame_.converged = Converged(demand_.Want(std::move(result.feedback), moved_), tau_settled);
    demand_.EndFrame(frame_.converged);
  }

  // A lane's pairs go with its splats. More rounds cost only time, so they are worth only so much.
  void NoteUse(bool more_rounds) {
    const MemoryPlan& plan = lanes_.plan();
    const uint64_t for_pairs = std::min(plan.live.splats + 1, plan.most_live_splats / 2);
    const uint64_t splats =
        std::max<uint64_t>(Load() * plan.live.splats, more_rounds ? for_pairs : 0);
    lanes_.scratch().NoteLive(std::min<uint64_t>(splats, plan.most_live_splats));
  }

  // Of the last frame, as a share of what the largest lane holds.
  double Load() const {
    const LaneSize& lane = lanes_.plan().live;
    return std::max(static_cast<double>(last_totals_.splats) / lane.splats,
                    static_cast<double>(last_totals_.pages) / lane.pages);
  }

  template <typename T>
  PixelVector<T> TakePlane(const T* atlas) const {
    const Rect picture = draws_.views().front().picture();
    PixelVector<T> plane(picture.area());
    for (int64_t y = 0; y < picture.height; ++y) {
      std::copy_n(atlas + y * task_.atlas.stride(), picture.width, &plane[y * picture.width]);
    }
    return plane;
  }

  PixelVector<uint32_t> TakeIds(const TaskResult& result) const {
    PixelVector<uint32_t> ids = TakePlane(result.labels);
    for (uint32_t& label : ids) label = label == 0 ? 0 : draws_.sources()[label - 1]->id;
    return ids;
  }

  ChangedTiles TakeTiles(TaskResult& result) {
    if (task_.image < 0) return {};
    hashed_ = {view_.camera.width, view_.camera.height};
    tile_hashes_ = std::move(result.tile_hashes);
    uint32_t changed = 0;
    for (const TileRun& run : result.changed_tiles) changed += run.count;
    if (changed == 0) return {};
    if (GoesWhole(hashed_, changed)) {
      return {true, {{0, hashed_.count()}}, lease_->TakeImage(hashed_.width, hashed_.height)};
    }
    const int columns = hashed_.columns();
    return {false, std::move(result.changed_tiles),
            lease_->TakeImage(columns * kTileSize, DivideUp<int>(changed, columns) * kTileSize)};
  }

  Pager& pager_;
  LanePool& lanes_;
  const SceneId scene_;

  // What it carries from frame to frame.
  LiveDemand demand_;
  Culler culler_;
  MotionPredictor motion_;
  SplatGovernor governor_;
  uint32_t governed_splats_ = 0;
  std::optional<View> last_view_;
  ListTotals last_totals_;
  int overflows_ = 0;
  TileLayout hashed_;
  std::vector<uint64_t> tile_hashes_;
  VideoStream video_;  // Before the lease, so that it outlasts a frame in flight.

  // The frame in flight. Its times include those of frames that were dropped before it.
  std::unique_ptr<LanePool::Lease> lease_;
  View view_, coarsened_;  // As asked for, and as drawn.
  bool moved_ = false;
  FrameDraws draws_;
  Task task_;
  Clock::time_point began_;
  LiveFrame frame_;
};

}  // namespace

absl::StatusOr<LiveFrame> LiveView::Draw(const View& view, const LiveOptions& options) {
  for (Progress progress = Progress::kDropped; progress != Progress::kDone;) {
    if (progress == Progress::kDropped) RETURN_IF_ERROR(Start(view, options));
    ASSIGN_OR_RETURN(progress, Continue());
  }
  return TakeFrame();
}

std::unique_ptr<LiveView> MakeLiveView(Pager& pager, LanePool& lanes, SceneId scene,
                                       Culling culling) {
  return std::make_unique<Live>(pager, lanes, scene, culling);
}

}  // namespace splatd
