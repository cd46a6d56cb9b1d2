#include "client/splatctl/object_paths.h"

#include <gtest/gtest.h>

#include <numbers>

namespace splatd {
namespace {

using Keyframes = std::vector<ObjectPaths::Keyframe>;

Mat3d AboutZ(double degrees) {
  const double angle = degrees * std::numbers::pi / 180, c = std::cos(angle), s = std::sin(angle);
  return {{{c, -s, 0}, {s, c, 0}, {0, 0, 1}}};
}

double Distance(const Mat3d& a, const Mat3d& b) {
  return Length(a.rows[0] - b.rows[0]) + Length(a.rows[1] - b.rows[1]) +
         Length(a.rows[2] - b.rows[2]);
}

Object At(double x, const char* scene = "crate", uint32_t id = 1) {
  return {scene, id, {{x, 0, 0}}};
}

TEST(ObjectPathsTest, MovesTurnsTheShorterWayAndGrows) {
  const Mat3d tilt = {{{1, 0, 0}, {0, 0, -1}, {0, 1, 0}}};
  const Placement from = {{1, 2, 3}, AboutZ(170) * tilt, 1};
  const Placement to = {{3, 2, -1}, AboutZ(-130) * tilt, 4};
  const ObjectPaths paths(Keyframes{{0, {{"crate", 1, from}}}, {2, {{"crate", 1, to}}}});
  const std::pair<double, Placement> expected[] = {
      {0, from}, {0.5, {{2, 2, 1}, AboutZ(200) * tilt, 2}}, {1, to}};
  for (const auto& [t, placement] : expected) {
    const Placement actual = paths.At(0, t)[0].placement;
    EXPECT_LT(Length(actual.position - placement.position), 1e-12) << t;
    EXPECT_LT(Distance(actual.rotation, placement.rotation), 1e-12) << t;
    EXPECT_NEAR(actual.scale, placement.scale, 1e-12) << t;
  }
  EXPECT_EQ(paths.At(1, 0)[0].placement.position, to.position);
}

TEST(ObjectPathsTest, PairsBySceneAndIdAndThenInOrder) {
  const ObjectPaths paths(
      Keyframes{{0, {At(0), At(10), At(20, "ball"), At(30, "crate", 2), At(40, "gone")}},
                {1, {At(50, "new"), At(32, "crate", 2), At(24, "ball"), At(6), At(18)}}});
  std::vector<double> halfway;
  for (const Object& object : paths.At(0, 0.5)) halfway.push_back(object.placement.position.x);
  EXPECT_EQ(halfway, (std::vector<double>{3, 14, 22, 31, 40}));
  EXPECT_EQ(paths.At(1, 0)[0].scene, "new");
}

TEST(ObjectPathsTest, KeepsItsSpeedThroughAKeyframeButStopsToTurnBack) {
  const auto keyframe = [](double time, double x, double degrees) {
    return ObjectPaths::Keyframe{time, {{"crate", 1, {{x, 0, 0}, AboutZ(degrees)}}}};
  };
  const ObjectPaths paths(Keyframes{keyframe(0, 0, 0), keyframe(1, 2, 90), keyframe(3, 6, 0)});
  constexpr double kSeconds = 1e-4;
  const Placement before = paths.At(0, 1 - kSeconds)[0].placement;
  const Placement after = paths.At(1, kSeconds / 2)[0].placement;
  EXPECT_NEAR((2 - before.position.x) / kSeconds, 2, 1e-2);
  EXPECT_NEAR((after.position.x - 2) / kSeconds, 2, 1e-2);
  EXPECT_LT(Distance(before.rotation, AboutZ(90)) / kSeconds, 1e-2);
  EXPECT_LT(Distance(after.rotation, AboutZ(90)) / kSeconds, 1e-2);
}

}  // namespace
}  // namespace splatd
