#include "tests/cuda/twin_passes.h"

#include <absl/strings/numbers.h>

#include <cstdlib>
#include <numeric>

namespace splatd {

int LargestDifference(std::span<const uint8_t> a, std::span<const uint8_t> b) {
  EXPECT_EQ(a.size(), b.size());
  int largest = 0;
  for (size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
    largest = std::max(largest, std::abs(a[i] - b[i]));
  }
  return largest;
}

void TwinPasses::SetUp() {
  SKIP_WITHOUT_GPU();
  ASSERT_OK_AND_ASSIGN(stream_, cuda::MakeStream(cuda::Priority::kNormal));
  ASSERT_OK_AND_ASSIGN(arena_, cuda::AllocateDevice(kArenaBytes));
  ASSERT_EQ(cudaMemset(arena_.get(), 0, kArenaBytes), cudaSuccess);
  cpu_table_.arena = HostArray<std::byte>(kArenaBytes).data();
  queue_ = {.stream = stream_.get(), .overlaps_launches = cuda::KernelArchitecture() >= 90};
  ASSERT_EQ(cudaDeviceGetAttribute(&queue_.multiprocessors, cudaDevAttrMultiProcessorCount, 0),
            cudaSuccess);
  // Grids are sized by it, and a sanitizer's time goes with the number of blocks.
  if (const char* few = std::getenv("SPLATD_TEST_MULTIPROCESSORS")) {
    ASSERT_TRUE(absl::SimpleAtoi(few, &queue_.multiprocessors));
  }
  Reserve(kSmallPlan);
}

void TwinPasses::TearDown() {
  if (!IsSkipped()) {
    EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
  }
}

void TwinPasses::Reserve(const MemoryPlan& plan) {
  uploader_.reset();
  ASSERT_OK_AND_ASSIGN(scratch_, cuda::Scratch::Create(plan, arena_.get()));
  ASSERT_OK_AND_ASSIGN(uploader_, cuda::Uploader::Create(scratch_));
  gpu_ = scratch_.lanes.front();

  const LaneSize& size = plan.live;
  cpu_table_.slots = HostArray<Slot>(plan.slots);
  cpu_table_.heat = HostArray<Heat>(plan.slots);
  cpu_lane_ = {.footprints = HostArray<Footprint>(size.splats),
               .keys = HostArray<uint32_t>(size.splats),
               .boxes = HostArray<BinBox>(size.splats),
               .runs = HostArray<cpu::Run>(size.pages),
               .order = HostArray<uint32_t>(size.splats),
               .depth_states = HostArray<float>(size.exact_pixels),
               .pixels = HostArray<uint32_t>(size.pixels),
               .depths = HostArray<float>(size.exact_pixels),
               .opaque_depths = HostArray<float>(size.pixels / kBinPixels),
               .closing_depths = HostArray<float>(size.pixels / kBinPixels)};
  cpu_sort_ = {HostArray<uint64_t>(size.sort_length()), HostArray<uint64_t>(size.sort_length())};
}

void TwinPasses::Apply(const Transfer& transfer, std::span<const SlotWrite> writes,
                       uint32_t epoch) {
  ASSERT_OK(uploader_->Apply(transfer, false));
  uint64_t awaited = 0;
  ASSERT_OK(uploader_->ComeBefore(queue_.stream, awaited));
  ASSERT_LE(writes.size(), cuda::kMailedWrites);
  if (!writes.empty()) Run({.writes = writes, .epoch = epoch}, [] {});
  cpu::Compress(transfer.uploads, cpu_table_.arena);
  cpu::MovePages(transfer.compactions, cpu_table_.arena);
  cpu::MovePages(transfer.reorderings, cpu_table_.arena);
  cpu::WriteSlots(writes, epoch, cpu_table_);
}

cuda::Counters TwinPasses::Run(const Task& task, const std::function<void()>& passes) {
  const cuda::LaneMemory& lane = gpu_.memory;
  cuda::PostTask(task, cpu_table_.slots.size(), scratch_.images[1], lane);
  cuda::Receive(queue_, gpu_.table, lane, !task.writes.empty());
  if (!task.draws.empty()) cuda::ReceiveRest(queue_, lane);
  passes();
  cuda::Publish(queue_, lane);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  EXPECT_EQ(cudaStreamSynchronize(queue_.stream), cudaSuccess);
  return *lane.mailbox.counters;
}

std::vector<uint32_t> TwinPasses::SetList(const std::vector<Projected>& splats) {
  std::vector<cpu::Run> runs;
  for (uint32_t left = splats.size(); left > 0; left -= runs.back().count) {
    const uint32_t length = Below(8) == 0 ? 0 : Min(cuda::kMaxRun, Below(2 * cuda::kMaxRun));
    runs.push_back({0, Min(left, length)});
  }
  runs.resize(RoundUp<size_t>(runs.size(), cuda::kRunsPerPage));
  std::vector<uint32_t> shuffled(runs.size());
  std::iota(shuffled.begin(), shuffled.end(), 0);
  std::ranges::shuffle(shuffled, random_);
  for (uint32_t first = 0; const uint32_t i : shuffled) {
    runs[i].first = first;
    first += runs[i].count;
  }

  std::vector<uint32_t> places, firsts(runs.size());
  std::vector<cuda::Rank> ranks(splats.size());
  for (size_t i = 0; i < runs.size(); ++i) {
    firsts[i] = runs[i].first;
    for (uint32_t at = runs[i].first; at < runs[i].first + runs[i].count; ++at) {
      const Projected& splat = splats[places.size()];
      cpu_lane_.footprints[at] = splat.footprint;
      cpu_lane_.keys[at] = splat.depth_key;
      ranks[at] = cuda::RankOf(splat.depth_key, i * cuda::kMaxRun + at - runs[i].first);
      cpu_lane_.boxes[at] = splat.bins;
      cpu_lane_.order[places.size()] = at;
      places.push_back(at);
    }
  }
  cpu_lane_.totals = {.splats = splats.size(), .pages = runs.size()};

  const cuda::LaneMemory& lane = gpu_.memory;
  const ListTotals totals = {.splats = splats.size(), .pages = runs.size() / cuda::kRunsPerPage};
  CopyToDevice(std::array{cuda::Counters{.totals = totals}}, lane.counters);
  CopyToDevice(firsts, lane.run_firsts);
  CopyToDevice(cpu_lane_.footprints.first(splats.size()), lane.footprints);
  CopyToDevice(ranks, lane.ranks);
  CopyToDevice(cpu_lane_.boxes.first(splats.size()), lane.boxes);
  return places;
}

}  // namespace splatd
