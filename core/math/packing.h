// Numbers and rows in their stored forms.

#pragma once

#ifdef __CUDACC__
#include <cuda_fp16.h>
#endif

#include <cstdint>
#include <cstring>

#include "core/math/splat.h"

namespace splatd {

template <typename To, typename From>
SPLATD_HD To BitCast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(to));
  return to;
}

inline constexpr float kMaxHalf = 65504;

// Of the low 16 bits.
SPLATD_HD float HalfToFloat(uint32_t half) {
#ifdef __CUDA_ARCH__
  return __half2float(__ushort_as_half(half));
#else
  const float magnitude = BitCast<float>((half & 0x7fff) << 13) * 0x1p112f;
  return BitCast<float>(BitCast<uint32_t>(magnitude) | (half & 0x8000) << 16);
#endif
}

// Rounds to nearest, ties to even, and saturates.
SPLATD_HD uint32_t FloatToHalf(float value) {
  value = Clamp(value, -kMaxHalf, kMaxHalf);
#ifdef __CUDA_ARCH__
  return __half_as_ushort(__float2half_rn(value));
#else
  const uint32_t sign = BitCast<uint32_t>(value) >> 16 & 0x8000;
  const float magnitude = std::fabs(value);
  // Adding one half leaves a subnormal half's bits at the bottom of the mantissa.
  if (magnitude < 0x1p-14f) return sign | (BitCast<uint32_t>(magnitude + 0.5f) & 0x7ff);
  const uint32_t bits = BitCast<uint32_t>(magnitude) - (112u << 23);
  return sign | (bits + 0xfff + (bits >> 13 & 1)) >> 13;
#endif
}

SPLATD_HD uint32_t PackHalves(float low, float high) {
  return FloatToHalf(low) | FloatToHalf(high) << 16;
}

// The least positive value, not below `length`, that an error or a radius can have when stored.
// They keep a float's top 16 bits, so one step is under 0.8%.
SPLATD_HD float RoundUpBound(float length) {
  return BitCast<float>((BitCast<uint32_t>(Clamp(length, 1e-30f, 1e38f)) + 0xffff) & 0xffff0000);
}

// An inner node's error and radius.
struct NodeBound {
  uint32_t bits;

  static SPLATD_HD NodeBound Of(float error, float radius) {
    return {BitCast<uint32_t>(RoundUpBound(error)) | BitCast<uint32_t>(RoundUpBound(radius)) >> 16};
  }
  SPLATD_HD float error() const { return BitCast<float>(bits & 0xffff0000); }
  SPLATD_HD float radius() const { return BitCast<float>(bits << 16); }
};

// What one thread loads with one instruction.
struct alignas(16) Word {
  uint32_t x, y, z, w;

  bool operator==(const Word&) const = default;
};

// A row of a page. Its position is the first three numbers of its first word at either precision.
struct Row {
  Vec3f position;
  Gaussian gaussian;
};

SPLATD_HD Vec3f UnpackPosition(Word word) {
  return {BitCast<float>(word.x), BitCast<float>(word.y), BitCast<float>(word.z)};
}

// Log-scales and rotations have known ranges, where 16-bit fixed point is finer than a half.
inline constexpr float kLogScaleStep = 1.0f / 1024;
inline constexpr float kRotationStep = 0.70710678f / 32767;

SPLATD_HD uint32_t PackFixed(float value, float step) {
  return static_cast<int>(std::rint(Clamp(value * (1 / step), -32767.0f, 32767.0f))) & 0xffff;
}
SPLATD_HD float UnpackFixed(uint32_t bits, float step) { return static_cast<int16_t>(bits) * step; }

// Half a turn about one of its own axes leaves a Gaussian as it was. This picks the turn that makes
// w the largest component, so that w follows accurately from the other three.
SPLATD_HD Quat WithLargestW(Quat q) {
  const auto [w, x, y, z] = q;
  if (std::fabs(x) > std::fabs(q.w)) q = {-x, w, z, -y};
  if (std::fabs(y) > std::fabs(q.w)) q = {-y, -z, w, x};
  if (std::fabs(z) > std::fabs(q.w)) q = {-z, y, -x, w};
  return q.w < 0 ? Quat{-q.w, -q.x, -q.y, -q.z} : q;
}

// Writes RowBytes(precision) / 16 words, `stride` words apart.
SPLATD_HD void PackRow(const Row& row, Precision precision, Word* words, uint32_t stride) {
  const auto bits = [](float value) { return BitCast<uint32_t>(value); };
  const auto& [p, g] = row;
  if (precision == Precision::kFull) {
    words[0] = {bits(p.x), bits(p.y), bits(p.z), bits(g.opacity)};
    words[stride] = {bits(g.log_scale.x), bits(g.log_scale.y), bits(g.log_scale.z), 0};
    words[2 * stride] = {bits(g.rotation.w), bits(g.rotation.x), bits(g.rotation.y),
                         bits(g.rotation.z)};
    words[3 * stride] = {bits(g.color.x), bits(g.color.y), bits(g.color.z), 0};
    return;
  }
  const Quat q = WithLargestW(g.rotation);
  const auto pair = [](float log_scale, float rotation) {
    return PackFixed(log_scale, kLogScaleStep) | PackFixed(rotation, kRotationStep) << 16;
  };
  words[0] = {bits(p.x), bits(p.y), bits(p.z), PackHalves(g.opacity, g.color.x)};
  words[stride] = {pair(g.log_scale.x, q.x), pair(g.log_scale.y, q.y), pair(g.log_scale.z, q.z),
                   PackHalves(g.color.y, g.color.z)};
}

SPLATD_HD Row UnpackRow(const Word* words, uint32_t stride, Precision precision) {
  const Word a = words[0], b = words[stride];
  if (precision == Precision::kFull) {
    const Word q = words[2 * stride];
    return {UnpackPosition(a),
            {UnpackPosition(b),
             {BitCast<float>(q.x), BitCast<float>(q.y), BitCast<float>(q.z), BitCast<float>(q.w)},
             BitCast<float>(a.w),
             UnpackPosition(words[3 * stride])}};
  }
  const Vec3f v = {UnpackFixed(b.x >> 16, kRotationStep), UnpackFixed(b.y >> 16, kRotationStep),
                   UnpackFixed(b.z >> 16, kRotationStep)};
  return {UnpackPosition(a),
          {{UnpackFixed(b.x, kLogScaleStep), UnpackFixed(b.y, kLogScaleStep),
            UnpackFixed(b.z, kLogScaleStep)},
           {std::sqrt(Max(0.0f, 1 - Dot(v, v))), v.x, v.y, v.z},
           HalfToFloat(a.w),
           {HalfToFloat(a.w >> 16), HalfToFloat(b.w), HalfToFloat(b.w >> 16)}}};
}

}  // namespace splatd
