#include "client/splatctl/object_paths.h"

#include <Eigen/Geometry>
#include <map>
#include <optional>
#include <string_view>
#include <utility>

namespace splatd {
namespace {

Eigen::Matrix3d ToEigen(const Mat3d& matrix) {
  return Eigen::Matrix3d::NullaryExpr(
      [&](int row, int column) { return matrix.rows[row][column]; });
}

Mat3d RotationAbout(Vec3d axis, double angle) {
  const Eigen::Matrix3d m =
      Eigen::AngleAxisd(angle, Eigen::Vector3d(axis.x, axis.y, axis.z)).matrix();
  return {{{m(0, 0), m(0, 1), m(0, 2)}, {m(1, 0), m(1, 1), m(1, 2)}, {m(2, 0), m(2, 1), m(2, 2)}}};
}

// For each of `from`, its place in `to`, if it is there.
std::vector<std::optional<size_t>> PairUp(const ObjectList& from, const ObjectList& to) {
  using Name = std::pair<std::string_view, uint32_t>;
  std::map<Name, std::vector<size_t>> unpaired;  // From the last to the first.
  for (size_t i = to.size(); i-- > 0;) unpaired[Name(to[i].scene, to[i].id)].push_back(i);
  std::vector<std::optional<size_t>> places(from.size());
  for (size_t i = 0; i < from.size(); ++i) {
    std::vector<size_t>& alike = unpaired[Name(from[i].scene, from[i].id)];
    if (alike.empty()) continue;
    places[i] = alike.back();
    alike.pop_back();
  }
  return places;
}

}  // namespace

ObjectPaths::ObjectPaths(std::span<const Keyframe> keyframes) : legs_(keyframes.size()) {
  // From the last, so that each move can be joined to the one after it.
  for (size_t k = keyframes.size(); k-- > 0;) {
    Leg& leg = legs_[k];
    leg.objects = keyframes[k].objects;
    leg.moves.resize(leg.objects.size());
    if (k + 1 == keyframes.size()) continue;
    Leg& next = legs_[k + 1];
    leg.seconds = keyframes[k + 1].time - keyframes[k].time;
    const std::vector<std::optional<size_t>> places = PairUp(leg.objects, next.objects);
    for (size_t i = 0; i < places.size(); ++i) {
      const std::optional<size_t> place = places[i];
      if (!place) continue;
      leg.moves[i] = MoveBetween(leg.objects[i].placement, next.objects[*place].placement);
      if (next.seconds > 0) Join(leg.moves[i], leg.seconds, next.moves[*place], next.seconds);
    }
  }
}

ObjectList ObjectPaths::At(size_t keyframe, double t) const {
  const Leg& leg = legs_[keyframe];
  std::vector<Object> objects(leg.objects.begin(), leg.objects.end());
  for (size_t i = 0; i < objects.size(); ++i) {
    const Move& move = leg.moves[i];
    const auto change = [&](Number n) { return move.changes[n].At(t, leg.seconds); };
    Placement& placement = objects[i].placement;
    placement.position += {change(kX), change(kY), change(kZ)};
    placement.rotation = RotationAbout(move.axis, change(kAngle)) * placement.rotation;
    placement.scale *= std::exp(change(kLogScale));
  }
  return objects;
}

ObjectPaths::Move ObjectPaths::MoveBetween(const Placement& from, const Placement& to) {
  const Eigen::AngleAxisd turn(ToEigen(to.rotation * from.rotation.Inverse()));
  Move move = {.axis = {turn.axis().x(), turn.axis().y(), turn.axis().z()}};
  for (const Number n : {kX, kY, kZ}) move.changes[n].to = to.position[n] - from.position[n];
  move.changes[kLogScale].to = std::log(to.scale / from.scale);
  move.changes[kAngle].to = turn.angle();
  return move;
}

void ObjectPaths::Join(Move& in, double in_seconds, Move& out, double out_seconds) {
  for (int n = 0; n < kNumbers; ++n) {
    double slope = KeyframeSlope(in.changes[n].to / in_seconds, out.changes[n].to / out_seconds);
    if (n == kAngle) slope *= Max(0.0, Dot(in.axis, out.axis));  // It stops to turn another way.
    in.changes[n].to_slope = out.changes[n].from_slope = slope;
  }
}

}  // namespace splatd
