#include "core/synth/surface.h"

namespace splatd::synth {
namespace {

constexpr float kStorey = 3;

// The width and height of a surface when it is laid flat.
std::pair<float, float> Extent(const Surface& s) {
  const float middle = s.radius + s.height / 2;
  switch (s.kind) {
    case Surface::kBroadleaf:
      return {kTurn * s.radius, s.height};
    case Surface::kConifer:
      return {kTurn * s.radius / 2, s.height};
    case Surface::kGround:
      return {kTurn * middle, s.height};
    case Surface::kSky:  // Its cells are three times as wide as tall, as are far clouds.
      return {kTurn * std::cos(middle) * kWorldRadius / 3, s.height * kWorldRadius};
    default:
      const auto& [a, b, c, d] = s.corners;
      return {Max(Length(b - a), Length(d - c)), Length(c + d - a - b) / 2};
  }
}

// `x` and `y` are in metres from the wall's left end and its top.
Vec3f FacadeColor(const Surface& wall, float x, float y, float width, float height, float grain) {
  constexpr Vec3f kShutters[] = {Rgb(0x3f6b52), Rgb(0x6b4631), Rgb(0x4a6f8c), Rgb(0xeee8dc)};
  const float bay = width / Max(1, Floor(width / 2.5f));
  const float dx = (Fraction(x / bay) - 0.5f) * bay, dy = (Fraction(y / kStorey) - 0.5f) * kStorey;
  const auto within = [&](float half_width, float half_height) {
    return Overlap(dx, half_width, grain) * Overlap(dy, half_height, grain);
  };
  Vec3f color = wall.color * (1 + 0.1f * Noise(wall.seed, x / 1.5f, y / 4));
  if (Floor(y / kStorey) >= Floor(height / kStorey)) return Lerp(color, Rgb(0x8d867b), 0.7f);
  const uint32_t window = CellHash(wall.seed, x / bay, y / kStorey);
  color = Lerp(color, kShutters[wall.seed % std::size(kShutters)], within(0.85f, 0.76f));
  color = Lerp(color, Rgb(0xf2eee4), within(0.54f, 0.86f));
  return Lerp(color, Rgb(0x222c38) * (0.6f + 2 * Unit(window)),
              within(0.48f, 0.76f) * (1 - Overlap(dx, 0.025f, grain)));
}

// A tall arched window in each bay, between pilasters.
Vec3f NaveColor(const Surface& wall, float x, float y, float width, float grain) {
  const float bay = width / Max(1, Floor(width / 4.5f));
  const float dx = std::fabs(Fraction(x / bay) - 0.5f) * bay;
  const float arch = Length(Vec3f{dx, Max(0.0f, 3.2f - y), 0});
  const auto window = [&](float rim) {
    return Overlap(arch, 0.8f + rim, grain) * Overlap(y, 8.5f + rim, grain);
  };
  Vec3f color = wall.color * (1 + 0.1f * Noise(wall.seed, x / 1.5f, y / 4));
  color = Lerp(color, Rgb(0xc9b48e), Max(window(0.25f), Overlap(dx - bay / 2, 0.35f, grain)));
  return Lerp(color, Rgb(0x2b3a55), window(0) * (1 - Overlap(dx, 0.04f, grain)));
}

Vec3f BelfryColor(const Surface& wall, float x, float y, float width, float grain) {
  const float dx = std::fabs(x - width / 2);
  const float arch = Length(Vec3f{dx - 1.2f, Max(0.0f, std::fabs(y - 3.6f) - 1.2f), 0});
  const float dial = Length(Vec3f{dx, y - 9, 0});
  Vec3f color = wall.color * (1 + 0.12f * Noise(wall.seed, x, y * 2));
  color =
      Lerp(color, Rgb(0x9c9080), Max(Overlap(y - 6.6f, 0.2f, grain), Overlap(y - 12, 0.2f, grain)));
  color = Lerp(color, Rgb(0x24201e), Overlap(arch, 0.7f, grain));
  color = Lerp(color, Rgb(0x27344d), Overlap(dial, 1.6f, grain));
  return Lerp(color, Rgb(0xe8c66a), Overlap(dial - 1.25f, 0.14f, grain));
}

Vec3f RoofColor(const Surface& roof, float x, float y, float grain) {
  const float course = y / 0.35f;
  const float tile = Unit(CellHash(roof.seed, x / 0.25f + 0.5f * Floor(course), course)) - 0.5f;
  const float lap = (Fraction(course) - 0.5f) * Smooth(0.25f, 0.1f, grain);
  return roof.color * (1 + 0.3f * tile * Smooth(0.9f, 0.2f, grain) + 0.5f * lap +
                       0.2f * Noise(roof.seed, x / 1.2f, y / 3));
}

Patch CoverQuad(const Surface& s, Cell cell, float width, float height) {
  const auto& [a, b, c, d] = s.corners;
  const Vec3f left = Lerp(a, c, cell.v), right = Lerp(b, d, cell.v);
  Patch patch = {.position = Lerp(left, right, cell.u),
                 .across = (right - left) * cell.du,
                 .up = Lerp(c - a, d - b, cell.u) * cell.dv,
                 .color = s.color};
  patch.normal = Normalize(Cross(patch.up, patch.across));
  const float x = cell.u * width, y = (1 - cell.v) * height, grain = cell.du * width;
  if (s.kind == Surface::kFacade) patch.color = FacadeColor(s, x, y, width, height, grain);
  if (s.kind == Surface::kNave) patch.color = NaveColor(s, x, y, width, grain);
  if (s.kind == Surface::kBelfry) patch.color = BelfryColor(s, x, y, width, grain);
  if (s.kind == Surface::kRoof) patch.color = RoofColor(s, x, y, grain);
  return patch;
}

// Leaves lie on a golden spiral, tilted at random, over a crown that bulges in lumps or in tiers.
Patch CoverTree(const Surface& s, uint64_t index, uint64_t count, float area) {
  Random random(Hash(s.seed, index));
  const float t = (index + 0.5f) / count;
  const float angle = kTurn * Unit(static_cast<uint32_t>(index) * 0x9e3779b9 + s.seed);
  const Vec3f level = {std::cos(angle), 0, std::sin(angle)};
  const float size = 1.15f * std::sqrt(area / count);
  const bool conifer = s.kind == Surface::kConifer;
  const float rise = conifer ? 1 - std::sqrt(t) : t;
  const float girth = conifer ? 1 - rise : 2 * std::sqrt(t * (1 - t));
  const float lump = conifer ? 0.8f - 1.6f * Fraction(rise * 6)
                             : Noise(s.seed, 2.4f * level.x * girth + 3.1f * rise,
                                     2.4f * level.z * girth - 4.3f * rise);
  const Vec3f outward =
      Normalize(level * (conifer ? 1 : girth) + kUp * (conifer ? 0.5f : 2 * t - 1));
  const Vec3f tilt = {random.In(-1, 1), random.In(-1, 1), random.In(-1, 1)};
  const Vec3f normal = Normalize(outward + tilt * 0.4f);
  const Vec3f across = Normalize(Cross(normal, Cross(level, kUp)));
  return {.position = s.corners[0] + level * (s.radius * girth) + kUp * (s.height * rise) +
                      outward * (s.radius * (conifer ? 0.2f * girth : 0.24f) * (lump + tilt.x / 3) -
                                 Min(size / 3, s.radius * girth / 2)),
          .across = across * size,
          .up = Cross(normal, across) * (conifer ? Min(size, s.radius * girth + 0.2f) : size),
          .normal = normal,
          .color = s.color * (random.In(0.75f, 1.25f) * (1 + 0.35f * lump) * (0.6f + 0.7f * rise))};
}

Patch CoverGround(const Surface& s, Cell cell, const Landscape& landscape) {
  const float radius = s.radius + cell.v * s.height, angle = kTurn * cell.u;
  const Vec3f outward = {std::cos(angle), 0, std::sin(angle)};
  const auto on_ground = [&](Vec3f p) { return Vec3f{p.x, landscape.Height(p.x, p.z), p.z}; };
  const Vec3f position = on_ground(outward * radius);
  const auto side = [&](Vec3f level) { return (on_ground(position + level / 2) - position) * 2; };
  const float grain = cell.dv * s.height;
  Patch patch = {position, side(Cross(kUp, outward) * (radius * Min(2.0f, kTurn * cell.du))),
                 side(outward * grain)};
  patch.normal = Normalize(Cross(patch.up, patch.across));
  if (position.y > 0) {
    patch.color = landscape.GroundColor(position, patch.normal, grain);
  } else {
    patch.color = landscape.WaterColor(position.x, position.z);
    patch.opacity = 0.13f;
    patch.lit = false;
  }
  return patch;
}

Patch CoverSky(const Surface& s, Cell cell, const Landscape& landscape) {
  const float elevation = s.radius + cell.v * s.height, angle = kTurn * cell.u;
  const Vec3f level = {std::cos(angle), 0, std::sin(angle)}, east = Cross(kUp, level);
  const Vec3f direction = level * std::cos(elevation) + kUp * std::sin(elevation);
  // A wider overlap than elsewhere, as nothing lies behind it.
  const float size = 1.4f * kWorldRadius;
  return {.position = direction * kWorldRadius,
          .across = east * (size * std::cos(elevation) * Min(0.6f, kTurn * cell.du)),
          .up = Cross(direction, east) * (size * s.height * cell.dv),
          .normal = -direction,
          .color = landscape.SkyColor(direction),
          .lit = false};
}

}  // namespace

Cell CellOf(uint64_t index, uint64_t count, float width, float height) {
  const auto rows = Clamp<uint64_t>(std::llround(std::sqrt(count * height / width)), 1, count);
  const uint64_t row = index * rows / count, first = DivideUp(row * count, rows);
  const float du = 1.0f / (DivideUp((row + 1) * count, rows) - first), dv = 1.0f / rows;
  return {(index - first + 0.5f) * du, (row + 0.5f) * dv, du, dv};
}

double Weight(const Surface& surface) {
  const auto [width, height] = Extent(surface);
  const Vec3f at = surface.corners[0];
  const float distance =
      surface.kind == Surface::kGround ? surface.radius + height / 2 : std::hypot(at.x, at.z);
  double density = 1 / (1 + std::pow(distance / 115, 2.5));
  if (surface.kind == Surface::kSky) density = 0.006 * (1.05 - std::sin(surface.radius));
  if (surface.kind == Surface::kGround) density *= 0.6;
  if (surface.kind == Surface::kBroadleaf || surface.kind == Surface::kConifer) density *= 0.45;
  if (surface.kind >= Surface::kFacade && surface.kind <= Surface::kBelfry) density *= 1.7;
  return density * width * height * (surface.mirrored ? 0.15 : 1);
}

Patch Cover(const Surface& surface, uint64_t index, uint64_t count, const Landscape& landscape) {
  const auto [width, height] = Extent(surface);
  if (surface.kind == Surface::kBroadleaf || surface.kind == Surface::kConifer) {
    return CoverTree(surface, index, count, width * height);
  }
  const Cell cell = CellOf(index, count, width, height);
  if (surface.kind == Surface::kGround) return CoverGround(surface, cell, landscape);
  if (surface.kind == Surface::kSky) return CoverSky(surface, cell, landscape);
  return CoverQuad(surface, cell, width, height);
}

}  // namespace splatd::synth
