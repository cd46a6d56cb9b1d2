#include "core/render/regions.h"

#include <numeric>

#include "core/math/atlas.h"

namespace splatd {
namespace {

struct Unit {
  int width, height;

  explicit Unit(int samples)
      : width(std::lcm(kBinWidth, samples)), height(std::lcm(kBinHeight, samples)) {}
};

// The whole units that a view's rectangle touches.
Rect UnitsAround(const ExactView& exact) {
  const Unit unit(exact.view.samples);
  const Rect rect = InSamples(exact);
  const int x = rect.x / unit.width * unit.width, y = rect.y / unit.height * unit.height;
  const Rect units = {x, y, RoundUp(rect.right(), unit.width) - x,
                      RoundUp(rect.bottom(), unit.height) - y};
  return Intersect(units, SampleGrid(exact.view));
}

}  // namespace

RegionQueue::RegionQueue(std::span<const ExactView> views) {
  for (size_t i = 0; i < views.size(); ++i) {
    regions_.push_back({i, views[i].view.samples, UnitsAround(views[i])});
  }
}

void RegionQueue::PutOff(size_t index) {
  Region region = regions_[index];
  ++region.put_off;
  regions_.erase(regions_.begin() + index);
  regions_.push_back(region);
}

bool RegionQueue::HalveFirst() {
  Region half = first();
  Rect& rest = first().rect;
  const Unit unit(half.samples);
  const int across = DivideUp(rest.width, unit.width), down = DivideUp(rest.height, unit.height);
  if (across == 1 && down == 1) return false;
  if (across > 1 && (down == 1 || rest.width >= rest.height)) {
    half.rect.width = across / 2 * unit.width;
    rest.x += half.rect.width;
    rest.width -= half.rect.width;
  } else {
    half.rect.height = down / 2 * unit.height;
    rest.y += half.rect.height;
    rest.height -= half.rect.height;
  }
  half.whole = first().whole = false;
  half.pages = first().pages = nullptr;
  regions_.push_front(half);
  return true;
}

bool RegionQueue::FitFirst(uint32_t pixels) {
  while (!Atlas::Around(first().rect).Fits(pixels)) {
    if (!HalveFirst()) return false;
  }
  return true;
}

}  // namespace splatd
