// Cut-outs as the passes test them: boxes that hide a splat by where its centre is.

#pragma once

#include "core/math/cut.h"

namespace splatd {

// In its own coordinates a box runs from -1 to 1 each way.
struct alignas(16) CutBox {
  Mat3f to_box;  // From the object's axes.
  Vec3f camera;  // In the box's coordinates.
  bool outside;  // What it hides.
};

// Those of one draw.
struct CutBoxes {
  const CutBox* first = nullptr;
  uint32_t count = 0;

  // `position` is from the camera, in the object's axes.
  SPLATD_HD bool Hide(Vec3f position) const {
    return HideWhere([&](const CutBox& box) {
      const bool inside = MaxComponent(Abs(box.to_box * position + box.camera)) <= 1;
      return Overlap{inside, inside};
    });
  }

  // True only if they hide all of a page, and all beneath it.
  SPLATD_HD bool Hide(const PageBounds& bounds, const Viewpoint& from) const {
    if (count == 0) return false;
    const PageBox page(bounds, from);
    return HideWhere([&](const CutBox& box) {
      Overlap overlap = {true, true};
      for (int i = 0; i < 3; ++i) {
        const Vec3f axis = box.to_box.rows[i];
        const float middle = std::fabs(Dot(axis, page.center) + box.camera[i]);
        const float rounding = 1e-5f * (1 + std::fabs(box.camera[i]));
        const float half = Dot(Abs(axis), page.half_size) + rounding;
        overlap = {overlap.some && middle - half <= 1, overlap.all && middle + half <= 1};
      }
      return overlap;
    });
  }

 private:
  // How much of something may be in a box, and how much surely is.
  struct Overlap {
    bool some, all;
  };

  template <typename Test>
  SPLATD_HD bool HideWhere(Test overlap_with) const {
    bool bounded = false, within = false;
    for (const CutBox* box = first; box < first + count; ++box) {
      const Overlap overlap = overlap_with(*box);
      if (!box->outside && overlap.all) return true;
      bounded = bounded || box->outside;
      within = within || (box->outside && overlap.some);
    }
    return bounded && !within;
  }
};

}  // namespace splatd
