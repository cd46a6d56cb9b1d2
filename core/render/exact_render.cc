#include "core/render/exact_render.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <map>
#include <numeric>
#include <optional>
#include <utility>

#include "core/render/exact_demand.h"
#include "core/render/frame_draws.h"
#include "core/render/regions.h"

namespace splatd {
namespace {

using Progress = ExactRender::Progress;

// Few of the nodes in a view's pages are in its cut, so a frame takes views until it is likely to
// be this full, going by the frame before. One that overflows is drawn again with fewer.
constexpr double kLikelyFill = 0.6;
// Views that go to shared memory need not be drawn in order. One that lacks pages is put off, so
// that frames stay full and the pages of many views are loaded at once. Each time gets it a level
// deeper.
constexpr int kMostPutOff = 3;
constexpr size_t kWalksPerThread = 8;  // At a time. An eviction wastes those that are not yet used.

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
    if (!picture.ids.empty()) std::copy_n(result.labels + from, common.width, &picture.ids[to]);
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
  Exact(Pager& pager, LanePool& lanes, CullerPool& cullers, SceneId scene,
        std::vector<ExactView> views, DepthMode depth, bool ids)
      : pager_(pager),
        lanes_(lanes),
        cullers_(cullers),
        scene_(scene),
        views_(std::move(views)),
        depth_(depth),
        ids_(ids),
        large_(views_.size() > 1 || (!views_.empty() && InSamples(views_[0]).area() > kBinPixels)),
        demand_(pager),
        regions_(views_) {}
  Exact(const Exact&) = delete;
  Exact& operator=(const Exact&) = delete;
  ~Exact() override { LeaveLane(); }

  absl::StatusOr<Progress> Step() override {
    if (regions_.empty()) return Progress::kDone;
    if (lease_ != nullptr && lease_->revoked()) LeaveLane();
    if (large_) lanes_.scratch().NoteExact();
    if (!running_) began_ = Clock::now();
    absl::StatusOr<Progress> progress = TryStep();
    if (!progress.ok()) LeaveLane();
    if (!running_) ms_ += TakeMilliseconds();
    return progress;
  }

  bool task_done() const override { return !running_ || lease_->done(); }
  std::vector<ExactPicture> TakePictures() override {
    std::vector<ExactPicture> pictures;
    while (auto next = finished_.extract(taken_)) {
      pictures.push_back(std::move(next.mapped()));
      ++taken_;
    }
    return pictures;
  }

 private:
  using Clock = std::chrono::steady_clock;

  enum class Lack { kNothing, kPages, kRoom };

  // The first region, while it is streamed. The slab in hand is its draws'.
  struct Streaming {
    size_t draw = 0;                  // In turn: 0 for the scene's, and then each object's.
    std::optional<PageStream> pages;  // Of that draw. Unset once the slab's list is whole.
    bool listed = false;              // Whether the slab's list has been started.
    uint64_t farthest = 0;            // The last BlendOrder seen in any slab, drawn or not.
    uint64_t splats_in_view = 0;      // Of the slabs before it.
  };

  absl::StatusOr<Progress> TryStep() {
    RETURN_IF_ERROR(pager_.FindScene(scene_).status());
    if (!running_) {
      ASSIGN_OR_RETURN(const Progress progress, regions_.first().streams ? Stream() : StartFrame());
      if (!running_) return progress;
      if (!lease_->done()) return Progress::kDrawing;
    }
    running_ = false;
    ASSIGN_OR_RETURN(TaskResult result, lease_->Finish());
    passes_ += result.passes;
    RETURN_IF_ERROR(streaming_ ? AfterStreamTask(result) : AfterFrameTask(result));
    return running_ ? Progress::kDrawing : regions_.empty() ? Progress::kDone : Progress::kWorking;
  }

  // Draws as many regions as fit in one task, if the first one's pages are resident.
  absl::StatusOr<Progress> StartFrame() {
    if (regions_.first().put_off > gathered_) {
      ASSIGN_OR_RETURN(const std::optional<ExactDemand::State> state, demand_.GatherSentFor());
      if (state) return ProgressOf(*state);
      ++gathered_;
    }
    lease_ = lanes_.TakeAny();
    if (lease_ == nullptr) return Progress::kWaiting;
    if (!regions_.FitFirst(lease_->size().exact_pixels)) {
      regions_.first().streams = true;  // The exact lane may be larger.
      lease_.reset();
      return Progress::kWorking;
    }
    ASSIGN_OR_RETURN(const Lack lack, FillFrame());
    if (draws_.views().empty()) {
      lease_.reset();
      if (lack == Lack::kRoom) ShrinkFirstRegion();
      return lack == Lack::kPages ? Gather() : Progress::kWorking;
    }
    step_ = {};
    task_ = TaskOf(Listing::kGiven, draws_.objects(), items_, step_);
    if (draws_.views().size() == 1) {
      const View& view = views_[regions_.first().view].view;
      culler_ = cullers_.Take(view, draws_.views().front());
      culler_->Prepare(view, task_);
    }
    RETURN_IF_ERROR(StartTask());
    demand_.Release();
    return Progress::kDrawing;
  }

