#include "core/hierarchy/builder.h"

#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <random>

#include "core/hierarchy/verify.h"
#include "core/math/covariance.h"
#include "core/store/page.h"
#include "tests/core/hierarchy/inputs.h"
#include "tests/support/files.h"
#include "tests/support/status.h"

namespace splatd {
namespace {

using absl::StatusCode;

class BuilderTest : public testing::Test {
 protected:
  absl::StatusOr<SceneCensus> BuildAndVerify(const SplatBatch& splats,
                                             const BuildOptions& options = {}, int sh_degree = 0) {
    RETURN_IF_ERROR(BuildFrom(splats, path_, options, sh_degree).status());
    ASSIGN_OR_RETURN(const auto file, SceneFile::Open(path_));
    return VerifyScene(*file);
  }

  // Splats are told apart by a number in their colour, which full precision keeps.
  void ExpectPlacesKept(SplatBatch splats, double share_of_size) {
    for (size_t i = 0; i < splats.splats.size(); ++i) {
      splats.splats[i].gaussian.color.z = i * 0x1p-24f;
    }
    ASSERT_OK(BuildAndVerify(splats, {.precision = Precision::kFull}));
    ASSERT_OK_AND_ASSIGN(const SplatBatch leaves, ReadLeaves(path_));
    ASSERT_EQ(leaves.splats.size(), splats.splats.size());
    double worst = 0;
    for (const Splat& leaf : leaves.splats) {
      const Splat& source = splats.splats.at(leaf.gaussian.color.z * 0x1p24f);
      const double size = std::exp(MaxComponent(source.gaussian.log_scale));
      worst = Max(worst, Length(leaf.position - source.position) / size);
    }
    EXPECT_LT(worst, share_of_size);
  }

  void ExpectOnlyTheOldOutput() {
    EXPECT_EQ(ReadTestFile(path_), "old");
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(dir_.path()), {}), 1);
  }

  TempDir dir_;
  const std::filesystem::path path_ = dir_ / "scene.gsh";
};

TEST_F(BuilderTest, KeepsEverySplatOnce) {
  for (const auto [precision, degree] :
       {PageFormat{Precision::kHalf, 0}, {Precision::kHalf, 3}, {Precision::kFull, 1}}) {
    const SplatBatch cloud = Cloud(9000, {5e6, 0, 0}, 2, degree);
    ASSERT_OK(BuildAndVerify(cloud, {kLittleMemory, precision}, degree));
    ASSERT_OK_AND_ASSIGN(const SplatBatch leaves, ReadLeaves(path_));
    ASSERT_EQ(leaves.splats.size(), cloud.splats.size());

    std::multimap<double, size_t> unmatched;
    for (size_t i = 0; i < cloud.splats.size(); ++i) {
      unmatched.emplace(cloud.splats[i].position.y, i);
    }
    const float tolerance = precision == Precision::kHalf ? 2e-3f : 0;
    for (size_t i = 0; i < leaves.splats.size(); ++i) {
      const Splat& leaf = leaves.splats[i];
      const auto match = std::find_if(
          unmatched.lower_bound(leaf.position.y - 1e-6), unmatched.end(), [&](const auto& entry) {
            return Length(cloud.splats[entry.second].position - leaf.position) < 1e-6;
          });
      ASSERT_NE(match, unmatched.end());
      const Gaussian& source = cloud.splats[match->second].gaussian;
      const Covariance a = CovarianceOf(source), b = CovarianceOf(leaf.gaussian);
      ASSERT_LE(Length(a.diagonal - b.diagonal) + Length(a.off_diagonal - b.off_diagonal),
                tolerance * Length(a.diagonal));
      ASSERT_LE(Length(leaf.gaussian.color - source.color), tolerance);
      ASSERT_NEAR(leaf.gaussian.opacity, source.opacity, tolerance);
      for (int k = 0, values = ShValues(degree); k < values; ++k) {
        ASSERT_NEAR(leaves.sh[i * values + k], cloud.sh[match->second * values + k], tolerance);
      }
      unmatched.erase(match);
    }
  }
}

