// View-dependent colour: real spherical harmonics, with the signs that 3DGS trainers use.

#pragma once

#include "core/math/page_view.h"

namespace splatd {

// Basis function k, from 1 to 15, in the unit direction d.
SPLATD_HD float ShBasis(int k, Vec3f d) {
  const auto [x, y, z] = d;
  const float xx = x * x, yy = y * y, zz = z * z;
  switch (k) {
    case 1:
      return -0.48860251190f * y;
    case 2:
      return 0.48860251190f * z;
    case 3:
      return -0.48860251190f * x;
    case 4:
      return 1.09254843059f * x * y;
    case 5:
      return -1.09254843059f * y * z;
    case 6:
      return 0.31539156525f * (2 * zz - xx - yy);
    case 7:
      return -1.09254843059f * x * z;
    case 8:
      return 0.54627421530f * (xx - yy);
    case 9:
      return -0.59004358993f * y * (3 * xx - yy);
    case 10:
      return 2.89061144264f * x * y * z;
    case 11:
      return -0.45704579946f * y * (4 * zz - xx - yy);
    case 12:
      return 0.37317633259f * z * (2 * zz - 3 * xx - 3 * yy);
    case 13:
      return -0.45704579946f * x * (4 * zz - xx - yy);
    case 14:
      return 1.44530572132f * z * (xx - yy);
    default:
      return -0.59004358993f * x * (xx - 3 * yy);
  }
}

// The loops are unrolled whole, so that every index is a constant. The arena pads a row's last
// word with zeros.
template <Precision kPrecision>
SPLATD_HD Vec3f SumSh(const ArenaPage& page, uint32_t row, Vec3f direction) {
  constexpr int kPerWord = kPrecision == Precision::kHalf ? 8 : 4;
  constexpr int kMaxValues = ShValues(kMaxShDegree);
  const int values = ShValues(page.format().sh_degree);
  Vec3f sum = {0, 0, 0};
  SPLATD_UNROLL
  for (int first = 0; first < kMaxValues; first += kPerWord) {
    if (first >= values) break;
    const Word word = page.ShWord(row, first / kPerWord);
    const uint32_t parts[] = {word.x, word.y, word.z, word.w};
    SPLATD_UNROLL
    for (int i = 0; i < kPerWord; ++i) {
      if (first + i >= kMaxValues) break;
      const float value = kPrecision == Precision::kHalf ? HalfToFloat(parts[i / 2] >> i % 2 * 16)
                                                         : BitCast<float>(parts[i % 4]);
      sum[(first + i) % 3] += value * ShBasis((first + i) / 3 + 1, direction);
    }
  }
  return sum;
}

// A row's colour, given its base colour and its position from the camera.
SPLATD_HD Vec3f Shade(const ArenaPage& page, uint32_t row, Vec3f color, Vec3f position) {
  if (page.format().sh_degree > 0) {
    const Vec3f direction = position * (1 / Max(1e-30f, Length(position)));
    color += page.format().precision == Precision::kHalf
                 ? SumSh<Precision::kHalf>(page, row, direction)
                 : SumSh<Precision::kFull>(page, row, direction);
  }
  return Max({0, 0, 0}, color);
}

}  // namespace splatd
