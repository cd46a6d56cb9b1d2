// Cuts one allocation into arrays.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/math/vec.h"

namespace splatd {

// Run a layout once with a null base to learn its size, and again with that much memory.
class Carver {
 public:
  explicit Carver(std::byte* base = nullptr) : base_(base) {}

  template <typename T>
  std::span<T> Take(size_t count) {
    const size_t offset = bytes_;
    bytes_ += RoundUp<size_t>(count * sizeof(T), 256);
    if (base_ == nullptr) return {};
    return {reinterpret_cast<T*>(base_ + offset), count};
  }

  size_t bytes() const { return bytes_; }

 private:
  std::byte* base_;
  size_t bytes_ = 0;
};

}  // namespace splatd
