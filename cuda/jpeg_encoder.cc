#include "cuda/jpeg_encoder.h"

#ifdef SPLATD_NVJPEG

#include <nvjpeg.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <future>
#include <map>
#include <mutex>
#include <vector>

#include "cuda/runtime.h"
#include "cuda/trace.h"

namespace splatd::cuda {
namespace {

absl::Status CheckJpeg(nvjpegStatus_t status) {
  if (status == NVJPEG_STATUS_SUCCESS) return absl::OkStatus();
  if (status == NVJPEG_STATUS_ALLOCATOR_FAILURE) {
    return absl::ResourceExhaustedError("nvJPEG needs more than its share of the device memory");
  }
  return absl::InternalError(absl::StrCat("nvJPEG failed with status ", status));
}

// Of one worker. nvJPEG cannot say what it will want, so these were measured with nvJPEG 13: 16
// bytes a pixel of planes and coefficients, a work area of 6 that is never under 16MiB, and the
// output. The rest is room for noisy pictures and for holes.
//
// On the host it has a buffer for the result, which nearly always takes under half a byte a pixel.
Bytes WorkerNeeds(uint32_t pixels) {
  const uint64_t work_area = std::max(16 * kMiB, uint64_t{6} * pixels);
  return {.device = RoundUp(uint64_t{19} * pixels + work_area + 4 * kMiB, 2 * kMiB),
          .host = std::max<uint64_t>(pixels / 2, 64 * kKiB)};
}

// A fixed block of device memory for one worker's share of nvJPEG to allocate from, which keeps
// nvJPEG inside the budget. The worker has one stream, so what it frees can be used again at once.
class EncoderHeap {
 public:
  EncoderHeap(std::byte* memory, size_t bytes) : memory_(memory), bytes_(bytes) {}

  // First fit. Null if there is no room.
  std::byte* Allocate(size_t bytes) {
    bytes = RoundUp<size_t>(std::max<size_t>(bytes, 1), kAlignment);
    std::byte* start = memory_;
    for (const auto& [block, size] : blocks_) {
      if (start + bytes <= block) break;
      start = block + size;
    }
    if (bytes > bytes_ - (start - memory_)) return nullptr;
    blocks_[start] = bytes;
    return start;
  }
  void Free(std::byte* block) { blocks_.erase(block); }

 private:
  static constexpr size_t kAlignment = 512;

  std::byte* const memory_;
  const size_t bytes_;
  std::map<std::byte*, size_t> blocks_;  // The size of each, by its start.
};

// nvJPEG has one allocator for all its states, and calls it from the thread that called nvJPEG. So
// a worker names its heap here for as long as it is in nvJPEG. With none named, it is the library
// itself that is starting or stopping.
thread_local EncoderHeap* current_heap = nullptr;

class HeapScope {
 public:
  explicit HeapScope(EncoderHeap& heap) { current_heap = &heap; }
  HeapScope(const HeapScope&) = delete;
  HeapScope& operator=(const HeapScope&) = delete;
  ~HeapScope() { current_heap = nullptr; }
};

// They return 0 for success.
constexpr nvjpegDevAllocatorV2_t kDeviceAllocator = {
    [](void*, void** out, size_t bytes, cudaStream_t) -> int {
      if (current_heap == nullptr) return cudaMalloc(out, bytes);
      *out = current_heap->Allocate(bytes);
      return *out != nullptr ? 0 : 1;
    },
    [](void*, void* block, size_t, cudaStream_t) -> int {
      if (current_heap == nullptr) return cudaFree(block);
      current_heap->Free(static_cast<std::byte*>(block));
      return 0;
    },
    nullptr};
constexpr nvjpegPinnedAllocatorV2_t kPinnedAllocator = {
    [](void*, void** out, size_t bytes, cudaStream_t) -> int {
      return cudaHostAlloc(out, bytes, cudaHostAllocDefault);
    },
    [](void*, void* block, size_t, cudaStream_t) -> int { return cudaFreeHost(block); }, nullptr};

// Tightly packed RGB in device memory.
struct DeviceImage {
  const uint8_t* rgb;
  int width, height;
};

// Encodes one image at a time.
class Worker {
 public:
  // No image will have more pixels than `largest`, which it reads once, to size nvJPEG's buffers.
  static absl::StatusOr<std::unique_ptr<Worker>> Create(const DeviceImage& largest, Bytes bytes) {
    ASSIGN_OR_RETURN(DeviceMemory memory, AllocateDevice(bytes.device));
    std::unique_ptr<Worker> worker(new Worker(largest, std::move(memory), bytes));
    ASSIGN_OR_RETURN(worker->result_, AllocatePinned(bytes.host));
    ASSIGN_OR_RETURN(worker->stream_, MakeStream(Priority::kUrgent));
    return worker;
  }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() {
    const HeapScope scope(heap_);
    state_.reset();
    params_.reset();
  }

