// Locating spoiled pictures of a painted cave, and saying so when that cannot be done.

#include "core/fit/locate.h"

#include <utility>

#include "core/image/png.h"
#include "tests/core/fit/shapes.h"
#include "tests/core/render/fixture.h"
#include "tests/support/photos.h"
#include "tests/support/sensors.h"

namespace splatd {
namespace {

using testing::HasSubstr;

constexpr double kCaveDepth = 3;

const TestScene& PaintedCave() {
  static const TestScene kScene = TestScene::Of(Shell(30000, CaveRadius, Waves(3, 70)));
  return kScene;
}

class LocateTest : public RendererTest {
 protected:
  Image Picture(const Camera& camera) {
    return ExactRgb({.camera = camera, .tau = 0, .samples = 2});
  }
  std::string PhotoFrom(const Camera& camera) { return Spoil(Picture(camera), chance_); }
  Guess Off(const Camera& camera, double degrees, double share) {
    return {{Displaced(camera, degrees, share * kCaveDepth, chance_)}};
  }
  Location Find(const std::string& photo, const Guess& guess) {
    absl::StatusOr<Location> found = Locate(*driver_, scene_, photo, guess);
    EXPECT_OK(found);
    return std::move(found).value_or(Location());
  }

  // To within about a pixel of these small photos.
  static testing::AssertionResult IsAt(const Location& found, const Camera& truth) {
    const double degrees = DegreesBetween(found.camera, truth);
    const double off = Length(found.camera.position - truth.position);
    if (found.converged && degrees < 0.4 && off < 0.007 * kCaveDepth) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure()
           << degrees << " degrees and " << off << " off; " << found.failure;
  }

