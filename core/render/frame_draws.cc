#include "core/render/frame_draws.h"

#include <optional>

namespace splatd {

static_assert(kMaxCutOuts <= kMaxFrameCutOuts, "any one view fits a frame");

absl::Status FrameDraws::Add(const View& view, DrawParams scene, FindScene find) {
  scene.view = views_.size();
  views_.push_back(scene);
  views_.back().cut_outs = BoxesOf(view.cut_outs, scene);

  // Objects that are left out keep their page numbers, so that every slab has the same.
  uint64_t pages = scene.end_page;
  std::optional<ArenaScene> found;
  for (const Object& object : view.objects) {
    if (!found || found->id != object.scene_id) {
      ASSIGN_OR_RETURN(const ArenaScene next, find(object.scene_id));
      found.emplace(next);
    }
    const uint64_t first_page = pages;
    pages += found->info.pages() * scene.copies();
    if (pages > INT32_MAX) {
      return absl::InvalidArgumentError(
          "the view's objects have over two billion pages in all; place fewer of a large scene");
    }
    const Viewpoint from = CarryIn(scene.viewpoint, object.placement);
    if (!NearlyInView(found->info.root.bounds, from)) continue;
    DrawParams& draw = objects_.emplace_back(scene);
    Place(draw, *found, object.placement, from);
    draw.first_page = first_page;
    draw.end_page = pages;
    draw.label = object.id;
    draw.cut_outs = BoxesOf(object.cut_outs, draw);
    sources_.push_back(&object);
  }
  return absl::OkStatus();
}

void FrameDraws::RemoveLastView() {
  while (!objects_.empty() && objects_.back().view == views_.back().view) {
    box_count_ -= objects_.back().cut_outs.count;
    objects_.pop_back();
    sources_.pop_back();
  }
  box_count_ -= views_.back().cut_outs.count;
  views_.pop_back();
}

void FrameDraws::Clear() {
  views_.clear();
  objects_.clear();
  sources_.clear();
  boxes_.clear();
  box_count_ = 0;
}

void FrameDraws::LabelByPlace() {
  for (uint32_t place = 0; DrawParams & draw : objects_) draw.label = ++place;
}

CutBoxes FrameDraws::BoxesOf(const std::vector<CutOut>& cut_outs, const DrawParams& draw) {
  if (cut_outs.empty()) return {};
  std::vector<CutBox>& boxes = boxes_.emplace_back();
  for (const auto& [position, rotation, size, outside] : cut_outs) {
    Mat3d to_box = rotation.Transposed();
    for (int i = 0; i < 3; ++i) to_box.rows[i] = to_box.rows[i] * (2 / size[i]);
    boxes.push_back(
        {to_box.As<float>(), (to_box * (draw.viewpoint.position - position)).As<float>(), outside});
  }
  box_count_ += boxes.size();
  return {boxes.data(), static_cast<uint32_t>(boxes.size())};
}

}  // namespace splatd
