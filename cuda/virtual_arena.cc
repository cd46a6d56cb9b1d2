#include "cuda/virtual_arena.h"

#include <algorithm>
#include <utility>

#include "core/byte_size.h"
#include "core/math/vec.h"
#include "core/render/device_lost.h"
#include "cuda/runtime.h"

namespace splatd::cuda {
namespace {

// A piece takes the driver a fraction of a millisecond whatever its size, but one that is cut in
// two has to be copied out and back.
constexpr uint64_t kPieceBytes = 16 * kMiB;

constexpr const char* kResizing = "resizing the arena";

}  // namespace

absl::StatusOr<std::unique_ptr<VirtualArena>> VirtualArena::Create(int device,
                                                                   uint64_t most_bytes) {
  ASSIGN_OR_RETURN(const Driver driver, Driver::Load());
  CUdeviceptr address = 0;
  const uint64_t reserved = RoundUp(most_bytes, kPieceBytes);
  RETURN_IF_ERROR(CheckDriver(driver.reserve(&address, reserved, 0, 0, 0), kResizing));
  std::unique_ptr<VirtualArena> arena(new VirtualArena(device, driver));
  arena->address_ = address;
  arena->reserved_ = reserved;
  return arena;
}

VirtualArena::~VirtualArena() {
  Resize(0).IgnoreError();
  driver_.free(address_, reserved_);
}

std::byte* VirtualArena::data() const {
  return reinterpret_cast<std::byte*>(address_);  // NOLINT(performance-no-int-to-ptr)
}

absl::Status VirtualArena::Resize(uint64_t bytes) {
  if (bytes > reserved_) {
    return absl::ResourceExhaustedError("the device memory budget is more than the GPU has");
  }
  while (size() > bytes) {
    RETURN_IF_ERROR(last_piece_start() >= bytes ? DropLastPiece() : CutLastPiece(bytes));
  }
  while (size() < bytes) {
    const uint64_t more = std::min(kPieceBytes, bytes - size());
    ASSIGN_OR_RETURN(const uint64_t piece, CreatePiece(more));
    RETURN_IF_ERROR(Append(piece, more));
  }
  return absl::OkStatus();
}

// The smaller piece is made before the old one is given up, so that a lack of memory loses no page.
absl::Status VirtualArena::CutLastPiece(uint64_t end) {
  constexpr const char* kDoing = "shrinking the arena";
  std::byte* const start = data() + last_piece_start();
  std::vector<std::byte> kept(end - last_piece_start());
  RETURN_IF_ERROR(
      Check(cudaMemcpy(kept.data(), start, kept.size(), cudaMemcpyDeviceToHost), kDoing));
  ASSIGN_OR_RETURN(const uint64_t piece, CreatePiece(kept.size()));
  RETURN_IF_ERROR(DropLastPiece());
  if (const absl::Status status = Append(piece, kept.size()); !status.ok()) {
    return DeviceLostError(std::string(status.message()));
  }
  RETURN_IF_ERROR(
      Check(cudaMemcpy(start, kept.data(), kept.size(), cudaMemcpyHostToDevice), kDoing));
  return Check(cudaDeviceSynchronize(), kDoing);
}

absl::StatusOr<uint64_t> VirtualArena::CreatePiece(uint64_t bytes) const {
  const CUmemAllocationProp properties = Driver::PropertiesOn(device_);
  CUmemGenericAllocationHandle piece = 0;
  RETURN_IF_ERROR(CheckDriver(
      may_allocate_() ? driver_.create(&piece, bytes, &properties, 0) : CUDA_ERROR_OUT_OF_MEMORY,
      kResizing));
  return piece;
}

absl::Status VirtualArena::Append(uint64_t piece, uint64_t bytes) {
  const CUresult mapped = driver_.MapFor(device_, address_ + size(), bytes, piece);
  driver_.release(piece);  // The mapping now owns it.
  RETURN_IF_ERROR(CheckDriver(mapped, kResizing));
  ends_.push_back(size() + bytes);
  return absl::OkStatus();
}

absl::Status VirtualArena::DropLastPiece() {
  const uint64_t end = size();
  ends_.pop_back();
  return CheckDriver(driver_.unmap(address_ + size(), end - size()), kResizing);
}

}  // namespace splatd::cuda
