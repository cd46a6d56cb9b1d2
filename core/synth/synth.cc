#include "core/synth/synth.h"

#include <tbb/blocked_range.h>
#include <tbb/parallel_for.h>

#include <algorithm>
#include <span>

#include "core/math/sh.h"
#include "core/synth/light.h"
#include "core/synth/object.h"
#include "core/synth/town.h"

namespace splatd {
namespace synth {
namespace {

constexpr uint64_t kMaxSplats = uint64_t{1} << 36;
// Light is baked from a covering of at most this many patches: more would show no finer shadow.
constexpr uint64_t kMaxLightPatches = 1'500'000;
// A splat's standard deviation as a share of its patch: the least that leaves no pinholes.
constexpr float kSpread = 0.66f;

constexpr Boxd kTownBox = {{-130, -66, -95}, {120, 0, 105}};

// Surface i gets the splats from the result's element i up to element i + 1.
std::vector<uint64_t> ShareOut(const std::vector<Surface>& surfaces, uint64_t splats) {
  std::vector<double> sums = {0};
  for (const Surface& surface : surfaces) sums.push_back(sums.back() + Weight(surface));
  std::vector<uint64_t> starts(sums.size());
  std::ranges::transform(sums, starts.begin(),
                         [&](double sum) { return std::llround(sum / sums.back() * splats); });
  return starts;
}

// The rotation that takes X to `across`, and Z to `normal` or its opposite: unit vectors.
Quat Orientation(Vec3f across, Vec3f normal) {
  if (normal.z < 0) normal = -normal;
  const float w = std::sqrt((1 + normal.z) / 2), x = -normal.y / (2 * w), y = normal.x / (2 * w);
  const Vec3f local = ToMatrix({w, x, y, 0}).Transposed() * across;
  const float half = std::atan2(local.y, local.x) / 2, c = std::cos(half), s = std::sin(half);
  return {w * c, x * c + y * s, y * c - x * s, w * s};
}

// `color` is linear. The scene's Y points down, so it is the mirrored world that keeps its signs.
Splat ToSplat(const Patch& patch, Vec3f color, bool mirrored) {
  const auto to_scene = [&](Vec3f v) { return Vec3f{v.x, mirrored ? v.y : -v.y, v.z}; };
  const Vec3f face = Cross(patch.across, patch.up);
  const float width = Length(patch.across), height = Length(face) / width;
  const auto encode = [](float linear) { return std::sqrt(Clamp(linear, 0.0f, 1.0f)); };
  return {
      to_scene(patch.position).As<double>(),
      {{std::log(kSpread * width), std::log(kSpread * height), std::log(Min(width, height) / 16)},
       Orientation(to_scene(patch.across / width), to_scene(Normalize(face))),
       patch.opacity,
       {encode(color.x), encode(color.y), encode(color.z)}}};
}

// A faint, broad highlight, seen when looking along `toward`.
void AddSheen(Vec3f toward, std::span<float> sh) {
  for (size_t i = 0; i < sh.size(); i += 3) {
    const float share = 0.04f * ShBasis(i / 3 + 1, {toward.x, -toward.y, toward.z});
    sh[i] = share;
    sh[i + 1] = 0.9f * share;
    sh[i + 2] = 0.7f * share;
  }
}

// A source of which any splat can be made from its number alone.
class NumberedSource : public SplatSource {
 public:
  explicit NumberedSource(const SourceInfo& info) : info_(info) {}

  const SourceInfo& info() const override { return info_; }

  absl::Status Read(SplatBatch& batch) override {
    const size_t size = Min<uint64_t>(kMaxBatch, info_.count - done_);
    const size_t values = ShValues(info_.sh_degree);
    batch.splats.resize(size);
    batch.sh.resize(size * values);
    tbb::parallel_for(tbb::blocked_range<size_t>(0, size, 512), [&](const auto& range) {
      for (size_t i = range.begin(); i < range.end(); ++i) {
        batch.splats[i] = Make(done_ + i, std::span(batch.sh).subspan(i * values, values));
      }
    });
    done_ += size;
    return absl::OkStatus();
  }

