#include "core/render/memory_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "core/byte_size.h"

namespace splatd {
namespace {

class MemoryFile final : public SharedMemory {
 public:
  explicit MemoryFile(uint64_t bytes)
      : descriptor_(memfd_create("splatd-results", MFD_CLOEXEC | MFD_ALLOW_SEALING)),
        bytes_(bytes) {
    if (descriptor_ >= 0 && fallocate(descriptor_, 0, 0, bytes) == 0 &&
        fcntl(descriptor_, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0) {
      address_ =
          mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, descriptor_, 0);
    }
  }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() override {
    if (mapped()) munmap(address_, bytes_);
    if (descriptor_ >= 0) close(descriptor_);
  }

  // If not, errno says why.
  bool mapped() const { return address_ != MAP_FAILED; }

  int descriptor() const override { return descriptor_; }
  uint64_t bytes() const override { return bytes_; }
  std::byte* address() const override { return static_cast<std::byte*>(address_); }

 private:
  const int descriptor_;
  const uint64_t bytes_;
  void* address_ = MAP_FAILED;
};

}  // namespace

absl::StatusOr<std::unique_ptr<SharedMemory>> MakeMemoryFile(uint64_t bytes) {
  auto file = std::make_unique<MemoryFile>(bytes);
  if (file->mapped()) return file;
  const std::string cause = std::generic_category().message(errno);
  return absl::ResourceExhaustedError(
      absl::StrCat("cannot make ", FormatByteSize(bytes), " of shared memory: ", cause));
}

}  // namespace splatd