  int64_t pixels() const { return int64_t{largest_.width} * largest_.height; }

  absl::StatusOr<std::string> Encode(nvjpegHandle_t library, const DeviceImage& image, int quality,
                                     bool subsample) {
    const HeapScope scope(heap_);
    library_ = library;
    if (params_ == nullptr) RETURN_IF_ERROR(Prepare());
    if (state_ == nullptr) RETURN_IF_ERROR(NewState());
    absl::StatusOr<std::string> jpeg = TryEncode(image, quality, subsample);
    if (!absl::IsResourceExhausted(jpeg.status())) return jpeg;
    // Buffers that grew one by one have left the heap in pieces. A new state starts it afresh.
    RETURN_IF_ERROR(Check(cudaStreamSynchronize(stream_.get()), "encoding"));
    RETURN_IF_ERROR(NewState());
    return TryEncode(image, quality, subsample);
  }

 private:
  Worker(const DeviceImage& largest, DeviceMemory memory, Bytes bytes)
      : largest_(largest),
        memory_(std::move(memory)),
        heap_(memory_.get(), bytes.device),
        result_bytes_(bytes.host) {}

  absl::Status Prepare() {
    RETURN_IF_ERROR(NewState());
    nvjpegEncoderParams_t params = nullptr;
    RETURN_IF_ERROR(CheckJpeg(nvjpegEncoderParamsCreate(library_, &params, stream_.get())));
    params_.reset(params);
    // nvJPEG grows its buffers on demand, so it is shown the largest image first. The pixels are
    // whatever a frame left there, hence the lowest quality. Any real fault will show again.
    for (const bool subsample : {false, true}) TryEncode(largest_, 1, subsample).IgnoreError();
    return absl::OkStatus();
  }

  absl::Status NewState() {
    state_.reset();
    nvjpegEncoderState_t state = nullptr;
    RETURN_IF_ERROR(CheckJpeg(nvjpegEncoderStateCreate(library_, &state, stream_.get())));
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
        CheckJpeg(nvjpegEncodeImage(library_, state_.get(), params_.get(), &source,
                                    NVJPEG_INPUT_RGBI, image.width, image.height, stream)));

    // Most results fit the pinned buffer, and take one wait. For the rest, the length is asked.
    char* const buffer = reinterpret_cast<char*>(result_.get());
    if (const absl::StatusOr<size_t> length = Retrieve(buffer, result_bytes_); length.ok()) {
      return std::string(buffer, *length);
    }
    ASSIGN_OR_RETURN(const size_t room, Retrieve(nullptr, 0));
    std::string jpeg(room, '\0');
    ASSIGN_OR_RETURN(const size_t length, Retrieve(jpeg.data(), room));
    jpeg.resize(length);
    return jpeg;
  }

  // Waits for the image, and returns its length. Unless `out` is null, it copies it there too.
  absl::StatusOr<size_t> Retrieve(char* out, size_t room) {
    size_t length = room;
    RETURN_IF_ERROR(CheckJpeg(nvjpegEncodeRetrieveBitstream(
        library_, state_.get(), reinterpret_cast<unsigned char*>(out), &length, stream_.get())));
    RETURN_IF_ERROR(Check(cudaStreamSynchronize(stream_.get()), "encoding"));
    return length;
  }

  const DeviceImage largest_;
  const DeviceMemory memory_;
  EncoderHeap heap_;
  const size_t result_bytes_;
  PinnedMemory result_;
  Stream stream_;
  nvjpegHandle_t library_ = nullptr;
  std::unique_ptr<nvjpegEncoderParams, Releaser<nvjpegEncoderParamsDestroy>> params_;
  std::unique_ptr<nvjpegEncoderState, Releaser<nvjpegEncoderStateDestroy>> state_;
  int quality_ = 0;
};

class Encoder final : public NvJpegEncoder {
 public:
  explicit Encoder(int device) : device_(device) {}

