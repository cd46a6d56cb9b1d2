// A node as the builder spills it.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "core/math/packing.h"
#include "core/math/page_layout.h"

namespace splatd {

inline constexpr uint32_t kMaxChildren = 16;

using ShArray = std::array<float, ShValues(kMaxShDegree)>;

// What an inner node has that a leaf has not. Its children lie together in the spill as its
// *family*: the inner ones, each with its Branch, and then the leaves, without.
struct Branch {
  uint64_t descendants : 48 = 0;
  uint64_t inner : 5 = 0;
  uint64_t leaves : 5 = 0;
  uint32_t block = 0, offset = 0;
  float error = 0;
  float weight = 0;

  uint32_t children() const { return inner + leaves; }
};

// A record is a position in doubles, the rest of a page's row, the SH, and perhaps a Branch. So it
// is as precise as the scene file and no larger than it must be. Records are not aligned.
class RecordFormat {
 public:
  explicit RecordFormat(PageFormat page)
      : page_(page), sh_offset_(sizeof(Vec3d) + RowBytes(page.precision) - sizeof(Vec3f)) {}

  PageFormat page() const { return page_; }
  int sh_values() const { return ShValues(page_.sh_degree); }
  size_t leaf_bytes() const { return sh_offset_ + ShBytes(page_); }
  size_t node_bytes() const { return leaf_bytes() + sizeof(Branch); }
  size_t FamilyBytes(const Branch& branch) const {
    return branch.inner * node_bytes() + branch.leaves * leaf_bytes();
  }

  void Put(const Splat& splat, const float* sh, std::byte* record) const {
    Words words;
    PackRow({{}, splat.gaussian}, page_.precision, words.data(), 1);
    std::memcpy(record, &splat.position, sizeof(Vec3d));
    CopyGaussian(record + sizeof(Vec3d), AfterPosition(words));
    if (page_.precision == Precision::kFull && sh_values() > 0) {
      std::memcpy(record + sh_offset_, sh, ShBytes(page_));
      return;
    }
    for (int i = 0; i < sh_values(); ++i) {
      const uint16_t half = FloatToHalf(sh[i]);
      std::memcpy(record + sh_offset_ + i * sizeof(half), &half, sizeof(half));
    }
  }
  void Put(const Branch& branch, std::byte* record) const {
    std::memcpy(record + leaf_bytes(), &branch, sizeof(branch));
  }

  static Vec3d GetPosition(const std::byte* record) { return Load<Vec3d>(record); }
  Splat GetSplat(const std::byte* record) const {
    Words words = {};
    CopyGaussian(AfterPosition(words), record + sizeof(Vec3d));
    return {GetPosition(record), UnpackRow(words.data(), 1, page_.precision).gaussian};
  }
  void GetSh(const std::byte* record, float* sh) const {
    const std::byte* const from = record + sh_offset_;
    for (int i = 0; i < sh_values(); ++i) {
      sh[i] = page_.precision == Precision::kFull
                  ? Load<float>(from + i * sizeof(float))
                  : HalfToFloat(Load<uint16_t>(from + i * sizeof(uint16_t)));
    }
  }
  Branch GetBranch(const std::byte* record) const { return Load<Branch>(record + leaf_bytes()); }

 private:
  using Words = std::array<Word, RowBytes(Precision::kFull) / sizeof(Word)>;

  template <typename T>
  static T Load(const std::byte* from) {
    T value;
    std::memcpy(&value, from, sizeof(value));
    return value;
  }
  static std::byte* AfterPosition(Words& words) {
    return reinterpret_cast<std::byte*>(words.data()) + sizeof(Vec3f);
  }
  // Constant sizes keep these copies inline.
  void CopyGaussian(std::byte* to, const std::byte* from) const {
    if (page_.precision == Precision::kHalf) {
      std::memcpy(to, from, RowBytes(Precision::kHalf) - sizeof(Vec3f));
    } else {
      std::memcpy(to, from, RowBytes(Precision::kFull) - sizeof(Vec3f));
    }
  }

  PageFormat page_;
  size_t sh_offset_;
};

}  // namespace splatd
