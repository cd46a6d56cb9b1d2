#include "tests/support/pictures.h"

#include <cmath>

namespace splatd {

double Psnr(ImageSpan a, ImageSpan b) {
  const int colors = Min(a.channels, 3);
  if (a.width != b.width || a.height != b.height || colors != Min(b.channels, 3)) return 0;
  uint64_t squared_error = 0;
  for (int y = 0; y < a.height; ++y) {
    for (int x = 0; x < a.width; ++x) {
      for (int c = 0; c < colors; ++c) {
        const int difference = a.at(x, y)[c] - b.at(x, y)[c];
        squared_error += difference * difference;
      }
    }
  }
  if (squared_error == 0) return kInfinity;
  return 10 * std::log10(255.0 * 255.0 * a.width * a.height * colors / squared_error);
}

std::vector<TileRun> FindRuns(std::span<const uint8_t> marked) {
  std::vector<TileRun> runs;
  for (uint32_t tile = 0; tile < marked.size(); ++tile) {
    if (marked[tile] == 0) continue;
    if (tile == 0 || marked[tile - 1] == 0) runs.push_back({.first = tile});
    ++runs.back().count;
  }
  return runs;
}

}  // namespace splatd
