// Gradients against finite differences of supersampled pictures.

#include "core/fit/gradient.h"

#include <iostream>
#include <utility>

#include "core/fit/estimate.h"
#include "tests/core/fit/shapes.h"
#include "tests/core/render/fixture.h"
#include "tests/support/photos.h"
#include "tests/support/sensors.h"

namespace splatd {
namespace {

constexpr int kWidth = 96, kHeight = 64;

struct World {
  TestScene cave, thing;
};

// Gentle colours on a cave and on a pebble.
const World& Smooth() {
  static const World kWorld = {
      TestScene::Of(Shell(6000, CaveRadius, Waves(1, 9))),
      TestScene::Of(Shell(
          1500, [](Vec3d d) { return 0.6 / Length(Vec3d{0.7 * d.x, d.y, 1.5 * d.z}); },
          Waves(2, 5)))};
  return kWorld;
}

// A white cube in a dark cave, so that nothing shows but its outline.
const World& Outline() {
  const auto grey = [](float level) { return [=](Vec3d) { return Vec3f{level, level, level}; }; };
  static const World kWorld = {TestScene::Of(Shell(3000, CaveRadius, grey(0.1f))),
                               TestScene::Of(Shell(8000, CubeRadius, grey(0.9f)))};
  return kWorld;
}

constexpr int kCamera = -1;  // In place of an object's index.

// Shifts a body, and turns it about its own position.
View Moved(View view, int body, Vec3d shift, Vec3d turn, double growth = 0) {
  const Mat3d rotation = RotationBy(turn);
  if (body == kCamera) {
    Camera& camera = view.camera;
    if (camera.end) {
      *camera.end = {camera.position + shift + rotation * (camera.end->position - camera.position),
                     rotation * camera.end->rotation};
    }
    camera.position += shift;
    camera.rotation = rotation * camera.rotation;
    return view;
  }
  std::vector<Object> objects(view.objects.begin(), view.objects.end());
  Placement& placement = objects[body].placement;
  placement = {placement.position + shift, rotation * placement.rotation, placement.scale + growth};
  view.objects = std::move(objects);
  return view;
}

enum class Loss { kColor, kAlpha, kDepth };

class GradientTest : public RendererTest {
 protected:
  // The camera is not at the origin nor along an axis, so that no mistake of axes goes unseen.
  View Enter(const World& world, const Camera& lens, const Budgets& budgets = kRoomyBudgets) {
    EXPECT_OK(Start(world.cave.file, budgets));
    const SceneId thing = driver_->AddScene(world.thing.file).value();
    const Camera where = ViewFrom({-0.5, 0.2, -0.6}, {0.6, -0.1, 1}).camera;
    const Placement placement = {{0.5, -0.1, 0.6}, RotationBy({0.4, 0.7, 0.2}), 0.6};
    return {.camera = PlacedAt(lens, where),
            .tau = 0,
            .near = 0.01f,
            .objects = {{.id = 0, .placement = placement, .scene_id = thing}}};
  }

  static Camera Pinhole() { return ViewFrom({0, 0, -1}, {0, 0, 0}, kWidth, kHeight).camera; }

  // The depth is of the kind that the lens goes by, and is the mean of each pixel's samples.
  std::vector<float> Values(View view, Loss loss, int samples) {
    const int width = view.camera.width, height = view.camera.height;
    if (view.camera.optics.model == LensModel::kLidar) samples = 1;
    std::vector<float> values;
    if (loss == Loss::kDepth) {
      view.camera = Resized(view.camera, samples * width, samples * height);
      const ExactPicture fine = Exact(view, DepthMode::kMedian);
      values.resize(size_t{1} * width * height);
      for (size_t i = 0; i < fine.depth.size(); ++i) {
        const size_t x = i % view.camera.width / samples, y = i / view.camera.width / samples;
        values[y * width + x] += fine.depth[i] / (samples * samples);
      }
      return values;
    }
    view.samples = samples;
    const ExactPicture picture = Exact(view);
    for (size_t i = 0; i < picture.rgba.size(); ++i) {
      if ((i % 4 == 3) == (loss == Loss::kAlpha)) values.push_back(picture.rgba[i] / 255.0f);
    }
    return values;
  }

