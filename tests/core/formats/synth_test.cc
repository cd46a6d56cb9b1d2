#include "core/synth/synth.h"

#include "tests/core/formats/import_test.h"

namespace splatd {
namespace {

absl::StatusOr<Imported> Made(const SynthOptions& options) {
  ASSIGN_OR_RETURN(const auto source, Synthesize(options));
  return ReadAll(*source);
}

TEST(SynthTest, GivesExactlyAsManySoundSplatsAsAsked) {
  for (const uint64_t count : {1, 2, 37, 1000, 70000}) {
    ASSERT_OK_AND_ASSIGN(const Imported town, Made({count, static_cast<int>(count % 4)}));
    EXPECT_EQ(town.batch.splats.size(), count);
    EXPECT_EQ(ShDegreeOf(town.batch), count % 4);
  }
}

TEST(SynthTest, OnlyTheSeedChangesIt) {
  ASSERT_OK_AND_ASSIGN(const Imported town, Made({3000, 3, 7}));
  EXPECT_TRUE(Made({3000, 3, 7})->batch.splats == town.batch.splats);
  EXPECT_FALSE(Made({3000, 3, 8})->batch.splats == town.batch.splats);
}

// How far a point is outside the shape that synth.h states.
double Outside(SynthKind kind, Vec3d p) {
  if (kind == SynthKind::kCrate) return MaxComponent(Abs(p)) - 0.5;
  if (kind == SynthKind::kBall) return Length(p) - 0.5;
  return Max(std::hypot(p.x, p.z) - 0.35, std::fabs(p.y) - 0.5);
}

TEST(SynthTest, AnObjectCoversItsStatedShapeEvenly) {
  for (const SynthKind kind : {SynthKind::kCrate, SynthKind::kBall, SynthKind::kBarrel}) {
    for (const uint64_t count : {1, 2, 7, 37, 70000}) {
      SCOPED_TRACE(absl::StrCat("kind ", static_cast<int>(kind), ", ", count, " splats"));
      ASSERT_OK_AND_ASSIGN(const Imported object, Made({count, 2, 1, kind}));
      ASSERT_EQ(object.batch.splats.size(), count);
      Vec3d middle = {0, 0, 0};
      for (const Splat& splat : object.batch.splats) {
        ASSERT_NEAR(Outside(kind, splat.position), 0, 1e-6);
        middle += splat.position / count;
      }
      EXPECT_LT(Length(middle), 2 / std::sqrt(count));
    }
    EXPECT_FALSE(Made({100, 0, 1, kind})->batch.splats == Made({100, 0, 2, kind})->batch.splats);
  }
}

TEST(SynthTest, RefusesWhatItCannotMake) {
  EXPECT_THAT(Synthesize({0}), IsRefusedAs("from 1 to"));
  EXPECT_THAT(Synthesize({1, 4}), IsRefusedAs("SH degree"));
}

}  // namespace
}  // namespace splatd