  const Camera truth_ = LookAt({0.3, -0.2, -0.4}, {1, 0, 2}, {0, -1, 0}, 192, 128, 60);
  Chance chance_{1};
};
INSTANTIATE_FOR_BACKENDS(LocateTest);

TEST_P(LocateTest, FindsASpoiledPhotoFromANearGuessAndAFarOne) {
  ASSERT_OK(Start(PaintedCave().file));
  const std::string photo = PhotoFrom(truth_);
  const Location near = Find(photo, Off(truth_, 3, 0.03));
  EXPECT_TRUE(IsAt(near, truth_));
  EXPECT_EQ(near.starts, 1);
  EXPECT_LT(near.residual, 0.05);

  Guess wide = Off(truth_, 35, 0.15);
  wide.degrees = 35;
  const Location far = Find(photo, wide);
  EXPECT_TRUE(IsAt(far, truth_));
  EXPECT_GT(far.starts, 1);
  EXPECT_EQ(Find(photo, wide).camera, far.camera);
}

TEST_P(LocateTest, ReportsTheGainAndAnUncertaintyThatGrowsAsThePhotoShrinks) {
  ASSERT_OK(Start(PaintedCave().file));
  Image dim = Picture(truth_);
  for (uint8_t& value : dim.pixels) value /= 2;
  const Guess guess = Off(truth_, 2, 0.02);
  const Location sharp = Find(EncodePng(dim.span()).value(), guess);
  const Location small = Find(PhotoFrom(Resized(truth_, 96, 64)), guess);
  EXPECT_NEAR(sharp.gain, 0.5, 0.05);
  EXPECT_GT(sharp.rotation_sigma, 0);
  EXPECT_GT(small.rotation_sigma, 2 * sharp.rotation_sigma);
  EXPECT_GT(small.position_sigma, 2 * sharp.position_sigma);
  const auto& covariance = sharp.covariance;
  EXPECT_NEAR(std::sqrt(covariance[0] + covariance[7] + covariance[14]), sharp.position_sigma,
              1e-9);
}

TEST_P(LocateTest, WorksThroughEveryCamerasLens) {
  ASSERT_OK(Start(PaintedCave().file));
  std::map<std::string, Camera> lenses = EveryLens(192, 96);
  for (auto& [name, lens] : lenses) lens = PlacedAt(lens, truth_);
  lenses["rolling"] = Rolling(truth_, {0.2, 0, 0.1}, 0.1);
  for (const auto& [name, lens] : lenses) {
    if (lens.optics.model == LensModel::kLidar) continue;
    Location found = Find(PhotoFrom(lens), Off(lens, 3, 0.03));
    if (lens.optics.model == LensModel::kOrthographic) {  // It cannot tell how far back it is.
      const Vec3d ahead = lens.rotation.Column(2);
      found.camera.position += ahead * Dot(ahead, lens.position - found.camera.position);
    }
    EXPECT_TRUE(IsAt(found, lens)) << name;
  }
}

TEST_P(LocateTest, RefinesTheFocalLength) {
  ASSERT_OK(Start(PaintedCave().file));
  Guess guess = Off(truth_, 3, 0.03);
  guess.view.camera.fx *= 1.1;
  guess.view.camera.fy *= 1.1;
  guess.refine_focal = true;
  const Location found = Find(PhotoFrom(truth_), guess);
  EXPECT_TRUE(found.converged) << found.failure;
  EXPECT_NEAR(found.camera.fx / truth_.fx, 1, 0.01);
  EXPECT_GT(found.focal_sigma, 0);
}

TEST_P(LocateTest, NeedsNoHeading) {
  ASSERT_OK(Start(PaintedCave().file));
  Guess guess = {.view = {truth_}, .distance = 1, .any_heading_about = Vec3d{0, -2, 0}};
  guess.view.camera.position += {0.6, 0, -0.6};
  guess.view.camera.rotation = RotationBy({0, 2.5, 0}) * truth_.rotation;
  EXPECT_TRUE(IsAt(Find(PhotoFrom(truth_), guess), truth_));
}

TEST_P(LocateTest, SaysWhyItFailed) {
  ASSERT_OK(Start(TestScene::Of(Shell(8000, CaveRadius, Waves(4, 40))).file));
  const std::string foreign = PhotoFrom(truth_);
  ASSERT_OK(Start(PaintedCave().file));
  const auto failure = [&](const std::string& photo, const Guess& guess) {
    const Location found = Find(photo, guess);
    EXPECT_FALSE(found.converged);
    return found.failure;
  };
  EXPECT_THAT(failure(foreign, {{truth_}}), HasSubstr("of the edges"));
  EXPECT_THAT(failure(EncodePng(Image::Black(192, 128, 3).span()).value(), {{truth_}}),
              HasSubstr("of the edges"));
  const Camera outside = LookAt({0, 0, 10}, {0, 0, 20}, {0, -1, 0}, 192, 128);
  EXPECT_THAT(failure(PhotoFrom(truth_), {{outside}}), HasSubstr("nothing of the scene"));
}

TEST_P(LocateTest, DoesNotTrustAPoseThatThePhotoCannotFix) {
  // Rings about the y axis look the same from any heading, but for the grain of their splats. So
  // the photo is of other splats.
  const auto rings = [paint = Waves(5, 50)](Vec3d direction) { return paint({0, direction.y, 0}); };
  const auto round = [](Vec3d) { return kCaveDepth; };
  ASSERT_OK(Start(TestScene::Of(Shell(23000, round, rings)).file));
  const std::string photo = PhotoFrom(truth_);
  ASSERT_OK(Start(TestScene::Of(Shell(30000, round, rings)).file));
  const Location found = Find(photo, Off(truth_, 3, 0.03));
  EXPECT_THAT(found.failure, HasSubstr("too little to fix the pose")) << found.support;
  EXPECT_GT(found.agreement, 0.5);
}

TEST_P(LocateTest, DoesNotChooseBetweenTwoPlacesThatLookAlike) {
  // The cave's far half is its near half, turned half way round.
  SplatCloud twice;
  for (Splat splat : PaintedCave().cloud.splats) {
    if (splat.position.z < 0) continue;
    twice.splats.push_back(splat);
    splat.position = {-splat.position.x, splat.position.y, -splat.position.z};
    twice.splats.push_back(splat);
  }
  ASSERT_OK(Start(TestScene::Of(std::move(twice)).file));
  const Camera middle = LookAt({0, 0, 0}, {0, 0, 1}, {0, -1, 0}, 192, 128, 60);
  const std::string photo = PhotoFrom(middle);
  EXPECT_TRUE(IsAt(Find(photo, Off(middle, 3, 0.03)), middle));
  EXPECT_THAT(Find(photo, {.view = {middle}, .any_heading_about = Vec3d{0, 1, 0}}).failure,
              HasSubstr("two places"));
}

TEST_P(LocateTest, TwoTakeTurnsAndOutlastAChangeToTheLeastBudget) {
  ASSERT_OK(Start(PaintedCave().file));
  const Camera large = Resized(truth_, 384, 256);  // More than the least workspace holds.
  const Guess guess = Off(large, 3, 0.03);
  ASSERT_OK_AND_ASSIGN(const Pyramid photo, DecodePyramid(PhotoFrom(large), large));
  LocateFit first(renderer(), scene_, photo, guess), second(renderer(), scene_, photo, guess);
  ASSERT_OK(first.Step());
  ASSERT_EQ(second.Step().value(), Fit::Progress::kWaiting);
  ASSERT_OK(renderer().SetBudgets(Least({})));

  // Neither can end while the other does nothing, since each waits behind the other's round.
  for (int done = 0; done < 2;) {
    ASSERT_OK_AND_ASSIGN(const Fit::Progress one, first.Step());
    ASSERT_OK_AND_ASSIGN(const Fit::Progress other, second.Step());
    done = (one == Fit::Progress::kDone) + (other == Fit::Progress::kDone);
    if (one == Fit::Progress::kWaiting && one == other) {
      ASSERT_OK(driver_->AwaitWake());
    }
  }
  const Location found = first.TakeResult();
  EXPECT_TRUE(IsAt(found, large));
  EXPECT_EQ(second.TakeResult().camera, found.camera);
}

TEST_P(LocateTest, OneThatIsGivenUpFreesTheWorkspaceAndARemovedSceneEndsOne) {
  ASSERT_OK(Start(PaintedCave().file));
  const Guess guess = Off(truth_, 3, 0.03);
  const std::string file = PhotoFrom(truth_);
  ASSERT_OK_AND_ASSIGN(const Pyramid photo, DecodePyramid(file, truth_));
  for (int steps = 1; steps < 8; ++steps) {
    LocateFit given_up(renderer(), scene_, photo, guess);
    for (int step = 0; step < steps; ++step) ASSERT_OK(given_up.Step());
  }
  EXPECT_TRUE(IsAt(Find(file, guess), truth_));

  LocateFit orphan(renderer(), scene_, photo, guess);
  ASSERT_OK(orphan.Step());
  renderer().RemoveScene(scene_);
  EXPECT_EQ(Finish(*driver_, orphan).code(), absl::StatusCode::kNotFound);
}

// The limits are those of the coarse stages.
TEST(DecodePyramidTest, EveryStageHasMostOfItsPixelsWhateverThePhotosSize) {
  for (int width = 400; width < 900; width += 44) {
    const int height = width * 2 / 3;
    ASSERT_OK_AND_ASSIGN(const std::string png, EncodePng(Image::Black(width, height, 3).span()));
    ASSERT_OK_AND_ASSIGN(const Pyramid pyramid, DecodePyramid(png, {width, height, 100, 100}));
    for (const int limit : {1'400, 5'600, 22'400, 90'000}) {
      const auto pixels = [](const Photo& photo) { return photo.image.width * photo.image.height; };
      const auto taken = std::ranges::lower_bound(pyramid, limit, std::greater(), pixels);
      ASSERT_NE(taken, pyramid.end());
      EXPECT_GE(pixels(*taken), 0.6 * limit) << width;
    }
  }
}

TEST(ValidateGuessTest, NamesTheField) {
  const View view = ViewFrom({0, 0, -1});
  const std::map<std::string, Camera> lenses = EveryLens(64, 32);
  const std::pair<const char*, Guess> mistakes[] = {
      {"size", {}},
      {"degrees", {.view = view, .degrees = 181}},
      {"distance", {.view = view, .distance = -1}},
      {"any_heading_about", {.view = view, .any_heading_about = Vec3d{0, 0, 0}}},
      {"lidar", {{lenses.at("lidar")}}},
      {"refine_focal", {.view = {lenses.at("equirectangular")}, .refine_focal = true}}};
  EXPECT_OK(ValidateGuess({view}));
  for (const auto& [name, guess] : mistakes) {
    EXPECT_THAT(ValidateGuess(guess), FailsWith(absl::StatusCode::kInvalidArgument, name));
  }
}

}  // namespace
}  // namespace splatd
