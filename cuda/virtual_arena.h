// Device memory that grows and shrinks in place.

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "core/status.h"

namespace splatd::cuda {

// A range of addresses as large as the GPU's memory, of which only the start is backed. The
// driver's calls are looked up through the runtime, so that the program starts where there is no
// driver.
class VirtualArena {
 public:
  static absl::StatusOr<std::unique_ptr<VirtualArena>> Create(int device, uint64_t most_bytes);
  VirtualArena(const VirtualArena&) = delete;
  VirtualArena& operator=(const VirtualArena&) = delete;
  ~VirtualArena();

  // Keeps the bytes that remain. No kernel may be using the arena. `bytes` is a multiple of 2 MiB.
  absl::Status Resize(uint64_t bytes);

  std::byte* data() const;
  uint64_t size() const { return ends_.empty() ? 0 : ends_.back(); }

 private:
  struct Driver;

  VirtualArena(int device, std::unique_ptr<Driver> driver);
  absl::Status Grow(uint64_t bytes);
  absl::Status DropLastPiece();

  int device_;
  std::unique_ptr<Driver> driver_;
  uint64_t address_ = 0, reserved_ = 0;
  std::vector<uint64_t> ends_;  // Of the pieces that back it, each of which is freed whole.
};

}  // namespace splatd::cuda
