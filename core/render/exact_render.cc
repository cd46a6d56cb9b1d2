#include "core/render/exact_render.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "core/render/draw_setup.h"

namespace splatd {
namespace {

// Halves a region of more than one bin, on the grid of bins.
std::pair<Rect, Rect> Halve(const Rect& r) {
  const int across = DivideUp(r.width, kBinWidth), down = DivideUp(r.height, kBinHeight);
  if (across > 1 && (down == 1 || r.width >= r.height)) {
    const int width = across / 2 * kBinWidth;
    return {{r.x, r.y, width, r.height}, {r.x + width, r.y, r.width - width, r.height}};
  }
  const int height = down / 2 * kBinHeight;
  return {{r.x, r.y, r.width, height}, {r.x, r.y + height, r.width, r.height - height}};
}

class Exact final : public ExactRender {
 public:
  Exact(RenderContext& context, SceneId scene, const View& view, Rect rect, DepthMode depth)
      : context_(context), scene_(scene), view_(view), depth_(depth), picture_{.rect = rect} {
    picture_.rgba.resize(rect.area() * 4);
    if (depth != DepthMode::kNone) picture_.depth.resize(rect.area());
    const int x = rect.x / kBinWidth * kBinWidth, y = rect.y / kBinHeight * kBinHeight;
    const Rect bins = {x, y, RoundUp(rect.right(), kBinWidth) - x,
                       RoundUp(rect.bottom(), kBinHeight) - y};
    regions_.push_back(Intersect(bins, {0, 0, view.camera.width, view.camera.height}));
  }
  Exact(const Exact&) = delete;
  Exact& operator=(const Exact&) = delete;
  ~Exact() override { LeaveLane(); }

  absl::StatusOr<Progress> Step() override {
    if (regions_.empty()) return Progress::kDone;
    std::deque<const ExactRender*>& queue = context_.exact_queue;
    if (std::ranges::find(queue, this) == queue.end()) queue.push_back(this);
    if (queue.front() != this) return Progress::kWaiting;

    absl::StatusOr<Progress> progress = StepInLane();
    times_ += context_.TakeTimes();
    if (!progress.ok()) LeaveLane();
    return progress;
  }

  Picture TakePicture() override { return std::move(picture_); }
  uint64_t splats_in_view() const override { return splats_in_view_; }
  const PassTimes& passes() const override { return times_; }

 private:
  absl::StatusOr<Progress> StepInLane() {
    ASSIGN_OR_RETURN(const ResidentScene* scene, context_.Scene(scene_));
    if (slabs_.empty() || generation_ != context_.generation) StartRegion(*scene);
    if (stream_) {
      ASSIGN_OR_RETURN(const PageStream::State state, Gather());
      if (state == PageStream::State::kWaiting) return Progress::kWaiting;
      if (state == PageStream::State::kWorking) return Progress::kWorking;
      stream_.reset();
    }

    step_.last_slab = slabs_.size() == 1;
    ASSIGN_OR_RETURN(const bool slab_done, context_.backend->Blend(draw_, step_));
    ++step_.round;
    if (!slab_done) return Progress::kWorking;
    region_splats_ += totals_.counted;
    step_.first_slab = false;
    slabs_.pop_back();
    if (!slabs_.empty()) {
      StartSlab();
      return Progress::kWorking;
    }

    RETURN_IF_ERROR(context_.backend->ReadPixels(draw_, picture_));
    splats_in_view_ += region_splats_;
    regions_.pop_back();
    LeaveLane();
    return regions_.empty() ? Progress::kDone : Progress::kWorking;
  }

  void StartRegion(const ResidentScene& scene) {
    const auto fits = [&](const Rect& r) {
      return r.height <= kMaxBinsPerSide * kBinHeight &&
             int64_t{RoundUp(r.width, kBinWidth)} * RoundUp(r.height, kBinHeight) <=
                 context_.plan.exact.pixels;
    };
    while (!fits(regions_.back())) HalveRegion();
    draw_ = DrawParamsOf(view_, scene_, scene.file->info(), scene.format);
    draw_.exact = true;
    draw_.depth = depth_;
    draw_.counted = Intersect(regions_.back(), picture_.rect);
    generation_ = context_.generation;
    region_splats_ = 0;
    step_.first_slab = true;
    slabs_ = {Slab()};
    StartSlab();
  }

  void StartSlab() {
    Narrow(draw_, view_, regions_.back(), slabs_.back());
    stream_.emplace(context_.residency, scene_, draw_.viewpoint, draw_.tau);
    list_started_ = false;
    step_.round = 0;
  }

  // Projects the next pages, and sends for those after them.
  absl::StatusOr<PageStream::State> Gather() {
    const LaneSize& lane = context_.plan.exact;
    RETURN_IF_ERROR(context_.ApplyPlan());
    const std::vector<uint32_t> slots = stream_->TakeResident(lane.pages / 2);
    if (!slots.empty() || !list_started_) {
      ASSIGN_OR_RETURN(
          totals_, context_.backend->Project(draw_, slots, !list_started_, context_.epochs.now()));
      list_started_ = true;
      context_.epochs.Tick();
      if (!totals_.Fits(lane)) {
        Split();
        return PageStream::State::kWorking;
      }
    }
    absl::StatusOr<PageStream::State> state =
        stream_->Advance([this] { return context_.Request(); });
    RETURN_IF_ERROR(context_.ApplyPlan());
    return state;
  }

  void Split() {
    if (draw_.bins() > 1) {
      HalveRegion();
      slabs_.clear();
      return;
    }
    // A list that overflows has splats of several pages, so its span is never a single value.
    const Slab whole = slabs_.back();
    const uint64_t middle = totals_.span.first + (totals_.span.last - totals_.span.first) / 2;
    slabs_.back() = {middle + 1, whole.last};
    slabs_.push_back({whole.first, middle});
    StartSlab();
  }

  void HalveRegion() {
    const auto [first, second] = Halve(regions_.back());
    regions_.back() = second;
    regions_.push_back(first);
  }

  void LeaveLane() {
    stream_.reset();
    slabs_.clear();
    if (std::erase(context_.exact_queue, this) > 0 && !context_.exact_queue.empty()) {
      context_.options.wake();
    }
  }

  RenderContext& context_;
  const SceneId scene_;
  const View view_;
  const DepthMode depth_;
  Picture picture_;
  uint64_t splats_in_view_ = 0;
  PassTimes times_;

  // Still to do, last first. Slabs are those of the last region, once it is started.
  std::vector<Rect> regions_;
  std::vector<Slab> slabs_;

  uint64_t generation_ = 0;
  DrawParams draw_ = {};
  uint64_t region_splats_ = 0;
  std::optional<PageStream> stream_;  // While the slab's splats are being gathered.
  bool list_started_ = false;
  ListTotals totals_;
  BlendStep step_;
};

}  // namespace

std::unique_ptr<ExactRender> MakeExactRender(RenderContext& context, SceneId scene,
                                             const View& view, Rect rect, DepthMode depth) {
  return std::make_unique<Exact>(context, scene, view, rect, depth);
}

}  // namespace splatd
