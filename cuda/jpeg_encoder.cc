#include "cuda/jpeg_encoder.h"

#include "cuda/cuda_backend.h"

#ifdef SPLATD_NVJPEG

#include <nvjpeg.h>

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
  EncoderHeap(DeviceMemory memory, size_t bytes) : memory_(std::move(memory)), bytes_(bytes) {}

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
  size_t bytes_;
  std::map<std::byte*, size_t> blocks_;
};

class NvJpegEncoder final : public JpegEncoder {
 public:
  NvJpegEncoder(Stream stream, EncoderHeap heap)
      : stream_(std::move(stream)), heap_(std::move(heap)) {}

  absl::Status Open() {
    nvjpegHandle_t handle = nullptr;
    RETURN_IF_ERROR(CheckJpeg(nvjpegCreateExV2(NVJPEG_BACKEND_DEFAULT, &device_allocator_,
                                               &pinned_allocator_, 0, &handle)));
    handle_.reset(handle);
    nvjpegEncoderParams_t params = nullptr;
    RETURN_IF_ERROR(CheckJpeg(nvjpegEncoderParamsCreate(handle, &params, stream_.get())));
    params_.reset(params);
    return NewState();
  }

  absl::StatusOr<std::string> Encode(const DeviceImage& image, int quality,
                                     bool subsample) override {
    const nvtx3::scoped_range range("encode");
    const std::lock_guard lock(mutex_);
    absl::StatusOr<std::string> jpeg = TryEncode(image, quality, subsample);
    if (!absl::IsResourceExhausted(jpeg.status())) return jpeg;
    // Buffers that grew one by one have left the heap in pieces.
    RETURN_IF_ERROR(Check(cudaStreamSynchronize(stream_.get()), "encoding"));
    RETURN_IF_ERROR(NewState());
    return TryEncode(image, quality, subsample);
  }

 private:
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
};

}  // namespace

absl::StatusOr<std::unique_ptr<JpegEncoder>> MakeJpegEncoder(uint64_t device_bytes,
                                                             const DeviceImage& largest) {
  ASSIGN_OR_RETURN(Stream stream, MakeStream(Priority::kUrgent));
  ASSIGN_OR_RETURN(DeviceMemory memory, AllocateDevice(device_bytes));
  auto encoder = std::make_unique<NvJpegEncoder>(std::move(stream),
                                                 EncoderHeap(std::move(memory), device_bytes));
  RETURN_IF_ERROR(encoder->Open());
  for (const bool subsample : {false, true}) {
    RETURN_IF_ERROR(encoder->Encode(largest, 100, subsample).status());
  }
  return encoder;
}

}  // namespace splatd::cuda

bool splatd::CudaEncodesJpeg() { return true; }

#else

absl::StatusOr<std::unique_ptr<splatd::cuda::JpegEncoder>> splatd::cuda::MakeJpegEncoder(
    uint64_t /*device_bytes*/, const DeviceImage& /*largest*/) {
  return absl::FailedPreconditionError("this build has no nvJPEG");
}

bool splatd::CudaEncodesJpeg() { return false; }

#endif
