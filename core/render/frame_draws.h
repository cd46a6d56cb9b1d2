// The draws of a frame: one for each view's scene, and one for each object that the view may see.

#pragma once

#include <absl/functional/function_ref.h>

#include <span>
#include <vector>

#include "core/render/draw_setup.h"
#include "core/render/lane_size.h"

namespace splatd {

class FrameDraws {
 public:
  using FindScene = absl::FunctionRef<absl::StatusOr<ArenaScene>(uint32_t id)>;

  FrameDraws() = default;
  FrameDraws(const FrameDraws&) = delete;  // Draws point at its boxes.
  FrameDraws& operator=(const FrameDraws&) = delete;

  // `scene` is the draw of the view's own scene, already in its place in the atlas. Its objects
  // take their region and slab from that. `view` must outlast the draws.
  absl::Status Add(const View& view, DrawParams scene, FindScene find);
  void RemoveLastView();
  void Clear();
  // Labels each object with its place in objects(), from 1, instead of with its id.
  void LabelByPlace();

  // As Task::draws and Task::objects.
  std::span<const DrawParams> views() const { return views_; }
  std::span<const DrawParams> objects() const { return objects_; }
  // What each of objects() is a draw of.
  std::span<const Object* const> sources() const { return sources_; }

  bool Fits(const LaneSize& lane) const {
    return views_.size() <= lane.views && objects_.size() <= lane.objects &&
           box_count_ <= kMaxFrameCutOuts;
  }

 private:
  CutBoxes BoxesOf(const std::vector<CutOut>& cut_outs, const DrawParams& draw);

  std::vector<DrawParams> views_, objects_;
  std::vector<const Object*> sources_;
  std::vector<std::vector<CutBox>> boxes_;  // Of each draw that has any.
  size_t box_count_ = 0;                    // Those that are in use.
};

}  // namespace splatd
