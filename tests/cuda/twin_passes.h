// A fixture that gives a CUDA pass and its CPU twin the same input.

#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <random>
#include <span>
#include <vector>

#include "core/cpu/passes.h"
#include "core/math/projection.h"
#include "cuda/cuda_device.h"
#include "cuda/cuda_lane.h"
#include "tests/support/gpu.h"
#include "tests/support/status.h"

// Only a missing GPU is a reason to skip; any other failure to open it fails the test.
#define SKIP_WITHOUT_GPU()                                                                 \
  if (int gpus = 0;                                                                        \
      !::splatd::GpuRequired() && (cudaGetDeviceCount(&gpus) != cudaSuccess || gpus == 0)) \
  GTEST_SKIP() << ::splatd::MakeCudaDevice().status().message()

namespace splatd {

template <typename T>
void CopyToDevice(const auto& values, T* device) {
  const auto bytes = std::as_bytes(std::span<const T>(values));
  ASSERT_EQ(cudaMemcpy(device, bytes.data(), bytes.size(), cudaMemcpyHostToDevice), cudaSuccess);
  ASSERT_EQ(cudaDeviceSynchronize(), cudaSuccess);
}

template <typename T>
std::vector<T> CopyFromDevice(const T* device, size_t count) {
  std::vector<T> values(count);
  EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
  EXPECT_EQ(cudaMemcpy(values.data(), device, count * sizeof(T), cudaMemcpyDeviceToHost),
            cudaSuccess);
  return values;
}

// Names the first difference only, since these arrays are long.
testing::AssertionResult SameElements(const auto& actual, const auto& expected) {
  if (actual.size() != expected.size()) {
    return testing::AssertionFailure() << actual.size() << " elements, not " << expected.size();
  }
  const auto [found, wanted] = std::ranges::mismatch(actual, expected);
  if (found == actual.end()) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << "element " << found - actual.begin() << " of " << actual.size() << " is "
         << testing::PrintToString(*found) << ", not " << testing::PrintToString(*wanted);
}

// The largest difference between two pictures in any channel.
int LargestDifference(std::span<const uint8_t> a, std::span<const uint8_t> b);

class TwinPasses : public testing::Test {
 protected:
  static constexpr uint64_t kArenaBytes = 4 * kMiB;
  static constexpr MemoryPlan kSmallPlan = {.live = {.splats = 20000,
                                                     .pages = 256,
                                                     .pixels = 32 * kBinPixels,
                                                     .pairs = 60000,
                                                     .exact_pixels = 32 * kBinPixels,
                                                     .views = 4,
                                                     .objects = 32,
                                                     .streams = true},
                                            .images = 2,
                                            .slots = 256,
                                            .upload_bytes = kArenaBytes};

  void SetUp() override;
  void TearDown() override;

  // Gives both sides an empty lane of the plan's `live` size. SetUp does it for kSmallPlan.
  void Reserve(const MemoryPlan& plan);
  void Apply(const Transfer& transfer, std::span<const SlotWrite> writes, uint32_t epoch = 0);

  // With `draw` alone in its atlas.
  static Task TaskOf(const DrawParams& draw) {
    return {.draws = {&draw, 1}, .atlas = Atlas::Around(draw.region)};
  }
  // Runs `passes` on the GPU as one task, and returns the counts that they left.
  cuda::Counters Run(const Task& task, const std::function<void()>& passes);

  // Makes `splats` the list of both lanes, as Project would: in runs of any length that lie in any
  // order. Returns where each went.
  std::vector<uint32_t> SetList(const std::vector<Projected>& splats);

  uint32_t Below(uint32_t limit) { return random_() % limit; }
  float Between(float low, float high) { return Lerp(low, high, (random_() >> 8) * 0x1p-24f); }

  std::mt19937 random_;
  cuda::Queue queue_;
  cuda::Scratch scratch_;
  cuda::LaneScratch gpu_;
  cpu::Table cpu_table_;
  cpu::LaneMemory cpu_lane_;
  cpu::SortBuffers cpu_sort_;

 private:
  // The CPU's passes load whole vectors, which must be aligned.
  struct alignas(64) Line {
    std::byte bytes[64];
  };

  // It starts as zeros, and lasts until the end of the test.
  template <typename T>
  std::span<T> HostArray(size_t count) {
    host_arrays_.emplace_back(DivideUp(count * sizeof(T), sizeof(Line)));
    return {reinterpret_cast<T*>(host_arrays_.back().data()), count};
  }

  cuda::Stream stream_;
  cuda::DeviceMemory arena_;
  std::unique_ptr<cuda::Uploader> uploader_;
  std::vector<std::vector<Line>> host_arrays_;
};

}  // namespace splatd