  absl::Status Reserve(const MemoryPlan& plan, std::span<uint8_t* const> images) override {
    constexpr int kWidth = kBinPixels;  // A lane's pixels are a multiple of it.
    images_ = images;
    most_pixels_ = plan.encoder_pixels(0);
    for (uint64_t left = plan.encoder_bytes; std::ssize(free_) < plan.encoders;) {
      const uint32_t pixels = plan.encoder_pixels(free_.size());
      Bytes bytes = WorkerNeeds(pixels);
      bytes.device = std::min(bytes.device, left);
      left -= bytes.device;
      ASSIGN_OR_RETURN(
          std::unique_ptr<Worker> worker,
          Worker::Create({images[0], kWidth, static_cast<int>(pixels / kWidth)}, bytes));
      free_.push_back(std::move(worker));
    }
    if (!started_.valid()) started_ = std::async(std::launch::async, [this] { return Start(); });
    return absl::OkStatus();
  }

  void Release() override { free_.clear(); }

  bool ready() const override {
    return started_.wait_for(std::chrono::seconds(0)) == std::future_status::ready &&
           started_.get().ok();
  }

  absl::StatusOr<std::string> Encode(const ImageRows& rows, int quality, bool subsample) override {
    const TraceRange range("encode");
    if (int64_t{rows.width} * rows.rows > most_pixels_) {
      return absl::InvalidArgumentError("the band is larger than the encoder was made for");
    }
    RETURN_IF_ERROR(started_.get());
    RETURN_IF_ERROR(Check(cudaSetDevice(device_), "encoding"));
    const DeviceImage image = {images_[rows.image] + size_t{3} * rows.width * rows.top, rows.width,
                               rows.rows};
    std::unique_ptr<Worker> worker = TakeWorker(int64_t{rows.width} * rows.rows);
    absl::StatusOr<std::string> jpeg = worker->Encode(library_.get(), image, quality, subsample);
    const std::lock_guard lock(mutex_);
    free_.push_back(std::move(worker));
    freed_.notify_all();
    return jpeg;
  }

 private:
  absl::Status Start() {
    RETURN_IF_ERROR(Check(cudaSetDevice(device_), "starting nvJPEG"));
    nvjpegHandle_t library = nullptr;
    RETURN_IF_ERROR(CheckJpeg(nvjpegCreateExV2(NVJPEG_BACKEND_DEFAULT, &device_allocator_,
                                               &pinned_allocator_, 0, &library)));
    library_.reset(library);
    return absl::OkStatus();
  }

  // The first worker takes any band.
  std::unique_ptr<Worker> TakeWorker(int64_t pixels) {
    const auto spare_room = [pixels](const std::unique_ptr<Worker>& worker) {
      return worker->pixels() >= pixels ? worker->pixels() - pixels : INT64_MAX;
    };
    std::unique_lock lock(mutex_);
    while (true) {
      const auto best = std::ranges::min_element(free_, {}, spare_room);
      if (best != free_.end() && (*best)->pixels() >= pixels) {
        std::unique_ptr<Worker> worker = std::move(*best);
        free_.erase(best);
        return worker;
      }
      freed_.wait(lock);
    }
  }

  const int device_;
  nvjpegDevAllocatorV2_t device_allocator_ = kDeviceAllocator;
  nvjpegPinnedAllocatorV2_t pinned_allocator_ = kPinnedAllocator;
  std::unique_ptr<nvjpegHandle, Releaser<nvjpegDestroy>> library_;
  std::span<uint8_t* const> images_;
  uint32_t most_pixels_ = 0;

  std::mutex mutex_;
  std::condition_variable freed_;
  std::vector<std::unique_ptr<Worker>> free_;
  std::shared_future<absl::Status> started_;  // Last, as its destructor waits for Start.
};

}  // namespace

std::unique_ptr<NvJpegEncoder> MakeNvJpegEncoder(int device) {
  return std::make_unique<Encoder>(device);
}

Bytes (*const kNvJpegNeeds)(uint32_t pixels) = WorkerNeeds;

}  // namespace splatd::cuda

#else

namespace splatd::cuda {

std::unique_ptr<NvJpegEncoder> MakeNvJpegEncoder(int /*device*/) { return nullptr; }

Bytes (*const kNvJpegNeeds)(uint32_t pixels) = nullptr;

}  // namespace splatd::cuda

#endif