  // The derivatives of the squared difference from a picture in which the body is elsewhere.
  GradientView TowardAnother(const View& view, int body, Loss loss) {
    std::vector<float> by = Values(view, loss, 1);
    const View elsewhere = Moved(view, body, {0.05, -0.04, 0.06},
                                 Vec3d{0.02, 0.03, -0.04} * (body == kCamera ? 1 : 4));
    const std::vector<float> wanted = Values(elsewhere, loss, 1);
    for (size_t i = 0; i < by.size(); ++i) by[i] -= wanted[i];
    GradientView given = {view};
    Channel(given, loss) = std::move(by);
    return given;
  }

  static std::vector<float>& Channel(GradientView& given, Loss loss) {
    if (loss != Loss::kDepth) return loss == Loss::kColor ? given.color : given.alpha;
    return Lens<float>(given.view.camera).by_range() ? given.range : given.depth;
  }

  PoseGradient FiniteDifferences(GradientView given, int body, Loss loss) {
    constexpr int kSamples = 4;
    const auto slope = [&](Vec3d shift, Vec3d turn, double growth) {
      const double step = Length(shift) + Length(turn) + growth;
      const auto after = Values(Moved(given.view, body, shift, turn, growth), loss, kSamples);
      const auto before = Values(Moved(given.view, body, -shift, -turn, -growth), loss, kSamples);
      const std::vector<float>& by = Channel(given, loss);
      double sum = 0;
      for (size_t i = 0; i < by.size(); ++i) sum += by[i] * (after[i] - before[i]);
      return sum / (2 * step);
    };
    PoseGradient gradient;
    for (int axis = 0; axis < 3; ++axis) {
      gradient.position[axis] = slope(Mat3d().rows[axis] * 0.02, {}, 0);
      gradient.rotation[axis] = slope({}, Mat3d().rows[axis] * (body == kCamera ? 0.01 : 0.04), 0);
    }
    if (body != kCamera) gradient.scale = slope({}, {}, 0.03);
    return gradient;
  }

  std::vector<ViewGradient> Gradients(std::vector<GradientView> views) {
    GradientFit fit(renderer(), scene_, std::move(views), DepthMode::kMedian);
    EXPECT_OK(Finish(*driver_, fit));
    return fit.TakeResult();
  }

