// A neighbourhood is drawn into a small orthographic picture, once in each direction along each
// axis. One pass serves two views: it goes front to back for one, which gives the light that gets
// through to each node, and back to front for the opposite one, which gives the colour behind it.

#include "core/hierarchy/visibility.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "core/math/footprint.h"
#include "core/math/morph.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/hierarchy/visibility.cc"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace splatd::HWY_NAMESPACE {  // NOLINT(google-readability-namespace-comments)
namespace hn = hwy::HWY_NAMESPACE;
namespace {

// The picture's side, in pixels. A merged node is drawn from about its size times the focal length
// away, so what lies this near is between it and any camera. A room's far wall need not be.
constexpr int kSide = 96;
constexpr int kTileSide = 4, kTilePixels = kTileSide * kTileSide, kTilesAcross = kSide / kTileSide;
// The picture is framed for all but this share of the nodes, so that floaters stretch nothing.
constexpr double kOutlierShare = 1.0 / 32;
// Most nodes are no larger than this many pixels, which bounds the work for any input.
constexpr double kUsualSize = 4;

// Through the corners of an icosahedron. Three axes lose about 0.1 dB.
constexpr float kGolden = 1.618034f;
constexpr Vec3f kAxes[] = {{0, 1, kGolden},  {0, -1, kGolden}, {1, kGolden, 0},
                           {-1, kGolden, 0}, {kGolden, 0, 1},  {kGolden, 0, -1}};

constexpr float kFilterVariance = 0.2f;  // So that no node falls between the pixels.
// A picture this coarse smears thin layers and lets too much through, so opacities are raised.
constexpr float kOpacityGain = 2.4f;
// Colours beyond this are no brighter on a screen, even through a faint splat.
constexpr float kBrightest = 4;

// The contrast with whatever lies beyond the neighbourhood.
constexpr float kUnknownContrast = 0.06f;
// A buried node keeps this much visibility, since a cut-out or a near camera may still show it.
constexpr float kLeastVisibility = 0.04f;

// A node in the picture's units, from its middle.
struct Subject {
  Vec3f position;
  Covariance covariance;
  Vec3f color;
  float opacity;
};

// A node's sums over pixels and views.
struct Tally {
  float alpha = 0;
  float seen = 0;      // Of alpha times the light that gets through to it.
  float contrast = 0;  // Of that times its mean squared difference from the colour behind it.
};

// At the offset (dx, dy), alpha is opacity (1 - xx dx^2 - xy dx dy - yy dy^2)^4: nearly a Gaussian,
// but cheaper.
struct Stamp {
  float x, y, xx, xy, yy, opacity;
  Vec3f color;
  uint8_t left, top, right, bottom;  // In tiles, without the right and bottom ones.
};

struct alignas(64) PictureTile {
  float clear[kTilePixels];  // Transmittance.
  float red[kTilePixels], green[kTilePixels], blue[kTilePixels];
};
using Picture = std::vector<PictureTile>;

double Quantile(std::vector<double>& values, double share) {
  const auto place = values.begin() + static_cast<size_t>(values.size() * share);
  std::ranges::nth_element(values, place);
  return *place;
}

double TraceOf(const Moments& node) {
  const Vec3f variances = node.covariance.diagonal;
  return double{variances.x} + variances.y + variances.z;
}

// Scales the nodes to fit the picture. One that lies far outside, or is larger than the picture, is
// no part of the neighbourhood: it gets no opacity.
std::vector<Subject> Frame(std::span<const Moments> nodes, std::span<const uint32_t> members) {
  constexpr size_t kSamples = 512;
  std::vector<double> values(Min(kSamples, members.size()));
  const auto quantile = [&](double share, const auto& value_of) {
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = value_of(nodes[members[i * members.size() / values.size()]]);
    }
    return Quantile(values, share);
  };
  Vec3d middle;
  for (int axis = 0; axis < 3; ++axis) {
    const auto place = [axis](const Moments& node) { return node.mean[axis]; };
    middle[axis] =
        std::midpoint(quantile(kOutlierShare, place), quantile(1 - kOutlierShare, place));
  }
  const double radius =
      quantile(1 - kOutlierShare, [&](const Moments& node) { return Length(node.mean - middle); });
  const double size = std::sqrt(quantile(1 - kOutlierShare, TraceOf));
  const double scale = 1 / Max(2 * radius / kSide, size / kUsualSize), area_scale = scale * scale;

