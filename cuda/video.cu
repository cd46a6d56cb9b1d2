// The video pass: a kernel for each way in which core/video's passes spread their items over
// threads. They are bound by integer instructions, as a 1080p frame's planes all stay in the L2
// cache.

#include "cuda/video.h"

#include <cooperative_groups.h>

#include "core/video/passes.h"
#include "cuda/block_scan.cuh"

namespace splatd::cuda {
namespace {

using video::Frame;

constexpr uint32_t kItemThreads = 128, kPlaceThreads = 1024;
// Enough teams for the longest diagonal of a 1080p key frame.
constexpr int kIntraTeams = 68;

// Neighbouring threads of a warp.
template <uint32_t kSize>
struct WarpTeam {
  __device__ static int member() { return static_cast<int>(threadIdx.x % kSize); }
  __device__ static uint32_t mask() {
    return kWholeWarp >> (kWarp - kSize) << (ThreadInWarp() - member());
  }
  __device__ static bool leads() { return member() == 0; }

  // A value for each of the first members, which only that member may read.
  template <typename T, int kMembers>
  struct OneEach {
    template <typename Make>
    __device__ explicit OneEach(Make make) : own(make(member() % kMembers)) {}
    __device__ const T& operator[](int /*member*/) const { return own; }

    T own;
  };

  template <typename Work>
  __device__ static void Each(int members, Work work) {
    if (member() < members) work(member());
    __syncwarp(mask());
  }
  template <typename Term>
  __device__ static uint32_t Sum(int members, Term term) {
    uint32_t sum = member() < members ? term(member()) : 0;
    SPLATD_UNROLL
    for (uint32_t step = 1; step < kSize; step *= 2) sum += __shfl_xor_sync(mask(), sum, step);
    return sum;
  }
};

// One block. A frame that was not drawn goes through the passes as one with no macroblocks.
__global__ void ReceiveVideoKernel(VideoMemory memory, LaneMemory lane) {
  const bool in_lane = lane.counters != nullptr;
  Enter(in_lane ? lane.start_of(Pass::kVideo) : nullptr);
  CopyTogether(memory.posted, memory.frame);
  __syncthreads();
  if (threadIdx.x <= video::kCoarsestQp) memory.frame->tally->coefficients[threadIdx.x] = 0;
  if (threadIdx.x == 0 && in_lane && !lane.drawn()) memory.frame->size = {};
}

// These take a copy of the frame, or the compiler would read it again after every store of a
// sample.

template <typename Step>
__global__ void __launch_bounds__(kItemThreads) ItemsKernel(const Frame* posted) {
  Enter();
  const Frame frame = *posted;
  for (int item = GridThread(); item < Step::Count(frame); item += GridThreads()) {
    Step::Run(frame, item);
  }
}

template <typename Step>
__global__ void __launch_bounds__(kItemThreads) TeamsKernel(const Frame* posted, Step step) {
  Enter();
  const Frame frame = *posted;
  const int teams = GridThreads() / Step::kTeam;
  for (int item = GridThread() / Step::kTeam; item < Step::Count(frame); item += teams) {
    step.template Run<WarpTeam<Step::kTeam>>(frame, item);
  }
}

__global__ void __launch_bounds__(kItemThreads) SurveyKernel(const Frame* posted) {
  __shared__ uint32_t counts[kItemThreads];
  Enter();
  const Frame frame = *posted;
  counts[threadIdx.x] = 0;
  __syncthreads();
  for (int item = GridThread(); item < video::SurveyResidual::Count(frame); item += GridThreads()) {
    video::SurveyResidual::Run(frame, item, [&](int qp) { atomicAdd(&counts[qp], 1); });
  }
  __syncthreads();
  if (counts[threadIdx.x] > 0) {
    atomicAdd(&frame.tally->coefficients[threadIdx.x], counts[threadIdx.x]);
  }
}

// A block is one team, and all of them wait for each other after every diagonal.
__global__ void __launch_bounds__(kWarp) IntraKernel(const Frame* posted) {
  __shared__ video::CodeIntra::Shared shared;
  const Frame frame = *posted;
  const int columns = frame.size.columns(), rows = frame.size.rows();
  for (int diagonal = 0; diagonal < columns + rows - 1; ++diagonal) {
    for (int row = Max(0, diagonal - columns + 1) + blockIdx.x; row < Min(rows, diagonal + 1);
         row += gridDim.x) {
      video::CodeIntra::Run<WarpTeam<kWarp>>(frame, diagonal - row, row, shared);
    }
    cooperative_groups::this_grid().sync();
  }
}

// One block, whose threads each take some consecutive macroblocks.
__global__ void __launch_bounds__(kPlaceThreads) PlaceKernel(const Frame* posted) {
  using video::PlaceMacroblocks, video::Stretch;
  __shared__ BlockScan<Stretch> scan;
  Enter();
  const Frame frame = *posted;
  const auto join = [key = frame.key()](const Stretch& a, const Stretch& b) {
    return Stretch::Join(a, b, key);
  };
  const int count = frame.size.macroblocks(), each = DivideUp<int>(count, kPlaceThreads);
  const int first = threadIdx.x * each, end = Min(count, first + each);
  Stretch own = {};
#pragma unroll 4
  for (int i = first; i < end; ++i) own = join(own, Stretch::Of(frame.lengths[i]));
  const auto [of_others, of_all] = scan.Of(own, join);
  const Stretch start = PlaceMacroblocks::Start(frame), all = join(start, of_all);
  Stretch before = join(start, of_others);
  for (int i = first; i < end; ++i) before = PlaceMacroblocks::Place(frame, i, before);

  for (uint32_t i = threadIdx.x; i < PlaceMacroblocks::WordsOf(all); i += kPlaceThreads) {
    frame.slice[i] = 0;
  }
  __syncthreads();
  if (threadIdx.x == 0) PlaceMacroblocks::Finish(frame, all);
}

__global__ void __launch_bounds__(kItemThreads) SendVideoKernel(VideoMemory memory) {
  Enter();
  const video::FrameResult result = memory.frame->tally->result;
  const auto* const slice = reinterpret_cast<const uint4*>(memory.frame->slice);
  for (uint32_t i = GridThread(); i < DivideUp(result.bits, 128U); i += GridThreads()) {
    reinterpret_cast<uint4*>(memory.slice)[i] = slice[i];
  }
  if (GridThread() == 0) *memory.result = result;
}

class GpuRunner {
 public:
  GpuRunner(const Queue& queue, const VideoMemory& memory) : queue_(queue), frame_(memory.frame) {
    // Grids give each item of a usual frame a thread. Those of a larger one take several.
    const int rows = Min(DivideUp(memory.macroblocks, 120), 68);
    usual_.size = {1920, 16 * rows};
    usual_.kept = {nullptr, 1920, 16 * rows};
  }

