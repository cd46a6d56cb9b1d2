#include "core/render/exact_render.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <deque>
#include <numeric>
#include <optional>
#include <utility>

namespace splatd {
namespace {

using Progress = ExactRender::Progress;

// The smallest region, in samples: whole bins that are also whole pixels.
struct Unit {
  int width, height;

  explicit Unit(int samples)
      : width(std::lcm(kBinWidth, samples)), height(std::lcm(kBinHeight, samples)) {}
  bool CanHalve(const Rect& region) const { return region.width > width || region.height > height; }
};

Rect InSamples(const ExactView& exact) {
  const int n = exact.view.samples;
  return {exact.rect.x * n, exact.rect.y * n, exact.rect.width * n, exact.rect.height * n};
}

// The whole units that a view's rectangle touches.
Rect UnitsAround(const ExactView& exact) {
  const Unit unit(exact.view.samples);
  const Rect rect = InSamples(exact);
  const int x = rect.x / unit.width * unit.width, y = rect.y / unit.height * unit.height;
  const Rect units = {x, y, RoundUp(rect.right(), unit.width) - x,
                      RoundUp(rect.bottom(), unit.height) - y};
  return Intersect(units, SampleGrid(exact.view));
}

// Halves a region of more than one unit, on the grid of units.
std::pair<Rect, Rect> Halve(const Rect& r, Unit unit) {
  const int across = DivideUp(r.width, unit.width), down = DivideUp(r.height, unit.height);
  if (across > 1 && (down == 1 || r.width >= r.height)) {
    const int width = across / 2 * unit.width;
    return {{r.x, r.y, width, r.height}, {r.x + width, r.y, r.width - width, r.height}};
  }
  const int height = down / 2 * unit.height;
  return {{r.x, r.y, r.width, height}, {r.x, r.y + height, r.width, r.height - height}};
}

// The slab behind one that was drawn. Each costs a pass over the pages, so it is made thick enough
// to fill most of the list, if splats lie as densely in it as in the last. Past `farthest` nothing
// is known, so a slab that gets there takes all the rest.
Slab NextSlab(const Slab& drawn, const ListTotals& list, uint32_t room, uint64_t farthest) {
  constexpr double kFill = 0.7, kMostGrowth = 4;
  const uint64_t first = drawn.last + 1;
  const uint64_t start = drawn.first == 0 && list.splats > 0 ? list.span.first : drawn.first;
  const double thickness = std::min(kMostGrowth, kFill * room / std::max<double>(1, list.splats)) *
                           static_cast<double>(first - start);
  if (first >= farthest || thickness >= static_cast<double>(farthest - first)) return {first};
  return {first, first + static_cast<uint64_t>(thickness)};
}

// Copies what a draw's region and a picture have in common.
void CopyPixels(const TaskResult& result, const Atlas& atlas, const DrawParams& draw,
                Picture& picture) {
  const Rect common = Intersect(draw.picture(), picture.rect);
  for (int64_t y = common.y; y < common.bottom(); ++y) {
    const size_t from = PlaceOfPixel(draw, atlas, common.x, y);
    const size_t to = (y - picture.rect.y) * picture.rect.width + common.x - picture.rect.x;
    std::memcpy(&picture.rgba[4 * to], result.rgba + from, size_t{4} * common.width);
    if (!picture.depth.empty()) std::copy_n(result.depths + from, common.width, &picture.depth[to]);
  }
}

// A plain lens has kernels of its own, whose last bits may differ, so it never takes the others.
bool MayShareFrame(const DrawParams& a, const DrawParams& b) {
  return a.samples == b.samples && a.lens.plain() == b.lens.plain();
}

Progress ProgressOf(ExactDemand::State state) {
  return state == ExactDemand::State::kWaiting ? Progress::kWaiting : Progress::kWorking;
}

class Exact final : public ExactRender {
 public:
  Exact(Pager& pager, LanePool& lanes, SceneId scene, std::vector<ExactView> views, DepthMode depth)
      : pager_(pager),
        lanes_(lanes),
        scene_(scene),
        views_(std::move(views)),
        depth_(depth),
        demand_(pager) {
    for (size_t i = 0; i < views_.size(); ++i) regions_.push_back({i, UnitsAround(views_[i])});
  }
  Exact(const Exact&) = delete;
  Exact& operator=(const Exact&) = delete;
  ~Exact() override { LeaveLane(); }

