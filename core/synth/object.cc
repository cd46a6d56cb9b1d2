#include "core/synth/object.h"

namespace splatd::synth {
namespace {

constexpr Vec3f kPaints[] = {Rgb(0x2f9e5b), Rgb(0x2463b8), Rgb(0xd23a2e),
                             Rgb(0xf2b825), Rgb(0x7a4bb0), Rgb(0xee7a22)};
constexpr Vec3f kCream = Rgb(0xf4f0e6), kPine = Rgb(0xd2a566), kIron = Rgb(0x3a3836);

// The level direction of point `index` of a golden spiral, which covers a disc or a sphere evenly.
Vec3f SpiralDirection(uint64_t index) {
  const float angle = kTurn * Unit(static_cast<uint32_t>(index) * 0x9e3779b9);
  return {std::cos(angle), 0, std::sin(angle)};
}

// The side of each of `count` patches on a spiral. They are not in rows, so they overlap more.
float SpiralGrain(float area, uint64_t count) { return 1.1f * std::sqrt(area / count); }

// A board, in units along and across it. `inside` is how far its nearest edge is.
Vec3f BoardColor(uint32_t seed, float along, float across, float inside, float grain) {
  const float rings = Noise(seed, along * 2.5f, across * 70) * Smooth(0.04f, 0.01f, grain);
  const float shade = 0.8f + 0.3f * Unit(Hash(seed, 0)) + 0.14f * rings +
                      0.12f * Noise(seed + 1, along * 5, across * 14);
  return kPine * (shade * (1 - 0.7f * Overlap(inside, 0.005f, grain)));
}

// Planks behind a nailed frame and a brace. `x` and `y` are from the middle of the face.
Vec3f CrateColor(uint32_t seed, float x, float y, float grain) {
  constexpr float kFrame = 0.12f, kOpening = 0.5f - kFrame, kPlank = 2 * kOpening / 5;
  const float past_x = std::fabs(x) - kOpening, past_y = std::fabs(y) - kOpening;
  if (past_y > 0) {
    const float nail =
        std::hypot(Min(std::fabs(past_x - kFrame / 2), std::fabs(x)), past_y - kFrame / 2);
    return Lerp(BoardColor(Hash(seed, y > 0), x, y, Min(past_y, kFrame - past_y), grain), kIron,
                Overlap(nail, 0.011f, grain));
  }
  if (past_x > 0) {
    return BoardColor(Hash(seed, 2 + (x > 0)), y, x, Min(past_x, kFrame - past_x), grain);
  }
  const float aside = (x - y) / std::numbers::sqrt2_v<float>;
  const float past_brace = std::fabs(aside) - kFrame / 2;
  if (past_brace < 0) return BoardColor(Hash(seed, 4), x + y, aside, -past_brace, grain);
  const float row = (y + kOpening) / kPlank;
  const float shadow = Smooth(0.06f, 0, Min(past_brace, -Max(past_x, past_y)));
  return BoardColor(Hash(seed, 5 + Floor(row)), x, y,
                    kPlank * (0.5f - std::fabs(Fraction(row) - 0.5f)), grain) *
         (0.68f - 0.36f * shadow);
}

// Paint that has worn in places.
Vec3f DrumPaint(uint32_t seed, Vec3f at) {
  const float wear = Fractal(seed, 9 * at.x + 4 * at.y, 9 * at.z - 3 * at.y, 4);
  return Lerp(kPaints[seed % std::size(kPaints)] * (1 + 0.3f * wear), Rgb(0x6b4028),
              Smooth(0.42f, 0.55f, wear));
}

// A cream band between two ribs, and a rim at each end.
Patch CoverBarrelWall(uint64_t index, uint64_t count, uint32_t seed) {
  constexpr float kRib = 0.17f, kRibHalfWidth = 0.022f;
  const Cell cell = CellOf(index, count, kTurn * kBarrelRadius, 1);
  const Vec3f outward = {std::cos(kTurn * cell.u), 0, std::sin(kTurn * cell.u)};
  const float y = cell.v - 0.5f;
  Patch patch = {.position = outward * kBarrelRadius + kUp * y,
                 .across = Cross(kUp, outward) * (kBarrelRadius * Min(2.0f, kTurn * cell.du)),
                 .up = kUp * cell.dv,
                 .normal = outward};
  const float rib = (y - std::copysign(kRib, y)) / kRibHalfWidth;
  const float relief = 0.9f * rib * Smooth(1.4f, 0.4f, std::fabs(rib));
  patch.color = Lerp(DrumPaint(seed, patch.position), kCream, Overlap(y, 0.12f, cell.dv));
  patch.color =
      Lerp(patch.color * (1 + relief), kIron, Overlap(std::fabs(y) - 0.5f, 0.02f, cell.dv));
  return patch;
}

// `side` is 1 for the top, which has the bung, and -1 for the bottom.
Patch CoverBarrelLid(uint64_t index, uint64_t count, float side, uint32_t seed) {
  const Vec3f outward = SpiralDirection(index);
  const float radius = kBarrelRadius * std::sqrt((index + 0.5f) / count);
  const float grain = SpiralGrain(kTurn / 2 * kBarrelRadius * kBarrelRadius, count);
  const Vec3f position = outward * radius + kUp * (side / 2);
  const float bung = Length(position - Vec3f{0.2f, 0.5f, 0}), rim = kBarrelRadius - radius;
  const Vec3f paint = DrumPaint(seed, position) * (0.5f + 0.5f * Smooth(0.02f, 0.08f, rim));
  return {
      .position = position,
      .across = outward * grain,
      .up = Cross(kUp, outward) * grain,
      .normal = kUp * side,
      .color = Lerp(paint, kIron, Max(Overlap(bung, 0.04f, grain), Overlap(rim, 0.02f, grain)))};
}

}  // namespace

Patch CoverCrate(uint64_t index, uint64_t count, uint32_t seed) {
  constexpr uint64_t kFaces = 6;
  const uint64_t face = index * kFaces / count, first = DivideUp(face * count, kFaces);
  const Cell cell = CellOf(index - first, DivideUp((face + 1) * count, kFaces) - first, 1, 1);
  const Vec3f normal = Mat3f().rows[face / 2] * (face % 2 == 0 ? 1.0f : -1.0f);
  const Vec3f up = normal.y == 0 ? kUp : Vec3f{0, 0, 1}, right = Cross(up, normal);
  const float x = cell.u - 0.5f, y = cell.v - 0.5f;
  return {.position = normal / 2 + right * x + up * y,
          .across = right * cell.du,
          .up = up * cell.dv,
          .normal = normal,
          .color = CrateColor(Hash(seed, face), x, y, cell.du)};
}

// A beach ball: six gores, of which every other one is cream, and a cap at each pole.
Patch CoverBall(uint64_t index, uint64_t count, uint32_t seed) {
  constexpr int kGores = 6;
  const Vec3f level = SpiralDirection(index);
  const double height = 1 - (2 * index + 1.0) / count;
  const auto girth = static_cast<float>(std::sqrt(1 - height * height));
  const Vec3f normal = level * girth + kUp * static_cast<float>(height), east = Cross(kUp, level);
  const float grain = SpiralGrain(kTurn / 2, count);

  const float gore = kGores * (std::atan2(level.z, level.x) / kTurn + 0.5f);
  const float from_middle = (Fraction(gore / 2) - 0.5f) * girth * kTurn / kGores;
  const Vec3f paint = kPaints[(seed + Floor(gore / 2) % (kGores / 2)) % std::size(kPaints)];
  Vec3f color = Lerp(kCream, paint, Overlap(from_middle, girth * kTurn / (4 * kGores), grain));
  color = Lerp(color, kCream, Overlap(girth / 2, 0.1f, grain));
  return {.position = normal / 2,
          .across = east * grain,
          .up = Cross(normal, east) * grain,
          .normal = normal,
          .color = color * (1 - 0.4f * Overlap(girth / 2 - 0.1f, 0.003f, grain))};
}

Patch CoverBarrel(uint64_t index, uint64_t count, uint32_t seed) {
  constexpr double kLidShare = kBarrelRadius / (2 * (1 + kBarrelRadius));  // Of the area.
  const auto lid = static_cast<uint64_t>(kLidShare * count);
  if (index < 2 * lid) return CoverBarrelLid(index % lid, lid, index < lid ? 1 : -1, seed);
  return CoverBarrelWall(index - 2 * lid, count - 2 * lid, seed);
}

}  // namespace splatd::synth
