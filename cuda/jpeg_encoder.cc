#include "cuda/jpeg_encoder.h"

#include "cuda/cuda_backend.h"

#ifdef SPLATD_NVJPEG

#include <nvjpeg.h>

#include <chrono>
#include <future>
#include <map>
#include <mutex>
#include <nvtx3/nvtx3.hpp>

#include "core/math/vec.h"
#include "cuda/runtime.h"

namespace splatd::cuda {
namespace {

absl::Status CheckJpeg(nvjpegStatus_t status) {
  if (status == NVJPEG_STATUS_SUCCESS) return absl::OkStatus();
  if (status == NVJPEG_STATUS_ALLOCATOR_FAILURE) {
    return absl::ResourceExhaustedError("nvJPEG needs more than its share of the device memory");
  }
  return absl::InternalError(absl::StrCat("nvJPEG failed with status ", status));
}

// nvJPEG cannot say how much memory it will want, so it is given a fixed block to allocate from.
// It works on one stream, so what it frees can be used again at once.
class EncoderHeap {
 public:
  EncoderHeap() = default;
  EncoderHeap(DeviceMemory memory, size_t bytes) : memory_(std::move(memory)), bytes_(bytes) {}

  bool in_use() const { return !blocks_.empty(); }

  nvjpegDevAllocatorV2_t allocator() {
    return {[](void* heap, void** out, size_t bytes, cudaStream_t) {
              *out = static_cast<EncoderHeap*>(heap)->FirstFit(bytes);
              return *out != nullptr ? 0 : 1;
            },
            [](void* heap, void* block, size_t, cudaStream_t) {
              static_cast<EncoderHeap*>(heap)->blocks_.erase(static_cast<std::byte*>(block));
              return 0;
            },
            this};
  }

 private:
  std::byte* FirstFit(size_t bytes) {
    bytes = RoundUp<size_t>(Max<size_t>(bytes, 1), 512);
    std::byte* start = memory_.get();
    for (const auto& [block, size] : blocks_) {
      if (start + bytes <= block) break;
      start = block + size;
    }
    if (bytes > bytes_ - (start - memory_.get())) return nullptr;
    blocks_[start] = bytes;
    return start;
  }

  DeviceMemory memory_;
  size_t bytes_ = 0;
  std::map<std::byte*, size_t> blocks_;
};

class NvJpegEncoder final : public JpegEncoder {
 public:
  NvJpegEncoder(int device, Stream stream) : device_(device), stream_(std::move(stream)) {}

  absl::Status Reserve(uint64_t device_bytes, const DeviceImage& largest) override {
    const std::lock_guard lock(mutex_);
    ASSIGN_OR_RETURN(DeviceMemory memory, AllocateDevice(device_bytes));
    heap_ = {std::move(memory), device_bytes};
    largest_ = largest;
    if (!started_.valid()) started_ = std::async(std::launch::async, [this] { return Start(); });
    return absl::OkStatus();
  }

  void Release() override {
    const std::lock_guard lock(mutex_);
    if (started_.valid()) started_.wait();
    state_.reset();
    params_.reset();
    if (heap_.in_use()) {  // By the handle, which then cannot be kept.
      handle_.reset();
      started_ = {};
    }
    heap_ = {};
  }

  bool ready() const override {
    return started_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }

  absl::StatusOr<std::string> Encode(const DeviceImage& image, int quality,
                                     bool subsample) override {
    const nvtx3::scoped_range range("encode");
    const std::lock_guard lock(mutex_);
    RETURN_IF_ERROR(started_.get());
    if (params_ == nullptr) RETURN_IF_ERROR(Prepare());
    absl::StatusOr<std::string> jpeg = TryEncode(image, quality, subsample);
    if (!absl::IsResourceExhausted(jpeg.status())) return jpeg;
    // Buffers that grew one by one have left the heap in pieces.
    RETURN_IF_ERROR(Check(cudaStreamSynchronize(stream_.get()), "encoding"));
    RETURN_IF_ERROR(NewState());
    return TryEncode(image, quality, subsample);
  }

 private:
  absl::Status Start() {
    RETURN_IF_ERROR(Check(cudaSetDevice(device_), "starting nvJPEG"));
    nvjpegHandle_t handle = nullptr;
    RETURN_IF_ERROR(CheckJpeg(nvjpegCreateExV2(NVJPEG_BACKEND_DEFAULT, &device_allocator_,
                                               &pinned_allocator_, 0, &handle)));
    handle_.reset(handle);
    return absl::OkStatus();
  }

