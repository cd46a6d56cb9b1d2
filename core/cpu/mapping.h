// Memory straight from the kernel, which can shrink and grow without a copy.

#pragma once

#include <sys/mman.h>

#include <cstddef>

#include "core/byte_size.h"
#include "core/status.h"

namespace splatd::cpu {

class Mapping {
 public:
  Mapping() = default;
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() { Release(); }

  std::byte* data() const { return static_cast<std::byte*>(data_); }
  size_t size() const { return size_; }

  // Keeps the bytes that remain, though perhaps at another address. New ones are zero.
  absl::Status Resize(size_t size) {
    void* const data =
        size_ == 0 ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                   : mremap(data_, size_, size, MREMAP_MAYMOVE);
    if (data == MAP_FAILED) {
      return absl::ResourceExhaustedError("cannot reserve " + FormatByteSize(size) +
                                          " of RAM; lower the device memory budget");
    }
    madvise(data, size, MADV_HUGEPAGE);
    data_ = data;
    size_ = size;
    return absl::OkStatus();
  }

  void Release() {
    if (size_ > 0) munmap(data_, size_);
    size_ = 0;
  }

 private:
  void* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace splatd::cpu