  // The position and the rotation must each point the right way, and have about the right length.
  void ExpectAgreement(const std::string& name, const View& view, int body, Loss loss) {
    SCOPED_TRACE(name);
    const GradientView given = TowardAnother(view, body, loss);
    const ViewGradient all = Gradients({given}).at(0);
    const PoseGradient& found = body == kCamera ? all.camera : all.objects.at(body);
    const PoseGradient truth = FiniteDifferences(given, body, loss);
    std::cout << name << (body == kCamera ? ", camera:" : ", object:");
    for (const auto part : {&PoseGradient::position, &PoseGradient::rotation}) {
      const double cosine = Dot(Normalize(found.*part), Normalize(truth.*part));
      const double ratio = Length(found.*part) / Length(truth.*part);
      std::cout << " cosine " << cosine << ", length " << ratio << ";";
      EXPECT_GE(cosine, 0.95);
      EXPECT_NEAR(ratio, 1, 0.5);
    }
    std::cout << "\n";
  }
};
INSTANTIATE_FOR_BACKENDS(GradientTest);

TEST_P(GradientTest, AgreesWithFiniteDifferencesOnASmoothScene) {
  const View view = Enter(Smooth(), Pinhole());
  for (const int body : {kCamera, 0}) {
    ExpectAgreement("smooth colour", view, body, Loss::kColor);
    ExpectAgreement("smooth depth", view, body, Loss::kDepth);
  }
}

TEST_P(GradientTest, AgreesWithFiniteDifferencesAtAnOcclusionEdge) {
  View view = Enter(Outline(), Pinhole());
  for (const int body : {kCamera, 0}) {
    ExpectAgreement("edge colour", view, body, Loss::kColor);
    ExpectAgreement("edge depth", view, body, Loss::kDepth);
  }
  view.cut_outs = {{.size = {20, 20, 20}}};
  for (const int body : {kCamera, 0}) ExpectAgreement("edge alpha", view, body, Loss::kAlpha);
}

TEST_P(GradientTest, AgreesThroughEveryLens) {
  View view = Enter(Smooth(), Pinhole());
  view.objects = {};
  std::map<std::string, Camera> lenses = EveryLens(64, 32);
  for (auto& [name, lens] : lenses) lens = PlacedAt(lens, view.camera);
  lenses["rolling"] = Rolling(Resized(view.camera, 64, 32), {0.3, 0, 0.1}, 0.2);
  for (const auto& [name, lens] : lenses) {
    view.camera = lens;
    ExpectAgreement(name, view, kCamera,
                    lens.optics.model == LensModel::kLidar ? Loss::kDepth : Loss::kColor);
  }
}

TEST_P(GradientTest, GivesTheDerivativeByAnObjectsScale) {
  const View view = Enter(Outline(), Pinhole());
  const GradientView given = {.view = view,
                              .color = std::vector<float>(size_t{3} * kWidth * kHeight, 1)};
  const double truth = FiniteDifferences(given, 0, Loss::kColor).scale;
  EXPECT_NEAR(Gradients({given}).at(0).objects.at(0).scale, truth, 0.2 * truth);
}

TEST_P(GradientTest, TellsObjectsApartWhateverTheirIds) {
  View view = Enter(Smooth(), Pinhole());
  Object behind = view.objects[0];
  behind.placement.position = {-1, 0.3, -1.6};
  const PoseGradient alone = Gradients({TowardAnother(view, 0, Loss::kColor)}).at(0).objects.at(0);
  view.objects = {behind, view.objects[0]};
  EXPECT_THAT(Gradients({TowardAnother(view, 1, Loss::kColor)}).at(0).objects,
              testing::ElementsAre(PoseGradient(), alone));
}

TEST_P(GradientTest, SumsAreTheSameOnEveryRunAndInAnyBatch) {
  const View view = Enter(Smooth(), Pinhole());
  const GradientView one = TowardAnother(view, 0, Loss::kColor);
  const GradientView other = TowardAnother(view, kCamera, Loss::kDepth);
  const ViewGradient of_one = Gradients({one}).at(0), of_other = Gradients({other}).at(0);
  ASSERT_NE(of_one, of_other);
  std::vector<GradientView> many(24, one);  // More than one round holds.
  for (int i = 0; i < 24; i += 3) many[i] = other;
  const std::vector<ViewGradient> all = Gradients(many);
  for (int i = 0; i < 24; ++i) EXPECT_EQ(all.at(i), i % 3 == 0 ? of_other : of_one) << i;
}

TEST_P(GradientTest, BandsAndChangesOfBudgetOnlyChangeTheRounding) {
  const View view = Enter(Smooth(), Resized(Pinhole(), 288, 192));
  const GradientView given = TowardAnother(view, 0, Loss::kColor);
  const PoseGradient whole = Gradients({given}).at(0).objects.at(0);

  GradientFit fit(renderer(), scene_, {given}, DepthMode::kMedian);
  for (const Budgets& budgets : {Least({}), kRoomyBudgets, Least({})}) {
    ASSERT_OK(fit.Step());
    ASSERT_OK(renderer().SetBudgets(budgets));
  }
  ASSERT_LT(renderer().plan().workspace_bytes, given.color.size() * sizeof(float));
  ASSERT_OK(Finish(*driver_, fit));
  const PoseGradient banded = fit.TakeResult().at(0).objects.at(0);
  EXPECT_LT(Length(banded.position - whole.position), 1e-5 * Length(whole.position));
  EXPECT_LT(Length(banded.rotation - whole.rotation), 1e-5 * Length(whole.rotation));
}

TEST_P(GradientTest, RefusesAViewTooWideForTheBudget) {
  const View view = Enter(Smooth(), Resized(Pinhole(), 16000, 8), Least({}));
  GradientFit fit(renderer(), scene_, {{view}}, DepthMode::kMedian);
  EXPECT_THAT(Finish(*driver_, fit),
              FailsWith(absl::StatusCode::kResourceExhausted, "16000 pixels wide"));
}

TEST(ValidateDerivativesTest, NamesTheChannel) {
  const View view = ViewFrom({0, 0, -1}, {0, 0, 0}, 2, 1);
  EXPECT_OK(ValidateDerivatives({.view = view, .color = {1, 2, 3, 4, 5, 6}, .range = {1, 2}}));
  EXPECT_THAT(ValidateDerivatives({.view = view, .color = {1, 2}}),
              FailsWith(absl::StatusCode::kInvalidArgument, "color has 2 numbers"));
  EXPECT_THAT(ValidateDerivatives({.view = view, .depth = {1, kInfinity}}),
              FailsWith(absl::StatusCode::kInvalidArgument, "depth[1] is inf"));
}

}  // namespace
}  // namespace splatd
