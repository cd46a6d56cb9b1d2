// The two ends of a job: it comes from the host, and its counts go back.

#include "cuda/kernel.cuh"

namespace splatd::cuda {
namespace {

// Enough for a word each, so that a job crosses the bus in one round trip.
constexpr uint32_t kMailThreads = RoundUp<uint32_t>(sizeof(Job) / sizeof(uint32_t), kWarp);

__global__ void ReceiveKernel(Lane lane) {
  Enter();
  CopyTogether(lane.mailbox.job, lane.job);
  __syncthreads();
  if (threadIdx.x != 0) return;
  if (lane.job->restart) lane.progress->totals = {};
  lane.progress->step = {};
}

__global__ void PublishKernel(Lane lane) {
  Enter(&lane.progress->step.finished_ns);
  __syncthreads();
  CopyTogether(lane.progress, lane.mailbox.progress);
}

}  // namespace

int KernelArchitecture() {
  cudaFuncAttributes attributes = {};
  cudaFuncGetAttributes(&attributes, ReceiveKernel);
  return cudaGetLastError() == cudaSuccess ? attributes.ptxVersion : 0;
}

void Receive(const Queue& queue, const Lane& lane) {
  Launch(queue, ReceiveKernel, 1, kMailThreads, lane);
}

void Publish(const Queue& queue, const Lane& lane) {
  Launch(queue, PublishKernel, 1, kMailThreads, lane);
}

}  // namespace splatd::cuda
