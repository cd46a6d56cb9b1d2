#include "core/fit/gradient.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/render/workspace.h"

namespace splatd {
namespace {

struct DerivativeChannel {
  const char* name;
  std::vector<float> GradientView::* given;
  const float* PixelDerivatives::* in_band;
  size_t values;  // In each pixel.
};

constexpr DerivativeChannel kDerivativeChannels[] = {
    {"color", &GradientView::color, &PixelDerivatives::color, 3},
    {"alpha", &GradientView::alpha, &PixelDerivatives::alpha, 1},
    {"depth", &GradientView::depth, &PixelDerivatives::depth, 1},
    {"range", &GradientView::range, &PixelDerivatives::range, 1}};

ObjectList Numbered(const ObjectList& list) {
  std::vector<Object> objects(list.begin(), list.end());
  for (size_t i = 0; i < objects.size(); ++i) objects[i].id = i + 1;
  return objects;
}

// Adds one band's sums, which are in the camera's axes and about its position midway.
void AddBand(const View& view, std::span<const BodySums> bodies, ViewGradient& gradient) {
  const Pose midway = Midway(view.camera);
  const double unit = 1 / bodies.front().scale();
  for (size_t id = 0; id < bodies.size(); ++id) {
    const auto& sums = bodies[id].of;
    const auto in_scene = [&](int i) {
      return midway.rotation * Vec3<int64_t>{sums[i], sums[i + 1], sums[i + 2]}.As<double>() * unit;
    };
    const Vec3d force = in_scene(0), torque = in_scene(3);
    // To move the camera is to move every body the other way.
    gradient.camera.position += -force;
    gradient.camera.rotation += Cross(view.camera.position - midway.position, force) - torque;
    if (id == 0) continue;
    const Placement& placement = view.objects[id - 1].placement;
    const Vec3d arm = placement.position - midway.position;
    PoseGradient& object = gradient.objects[id - 1];
    object.position += force;
    object.rotation += torque - Cross(arm, force);
    object.scale += (sums[6] * unit - Dot(arm, force)) / placement.scale;
  }
}

}  // namespace

absl::Status ValidateDerivatives(const GradientView& view) {
  const Camera& camera = view.view.camera;
  for (const DerivativeChannel& channel : kDerivativeChannels) {
    const std::vector<float>& values = view.*channel.given;
    const size_t wanted = channel.values * camera.width * camera.height;
    if (!values.empty() && values.size() != wanted) {
      return absl::InvalidArgumentError(
          absl::StrFormat("%s has %d numbers, but a view of %dx%d takes %d", channel.name,
                          values.size(), camera.width, camera.height, wanted));
    }
    const auto bad = std::ranges::find_if(values, [](float x) { return !std::isfinite(x); });
    if (bad != values.end()) {
      return absl::InvalidArgumentError(absl::StrFormat("%s[%d] is %g; it must be finite",
                                                        channel.name, bad - values.begin(), *bad));
    }
  }
  return absl::OkStatus();
}

GradientFit::GradientFit(Renderer& renderer, SceneId scene, std::vector<GradientView> views,
                         DepthMode depth)
    : Fit(renderer, scene, depth, /*ids=*/true), views_(std::move(views)) {
  for (GradientView& each : views_) {
    each.view.objects = Numbered(each.view.objects);
    gradients_.push_back({.objects = std::vector<PoseGradient>(each.view.objects.size())});
  }
}

absl::StatusOr<std::vector<ExactView>> GradientFit::BeginRound(Workspace& workspace) {
  Carver memory(workspace.memory().data());
  const std::span all_bodies = memory.Take<BodySums>(WorkspaceMailbox::kBodies);
  size_t bodies = 0;
  std::vector<ExactView> draws;
  bands_.clear();
  for (Cursor from = next_; from.view < views_.size(); from = {from.view + 1, 0}) {
    const View& view = views_[from.view].view;
    const int rows = RowsThatFit(from, workspace.memory().size() - memory.bytes());
    const bool whole = from.row + rows == view.camera.height;
    // A view is not cut just to fill a round, so that its sums do not depend on the other views.
    if (!bands_.empty() && (!whole || bands_.size() == WorkspaceMailbox::kViews ||
                            bodies + 1 + view.objects.size() > all_bodies.size())) {
      break;
    }
    if (rows == 0) {
      return absl::ResourceExhaustedError(absl::StrFormat(
          "the device memory budget is too small for the gradient of a view %d pixels wide",
          view.camera.width));
    }
    ASSIGN_OR_RETURN(BackwardBand band, FillBand(workspace, memory, from, rows));
    band.bodies = &all_bodies[bodies];
    bodies += 1 + view.objects.size();
    bands_.push_back(band);
    draws.push_back({view, band.drawn_rect, band.drawn});
    if (!whole) break;
  }
  bodies_ = all_bodies.first(bodies);
  return draws;
}

absl::Status GradientFit::StartPass(Workspace& workspace) {
  std::ranges::copy(bands_, workspace.mailbox().bands.begin());
  return workspace.StartBackward(static_cast<int>(bands_.size()), bodies_);
}

Fit::Next GradientFit::EndPass(const Workspace& workspace) {
  for (const BackwardBand& band : bands_) {
    const View& view = views_[next_.view].view;
    AddBand(
        view,
        workspace.mailbox().bodies.subspan(band.bodies - bodies_.data(), 1 + view.objects.size()),
        gradients_[next_.view]);
    next_.row = band.rect.bottom();
    if (next_.row == view.camera.height) next_ = {next_.view + 1, 0};
  }
  return next_.view < views_.size() ? Next::kRound : Next::kNothing;
}

BackwardBand GradientFit::CarveBand(Carver& memory, Cursor from, int rows, float** beams) const {
  const GradientView& given = views_[from.view];
  const Camera& camera = given.view.camera;
  BackwardBand band = {.rect = {0, from.row, camera.width, rows}};
  band.drawn_rect =
      Intersect({0, from.row - kBackwardMargin, camera.width, rows + 2 * kBackwardMargin},
                {0, 0, camera.width, camera.height});
  band.drawn = CarvePlanes(memory, band.drawn_rect.area(), /*by_range=*/false);
  for (const DerivativeChannel& channel : kDerivativeChannels) {
    if ((given.*channel.given).empty()) continue;
    band.by.*channel.in_band = memory.Take<float>(channel.values * band.rect.area()).data();
  }
  *beams = memory.Take<float>(camera.optics.beams.size()).data();
  return band;
}

int GradientFit::RowsThatFit(Cursor from, size_t bytes) const {
  const auto counts = std::views::iota(1, views_[from.view].view.camera.height - from.row + 1);
  const auto fits = [&](int rows) {
    Carver measure;
    float* beams = nullptr;
    CarveBand(measure, from, rows, &beams);
    return measure.bytes() <= bytes;
  };
  return static_cast<int>(std::ranges::partition_point(counts, fits) - counts.begin());
}

absl::StatusOr<BackwardBand> GradientFit::FillBand(Workspace& workspace, Carver& memory,
                                                   Cursor from, int rows) const {
  const GradientView& given = views_[from.view];
  const Camera& camera = given.view.camera;
  float* beams = nullptr;
  BackwardBand band = CarveBand(memory, from, rows, &beams);
  band.lens = Lens<float>(camera);
  if (band.lens.by_range()) std::swap(band.drawn.depth, band.drawn.range);
  if (band.lens.beam_count() > 0) {
    RETURN_IF_ERROR(workspace.Write(std::as_bytes(std::span(camera.optics.beams)), beams));
    band.lens.set_beams(beams);
  }
  for (const DerivativeChannel& channel : kDerivativeChannels) {
    const std::span values(given.*channel.given);
    if (values.empty()) continue;
    const size_t row = channel.values * camera.width;
    RETURN_IF_ERROR(workspace.Write(std::as_bytes(values.subspan(from.row * row, rows * row)),
                                    const_cast<float*>(band.by.*channel.in_band)));
  }
  return band;
}

}  // namespace splatd