  absl::StatusOr<Progress> Step() override {
    if (regions_.empty()) return Progress::kDone;
    if (lease_ != nullptr && lease_->revoked()) LeaveLane();
    if (!running_) began_ = Clock::now();
    absl::StatusOr<Progress> progress = TryStep();
    if (!progress.ok()) LeaveLane();
    if (!running_) ms_ += TakeMilliseconds();
    return progress;
  }

  bool task_done() const override { return !running_ || lease_->done(); }
  std::vector<ExactPicture> TakePictures() override { return std::exchange(finished_, {}); }

 private:
  using Clock = std::chrono::steady_clock;

  struct Region {
    size_t view;
    Rect rect;  // In samples.
    bool streams = false;
  };

  // The first region, while it is streamed. The slab in hand is its draw's.
  struct Streaming {
    std::optional<PageStream> pages;  // Until all that the slab needs are in the list.
    bool listed = false;              // Whether the slab's list has been started.
    uint64_t farthest = 0;            // The last BlendOrder seen in any slab, drawn or not.
    uint64_t splats_in_view = 0;      // Of the slabs before it.
  };

  absl::StatusOr<Progress> TryStep() {
    ASSIGN_OR_RETURN(const ArenaScene object, pager_.FindScene(scene_));
    if (!running_) {
      ASSIGN_OR_RETURN(const Progress progress,
                       regions_.front().streams ? Stream(object) : StartFrame(object));
      if (!running_) return progress;
      if (!lease_->done()) return Progress::kDrawing;
    }
    running_ = false;
    ASSIGN_OR_RETURN(const TaskResult result, lease_->Finish());
    passes_ += result.passes;
    if (streaming_) {
      AfterStreamTask(result);
    } else {
      RETURN_IF_ERROR(AfterFrameTask(result));
    }
    return running_ ? Progress::kDrawing : regions_.empty() ? Progress::kDone : Progress::kWorking;
  }

  // Draws as many regions as fit in one task, if the first one's pages are resident.
  absl::StatusOr<Progress> StartFrame(const ArenaScene& object) {
    lease_ = lanes_.TakeAny();
    if (lease_ == nullptr) return Progress::kWaiting;
    const LaneSize& lane = lease_->size();
    // A larger lane is not filled, or the task would keep live frames waiting for longer.
    const uint32_t most_splats = std::min(lane.splats, lanes_.plan().exact.splats);
    const uint32_t most_pages = std::min(lane.pages, lanes_.plan().exact.pages);
    if (!FitFirstRegion()) {
      regions_.front().streams = true;  // The exact lane may be larger.
      lease_.reset();
      return Progress::kWorking;
    }

    AtlasPacker packer(lane.exact_pixels);
    std::vector<Item> items;
    uint64_t nodes = 0;
    draws_.clear();
    for (const Region& region : regions_) {
      if (region.streams || draws_.size() == lane.draws) break;
      DrawParams draw = DrawOf(object, region);
      if (!draws_.empty() && !MayShareFrame(draws_.front(), draw)) break;
      AtlasPacker grown = packer;
      if (!grown.Add(draw)) break;
      PageList pages = demand_.List(draw, (most_pages - items.size()) / draw.copies());
      if (draws_.empty() && !pages.complete()) return Gather(std::move(pages));
      // A region joins only where it is sure to fit. The first is tried whatever it may hold.
      nodes += pages.nodes * draw.copies();
      if (!draws_.empty() && (!pages.complete() || nodes > most_splats)) break;
      demand_.AddItems(draw, draws_.size(), pages.resident, items);
      draws_.push_back(draw);
      packer = grown;
    }
    atlas_ = packer.atlas();
    step_ = {};
    RETURN_IF_ERROR(StartTask(Listing::kGiven, items, step_));
    demand_.Release();
    return Progress::kDrawing;
  }