  absl::Status Prepare() {
    RETURN_IF_ERROR(NewState());
    nvjpegEncoderParams_t params = nullptr;
    RETURN_IF_ERROR(CheckJpeg(nvjpegEncoderParamsCreate(handle_.get(), &params, stream_.get())));
    params_.reset(params);
    quality_ = 0;
    // Sizes the buffers once. The quality is the lowest, as the pixels are whatever a frame leaves
    // there. A fault that matters to a real image will show again with it.
    for (const bool subsample : {false, true}) TryEncode(largest_, 1, subsample).IgnoreError();
    return absl::OkStatus();
  }

  absl::Status NewState() {
    state_.reset();
    nvjpegEncoderState_t state = nullptr;
    RETURN_IF_ERROR(CheckJpeg(nvjpegEncoderStateCreate(handle_.get(), &state, stream_.get())));
    state_.reset(state);
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> TryEncode(const DeviceImage& image, int quality, bool subsample) {
    cudaStream_t stream = stream_.get();
    if (quality != quality_) {
      RETURN_IF_ERROR(CheckJpeg(nvjpegEncoderParamsSetQuality(params_.get(), quality, stream)));
      quality_ = quality;
    }
    RETURN_IF_ERROR(CheckJpeg(nvjpegEncoderParamsSetSamplingFactors(
        params_.get(), subsample ? NVJPEG_CSS_420 : NVJPEG_CSS_444, stream)));
    const nvjpegImage_t source = {{const_cast<uint8_t*>(image.rgb)}, {size_t{3} * image.width}};
    RETURN_IF_ERROR(
        CheckJpeg(nvjpegEncodeImage(handle_.get(), state_.get(), params_.get(), &source,
                                    NVJPEG_INPUT_RGBI, image.width, image.height, stream)));

    size_t length = 0;
    const auto retrieve = [&](char* out) {
      RETURN_IF_ERROR(CheckJpeg(nvjpegEncodeRetrieveBitstream(
          handle_.get(), state_.get(), reinterpret_cast<unsigned char*>(out), &length, stream)));
      return Check(cudaStreamSynchronize(stream), "encoding");
    };
    RETURN_IF_ERROR(retrieve(nullptr));
    std::string jpeg(length, '\0');
    RETURN_IF_ERROR(retrieve(jpeg.data()));
    jpeg.resize(length);
    return jpeg;
  }

  const int device_;
  std::mutex mutex_;
  Stream stream_;
  EncoderHeap heap_;
  nvjpegDevAllocatorV2_t device_allocator_ = heap_.allocator();
  nvjpegPinnedAllocatorV2_t pinned_allocator_ = {
      [](void*, void** out, size_t bytes, cudaStream_t) -> int {
        return cudaHostAlloc(out, bytes, cudaHostAllocDefault);
      },
      [](void*, void* block, size_t, cudaStream_t) -> int { return cudaFreeHost(block); }, nullptr};
  std::unique_ptr<nvjpegHandle, Releaser<nvjpegDestroy>> handle_;
  std::unique_ptr<nvjpegEncoderParams, Releaser<nvjpegEncoderParamsDestroy>> params_;
  std::unique_ptr<nvjpegEncoderState, Releaser<nvjpegEncoderStateDestroy>> state_;
  int quality_ = 0;
  DeviceImage largest_ = {};
  std::shared_future<absl::Status> started_;  // Last, as its end waits for Start.
};

}  // namespace

absl::StatusOr<std::unique_ptr<JpegEncoder>> MakeJpegEncoder(int device) {
  ASSIGN_OR_RETURN(Stream stream, MakeStream(Priority::kUrgent));
  return std::make_unique<NvJpegEncoder>(device, std::move(stream));
}

}  // namespace splatd::cuda

bool splatd::CudaEncodesJpeg() { return true; }

#else

absl::StatusOr<std::unique_ptr<splatd::cuda::JpegEncoder>> splatd::cuda::MakeJpegEncoder(
    int /*device*/) {
  return absl::FailedPreconditionError("this build has no nvJPEG");
}

bool splatd::CudaEncodesJpeg() { return false; }

#endif
