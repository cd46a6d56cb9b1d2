// Vectors of up to sixteen lanes, for the files that Highway compiles once for each instruction
// set. Each includes this after foreach_target.h, so the guard lets it be read once for each.

#if defined(SPLATD_CPU_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SPLATD_CPU_VECTORS_INL_H
#undef SPLATD_CPU_VECTORS_INL_H
#else
#define SPLATD_CPU_VECTORS_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <cstring>

#include "core/math/packing.h"

HWY_BEFORE_NAMESPACE();
namespace splatd::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using FloatTag = hn::CappedTag<float, 16>;
using IntTag = hn::RebindToSigned<FloatTag>;
using BitsTag = hn::RebindToUnsigned<FloatTag>;
using Floats = hn::Vec<FloatTag>;
using Bits = hn::Vec<BitsTag>;
using Mask = hn::Mask<FloatTag>;

inline constexpr int kLanes = hn::MaxLanes(FloatTag());

HWY_INLINE Floats All(float value) { return hn::Set(FloatTag(), value); }
HWY_INLINE Bits AllBits(uint32_t value) { return hn::Set(BitsTag(), value); }
HWY_INLINE Floats AsFloats(Bits bits) { return hn::BitCast(FloatTag(), bits); }
HWY_INLINE Bits AsBits(Floats floats) { return hn::BitCast(BitsTag(), floats); }
HWY_INLINE Floats Load(const float* from) { return hn::LoadU(FloatTag(), from); }
HWY_INLINE void Store(Floats floats, float* to) { hn::StoreU(floats, FloatTag(), to); }
HWY_INLINE void Store(Bits bits, uint32_t* to) { hn::StoreU(bits, BitsTag(), to); }

// Lane 0 is the lowest bit.
HWY_INLINE uint32_t BitsOf(Mask mask) {
  uint8_t bytes[8] = {};
  hn::StoreMaskBits(FloatTag(), mask, bytes);
  return bytes[0] | bytes[1] << 8;
}

HWY_INLINE Floats Within(Floats x, float low, float high) {
  return hn::Min(hn::Max(x, All(low)), All(high));
}
// Of numbers from 0 to 2^31.
HWY_INLINE Bits Truncated(Floats x) { return hn::BitCast(BitsTag(), hn::ConvertTo(IntTag(), x)); }

// The half in the low 16 bits of each lane, and back.
HWY_INLINE Floats FromHalves(Bits bits) {
  const auto halves = hn::TruncateTo(hn::Rebind<uint16_t, FloatTag>(), bits);
  return hn::PromoteTo(FloatTag(), hn::BitCast(hn::Rebind<hwy::float16_t, FloatTag>(), halves));
}
HWY_INLINE Bits ToHalves(Floats x) {
  const auto halves =
      hn::DemoteTo(hn::Rebind<hwy::float16_t, FloatTag>(), Within(x, -kMaxHalf, kMaxHalf));
  return hn::PromoteTo(BitsTag(), hn::BitCast(hn::Rebind<uint16_t, FloatTag>(), halves));
}
HWY_INLINE Bits High(Bits bits) { return hn::ShiftRight<16>(bits); }

// A Word for each lane.
struct Words {
  Bits x, y, z, w;
};

// `address_of(lane)` is where that lane's word lies. Copying them together and transposing is
// several times quicker than four gathers.
template <typename AddressOf>
HWY_INLINE Words LoadWords(AddressOf address_of) {
  HWY_ALIGN uint32_t together[4 * kLanes];
  for (int lane = 0; lane < kLanes; ++lane) {
    std::memcpy(&together[4 * lane], address_of(lane), sizeof(Word));
  }
  Words words;
  hn::LoadInterleaved4(BitsTag(), together, words.x, words.y, words.z, words.w);
  return words;
}

// A Vec3f for each lane.
struct Vectors {
  Floats x, y, z;
};

HWY_INLINE Vectors All(Vec3f v) { return {All(v.x), All(v.y), All(v.z)}; }
HWY_INLINE Vectors operator+(const Vectors& a, const Vectors& b) {
  return {a.x + b.x, a.y + b.y, a.z + b.z};
}
HWY_INLINE Vectors operator*(const Vectors& a, Floats s) { return {a.x * s, a.y * s, a.z * s}; }
HWY_INLINE Floats Dot(const Vectors& a, const Vectors& b) {
  return hn::MulAdd(a.x, b.x, hn::MulAdd(a.y, b.y, a.z * b.z));
}
HWY_INLINE Vectors Cross(const Vectors& a, const Vectors& b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

}  // namespace splatd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