  // Fills `draws_`, `items_` and `atlas_` with the first regions. If there are none, it says
  // what the very first lacks.
  absl::StatusOr<Lack> FillFrame() {
    const LaneSize& lane = lease_->size();
    // A larger lane is not filled, or the task would keep live frames waiting for longer.
    const uint32_t most_splats = std::min(lane.splats, lanes_.plan().exact.splats);
    const uint32_t most_pages = std::min(lane.pages, lanes_.plan().exact.pages);
    AtlasPacker packer(lane.exact_pixels);
    items_.clear();
    draws_.Clear();
    nodes_ = 0;
    for (size_t next = 0; next < std::min<size_t>(regions_.size(), lane.views);) {
      const Region& region = regions_[next];
      if (region.streams || region.put_off > gathered_) break;
      ASSIGN_OR_RETURN(DrawParams draw, DrawOf(region));
      if (next > 0 && !MayShareFrame(draws_.views().front(), draw)) break;
      AtlasPacker grown = packer;
      if (!grown.Add(draw)) break;
      const uint32_t objects_before = draws_.objects().size();
      RETURN_IF_ERROR(AddView(region, draw, draws_));
      if (!IsListed(region)) RETURN_IF_ERROR(ListRegionsFrom(next));
      const PageList& pages = region.pages->list;
      const size_t items = (pages.resident.size() + pages.missing.size()) * draw.copies();
      const bool too_many =
          pages.cut_short || items_.size() + items > most_pages || !draws_.Fits(lane);
      // The first region is tried whatever it may hold.
      const uint64_t nodes = nodes_ + pages.nodes * draw.copies();
      if (pages.complete() && !too_many && (next == 0 || nodes * splats_per_node_ <= most_splats)) {
        for (Item item : region.pages->items) {
          item.draw += item.placed ? objects_before : next;
          items_.push_back(item);
        }
        nodes_ = nodes;
        packer = grown;
        atlas_ = packer.atlas();
        ++next;
        continue;
      }
      draws_.RemoveLastView();
      const bool may_wait = delivered() && region.whole && region.put_off < kMostPutOff &&
                            !too_many && !pages.missing.empty();
      if (!may_wait || !demand_.SendFor(pages.missing)) {
        return next > 0 ? Lack::kNothing : too_many ? Lack::kRoom : Lack::kPages;
      }
      regions_.PutOff(next);
    }
    return Lack::kNothing;
  }

  bool IsListed(const Region& region) const {
    return region.pages != nullptr && demand_.IsCurrent(*region.pages);
  }

  // In a large scene a walk takes the host longer than a small view takes a GPU, so the next few
  // regions are listed too, side by side. It fails only if the first cannot be listed.
  absl::Status ListRegionsFrom(size_t first) {
    const size_t end =
        std::min(regions_.size(), first + kWalksPerThread * (pager_.walkers().threads() + 1));
    // All threads share one heap, so what the walkers need is taken from it here.
    std::vector<Region*> due;
    for (size_t i = first; i < end && regions_[i].put_off <= gathered_; ++i) {
      if (regions_[i].streams || IsListed(regions_[i])) continue;
      due.push_back(&regions_[i]);
      regions_[i].pages = ViewPages::Unlisted();
    }
    std::vector<absl::Status> results(due.size());
    pager_.walkers().ForEach(due.size(), [&](size_t i) { results[i] = ListRegion(*due[i]); });
    return results.front();
  }

  absl::Status ListRegion(Region& region) const {
    thread_local FrameDraws alone;
    alone.Clear();
    ASSIGN_OR_RETURN(const DrawParams draw, DrawOf(region));
    RETURN_IF_ERROR(AddView(region, draw, alone));
    demand_.List(alone, *region.pages);
    return absl::OkStatus();
  }

  absl::StatusOr<Progress> Gather() {
    ASSIGN_OR_RETURN(const ExactDemand::State state, demand_.Gather(regions_.first().pages->list));
    if (state == ExactDemand::State::kTooMany) {
      demand_.Release();
      regions_.first().streams = true;
    }
    return ProgressOf(state);
  }

