// The compress pass. The bus that brings the pages bounds it, not this kernel.

#include "core/math/compress.h"
#include "cuda/kernel.cuh"

namespace splatd::cuda {
namespace {

// A block for each page.
__global__ void CompressKernel(const StagedPage* pages, std::byte* arena) {
  alignas(StagedPage) __shared__ std::byte copy[sizeof(StagedPage)];
  Enter();
  CopyTogether(&pages[blockIdx.x], copy);
  __syncthreads();
  const auto& [bytes, place] = *reinterpret_cast<const StagedPage*>(copy);
  CompressPage(StoredPage(bytes, place.stored), place.child_slots, place.resident,
               arena + place.offset, threadIdx.x, blockDim.x);
}

}  // namespace

void Compress(const Queue& queue, std::span<const StagedPage> pages, std::byte* arena) {
  const PassRange range(Pass::kCompress);
  if (!pages.empty()) Launch(queue, CompressKernel, pages.size(), 512, pages.data(), arena);
}

}  // namespace splatd::cuda
