#include "core/fit/locate.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "core/render/workspace.h"

namespace splatd {

struct LocateStage {
  int64_t pixels;  // It takes the largest size of the photo that has no more.
  int passes;      // At most.
  float photo_share;
  StepRule rule;
  size_t survivors;  // At most.
  // With less agreement the attempt is given up. The first stages, which have 0, judge nothing.
  double least_agreement;
};

namespace {

// The sizes in the comments are those of a 640x360 photo.
constexpr LocateStage kStages[] = {
    {1'400, 12, 0.5f, {1e-2, false}, 16, 0},    // 40x22, which cannot tell a zoom from a step.
    {1'400, 8, 0.5f, {1e-3, false}, 8, 0},      // Again, drawn from where the first led.
    {5'600, 8, 0.5f, {1e-4, true}, 4, 0},       // 80x45.
    {22'400, 6, 0.5f, {1e-5, true}, 2, 0.3},    // 160x90.
    {90'000, 6, 0.25f, {1e-6, true}, 2, 0.35},  // 320x180.
    {540'000, 6, 0, {1e-7, true}, 2, 0.2}};     // 640x360, where noise lowers the agreement.
constexpr size_t kLastStage = std::size(kStages) - 1;
// With one sample to a pixel, small splats are drawn too wide, which shifts the pose.
constexpr int kStageSamples = 2;
constexpr float kStageTau = 1.5f;
// A lone estimate that agrees this well leaves out the next stage, unless that is the last.
constexpr double kOnTrack = 0.45;

constexpr int kMostSearches = 2, kMostRedraws = 2;
constexpr size_t kStartsForEachBreadth = 256;

// These are in pixels of the stage.
constexpr double kReach = 4;         // How far off a start may look, in the first.
constexpr double kSettled = 0.03;    // A step that is not worth another pass.
constexpr double kSamePlace = 1.5;   // Two estimates this close have found one place.
constexpr double kFarFromDrawn = 3;  // After so long a way, the last stage is drawn again.

// The share of the best score that another estimate needs to survive a stage that judges, to
// survive one that does not, and to be a rival.
constexpr double kPromising = 0.7, kPossible = 0.4, kRival = 0.95;
// In radians, or in distances to the scene: how far away a rival must be, and how far the guess
// alone may lead before a search must show that nowhere else fits as well.
constexpr double kRivalApart = 0.015, kTrustedAlone = 0.15;

// What a converged pose must have.
constexpr double kFewestEdges = 100, kLeastSupport = 0.15;
constexpr double kMostSigmaDegrees = 0.5, kMostSigmaShare = 0.01;  // Of the distance to the scene.

int64_t PixelsIn(const Image& image) { return int64_t{image.width} * image.height; }

// Halving alone could leave a stage a quarter of its pixels, with which an estimate drifts away
// even from the right pose. Such a stage gets a size of its own.
std::optional<Photo> SizeBetween(const Photo& whole, const Photo& half) {
  constexpr double kTooFew = 0.6, kEnough = 0.9;  // As shares of the stage's.
  for (const LocateStage& stage : kStages) {
    if (PixelsIn(whole.image) <= stage.pixels || PixelsIn(half.image) >= kTooFew * stage.pixels) {
      continue;
    }
    const double scale = std::sqrt(kEnough * stage.pixels / PixelsIn(whole.image));
    return whole.Reduced(scale * whole.image.width, scale * whole.image.height);
  }
  return std::nullopt;
}

}  // namespace

absl::Status ValidateGuess(const Guess& guess) {
  RETURN_IF_ERROR(ValidateView(guess.view));
  const auto invalid = [](const std::string& why) { return absl::InvalidArgumentError(why); };
  const Optics& optics = guess.view.camera.optics;
  if (optics.model == LensModel::kLidar) {
    return invalid("the lens is a lidar, which takes no photos");
  }
  if (guess.refine_focal && optics.panoramic()) {
    return invalid("refine_focal is set, but a panorama has no focal length to refine");
  }
  if (guess.degrees && !(*guess.degrees >= 0 && *guess.degrees <= 180)) {
    return invalid(absl::StrFormat("degrees is %g; it must be from 0 to 180", *guess.degrees));
  }
  if (guess.distance && !(*guess.distance >= 0 && *guess.distance <= 1e9)) {
    return invalid(absl::StrFormat("distance is %g; it must be from 0 to 1e9", *guess.distance));
  }
  if (const auto& up = guess.any_heading_about; up && !std::isnormal(Dot(*up, *up))) {
    return invalid("any_heading_about must be a direction: finite, and not zero");
  }
  return absl::OkStatus();
}

absl::StatusOr<Pyramid> DecodePyramid(std::string_view file, const Camera& camera) {
  absl::StatusOr<Photo> photo = DecodePhoto(file, camera, kStages[kLastStage].pixels);
  if (!photo.ok()) return Annotate(photo.status(), "photo");
  Pyramid pyramid;
  pyramid.push_back(*std::move(photo));
  const auto can_halve = [](const Image& image) {
    constexpr int kShortestSide = 4;
    return PixelsIn(image) > kStages[0].pixels &&
           std::min(image.width, image.height) / 2 >= kShortestSide;
  };
  while (can_halve(pyramid.back().image)) {
    Photo half = pyramid.back().Halved();
    if (std::optional<Photo> between = SizeBetween(pyramid.back(), half)) {
      pyramid.push_back(*std::move(between));
    }
    pyramid.push_back(std::move(half));
  }
  return pyramid;
}

LocateFit::LocateFit(Renderer& renderer, SceneId scene, Pyramid photo, Guess guess)
    : Fit(renderer, scene, DepthMode::kMedian, /*ids=*/false),
      photo_(std::move(photo)),
      guess_(std::move(guess)),
      guessed_{Midway(guess_.view.camera).position,
               NearestRotation(Midway(guess_.view.camera).rotation)},
      candidates_{{Estimate(guessed_)}} {}

const LocateStage& LocateFit::stage() const { return kStages[stage_]; }

StepRule LocateFit::rule() const {
  return {stage().rule.damping, stage().rule.focal && guess_.refine_focal};
}

const Photo& LocateFit::PhotoFor(size_t workspace_bytes) const {
  const auto fits = [&](const Photo& photo) {
    const AlignParams size = {.width = photo.image.width, .height = photo.image.height};
    const int64_t pixels = int64_t{size.width} * size.height;
    Carver measure;
    measure.Take<uint8_t>(photo.image.pixels.size());
    CarvePlanes(measure, pixels, /*by_range=*/false);
    return pixels <= stage().pixels && measure.bytes() <= workspace_bytes &&
           std::cmp_less_equal(size.tiles(), WorkspaceMailbox::kTiles) &&
           std::max(size.width, size.height) * kStageSamples <= kMaxImageSide;
  };
  return *std::find_if(photo_.begin(), photo_.end() - 1, fits);
}

absl::StatusOr<std::vector<ExactView>> LocateFit::BeginRound(Workspace& workspace) {
  const Photo& photo = PhotoFor(workspace.memory().size());
  const Image& image = photo.image;
  Carver memory(workspace.memory().data());
  uint8_t* const pixels = memory.Take<uint8_t>(image.pixels.size()).data();
  RETURN_IF_ERROR(workspace.Write(std::as_bytes(std::span(image.pixels)), pixels));
  params_ = {pixels, image.width, image.height, stage().photo_share};

  const Camera camera = photo.CameraOf(guess_.view.camera);
  const bool by_range = Lens<float>(camera).by_range();
  const Rect whole = {0, 0, image.width, image.height};
  View view = {.tau = kStageTau,
               .near = guess_.view.near,
               .far = guess_.view.far,
               .samples = kStageSamples,
               .objects = guess_.view.objects,
               .cut_outs = guess_.view.cut_outs};
  const size_t most =
      std::min(WorkspaceMailbox::kViews, WorkspaceMailbox::kTiles / params_.tiles());
  std::vector<ExactView> views;
  moving_.clear();
  for (end_ = first_; end_ < candidates_.size() && views.size() < most; ++end_) {
    Carver measure;
    CarvePlanes(measure, whole.area(), by_range);
    if (memory.bytes() + measure.bytes() > workspace.memory().size()) break;
    Estimate& estimate = candidates_[end_].estimate;
    view.camera = estimate.Placed(camera);
    const Planes planes = CarvePlanes(memory, whole.area(), Lens<float>(view.camera).by_range());
    estimate.Draw(view.camera, planes);
    views.push_back({view, whole, planes});
    moving_.push_back(end_);
  }
  passes_ = 0;
  views_drawn_ += static_cast<int>(views.size());
  return views;
}

absl::Status LocateFit::StartPass(Workspace& workspace) {
  std::ranges::transform(moving_, workspace.mailbox().alignments.begin(),
                         [this](size_t i) { return candidates_[i].estimate.ToAlign(); });
  return workspace.StartAlign(params_, static_cast<int>(moving_.size()));
}

Fit::Next LocateFit::EndPass(const Workspace& workspace) {
  const bool last = ++passes_ == stage().passes;
  const size_t count = params_.tiles();
  std::vector<size_t> still_moving;
  for (size_t i = 0; i < moving_.size(); ++i) {
    auto& [estimate, location] = candidates_[moving_[i]];
    const std::span tiles = workspace.mailbox().tiles.subspan(i * count, count);
    estimate.Improve(tiles, rule());
    if (!last && estimate.last_step() > kSettled) {
      still_moving.push_back(moving_[i]);
    } else if (stage().least_agreement > 0) {
      estimate.Report(tiles, rule(), location);
    }
  }
  moving_ = std::move(still_moving);
  if (!moving_.empty()) return Next::kPass;
  first_ = end_ < candidates_.size() ? end_ : 0;
  return first_ > 0 ? Next::kRound : EndStage();
}

Fit::Next LocateFit::EndStage() {
  // Only now is it known how far away the scene is.
  if (!starts_) {
    constexpr double kLongestReach = 0.5;  // In radians.
    const Estimate& guessed = candidates_.front().estimate;
    starts_.emplace(guess_, guessed_, guessed.distance(),
                    std::min(kLongestReach, kReach / guessed.pixels_per_radian()));
  }
  Prune();
  const Estimate& best = candidates_.front().estimate;
  if (searches_ == 0 &&
      (starts_->wide() || best.PixelsTo(guessed_) > kTrustedAlone * best.pixels_per_radian())) {
    return StartSearch(best.pose());
  }
  if (best.agreement() < stage().least_agreement) return EndAttempt();
  if (stage_ < kLastStage) {
    const bool on_track = candidates_.size() == 1 && best.agreement() >= kOnTrack;
    stage_ = std::min(kLastStage, stage_ + (on_track ? 2 : 1));
    return Next::kRound;
  }
  return best.drift() > kFarFromDrawn && redraws_++ < kMostRedraws ? Next::kRound : EndAttempt();
}

void LocateFit::Prune() {
  std::ranges::sort(candidates_, std::greater(),
                    [](const Candidate& each) { return each.estimate.score(); });
  const bool judges = stage().least_agreement > 0;
  const size_t most = stage().survivors * (judges ? 1 : breadth_);
  const double least_score =
      (judges ? kPromising : kPossible) * candidates_.front().estimate.score();
  std::vector<Candidate> kept;
  for (Candidate& each : candidates_) {
    if (!kept.empty() && (kept.size() == most || each.estimate.score() <= least_score)) break;
    const auto same = [&](const Candidate& better) {
      return better.estimate.PixelsTo(each.estimate.pose()) < kSamePlace;
    };
    if (std::ranges::none_of(kept, same)) kept.push_back(std::move(each));
  }
  candidates_ = std::move(kept);
}

std::string LocateFit::Objection() const {
  const auto& [best, location] = candidates_.front();
  if (best.edges() == 0) return "nothing of the scene was in view";
  if (best.agreement() < stage().least_agreement) {
    return absl::StrFormat("the photo has only %.0f%% of the edges of the likeliest view",
                           100 * best.agreement());
  }
  if (!(best.edges() >= kFewestEdges && location.support >= kLeastSupport &&
        location.rotation_sigma <= kMostSigmaDegrees &&
        location.position_sigma <= kMostSigmaShare * best.distance())) {
    return "the photo shows too little to fix the pose";
  }
  if (best.drift() > kFarFromDrawn) return "the pose did not settle";
  return HasRival() ? "the photo fits two places about equally well" : "";
}

bool LocateFit::HasRival() const {
  if (candidates_.size() < 2) return false;
  const Estimate &best = candidates_[0].estimate, &next = candidates_[1].estimate;
  return next.agreement() >= stage().least_agreement && next.score() > kRival * best.score() &&
         best.PixelsTo(next.pose()) > kRivalApart * best.pixels_per_radian();
}

Fit::Next LocateFit::EndAttempt() {
  auto& [estimate, location] = candidates_.front();
  location.camera = estimate.Placed(guess_.view.camera);
  location.failure = Objection();
  location.converged = location.failure.empty();
  // Another search might find just one of two rivals, and take it for the truth.
  const bool decided = location.converged || HasRival();
  if (decided || location.agreement >= best_.agreement) best_ = location;
  best_.starts = starts_tried_;
  best_.views_drawn = views_drawn_;
  return decided || searches_ == kMostSearches ? Next::kNothing : StartSearch(std::nullopt);
}

Fit::Next LocateFit::StartSearch(std::optional<Pose> also) {
  candidates_.clear();
  for (const Pose& pose : starts_->Next()) candidates_.push_back({Estimate(pose)});
  ++searches_;
  starts_tried_ += static_cast<int>(candidates_.size());
  if (also) candidates_.push_back({Estimate(*also)});
  breadth_ = DivideUp(candidates_.size(), kStartsForEachBreadth);
  stage_ = 0;
  redraws_ = 0;
  return Next::kRound;
}

}  // namespace splatd