  std::vector<Subject> subjects(members.size());
  for (size_t i = 0; i < members.size(); ++i) {
    const Moments& node = nodes[members[i]];
    const Vec3d position = (node.mean - middle) * scale;
    if (!(Dot(position, position) + TraceOf(node) * area_scale < kSide * kSide)) continue;
    const auto scaled = [&](Vec3f v) { return (v.As<double>() * area_scale).As<float>(); };
    subjects[i] = {position.As<float>(),
                   {scaled(node.covariance.diagonal), scaled(node.covariance.off_diagonal)},
                   Min(Max(node.color, {0, 0, 0}), {kBrightest, kBrightest, kBrightest}),
                   kOpacityGain * Min(kMergedOpacityCap, OpacityOf(node))};
  }
  return subjects;
}

// A counting sort of the subjects' numbers, in steps of a small part of a pixel.
void SortAlong(Vec3f axis, std::span<const Subject> subjects, std::vector<uint32_t>& order) {
  constexpr int kStepsPerPixel = 64, kSteps = 2 * kSide * kStepsPerPixel;
  std::vector<uint16_t> steps(subjects.size());
  std::vector<uint32_t> starts(kSteps);
  for (size_t i = 0; i < subjects.size(); ++i) {
    const float step = (Dot(subjects[i].position, axis) + kSide) * kStepsPerPixel;
    steps[i] = Clamp(step, 0.0f, kSteps - 1.0f);
    ++starts[steps[i]];
  }
  std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0u);
  for (size_t i = 0; i < subjects.size(); ++i) order[starts[steps[i]]++] = i;
}

HWY_INLINE Stamp StampOf(const Subject& subject, Vec3f right, Vec3f down) {
  // In standard deviations: where a stamp's alpha ends, and where it is too faint to matter.
  constexpr float kEnd = 3, kReach = 2.4f;
  const Vec3f across = subject.covariance * right;
  const float xx = Max(0.0f, Dot(across, right)), xy = Dot(across, down),
              yy = Max(0.0f, Dot(subject.covariance * down, down));
  const float bare = Max(0.0f, xx * yy - xy * xy);
  const float per_determinant = 1 / (bare + kFilterVariance * (xx + yy + kFilterVariance));
  const float falloff = per_determinant * (1 / (kEnd * kEnd));
  const float x = Dot(subject.position, right) + kSide / 2.0f;
  const float y = Dot(subject.position, down) + kSide / 2.0f;
  const float half_width = kReach * std::sqrt(xx + kFilterVariance);
  const float half_height = kReach * std::sqrt(yy + kFilterVariance);
  const auto tile = [](float pixel) {
    return static_cast<uint8_t>(Clamp(static_cast<int>(pixel), 0, kSide) / kTileSide);
  };
  return {x,
          y,
          (yy + kFilterVariance) * falloff,
          -2 * xy * falloff,
          (xx + kFilterVariance) * falloff,
          subject.opacity * std::sqrt(bare * per_determinant),
          subject.color,
          tile(x - half_width + 1),
          tile(y - half_height + 1),
          tile(x + half_width + kTileSide),
          tile(y + half_height + kTileSide)};
}

// Blends a stamp in, behind the earlier ones for `clear` and over them for the colours. The tally's
// contrast is weighted by alpha alone.
HWY_INLINE Tally Blend(const Stamp& stamp, Picture& picture) {
  alignas(64) static constexpr float kColumns[] = {0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3};
  alignas(64) static constexpr float kRows[] = {0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3};
  const hn::CappedTag<float, kTilePixels> d;
  const auto all = [d](float value) HWY_ATTR { return hn::Set(d, value); };
  auto alphas = all(0), seen = all(0), differences = all(0);
  for (int row = stamp.top; row < stamp.bottom; ++row) {
    for (int column = stamp.left; column < stamp.right; ++column) {
      PictureTile& tile = picture[row * kTilesAcross + column];
      for (size_t i = 0; i < kTilePixels; i += hn::Lanes(d)) {
        const auto dx = hn::Load(d, kColumns + i) + all(column * kTileSide - stamp.x);
        const auto dy = hn::Load(d, kRows + i) + all(row * kTileSide - stamp.y);
        const auto form = dx * (dx * all(stamp.xx) + dy * all(stamp.xy)) + dy * dy * all(stamp.yy);
        const auto root = hn::Min(all(1), hn::Max(all(0), all(1) - form)), square = root * root;
        const auto alpha = hn::Min(all(kMaxAlpha), square * square * all(stamp.opacity));

        const auto clear = hn::Load(d, tile.clear + i), covered = all(1) - clear;
        auto difference = clear * clear * all(3 * kUnknownContrast);
        const auto blend = [&](float* channel, float color) HWY_ATTR {
          const auto behind = hn::Load(d, channel + i), apart = covered * all(color) - behind;
          difference = hn::MulAdd(apart, apart, difference);
          hn::Store(hn::MulAdd(alpha, all(color) - behind, behind), d, channel + i);
        };
        blend(tile.red, stamp.color.x);
        blend(tile.green, stamp.color.y);
        blend(tile.blue, stamp.color.z);
        // Denormal numbers would be slow, and deep stacks reach them.
        hn::Store(hn::Max(all(1e-6f), clear - alpha * clear), d, tile.clear + i);
        alphas = alphas + alpha;
        seen = hn::MulAdd(alpha, clear, seen);
        differences = hn::MulAdd(alpha, difference, differences);
      }
    }
  }
  const auto sum = [d](auto lanes) HWY_ATTR { return hn::GetLane(hn::SumOfLanes(d, lanes)); };
  return {sum(alphas), sum(seen), sum(differences) * (1.0f / 3)};
}