TEST_F(BuilderTest, TheRootHasTheWeightedMeanOfPositionColorAndSh) {
  // Across buckets, so that weights have to pass from one level to the next.
  SplatBatch splats;
  for (int i = 0; i < 10000; ++i) {
    const float side = i % 2;
    splats.splats.push_back(Ball({side * 8, i * 1e-4, 0}, 0.01, {side, 0, 0}, 0.25f + side / 2));
    splats.sh.insert(splats.sh.end(), ShValues(1), side);
  }
  ASSERT_OK(BuildFrom(splats, path_, {kLittleMemory}, 1));
  ASSERT_OK_AND_ASSIGN(const auto file, SceneFile::Open(path_));
  ASSERT_OK_AND_ASSIGN(const auto bytes, file->ReadPage(file->info().root));
  const Page page = DecodePage(bytes, file->info().format);
  ASSERT_EQ(page.rows[0].parent, kNoParent);
  EXPECT_NEAR(page.origin.x + page.rows[0].position.x, 6, 1e-3);
  // Colours go by what shows, and the denser row hides a little more of itself.
  EXPECT_NEAR(page.rows[0].gaussian.color.x, 0.73, 0.02);
  EXPECT_NEAR(page.sh[0], page.rows[0].gaussian.color.x, 2e-3);
}

TEST_F(BuilderTest, FillsItsPagesWithOneLevelOfDetail) {
  const SplatBatch wall = Wall(400);
  ASSERT_OK_AND_ASSIGN(const SceneCensus census, BuildAndVerify(wall));
  const uint64_t nodes = census.inner + census.leaves;
  EXPECT_GT(nodes / census.pages, 800);
  // Most families are one page below their parents, so that a page spans one level of detail.
  EXPECT_GT(census.entries, census.inner * 2 / 3);
  EXPECT_LT(census.bytes, 60 * wall.splats.size());
}

TEST_F(BuilderTest, GivesTheSameFileOnAnyNumberOfThreads) {
  // Enough to be sorted in two passes, and for part of the spill to reach the disk.
  const SplatBatch cloud = Cloud(300000);
  ASSERT_OK_AND_ASSIGN(const BuildReport many, BuildFrom(cloud, path_, {kLittleMemory}));
  ASSERT_OK_AND_ASSIGN(const BuildReport one,
                       BuildFrom(cloud, dir_ / "one.gsh", {kLittleMemory, Precision::kHalf, 1}));
  EXPECT_EQ(one.threads, 1);
  EXPECT_GT(many.spilled_bytes, 0);
  EXPECT_LE(many.spilled_bytes, many.info.bytes);
  EXPECT_TRUE(ReadTestFile(path_) == ReadTestFile(dir_ / "one.gsh"));
  ASSERT_OK_AND_ASSIGN(const auto file, SceneFile::Open(path_));
  EXPECT_OK(VerifyScene(*file));
}

TEST_F(BuilderTest, BuildsEverySmallCount) {
  for (const size_t count : {1, 2, 3, 9, 17, 255, 256, 257, 700, 1025, 4096, 4097}) {
    ASSERT_OK_AND_ASSIGN(const SceneCensus census, BuildAndVerify(Cloud(count), {kLittleMemory}));
    EXPECT_EQ(census.leaves, count);
  }
}

TEST_F(BuilderTest, BuildsAMillionIdenticalSplats) {
  const SplatBatch same = {std::vector(1000000, Ball({1, 2, 3}, 0.1))};
  ASSERT_OK_AND_ASSIGN(const SceneCensus census, BuildAndVerify(same));
  EXPECT_EQ(census.leaves, same.splats.size());
  EXPECT_LE(census.depth, 7);
}

TEST_F(BuilderTest, BuildsALineOnWhichEachSplatPrefersTheOneBefore) {
  SplatBatch line;
  for (int i = 0; i < 100000; ++i) line.splats.push_back(Ball({std::pow(1.0003, i), 0, 0}, 1e-4));
  ASSERT_OK_AND_ASSIGN(const SceneCensus census, BuildAndVerify(line));
  EXPECT_LE(census.depth, 12);
}

TEST_F(BuilderTest, BuildsSplatsOfEverySizeDistanceAndOpacity) {
  std::mt19937 random(1);
  const auto within = [&](double x) { return std::uniform_real_distribution(-x, x)(random); };
  SplatBatch wild = Cloud(20000);
  for (Splat& splat : wild.splats) {
    splat.position = splat.position * std::exp(within(34));
    splat.gaussian.log_scale = Vec3d{within(30), within(30), within(30)}.As<float>();
    splat.gaussian.opacity = random() % 3 / 2.0f;
    splat.gaussian.color = splat.gaussian.color * std::exp(within(20));
  }
  EXPECT_OK(BuildAndVerify(wild, {kLittleMemory}));
  EXPECT_OK(BuildAndVerify(wild, {.precision = Precision::kFull}));
  EXPECT_OK(BuildAndVerify(wild, {.precision = Precision::kCompact}));
}