  absl::StatusOr<Progress> Gather(PageList pages) {
    lease_.reset();
    if (pages.cut_short) {
      ShrinkFirstRegion();
      return Progress::kWorking;
    }
    ASSIGN_OR_RETURN(const ExactDemand::State state, demand_.Gather(std::move(pages)));
    if (state == ExactDemand::State::kTooMany) {
      demand_.Release();
      regions_.front().streams = true;
    }
    return ProgressOf(state);
  }

  absl::Status AfterFrameTask(const TaskResult& result) {
    if (!result.totals.Fits(lease_->size())) {
      ShrinkFirstRegion();
    } else if (!result.more_rounds) {
      FinishRegions(result, 0);
    } else if (lease_->is_exact_lane()) {
      ++step_.round;
      return StartTask(Listing::kKeep, {}, step_);
    } else {
      // A live lane is borrowed for one task only.
      for (size_t i = 0; i < draws_.size(); ++i) regions_[i].streams = true;
    }
    LeaveLane();
    return absl::OkStatus();
  }

  // One step with the first region: projects its next pages, or blends a round.
  absl::StatusOr<Progress> Stream(const ArenaScene& object) {
    if (lease_ == nullptr) {
      lease_ = lanes_.TakeExact(this);
      if (lease_ == nullptr) return Progress::kWaiting;
      if (!FitFirstRegion()) {
        return absl::ResourceExhaustedError(
            "the budgets are too small for this many samples; 2, 4 and 8 take the least room");
      }
      draws_ = {DrawOf(object, regions_.front())};
      atlas_ = Atlas::Around(regions_.front().rect);
      step_ = {};
      streaming_ = Streaming();
      StartSlab({});
    }
    Streaming& s = *streaming_;
    if (!s.pages) {
      step_.last_slab = draws_.front().slab.last == Slab().last;
      RETURN_IF_ERROR(StartTask(Listing::kKeep, {}, step_));
      return Progress::kDrawing;
    }

    PageStream::Window window =
        demand_.NextWindow(*s.pages, lease_->size().pages / draws_.front().copies());
    if (!window.ready.empty() || !s.listed) {
      std::vector<Item> items;
      demand_.AddItems(draws_.front(), 0, window.ready, items);
      RETURN_IF_ERROR(
          StartTask(s.listed ? Listing::kAppend : Listing::kGiven, items, std::nullopt));
    }
    s.listed = true;
    if (window.last) s.pages.reset();
    ASSIGN_OR_RETURN(const ExactDemand::State state, demand_.Advance(std::move(window)));
    return ProgressOf(state);
  }

  void AfterStreamTask(const TaskResult& result) {
    Streaming& s = *streaming_;
    const Slab slab = draws_.front().slab;
    const ListTotals& list = result.totals;
    s.farthest = std::max(s.farthest, list.span.last);
    if (!list.Fits(lease_->size()) && CanHalveFirstRegion()) {
      HalveFirstRegion();
      LeaveLane();
    } else if (!list.Fits(lease_->size())) {
      // One page cannot fill a list, so its span has two ends, and the far one is left out.
      StartSlab({slab.first, std::midpoint(list.span.first, list.span.last)});
    } else if (!blending_) {
      return;
    } else if (result.more_rounds) {
      ++step_.round;
    } else if (!step_.last_slab) {
      s.splats_in_view += result.splats_in_view.front();
      step_.first_slab = false;
      StartSlab(NextSlab(slab, list, lease_->size().splats, s.farthest));
    } else {
      FinishRegions(result, s.splats_in_view);
      LeaveLane();
    }
  }

  void StartSlab(const Slab& slab) {
    const Region& region = regions_.front();
    Narrow(draws_.front(), views_[region.view].view, region.rect, slab);
    streaming_->pages.emplace(draws_.front());
    streaming_->listed = false;
    step_.round = 0;
  }

  DrawParams DrawOf(const ArenaScene& object, const Region& region) const {
    const View& view = views_[region.view].view;
    DrawParams draw = DrawParamsOf(view, object);
    draw.exact = true;
    draw.counted = Intersect(region.rect, InSamples(views_[region.view]));
    Narrow(draw, view, region.rect, {});
    return draw;
  }

