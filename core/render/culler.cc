#include "core/render/culler.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace splatd {
namespace {

// A frame is worth trying if it has this many splats, and this share of its bins close.
constexpr uint64_t kLeastSplats = 200'000;
constexpr double kLeastClosed = 0.3;
// A camera is nearby within this share of the usual closing depth, and this cosine of a turn.
constexpr double kFurthestShift = 0.1, kWidestTurn = 0.97;
// A plain frame is timed again after this many culled ones, or once the pages differ by this share.
constexpr int kFramesInTrial = 64;
constexpr double kPagesAlike = 0.15;
// A rest is this long, and twice as long each time in a row, up to so many times.
constexpr int kShortestRest = 32, kMostDoublings = 4;
constexpr size_t kCullersKept = 16;

double DrawingMs(const PassTimes& passes) {
  return passes[Pass::kSelect] + passes[Pass::kProject] + passes[Pass::kSort] + passes[Pass::kBin] +
         passes[Pass::kBlend];
}

}  // namespace

bool Culler::Follows(const View& view, const DrawParams& draw) const {
  const Camera &a = camera_, &b = view.camera;
  return draw.scene == draw_.scene && draw.region == draw_.region &&
         draw.samples == draw_.samples &&
         std::tie(a.fx, a.fy, a.cx, a.cy, a.optics) == std::tie(b.fx, b.fy, b.cx, b.cy, b.optics) &&
         Length(a.position - b.position) <= kFurthestShift * usual_depth_ &&
         Dot(a.rotation.Column(2), b.rotation.Column(2)) >= kWidestTurn;
}

void Culler::Prepare(const View& view, Task& task) {
  if (when_ == Culling::kNever) return;
  const DrawParams& draw = task.draws.front();
  if (resting_ > 0) --resting_;
  still_ = camera_ == view.camera;
  culled_ = !closing_depths_.empty() && Follows(view, draw) &&
            (when_ == Culling::kAlways || (resting_ == 0 && plain_ms_ > 0));
  if (culled_) {
    task.culling = {closing_depths_, Motion::Between(Midway(camera_), Midway(view.camera)), still_};
  }
  task.read_closing_depths = resting_ == 0;
  camera_ = view.camera;
  draw_ = draw;
}

void Culler::Learn(TaskResult& result) {
  // Once a still camera has all its pages, no guess can be wrong, whatever went before.
  const bool steady = std::exchange(pages_, result.totals.pages) == result.totals.pages && still_;
  if (steady && !steady_) resting_ = 0;
  steady_ = steady;

  closing_depths_ = std::move(result.closing_depths);
  if (closing_depths_.empty()) return;
  double closed = 0, nearness = 0;
  for (const float depth : closing_depths_) {
    if (depth < kInfinity) ++closed, nearness += 1 / depth;
  }
  usual_depth_ = closed > 0 ? closed / nearness : 0;
  if (when_ == Culling::kAlways) return;

  const double ms = DrawingMs(result.passes), pages = result.totals.pages;
  if (!culled_) {
    const bool promising =
        result.totals.splats >= kLeastSplats && closed >= kLeastClosed * closing_depths_.size();
    plain_ms_ = promising ? ms : 0;
    plain_pages_ = result.totals.pages;
    saved_ms_ = 0;
    culled_frames_ = 0;
  } else if (std::fabs(pages - plain_pages_) > kPagesAlike * plain_pages_) {
    plain_ms_ = 0;
  } else {
    saved_ms_ += plain_ms_ - ms;
    const bool over = ++culled_frames_ == kFramesInTrial;
    if (saved_ms_ < (over ? 0 : -plain_ms_ / 2)) return Rest();
    if (over) plain_ms_ = rests_ = 0;
  }
}

void Culler::Rest() {
  resting_ = kShortestRest << std::min(rests_++, kMostDoublings);
  plain_ms_ = 0;
}

std::shared_ptr<Culler> CullerPool::Take(const View& view, const DrawParams& draw) {
  const auto found = std::ranges::find_if(recent_, [&](const std::shared_ptr<Culler>& culler) {
    return culler.use_count() == 1 && culler->Follows(view, draw);
  });
  if (found != recent_.end()) {
    std::rotate(recent_.begin(), found, found + 1);
  } else {
    recent_.push_front(std::make_shared<Culler>(when_));
    if (recent_.size() > kCullersKept) recent_.pop_back();
  }
  return recent_.front();
}

}  // namespace splatd
