// Finding where a photo was taken.
//
// An attempt takes some starts through a list of stages, from a tiny picture to a sharp one. In
// each stage every estimate is drawn once and stepped several times, and only the best go on. The
// first attempt is the guess alone. If that fails or strays far, searches start from all around it.

#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/fit/estimate.h"
#include "core/fit/fit.h"
#include "core/fit/starts.h"
#include "core/image/photo.h"

namespace splatd {

// InvalidArgument, naming the field, unless a photo can be looked for from there.
absl::Status ValidateGuess(const Guess& guess);

// A photo at each size at which it is compared, largest first.
using Pyramid = std::vector<Photo>;

// It takes milliseconds, which the render thread does not have. Errors name the photo.
absl::StatusOr<Pyramid> DecodePyramid(std::string_view file, const Camera& camera);

// The most host memory that a LocateFit holds, with its pyramid.
inline constexpr uint64_t kLocateBytes = 6 * kMiB;

struct LocateStage;

class LocateFit final : public Fit {
 public:
  // The guess is valid.
  LocateFit(Renderer& renderer, SceneId scene, Pyramid photo, Guess guess);

  // Once it is done.
  Location TakeResult() { return std::move(best_); }

 private:
  absl::StatusOr<std::vector<ExactView>> BeginRound(Workspace& workspace) override;
  absl::Status StartPass(Workspace& workspace) override;
  Next EndPass(const Workspace& workspace) override;

  const LocateStage& stage() const;
  StepRule rule() const;
  const Photo& PhotoFor(size_t workspace_bytes) const;

  Next EndStage();
  // Leaves the estimates that go on to the next stage, best first.
  void Prune();
  // Why the best estimate is not to be trusted at the end of this stage, or else nothing.
  std::string Objection() const;
  bool HasRival() const;
  Next EndAttempt();
  Next StartSearch(std::optional<Pose> also);

  const Pyramid photo_;
  const Guess guess_;
  const Pose guessed_;  // Midway.
  std::optional<Starts> starts_;
  int searches_ = 0, starts_tried_ = 1, views_drawn_ = 0;
  Location best_;  // Of the attempts that are over.

  // The attempt in hand.
  struct Candidate {
    Estimate estimate;
    Location location;  // As of the end of its last round, in the stages that judge.
  };
  std::vector<Candidate> candidates_;
  size_t breadth_ = 1;  // A wide search keeps this many times the usual survivors.
  size_t stage_ = 0;
  int redraws_ = 0;  // Of its last stage.

  // The round in hand. It has the candidates from `first_` until `end_`.
  size_t first_ = 0, end_ = 0;
  std::vector<size_t> moving_;  // Those of them that are still being stepped.
  AlignParams params_ = {};
  int passes_ = 0;
};

}  // namespace splatd
