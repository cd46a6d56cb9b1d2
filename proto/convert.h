// Between the protocol's messages and core's types.

#pragma once

#include <vector>

#include "core/math/camera.h"
#include "core/status.h"
#include "core/view/view.h"
#include "splatd/v1/render.pb.h"

namespace splatd {

v1::Vec3 ToProto(const Vec3d& vector);
v1::Box ToProto(const Boxd& box);
v1::Rect ToProto(const Rect& rect);
v1::Camera ToProto(const Camera& camera);
v1::CutOut ToProto(const CutOut& cut_out);
v1::Object ToProto(const Object& object);
// Sets every field, tau included; clear that to leave it to the daemon.
v1::View ToProto(const View& view);

Vec3d FromProto(const v1::Vec3& vector);
Boxd FromProto(const v1::Box& box);
// Numbers are capped at 2^29, so that sums of them do not overflow.
Rect FromProto(const v1::Rect& rect);

// These check the message's shape. ValidateView checks its numbers.
absl::StatusOr<Camera> FromProto(const v1::Camera& camera);
absl::StatusOr<std::vector<Object>> FromProto(
    const google::protobuf::RepeatedPtrField<v1::Object>& objects);
// What `view` leaves unset comes from `defaults`.
absl::StatusOr<View> FromProto(const v1::View& view, const View& defaults);

}  // namespace splatd
