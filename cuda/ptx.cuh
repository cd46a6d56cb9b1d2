// The instructions that CUDA C++ has no name for. All are in sm_75 unless they say otherwise.

#pragma once

#include <cuda_fp16.h>

#include <cstdint>

#include "core/math/packing.h"

namespace splatd::cuda {

// Waits for the kernel before this one, and lets the next be set up. Before sm_90 a kernel does not
// start early, so there is nothing to do.
__device__ __forceinline__ void AwaitPreviousKernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

__device__ __forceinline__ uint64_t Nanoseconds() {
  uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__device__ __forceinline__ void Prefetch(const void* address) {
  asm volatile("prefetch.L2 [%0];" ::"l"(address));
}

// The compiler moves a plain load down to its first use, and a thread that meant to have several in
// flight then waits for each in turn. These stay out of the branch that uses them, and skip L1.
__device__ __forceinline__ uint64_t LoadNow(const uint64_t* address) {
  uint64_t value = 0;
  asm volatile("ld.volatile.global.u64 %0, [%1];" : "=l"(value) : "l"(address) : "memory");
  return value;
}
__device__ __forceinline__ uint4 LoadNow(const uint4* address) {
  uint4 v = {};
  asm volatile("ld.volatile.global.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
               : "l"(address));
  return v;
}

// atomicAdd, unless `value` is 0. With a branch around each, they would be waited for in turn.
__device__ __forceinline__ uint64_t AddUnlessZero(uint64_t* address, uint64_t value) {
  asm volatile("{ .reg .pred p; setp.ne.u64 p, %0, 0; @p atom.global.add.u64 %0, [%1], %0; }"
               : "+l"(value)
               : "l"(address));
  return value;
}

// Of a word that is not 0. From __clz the compiler makes three instructions.
__device__ __forceinline__ uint32_t HighestBit(uint32_t word) {
  uint32_t bit = 0;
  asm("bfind.u32 %0, %1;" : "=r"(bit) : "r"(word));
  return bit;
}

__device__ __forceinline__ uint32_t BitsOf(__half2 pair) {
  return reinterpret_cast<const uint32_t&>(pair);
}
__device__ __forceinline__ __half2 HalvesOf(uint32_t bits) {
  return reinterpret_cast<const __half2&>(bits);
}

// h2exp2 goes through fp32; this does not.
__device__ __forceinline__ __half2 Exp2(__half2 power) {
  uint32_t out = 0;
  asm("ex2.approx.f16x2 %0, %1;" : "=r"(out) : "r"(BitsOf(power)));
  return HalvesOf(out);
}

// These two take anything under 2^-14, going in or coming out, as zero.
__device__ __forceinline__ __half2 FlushedSaturatedMul(__half2 a, __half2 b) {
  uint32_t out = 0;
  asm("mul.rn.ftz.sat.f16x2 %0, %1, %2;" : "=r"(out) : "r"(BitsOf(a)), "r"(BitsOf(b)));
  return HalvesOf(out);
}
__device__ __forceinline__ __half2 FlushedFma(__half2 a, __half2 b, __half2 c) {
  uint32_t out = 0;
  asm("fma.rn.ftz.f16x2 %0, %1, %2, %3;"
      : "=r"(out)
      : "r"(BitsOf(a)), "r"(BitsOf(b)), "r"(BitsOf(c)));
  return HalvesOf(out);
}

}  // namespace splatd::cuda