  absl::Status AfterFrameTask(TaskResult& result) {
    const bool fits = result.totals.Fits(lease_->size());
    const size_t views = draws_.views().size();
    if (fits && !result.more_rounds) {
      const double seen = (result.totals.splats + 1.0) / (nodes_ + 1.0);
      if (!overflowed_ && !task_.culling) splats_per_node_ = std::min(1.0, seen / kLikelyFill);
      result.passes = passes_;
      if (culler_ != nullptr) culler_->Learn(result);
      FinishRegions(result, 0);
    } else if (fits && lease_->is_exact_lane()) {
      task_.listing = Listing::kKeep;
      task_.items = {};
      ++task_.blend->round;
      return StartTask();
    } else if (views > 1 && splats_per_node_ < 1) {
      overflowed_ = true;
      splats_per_node_ = 1;
    } else if (!fits) {
      ShrinkFirstRegion();
    } else {
      // A live lane is borrowed for one task only.
      std::for_each_n(regions_.begin(), views, [](Region& region) { region.streams = true; });
    }
    LeaveLane();
    return absl::OkStatus();
  }

  // One step with the first region: projects its next pages, or blends a round.
  absl::StatusOr<Progress> Stream() {
    if (lease_ == nullptr) {
      lease_ = lanes_.TakeExact(this);
      if (lease_ == nullptr) return Progress::kWaiting;
      if (!regions_.FitFirst(lease_->size().exact_pixels)) {
        return absl::ResourceExhaustedError(
            "the budgets are too small for this many samples; 2, 4 and 8 take the least room");
      }
      atlas_ = Atlas::Around(regions_.first().rect);
      step_ = {};
      streaming_ = Streaming();
      RETURN_IF_ERROR(StartSlab({}));
    }
    Streaming& s = *streaming_;
    if (!s.pages) {
      step_.last_slab = draws_.views().front().slab.last == Slab().last;
      task_ = TaskOf(Listing::kKeep, {}, {}, step_);
      RETURN_IF_ERROR(StartTask());
      return Progress::kDrawing;
    }

    // A task takes just the object whose turn it is, so a lane of any size draws any number.
    const bool placed = s.draw > 0;
    const std::span object = draws_.objects().subspan(placed ? s.draw - 1 : 0, placed ? 1 : 0);
    const DrawParams& draw = placed ? object.front() : draws_.views().front();
    RETURN_IF_ERROR(pager_.FindScene(draw.scene).status());
    PageStream::Window window = demand_.NextWindow(*s.pages, lease_->size().pages / draw.copies());
    if (!window.ready.empty() || !s.listed) {
      items_.clear();
      demand_.AddItems(draw, {.placed = placed}, window.ready, items_);
      task_ = TaskOf(s.listed ? Listing::kAppend : Listing::kGiven, object, items_, std::nullopt);
      RETURN_IF_ERROR(StartTask());
    }
    s.listed = true;
    if (window.last) s.pages.reset();
    if (window.last && s.draw < draws_.objects().size()) {
      s.pages.emplace(draws_.objects()[s.draw++]);
    }
    ASSIGN_OR_RETURN(const ExactDemand::State state, demand_.Advance(std::move(window)));
    return ProgressOf(state);
  }

  absl::Status AfterStreamTask(const TaskResult& result) {
    Streaming& s = *streaming_;
    const Slab slab = draws_.views().front().slab;
    const ListTotals& list = result.totals;
    s.farthest = std::max(s.farthest, list.span.last);
    if (!list.Fits(lease_->size())) {
      // One page cannot fill a list, so its span has two ends, and the far one is left out.
      if (!regions_.HalveFirst()) {
        return StartSlab({slab.first, std::midpoint(list.span.first, list.span.last)});
      }
      LeaveLane();
    } else if (!task_.blend) {
      return absl::OkStatus();
    } else if (result.more_rounds) {
      ++step_.round;
    } else if (!step_.last_slab) {
      s.splats_in_view += result.splats_in_view.front();
      step_.first_slab = false;
      return StartSlab(NextSlab(slab, list, lease_->size().splats, s.farthest));
    } else {
      FinishRegions(result, s.splats_in_view);
      LeaveLane();
    }
    return absl::OkStatus();
  }

  absl::Status StartSlab(const Slab& slab) {
    ASSIGN_OR_RETURN(const DrawParams draw, DrawOf(regions_.first(), slab));
    draws_.Clear();
    RETURN_IF_ERROR(AddView(regions_.first(), draw, draws_));
    streaming_->draw = 0;
    streaming_->pages.emplace(draws_.views().front());
    streaming_->listed = false;
    step_.round = 0;
    return absl::OkStatus();
  }

  bool delivered() const { return views_.front().into.has_value(); }

