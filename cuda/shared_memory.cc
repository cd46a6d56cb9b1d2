#include "cuda/shared_memory.h"

#include <fcntl.h>
#include <unistd.h>

#include <utility>

#include "core/render/memory_file.h"
#include "cuda/driver.h"
#include "cuda/runtime.h"

namespace splatd::cuda {
namespace {

constexpr const char* kSharing = "making shared memory";

// A system that cannot share memory can still draw, so this is never a lost device.
absl::Status Refusal(const absl::Status& status) {
  return absl::IsResourceExhausted(status) ? status
                                           : absl::FailedPreconditionError(status.message());
}

class PinnedFile final : public SharedMemory {
 public:
  explicit PinnedFile(std::unique_ptr<SharedMemory> file) : file_(std::move(file)) {}
  PinnedFile(const PinnedFile&) = delete;
  PinnedFile& operator=(const PinnedFile&) = delete;
  ~PinnedFile() override {
    if (pinned_) cudaHostUnregister(file_->address());
  }

  absl::Status Open() {
    RETURN_IF_ERROR(
        Check(cudaHostRegister(file_->address(), bytes(), cudaHostRegisterMapped), kSharing));
    pinned_ = true;
    return Check(cudaHostGetDevicePointer(&address_, file_->address(), 0), kSharing);
  }

  int descriptor() const override { return file_->descriptor(); }
  uint64_t bytes() const override { return file_->bytes(); }
  std::byte* address() const override { return static_cast<std::byte*>(address_); }

 private:
  const std::unique_ptr<SharedMemory> file_;
  bool pinned_ = false;
  void* address_ = nullptr;
};

class ExportedMemory final : public SharedMemory {
 public:
  ExportedMemory(const Driver& driver, uint64_t bytes) : driver_(driver), bytes_(bytes) {}
  ExportedMemory(const ExportedMemory&) = delete;
  ExportedMemory& operator=(const ExportedMemory&) = delete;
  ~ExportedMemory() override {
    if (descriptor_ >= 0) close(descriptor_);
    if (mapped_) driver_.unmap(address_, bytes_);
    if (allocation_ != 0) driver_.release(allocation_);
    if (address_ != 0) driver_.free(address_, bytes_);
  }

  absl::Status Open(int device) {
    cudaDeviceProp gpu;
    RETURN_IF_ERROR(Check(cudaGetDeviceProperties(&gpu, device), kSharing));
    uuid_.assign(gpu.uuid.bytes, sizeof(gpu.uuid.bytes));

    CUmemAllocationProp properties = Driver::PropertiesOn(device);
    properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    RETURN_IF_ERROR(CheckDriver(driver_.reserve(&address_, bytes_, 0, 0, 0), kSharing));
    RETURN_IF_ERROR(CheckDriver(driver_.create(&allocation_, bytes_, &properties, 0), kSharing));
    RETURN_IF_ERROR(CheckDriver(driver_.MapFor(device, address_, bytes_, allocation_), kSharing));
    mapped_ = true;
    // It may hold what the daemon has drawn for others.
    RETURN_IF_ERROR(Check(cudaMemset(address(), 0, bytes_), kSharing));
    RETURN_IF_ERROR(Check(cudaStreamSynchronize(nullptr), kSharing));
    RETURN_IF_ERROR(CheckDriver(
        driver_.share(&descriptor_, allocation_, properties.requestedHandleTypes, 0), kSharing));
    fcntl(descriptor_, F_SETFD, FD_CLOEXEC);
    return absl::OkStatus();
  }

  int descriptor() const override { return descriptor_; }
  uint64_t bytes() const override { return bytes_; }
  std::string gpu_uuid() const override { return uuid_; }
  std::byte* address() const override {
    return reinterpret_cast<std::byte*>(address_);  // NOLINT(performance-no-int-to-ptr)
  }

 private:
  const Driver driver_;
  const uint64_t bytes_;
  std::string uuid_;
  CUdeviceptr address_ = 0;
  CUmemGenericAllocationHandle allocation_ = 0;
  bool mapped_ = false;
  int descriptor_ = -1;
};

}  // namespace

absl::StatusOr<std::unique_ptr<SharedMemory>> MakeSharedMemory(int device, MemoryPlace place,
                                                               uint64_t bytes) {
  if (place == MemoryPlace::kHost) {
    ASSIGN_OR_RETURN(std::unique_ptr<SharedMemory> file, MakeMemoryFile(bytes));
    auto pinned = std::make_unique<PinnedFile>(std::move(file));
    if (const absl::Status status = pinned->Open(); !status.ok()) return Refusal(status);
    return pinned;
  }
  ASSIGN_OR_RETURN(const Driver driver, Driver::Load());
  auto exported = std::make_unique<ExportedMemory>(driver, bytes);
  if (const absl::Status status = exported->Open(device); !status.ok()) return Refusal(status);
  return exported;
}

}  // namespace splatd::cuda