TEST_F(BuilderTest, FloatersTenKilometresOutCostACompactSceneNeitherRoomNorPrecision) {
  const SplatBatch wall = Wall(200, {0.1, 0.2, 0.3});
  ASSERT_OK_AND_ASSIGN(
      const SceneCensus census,
      BuildAndVerify(Joined(wall, Cloud(100, {0, 0, 0}, 2e4)), {.precision = Precision::kCompact}));
  EXPECT_LT(census.bytes, 28 * census.leaves);
  ASSERT_OK_AND_ASSIGN(const SplatBatch leaves, ReadLeaves(path_));
  const double size = std::exp(MaxComponent(wall.splats[0].gaussian.log_scale));
  for (int axis = 0; axis < 3; ++axis) {
    const auto sorted = [axis](const SplatBatch& batch) {
      std::vector<double> places;
      for (const Splat& splat : batch.splats) {
        if (Length(splat.position) < 10) places.push_back(splat.position[axis]);
      }
      std::ranges::sort(places);
      return places;
    };
    EXPECT_THAT(sorted(leaves), testing::Pointwise(testing::DoubleNear(size / 40), sorted(wall)));
  }
}

TEST_F(BuilderTest, OneShinyObjectDoesNotDoubleAScene) {
  const SplatBatch matte = Cloud(30000);
  SplatBatch mixed = matte;
  mixed.sh.resize(matte.splats.size() * ShValues(3));
  mixed = Joined(std::move(mixed), Cloud(300, {3, 0, 0}, 0.5, 3));
  for (const Precision precision : {Precision::kHalf, Precision::kCompact}) {
    ASSERT_OK_AND_ASSIGN(const SceneCensus plain, BuildAndVerify(matte, {.precision = precision}));
    ASSERT_OK_AND_ASSIGN(const SceneCensus shiny,
                         BuildAndVerify(mixed, {.precision = precision}, 3));
    EXPECT_LT(shiny.bytes, 1.5 * plain.bytes);  // With SH in every page, it is over 3.
  }
}

TEST_F(BuilderTest, LeavesOutBandsAboveTheHighestDegreeAskedFor) {
  const SplatBatch one = Cloud(1, {0, 0, 0}, 2, 3);
  ASSERT_OK(
      BuildAndVerify(Joined(one, one), {.precision = Precision::kFull, .max_sh_degree = 1}, 3));
  ASSERT_OK_AND_ASSIGN(const SplatBatch leaves, ReadLeaves(path_));
  ASSERT_EQ(leaves.sh.size(), 2 * ShValues(1));
  for (size_t i = 0; i < leaves.sh.size(); ++i) EXPECT_EQ(leaves.sh[i], one.sh[i % ShValues(1)]);
}

TEST_F(BuilderTest, KeepsMillimetresAtBothEndsOfTenKilometres) {
  ExpectPlacesKept(Joined(Wall(60, {-5000.1, 0.3, 7}, 0.06), Wall(61, {5000.7, 0, 0.1}, 0.06)),
                   0.01);
}

TEST_F(BuilderTest, KeepsMillimetresInThousandsOfPlacesFarApart) {
  SplatBatch islands;
  for (const Splat& place : Cloud(3000, {0.1, 0.1, 0.1}, 1e4).splats) {
    islands = Joined(std::move(islands), Wall(3, place.position * 1.000001, 0.003));
  }
  ExpectPlacesKept(islands, 0.01);
}

TEST_F(BuilderTest, FloatersStretchTheBoundsButNotTheBulk) {
  ASSERT_OK_AND_ASSIGN(const BuildReport report,
                       BuildFrom(Joined(Cloud(20000), Cloud(20, {0, 0, 0}, 2000)), path_));
  EXPECT_GT(MaxComponent(report.info.bounds.size()), 1000);
  EXPECT_NEAR(MaxComponent(report.info.bulk.size()), 1.9, 0.1);
}

