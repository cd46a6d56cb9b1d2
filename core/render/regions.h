// The regions of some exact views that are still to be drawn, and how they are cut smaller.

#pragma once

#include <deque>
#include <memory>
#include <span>

#include "core/render/renderer.h"

namespace splatd {

struct ViewPages;

// A view's rectangle, in samples.
inline Rect InSamples(const ExactView& exact) {
  const int n = exact.view.samples;
  return {exact.rect.x * n, exact.rect.y * n, exact.rect.width * n, exact.rect.height * n};
}

// It is made of units: rectangles of whole bins that are also whole pixels.
struct Region {
  size_t view;
  int samples;
  Rect rect;  // In samples.
  bool streams = false;
  bool whole = true;  // It is all of its view.
  int put_off = 0;    // How often it has gone to the back, to wait for pages.
  std::shared_ptr<ViewPages> pages = nullptr;  // If they have been listed.
};

// In order. Each view starts as one region.
class RegionQueue {
 public:
  explicit RegionQueue(std::span<const ExactView> views);

  bool empty() const { return regions_.empty(); }
  size_t size() const { return regions_.size(); }
  auto begin() { return regions_.begin(); }
  Region& first() { return regions_.front(); }
  Region& operator[](size_t index) { return regions_[index]; }
  void PopFirst() { regions_.pop_front(); }
  void PutOff(size_t index);

  // Returns false, and does nothing, if the first region is one unit.
  bool HalveFirst();
  // Halves it until it fits a lane with room for this many pixels. False if not even a unit does.
  bool FitFirst(uint32_t pixels);

 private:
  std::deque<Region> regions_;
};

}  // namespace splatd