  absl::Status StartTask(Listing listing, std::span<const Item> items,
                         std::optional<BlendStep> blend) {
    RETURN_IF_ERROR(demand_.Start(*lease_, {.draws = draws_,
                                            .atlas = atlas_,
                                            .listing = listing,
                                            .items = items,
                                            .blend = blend,
                                            .depth = depth_,
                                            .read_back = blend && blend->last_slab}));
    running_ = true;
    blending_ = blend.has_value();
    return absl::OkStatus();
  }

  // Returns false if not even one unit fits the lane.
  bool FitFirstRegion() {
    while (!Atlas::Around(regions_.front().rect).Fits(lease_->size().exact_pixels)) {
      if (!CanHalveFirstRegion()) return false;
      HalveFirstRegion();
    }
    return true;
  }

  // For a region with more pages or splats than one task takes.
  void ShrinkFirstRegion() {
    demand_.Release();
    if (CanHalveFirstRegion()) return HalveFirstRegion();
    regions_.front().streams = true;
  }

  Unit FirstUnit() const { return Unit(views_[regions_.front().view].view.samples); }
  bool CanHalveFirstRegion() const { return FirstUnit().CanHalve(regions_.front().rect); }

  void HalveFirstRegion() {
    Region first = regions_.front();
    std::tie(first.rect, regions_.front().rect) = Halve(first.rect, FirstUnit());
    regions_.push_front(first);
  }

  // Takes the pixels of the regions in `draws_`, which are the first.
  void FinishRegions(const TaskResult& result, uint64_t earlier_splats) {
    const double share = 1.0 / draws_.size(), ms = std::exchange(ms_, 0) + TakeMilliseconds();
    PassTimes passes = std::exchange(passes_, {});
    for (double& pass : passes.ms) pass *= share;
    for (size_t i = 0; i < draws_.size(); ++i) {
      const size_t view = regions_.front().view;
      regions_.pop_front();
      if (picture_.rgba.empty()) {
        picture_.rect = views_[view].rect;
        picture_.rgba.resize(4 * picture_.rect.area());
        if (depth_ != DepthMode::kNone) picture_.depth.resize(picture_.rect.area());
      }
      CopyPixels(result, atlas_, draws_[i], picture_);
      picture_.splats_in_view += earlier_splats + result.splats_in_view[i];
      picture_.draw_ms += ms * share;
      picture_.passes += passes;
      if (regions_.empty() || regions_.front().view != view) {
        finished_.push_back(std::exchange(picture_, {}));
      }
    }
  }

  void LeaveLane() {
    streaming_.reset();
    running_ = false;
    lease_.reset();
    lanes_.StopQueueing(this);
    demand_.Release();
  }

  double TakeMilliseconds() {
    const Clock::time_point now = Clock::now();
    return std::chrono::duration<double, std::milli>(now - std::exchange(began_, now)).count();
  }

  Pager& pager_;
  LanePool& lanes_;
  const SceneId scene_;
  const std::vector<ExactView> views_;
  const DepthMode depth_;
  ExactDemand demand_;

  std::deque<Region> regions_;  // Still to do, in order.
  ExactPicture picture_;        // Of the first one's view, as far as it is done.
  std::vector<ExactPicture> finished_;

  // The frame in hand.
  std::unique_ptr<LanePool::Lease> lease_;
  std::vector<DrawParams> draws_;
  Atlas atlas_;
  BlendStep step_;
  std::optional<Streaming> streaming_;
  bool running_ = false, blending_ = false;  // Of its task.

  // The time spent since a region was last finished, in steps and on the device.
  Clock::time_point began_;
  double ms_ = 0;
  PassTimes passes_;
};

}  // namespace

std::unique_ptr<ExactRender> MakeExactRender(Pager& pager, LanePool& lanes, SceneId scene,
                                             std::vector<ExactView> views, DepthMode depth) {
  return std::make_unique<Exact>(pager, lanes, scene, std::move(views), depth);
}

}  // namespace splatd