std::vector<Tally> DrawFromAllRound(std::span<const Subject> subjects) {
  PictureTile blank = {};
  std::ranges::fill(blank.clear, 1);
  Picture picture;
  const size_t count = subjects.size();
  std::vector<Tally> totals(count), forward(count);
  std::vector<uint32_t> order(count);
  std::vector<Stamp> stamps(count);
  for (const Vec3f corner : kAxes) {
    const Vec3f axis = Normalize(corner);
    const Vec3f right = Normalize(Cross(axis, Vec3f{1, 3, 0})), down = Cross(axis, right);
    SortAlong(axis, subjects, order);
    for (size_t i = 0; i < count; ++i) stamps[i] = StampOf(subjects[order[i]], right, down);

    picture.assign(size_t{kTilesAcross} * kTilesAcross, blank);
    for (size_t i = 0; i < count; ++i) forward[i] = Blend(stamps[i], picture);
    std::ranges::fill(picture, blank);
    for (size_t i = count; i-- > 0;) {
      const Tally backward = Blend(stamps[i], picture);
      Tally& total = totals[order[i]];
      total.alpha += 2 * backward.alpha;
      total.seen += forward[i].seen + backward.seen;
      total.contrast +=
          (forward[i].seen * backward.contrast + backward.seen * forward[i].contrast) /
          Max(backward.alpha, 1e-20f);
    }
  }
  return totals;
}

}  // namespace

void MeasureNeighborhood(std::span<Moments> nodes, std::span<const uint32_t> members) {
  const std::vector<Tally> tallies = DrawFromAllRound(Frame(nodes, members));
  for (size_t i = 0; i < members.size(); ++i) {
    Moments& node = nodes[members[i]];
    const auto [alpha, seen, contrast] = tallies[i];
    const bool drawn = seen > 1e-20f;
    node.shown = node.weight * (drawn ? Lerp(kLeastVisibility, 1.0f, seen / alpha) : 1);
    node.contrast = drawn ? contrast / seen : kUnknownContrast;
  }
}

}  // namespace splatd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace splatd {
namespace {

HWY_EXPORT(MeasureNeighborhood);

// A neighbourhood has at most this many nodes. An eighth as many lose about 0.1 dB.
constexpr size_t kNeighborhoodNodes = 16384;

// The axis along which the nodes are most spread, judged by a sample.
int WidestAxis(std::span<const Moments> nodes, std::span<const uint32_t> members) {
  constexpr size_t kStride = 61;
  Vec3d spread = {0, 0, 0};
  for (size_t i = 0; i < members.size() / 2; i += kStride) {
    spread += Abs(nodes[members[i]].mean - nodes[members[i + members.size() / 2]].mean);
  }
  return spread.x >= Max(spread.y, spread.z) ? 0 : spread.y >= spread.z ? 1 : 2;
}

void MeasureInHalves(std::span<Moments> nodes, std::span<uint32_t> members) {
  if (members.size() <= kNeighborhoodNodes) {
    HWY_DYNAMIC_DISPATCH(MeasureNeighborhood)(nodes, members);
    return;
  }
  const int axis = WidestAxis(nodes, members);
  const size_t half = members.size() / 2;
  std::ranges::nth_element(members, members.begin() + half, {},
                           [&](uint32_t node) { return nodes[node].mean[axis]; });
  MeasureInHalves(nodes, members.first(half));
  MeasureInHalves(nodes, members.subspan(half));
}

}  // namespace

void MeasureVisibility(std::span<Moments> nodes) {
  std::vector<uint32_t> members(nodes.size());
  std::iota(members.begin(), members.end(), 0);
  MeasureInHalves(nodes, members);
}

size_t VisibilityBytes(size_t nodes) {
  constexpr size_t kPictureBytes = 256 << 10, kBytesPerMember = 128;
  return kPictureBytes + Min(nodes, kNeighborhoodNodes) * kBytesPerMember +
         nodes * sizeof(uint32_t);
}

}  // namespace splatd
#endif