TEST_F(BuilderTest, ASkyIsNoPartOfTheBulk) {
  for (const size_t count : {200, 1000}) {
    SplatBatch sky = Cloud(count);
    for (Splat& splat : sky.splats) splat.position = Normalize(splat.position) * 200;
    ASSERT_OK_AND_ASSIGN(const BuildReport report, BuildFrom(Joined(Cloud(2000), sky), path_));
    EXPECT_NEAR(MaxComponent(report.info.bulk.size()), 1.9, 0.1) << count;
  }
  // Nor is half of a scene taken for one.
  EXPECT_GT(BuildFrom(Joined(Cloud(2000), Cloud(1900, {200, 0, 0})), path_)->info.bulk.size().x,
            200);
}

TEST_F(BuilderTest, DropsAndCountsSplatsTooFarOut) {
  ASSERT_OK_AND_ASSIGN(const BuildReport report,
                       BuildFrom(Joined(Cloud(10), {{Ball({0, -1e30, 0}, 1)}}), path_));
  EXPECT_EQ(report.info.splats, 10);
  EXPECT_EQ(report.info.dropped, 1);
  EXPECT_EQ(report.too_far, 1);
}

TEST_F(BuilderTest, ProgressRisesToOne) {
  std::vector<double> fractions;
  const auto record = [&](const BuildProgress& at) { fractions.push_back(at.fraction); };
  ASSERT_OK(BuildFrom(Cloud(30000), path_, {.memory_bytes = kLittleMemory, .on_progress = record}));
  ASSERT_GT(fractions.size(), 20);
  EXPECT_TRUE(std::ranges::is_sorted(fractions));
  EXPECT_EQ(fractions.front(), 0);
  EXPECT_EQ(fractions.back(), 1);
}

TEST_F(BuilderTest, RefusesAtOnceWhatItCannotBuild) {
  WriteTestFile(path_, "old");
  EXPECT_THAT(BuildFrom({}, path_), FailsWith(StatusCode::kInvalidArgument, "no splats"));
  EXPECT_THAT(BuildFrom(Cloud(10), path_, {kMiB}),
              FailsWith(StatusCode::kInvalidArgument, "give --memory 64MiB"));
  EXPECT_THAT(BuildFrom(Cloud(10), path_, {.temp_dir = dir_ / "missing"}),
              FailsWith(StatusCode::kNotFound, "missing"));
  EXPECT_THAT(BuildFrom(Cloud(10), path_, {.temp_dir = path_}),
              FailsWith(StatusCode::kFailedPrecondition, "scene.gsh"));

  ListSource huge({});
  huge.stated.count = uint64_t{1} << 46;
  huge.at_end = [] { return absl::InternalError("it was read"); };
  EXPECT_THAT(BuildScene(huge, path_, {100 * kTiB}),
              FailsWith(StatusCode::kResourceExhausted, "TiB in " + dir_.path().string()));
  ExpectOnlyTheOldOutput();
}

TEST_F(BuilderTest, PassesOnTheSourcesError) {
  WriteTestFile(path_, "old");
  ListSource source(Cloud(20000));
  source.at_end = [] { return absl::DataLossError("cut off"); };
  EXPECT_THAT(BuildScene(source, path_), FailsWith(StatusCode::kDataLoss, "cut off"));
  ExpectOnlyTheOldOutput();
}

TEST_F(BuilderTest, LeavesNothingWhenAWriteFails) {
  WriteTestFile(path_, "old");
  const SplatBatch cloud = Cloud(100000);
  rlimit before = {};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &before), 0);
  const rlimit small = {100 * kKiB, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  const absl::Status scene = BuildFrom(cloud, path_).status();
  const absl::Status spill = BuildFrom(cloud, path_, {kLittleMemory}).status();
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);

  EXPECT_THAT(scene.ToString(), testing::HasSubstr("cannot write " + path_.string()));
  EXPECT_THAT(spill.ToString(), testing::HasSubstr("cannot write the build's spill"));
  ExpectOnlyTheOldOutput();
}

// Death tests run before all others, and so fork before there is a second thread.
using BuilderDeathTest = BuilderTest;

TEST_F(BuilderDeathTest, LeavesNothingWhenKilled) {
  WriteTestFile(path_, "old");
  const auto die = [](const BuildProgress& progress) {
    if (progress.fraction > 0.85) std::raise(SIGKILL);
  };
  const BuildOptions options = {.memory_bytes = kLittleMemory, .threads = 1, .on_progress = die};
  EXPECT_EXIT(BuildFrom(Cloud(100000), path_, options).IgnoreError(),
              testing::KilledBySignal(SIGKILL), "");
  ExpectOnlyTheOldOutput();
}

}  // namespace
}  // namespace splatd
