#include "server/rpc/request_views.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <utility>

#include "proto/convert.h"
#include "server/rpc/view_arrays.h"

namespace splatd {
namespace {

// Fills in the defaults and binds the objects. It leaves the numbers to CheckView.
absl::StatusOr<View> ReadView(const v1::View& message, const ViewContext& context) {
  const auto& [home, placed, config] = context;
  const v1::Camera& camera = message.camera();
  if (std::max(camera.width(), camera.height()) > config.limits().image_side()) {
    return absl::InvalidArgumentError(
        absl::StrCat("the camera's size is ", camera.width(), "x", camera.height(),
                     ", and this daemon's limits.image_side is ", config.limits().image_side()));
  }
  const View defaults = {
      .camera = WithinLimits(home.camera, config), .tau = config.default_tau(), .near = home.near};
  ASSIGN_OR_RETURN(View view, FromProto(message, defaults));
  view.objects = placed.Bind(view.objects);
  return view;
}

absl::Status CheckView(const View& view, const v1::Limits& limits) {
  RETURN_IF_ERROR(ValidateView(view));
  if (std::cmp_less_equal(std::max(view.camera.width, view.camera.height) * view.samples,
                          limits.image_side())) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "samples is ", view.samples, " for a size of ", view.camera.width, "x", view.camera.height,
      ", and this daemon's limits.image_side of ", limits.image_side(), " counts them all"));
}

// Collects the views of one RenderRequest. An error is about the view that would have been next.
class ViewCollector {
 public:
  ViewCollector(const v1::RenderRequest& request, const ViewContext& context, ObjectList shared)
      : request_(request), context_(context), shared_(std::move(shared)) {}

  absl::Status AddAll() {
    views_.reserve(request_.views_size() + request_.arrays().count());
    for (const v1::View& message : request_.views()) {
      ASSIGN_OR_RETURN(View view, ParseView(message, context_));
      view.objects = AfterShared(view.objects);
      RETURN_IF_ERROR(Add(std::move(view)));
    }
    return request_.has_arrays() ? AddArrays(request_.arrays()) : absl::OkStatus();
  }

  std::vector<ExactView>& views() { return views_; }

 private:
  absl::Status AddArrays(const v1::ViewArrays& arrays) {
    ASSIGN_OR_RETURN(View pattern, ReadView(PatternOf(arrays), context_));
    const ObjectList unplaced = std::exchange(pattern.objects, {});
    const bool objects_vary = ObjectsVary(arrays);
    for (size_t i = 0; i < arrays.count(); ++i) {
      View view = pattern;
      ReadCamera(arrays, i, view.camera);
      const bool has_new_list = i == 0 || objects_vary;
      if (has_new_list) {
        std::vector<Object> objects(unplaced.begin(), unplaced.end());
        ReadPlacements(arrays, i, objects);
        view.objects = std::move(objects);
      }
      RETURN_IF_ERROR(CheckView(view, context_.config.limits()));
      view.objects = has_new_list ? AfterShared(view.objects) : views_.back().view.objects;
      RETURN_IF_ERROR(Add(std::move(view)));
    }
    return absl::OkStatus();
  }

  ObjectList AfterShared(const ObjectList& own) const {
    if (own.empty()) return shared_;
    if (shared_.empty()) return own;
    std::vector<Object> all;
    all.reserve(shared_.size() + own.size());
    all.insert(all.end(), shared_.begin(), shared_.end());
    all.insert(all.end(), own.begin(), own.end());
    return all;
  }

  absl::Status Add(View view) {
    const v1::Rect& region = request_.region();
    const Rect whole = {0, 0, view.camera.width, view.camera.height};
    const Rect rect = request_.has_region() ? FromProto(region) : whole;
    if (rect.area() == 0 || Intersect(rect, whole) != rect) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "the region of %ux%u at (%u, %u) is empty or not inside the view of %dx%d",
          region.width(), region.height(), region.x(), region.y(), whole.width, whole.height));
    }
    views_.push_back({std::move(view), rect});
    return absl::OkStatus();
  }

  const v1::RenderRequest& request_;
  const ViewContext& context_;
  const ObjectList shared_;
  std::vector<ExactView> views_;
};

absl::StatusOr<ObjectList> ParseSharedObjects(const v1::RenderRequest& request,
                                              const ViewContext& context) {
  if (request.objects().empty()) return ObjectList();
  ASSIGN_OR_RETURN(const ObjectList objects, FromProto(request.objects()));
  View carrier = {{.width = 1, .height = 1, .fx = 1, .fy = 1}};  // Only a view can be checked.
  carrier.objects = context.placed.Bind(objects);
  RETURN_IF_ERROR(ValidateView(carrier));
  return carrier.objects;
}

}  // namespace

Camera WithinLimits(const Camera& home, const v1::Config& config) {
  const int limit = config.limits().image_side();
  return home.width > limit ? Resized(home, limit, DivideUp(home.height * limit, home.width))
                            : home;
}

absl::StatusOr<View> ParseView(const v1::View& message, const ViewContext& context) {
  ASSIGN_OR_RETURN(View view, ReadView(message, context));
  RETURN_IF_ERROR(CheckView(view, context.config.limits()));
  return view;
}

absl::StatusOr<std::vector<ExactView>> ParseViews(const v1::RenderRequest& request,
                                                  const ViewContext& context) {
  if (request.views().empty() && !request.has_arrays()) {
    return absl::InvalidArgumentError("the request has no views; an empty one is the home view");
  }
  ASSIGN_OR_RETURN(ObjectList shared, ParseSharedObjects(request, context));
  ViewCollector collector(request, context, std::move(shared));
  const absl::Status status = collector.AddAll();
  if (!status.ok()) return Annotate(status, absl::StrCat("view ", collector.views().size()));
  return std::move(collector.views());
}

}  // namespace splatd