  // Of the view's own scene.
  absl::StatusOr<DrawParams> DrawOf(const Region& region, const Slab& slab = {}) const {
    ASSIGN_OR_RETURN(const ArenaScene scene, pager_.FindScene(scene_));
    const View& view = views_[region.view].view;
    DrawParams draw = DrawParamsOf(view, scene);
    draw.exact = true;
    draw.counted = Intersect(region.rect, InSamples(views_[region.view]));
    Narrow(draw, view, region.rect, slab);
    return draw;
  }

  absl::Status AddView(const Region& region, const DrawParams& draw, FrameDraws& draws) const {
    return draws.Add(views_[region.view].view, draw,
                     [this](SceneId id) { return pager_.FindScene(id); });
  }

  Task TaskOf(Listing listing, std::span<const DrawParams> objects, std::span<const Item> items,
              std::optional<BlendStep> blend) {
    const bool finishes = blend && blend->last_slab;
    deliveries_.clear();
    if (finishes && delivered()) {
      std::for_each_n(regions_.begin(), draws_.views().size(), [&](const Region& region) {
        deliveries_.push_back({*views_[region.view].into, views_[region.view].rect});
      });
    }
    const bool reads = finishes && !delivered();
    return {.draws = draws_.views(),
            .objects = objects,
            .atlas = atlas_,
            .listing = listing,
            .items = items,
            .blend = blend,
            .depth = ids_ && depth_ == DepthMode::kNone ? DepthMode::kCenter : depth_,
            .labels = ids_,
            .read_colors = reads,
            .read_depths = reads && depth_ != DepthMode::kNone,
            .read_labels = reads && ids_,
            .deliveries = deliveries_};
  }

  absl::Status StartTask() {
    RETURN_IF_ERROR(demand_.Start(*lease_, task_));
    running_ = true;
    return absl::OkStatus();
  }

  // For a region with more pages, objects or splats than one task takes.
  void ShrinkFirstRegion() {
    demand_.Release();
    if (!regions_.HalveFirst()) regions_.first().streams = true;
  }

  // Takes the pixels of the regions in `draws_`, which are the first.
  void FinishRegions(const TaskResult& result, uint64_t earlier_splats) {
    const double share = 1.0 / draws_.views().size();
    const double ms = std::exchange(ms_, 0) + TakeMilliseconds();
    PassTimes passes = std::exchange(passes_, {});
    for (double& pass : passes.ms) pass *= share;
    for (const DrawParams& draw : draws_.views()) {
      const size_t view = regions_.first().view;
      regions_.PopFirst();
      picture_.rect = views_[view].rect;
      if (!views_[view].into) {
        picture_.rgba.resize(4 * picture_.rect.area());
        if (depth_ != DepthMode::kNone) picture_.depth.resize(picture_.rect.area());
        if (ids_) picture_.ids.resize(picture_.rect.area());
        CopyPixels(result, atlas_, draw, picture_);
      }
      picture_.splats_in_view += earlier_splats + result.splats_in_view[draw.view];
      picture_.draw_ms += ms * share;
      picture_.passes += passes;
      if (regions_.empty() || regions_.first().view != view) {
        finished_[view] = std::exchange(picture_, {});
      }
    }
  }

  void LeaveLane() {
    streaming_.reset();
    culler_.reset();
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
  CullerPool& cullers_;
  const SceneId scene_;
  const std::vector<ExactView> views_;
  const DepthMode depth_;
  const bool ids_;
  const bool large_;  // It is more than a pick.
  ExactDemand demand_;

  RegionQueue regions_;
  ExactPicture picture_;                     // Of the first one's view, as far as it is done.
  std::map<size_t, ExactPicture> finished_;  // By view.
  size_t taken_ = 0;
  int gathered_ = 0;            // Views that were put off this often have had their pages loaded.
  double splats_per_node_ = 1;  // What frames are filled by. At 1 they are sure to fit.
  bool overflowed_ = false;     // It then stays there.

  // The frame in hand.
  std::unique_ptr<LanePool::Lease> lease_;
  FrameDraws draws_;
  std::vector<Item> items_;
  uint64_t nodes_ = 0;  // In all its pages.
  Atlas atlas_;
  BlendStep step_;
  std::optional<Streaming> streaming_;
  std::shared_ptr<Culler> culler_;
  std::vector<Delivery> deliveries_;
  Task task_;
  bool running_ = false;

  // The time spent since a region was last finished, in steps and on the device.
  Clock::time_point began_;
  double ms_ = 0;
  PassTimes passes_;
};

}  // namespace

std::unique_ptr<ExactRender> MakeExactRender(Pager& pager, LanePool& lanes, CullerPool& cullers,
                                             SceneId scene, std::vector<ExactView> views,
                                             DepthMode depth, bool ids) {
  return std::make_unique<Exact>(pager, lanes, cullers, scene, std::move(views), depth, ids);
}

}  // namespace splatd