  template <typename Step>
  void Items(Step) {
    Launch(queue_, ItemsKernel<Step>, BlocksFor(Step::Count(usual_)), kItemThreads, frame_);
  }
  template <typename Step>
  void Teams(Step step) {
    Launch(queue_, TeamsKernel<Step>, BlocksFor(Step::kTeam * Step::Count(usual_)), kItemThreads,
           frame_, step);
  }
  void Histogram(video::SurveyResidual) {
    Launch(queue_, SurveyKernel, BlocksFor(video::SurveyResidual::Count(usual_)), kItemThreads,
           frame_);
  }
  void Diagonals(video::CodeIntra) {
    void* arguments[] = {static_cast<void*>(&frame_)};
    cudaLaunchCooperativeKernel(reinterpret_cast<const void*>(IntraKernel),
                                Min(kIntraTeams, 4 * queue_.multiprocessors), kWarp, arguments, 0,
                                queue_.stream);
  }
  void Scan(video::PlaceMacroblocks) { Launch(queue_, PlaceKernel, 1, kPlaceThreads, frame_); }

 private:
  static uint32_t BlocksFor(uint32_t threads) { return DivideUp(threads, kItemThreads); }

  const Queue& queue_;
  const Frame* frame_;
  Frame usual_;
};

}  // namespace

void EncodeVideo(const Queue& queue, const VideoMemory& memory, bool key, bool plain,
                 const LaneMemory* lane) {
  const PassRange range(Pass::kVideo);
  Launch(queue, ReceiveVideoKernel, 1, kItemThreads, memory,
         lane != nullptr ? *lane : LaneMemory());
  GpuRunner runner(queue, memory);
  video::RunPasses(key, plain, runner);
  constexpr uint32_t kSendBlocks = 32;
  Launch(queue, SendVideoKernel, kSendBlocks, kItemThreads, memory);
}

}  // namespace splatd::cuda
