// Device memory that grows and shrinks in place.

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "cuda/driver.h"

namespace splatd::cuda {

// A range of addresses as large as the GPU's memory, of which only the start is backed.
class VirtualArena {
 public:
  static absl::StatusOr<std::unique_ptr<VirtualArena>> Create(int device, uint64_t most_bytes);
  VirtualArena(const VirtualArena&) = delete;
  VirtualArena& operator=(const VirtualArena&) = delete;
  ~VirtualArena();

  // Keeps the bytes that lie within both sizes, even if it fails. No kernel may be using the arena.
  // `bytes` is a multiple of 2 MiB.
  absl::Status Resize(uint64_t bytes);
  // For tests: asked before the driver is, which is taken to be out of memory on false.
  void set_may_allocate(std::function<bool()> ask) { may_allocate_ = std::move(ask); }

  std::byte* data() const;
  uint64_t size() const { return ends_.empty() ? 0 : ends_.back(); }

 private:
  VirtualArena(int device, const Driver& driver) : device_(device), driver_(driver) {}
  uint64_t last_piece_start() const { return ends_.size() > 1 ? ends_[ends_.size() - 2] : 0; }
  // A piece is a handle of the driver's. Append takes it over.
  absl::StatusOr<uint64_t> CreatePiece(uint64_t bytes) const;
  absl::Status Append(uint64_t piece, uint64_t bytes);
  absl::Status CutLastPiece(uint64_t end);
  absl::Status DropLastPiece();

  int device_;
  Driver driver_;
  std::function<bool()> may_allocate_ = [] { return true; };
  uint64_t address_ = 0, reserved_ = 0;
  std::vector<uint64_t> ends_;  // Of the pieces that back it, each of which is freed whole.
};

}  // namespace splatd::cuda
