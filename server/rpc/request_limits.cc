#include "server/rpc/request_limits.h"

#include <utility>

#include "core/view/objects.h"
#include "server/rpc/view_arrays.h"
#include "server/scheduler/scene_catalog.h"

namespace splatd {
namespace {

// Of one list of objects.
struct Tally {
  size_t objects = 0, cut_outs = 0;

  size_t placements() const { return objects + cut_outs; }
};

absl::Status CheckCount(const char* whose, size_t count, const char* what, size_t most) {
  if (count <= most) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the ", whose, " has ", count, " ", what, "; the most is ", most));
}

// Also adds the names of their scenes to `names`.
absl::StatusOr<Tally> TallyObjects(const google::protobuf::RepeatedPtrField<v1::Object>& objects,
                                   std::set<std::string>& names) {
  Tally tally;
  for (const v1::Object& object : objects) {
    if (names.insert(object.scene()).second) {
      RETURN_IF_ERROR(Annotate(ValidateSceneName(object.scene()),
                               absl::StrCat("objects[", tally.objects, "].scene")));
    }
    ++tally.objects;
    tally.cut_outs += object.cut_outs_size();
  }
  RETURN_IF_ERROR(
      CheckCount("request", names.size(), "different scenes in its objects", kMaxPlacedScenes));
  return tally;
}

// Returns the placements in the view's list of objects, or 0 if that is just the shared one.
absl::StatusOr<size_t> CheckViewLimits(const v1::View& view, const Tally& shared,
                                       std::set<std::string>& names) {
  ASSIGN_OR_RETURN(const Tally own, TallyObjects(view.objects(), names));
  RETURN_IF_ERROR(CheckCount("view", shared.objects + own.objects, "objects", kMaxObjects));
  RETURN_IF_ERROR(CheckCount("view", shared.cut_outs + own.cut_outs + view.cut_outs_size(),
                             "cut_outs, with those of its objects", kMaxCutOuts));
  return own.objects == 0 ? 0 : shared.placements() + own.placements();
}

}  // namespace

absl::Status CheckViewCount(size_t views, const v1::Limits& limits) {
  if (views <= limits.batch_views()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("the request has ", views,
                                                 " views, and this daemon's limits.batch_views is ",
                                                 limits.batch_views()));
}

absl::Status CheckPlacementCount(size_t placements) {
  return CheckCount("request", placements, "objects and cut_outs in all", kMaxPlacements);
}

absl::StatusOr<std::set<std::string>> CheckLimits(const v1::View& view) {
  std::set<std::string> names;
  RETURN_IF_ERROR(CheckViewLimits(view, {}, names).status());
  return names;
}

absl::StatusOr<std::set<std::string>> CheckLimits(const v1::RenderRequest& request,
                                                  const v1::Limits& limits) {
  const v1::ViewArrays& arrays = request.arrays();
  RETURN_IF_ERROR(CheckViewCount(size_t{arrays.count()} + request.views_size(), limits));
  std::set<std::string> names;
  ASSIGN_OR_RETURN(const Tally shared, TallyObjects(request.objects(), names));
  size_t placements = shared.placements();
  for (int i = 0; i < request.views_size(); ++i) {
    const absl::StatusOr<size_t> list = CheckViewLimits(request.views(i), shared, names);
    if (!list.ok()) return Annotate(list.status(), absl::StrCat("view ", i));
    placements += *list + request.views(i).cut_outs_size();
  }
  if (request.has_arrays()) {
    const absl::StatusOr<size_t> list = CheckViewLimits(arrays.view(), shared, names);
    if (!list.ok()) return Annotate(list.status(), "arrays.view");
    RETURN_IF_ERROR(CheckArrayLengths(arrays));
    placements += *list * (ObjectsVary(arrays) ? arrays.count() : 1) +
                  size_t{arrays.count()} * arrays.view().cut_outs_size();
  }
  RETURN_IF_ERROR(CheckPlacementCount(placements));
  return names;
}

}  // namespace splatd
