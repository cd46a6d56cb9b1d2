#include "cuda/cuda_device.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "cuda/cuda_lane.h"
#include "cuda/cuda_workspace.h"
#include "cuda/jpeg_encoder.h"
#include "cuda/requirements.h"
#include "cuda/shared_memory.h"
#include "cuda/virtual_arena.h"

namespace splatd::cuda {
namespace {

// The driver takes memory for each kernel that has run, and for each lane's stream and graphs.
// Every plan allows it some; those with room for encoders and more lanes need this much more.
Bytes NeedsWithDriver(const MemoryPlan& plan) {
  Bytes bytes = Scratch::Needs(plan);
  bytes.device += std::min(6 * kMiB, bytes.device / 8) + 2 * kMiB * plan.spare_lanes;
  return bytes;
}

// The current device belongs to a thread. Open sets it for the render thread, which is its caller.
class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int device) : device_(device), encoder_(MakeNvJpegEncoder(device)) {}
  CudaDevice(const CudaDevice&) = delete;
  CudaDevice& operator=(const CudaDevice&) = delete;
  ~CudaDevice() override { Drain().IgnoreError(); }

  absl::Status Open() {
    cudaDeviceProp properties;
    RETURN_IF_ERROR(Check(cudaGetDeviceProperties(&properties, device_), "opening the GPU"));
    RETURN_IF_ERROR(CheckComputeCapability(properties.name, properties.major, properties.minor));
    RETURN_IF_ERROR(UseDevice());
    name_ = absl::StrCat("cuda (", properties.name, ")");
    ASSIGN_OR_RETURN(arena_, VirtualArena::Create(device_, properties.totalGlobalMem));
    ASSIGN_OR_RETURN(read_stream_, MakeStream(Priority::kUrgent));
    gpu_ = {nullptr, properties.multiProcessorCount, KernelArchitecture() >= 90};
    if (KernelArchitecture() == 0) {
      return absl::FailedPreconditionError(absl::StrCat(
          "this build has no code for the ", properties.name,
          ", or only PTX that the driver is too old for",
          "; configure it with -DCMAKE_CUDA_ARCHITECTURES=", properties.major, properties.minor));
    }
    return absl::OkStatus();
  }

  std::string name() const override { return name_; }
  bool asynchronous() const override { return true; }
  const MemoryNeeds& needs() const override { return CudaNeeds(); }
  uint64_t allocated_bytes() const override {
    return arena_->size() + scratch_.device_bytes + encoder_bytes_;
  }

  absl::Status Reserve(const MemoryPlan& plan) override {
    RETURN_IF_ERROR(Drain());
    if (encoder_ != nullptr) encoder_->Release();
    encoder_bytes_ = 0;
    lanes_.clear();
    uploader_.reset();
    scratch_ = {};

    RETURN_IF_ERROR(arena_->Resize(plan.arena_bytes));
    ASSIGN_OR_RETURN(scratch_, Scratch::Create(plan, arena_->data()));
    ASSIGN_OR_RETURN(uploader_, Uploader::Create(scratch_));
    ASSIGN_OR_RETURN(workspace_, MakeWorkspace(scratch_.workspace, scratch_.workspace_mailbox));
    for (int i = 0; i < plan.lanes(); ++i) {
      ASSIGN_OR_RETURN(lanes_.emplace_back(), CudaLane::Create(gpu_, scratch_, i, *uploader_));
    }
    if (plan.encoders == 0) return absl::OkStatus();
    RETURN_IF_ERROR(encoder_->Reserve(plan, scratch_.images));
    encoder_bytes_ = plan.encoder_bytes;
    return absl::OkStatus();
  }

  absl::Status Apply(Transfer transfer, bool beside) override {
    return uploader_->Apply(std::move(transfer), beside);
  }

  absl::StatusOr<std::unique_ptr<SharedMemory>> Share(MemoryPlace place, uint64_t bytes) override {
    return MakeSharedMemory(device_, place, bytes);
  }

  Lane& lane(int index) override { return *lanes_[index]; }
  JpegEncoder* encoder() override { return encoder_bytes_ > 0 ? encoder_.get() : nullptr; }
  Workspace& workspace() override { return *workspace_; }

  absl::StatusOr<std::vector<uint8_t>> ReadImage(const ImageRows& rows) override {
    RETURN_IF_ERROR(UseDevice());
    const size_t pitch = size_t{3} * rows.width;
    std::vector<uint8_t> rgb(pitch * rows.rows);
    RETURN_IF_ERROR(
        Check(cudaMemcpyAsync(rgb.data(), scratch_.images[rows.image] + pitch * rows.top,
                              rgb.size(), cudaMemcpyDeviceToHost, read_stream_.get()),
              "reading tiles"));
    RETURN_IF_ERROR(Check(cudaStreamSynchronize(read_stream_.get()), "reading tiles"));
    return rgb;
  }

 private:
  absl::Status UseDevice() const { return Check(cudaSetDevice(device_), "opening the GPU"); }

  // Waits for all that has been queued.
  absl::Status Drain() {
    if (uploader_ != nullptr) RETURN_IF_ERROR(uploader_->Settle());
    return Check(cudaDeviceSynchronize(), "finishing its work");
  }

  const int device_;
  std::string name_;
  Queue gpu_;
  std::unique_ptr<VirtualArena> arena_;
  Stream read_stream_;

  Scratch scratch_;
  std::unique_ptr<Uploader> uploader_;
  std::vector<std::unique_ptr<CudaLane>> lanes_;
  std::unique_ptr<Workspace> workspace_;
  const std::unique_ptr<NvJpegEncoder> encoder_;
  uint64_t encoder_bytes_ = 0;
};

}  // namespace
}  // namespace splatd::cuda

namespace splatd {

absl::StatusOr<std::unique_ptr<Device>> MakeCudaDevice(int device) {
  int driver = 0, devices = 0;
  cudaDriverGetVersion(&driver);
  RETURN_IF_ERROR(cuda::CheckDriverVersion(driver, CUDART_VERSION));
  if (const cudaError_t error = cudaGetDeviceCount(&devices); error != cudaSuccess) {
    return absl::FailedPreconditionError(
        absl::StrCat("no GPU can be used: ", cudaGetErrorString(error)));
  }
  if (device < 0 || device >= devices) {
    return absl::FailedPreconditionError(
        absl::StrCat("there is no GPU ", device, "; this machine has ", devices));
  }
  auto gpu = std::make_unique<cuda::CudaDevice>(device);
  RETURN_IF_ERROR(gpu->Open());
  return gpu;
}

const MemoryNeeds& CudaNeeds() {
  static const MemoryNeeds kNeeds = {cuda::NeedsWithDriver, cuda::kNvJpegNeeds};
  return kNeeds;
}

}  // namespace splatd