 private:
  // It also fills in `sh`, and is called on many threads.
  virtual Splat Make(uint64_t number, std::span<float> sh) const = 0;

  const SourceInfo info_;
  uint64_t done_ = 0;
};

class TownSource : public NumberedSource {
 public:
  explicit TownSource(const SynthOptions& options, uint32_t seed)
      : NumberedSource({.count = options.splats, .sh_degree = options.sh_degree, .bulk = kTownBox}),
        landscape_(seed),
        surfaces_(LayOutTown(landscape_, seed)),
        starts_(ShareOut(surfaces_, options.splats)),
        light_(Clamp(static_cast<int>(1.5 * std::sqrt(options.splats)), 64, 2048)) {
    const std::vector<uint64_t> starts = ShareOut(surfaces_, Min(options.splats, kMaxLightPatches));
    for (size_t s = 0; s < surfaces_.size(); ++s) {
      if (surfaces_[s].mirrored || surfaces_[s].kind == Surface::kSky) continue;
      for (uint64_t i = 0, count = starts[s + 1] - starts[s]; i < count; ++i) {
        light_.Add(Cover(surfaces_[s], i, count, landscape_));
      }
    }
  }

 private:
  Splat Make(uint64_t number, std::span<float> sh) const override {
    const size_t s = std::ranges::upper_bound(starts_, number) - starts_.begin() - 1;
    Patch patch = Cover(surfaces_[s], number - starts_[s], starts_[s + 1] - starts_[s], landscape_);
    AddSheen(kToSun - patch.normal * (2 * Dot(patch.normal, kToSun)), sh);  // Against the glare.
    Vec3f color = light_.Shade(patch);
    if (surfaces_[s].mirrored) {
      color = Lerp(Times(color, {0.62f, 0.74f, 0.78f}), Rgb(0x1a4d63), 0.3f);
      patch.position.x += 0.5f * Noise(0, patch.position.x / 9, patch.position.y * 1.3f);
      patch.across = patch.across * 1.25f;
    }
    return ToSplat(patch, color, surfaces_[s].mirrored);
  }

  const Landscape landscape_;
  const std::vector<Surface> surfaces_;
  const std::vector<uint64_t> starts_;
  Light light_;
};

class ObjectSource : public NumberedSource {
 public:
  explicit ObjectSource(const SynthOptions& options)
      : NumberedSource({.count = options.splats, .sh_degree = options.sh_degree}),
        cover_(options.kind == SynthKind::kCrate  ? CoverCrate
               : options.kind == SynthKind::kBall ? CoverBall
                                                  : CoverBarrel),
        seed_(static_cast<uint32_t>(options.seed ^ options.seed >> 32)) {}

 private:
  Splat Make(uint64_t number, std::span<float> sh) const override {
    const Patch patch = cover_(number, info().count, seed_);
    AddSheen(-patch.normal, sh);
    // Enough light from one side to show its shape, and little enough that it may be turned.
    const float light = 0.78f + 0.3f * Dot(patch.normal, Normalize(kToSun + kUp / 2));
    return ToSplat(patch, patch.color * light, /*mirrored=*/false);
  }

  Patch (*const cover_)(uint64_t index, uint64_t count, uint32_t seed);
  const uint32_t seed_;
};

}  // namespace
}  // namespace synth

absl::StatusOr<std::unique_ptr<SplatSource>> Synthesize(const SynthOptions& options) {
  if (options.splats == 0 || options.splats > synth::kMaxSplats) {
    return absl::InvalidArgumentError(absl::StrCat(
        "a synthetic scene has from 1 to ", synth::kMaxSplats, " splats, not ", options.splats));
  }
  if (options.sh_degree < 0 || options.sh_degree > kMaxShDegree) {
    return absl::InvalidArgumentError(
        absl::StrCat("the SH degree is from 0 to 3, not ", options.sh_degree));
  }
  if (options.kind != SynthKind::kTown) return std::make_unique<synth::ObjectSource>(options);
  return std::make_unique<synth::TownSource>(options,
                                             synth::Hash(options.seed >> 32, options.seed));
}

}  // namespace splatd
