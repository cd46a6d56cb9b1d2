// The whole CUDA device beside the CPU's: graphs, lanes, transfers, the encoder and the budget.

#include <future>
#include <memory>
#include <utility>
#include <vector>

#include "core/cpu/cpu_device.h"
#include "core/image/jpeg.h"
#include "core/render/draw_setup.h"
#include "tests/cuda/twin_passes.h"
#include "tests/support/flat_scene.h"
#include "tests/support/pictures.h"

namespace splatd {
namespace {

class CudaDeviceTest : public testing::Test {
 protected:
  static constexpr int kWidth = 150, kHeight = 90;

  struct Frame {
    TaskResult result;
    Image image;
  };

  void SetUp() override {
    SKIP_WITHOUT_GPU();
    ASSERT_OK_AND_ASSIGN(gpu_, MakeCudaDevice());
    ASSERT_OK_AND_ASSIGN(scene_, FlatScene::Build(RollingGround({.splats = 4000, .sh_degree = 1})));
    draw_ = scene_.Draw(view_);
    task_ = {.writes = scene_.writes,
             .slots = scene_.slots,
             .draws = {&draw_, 1},
             .atlas = Atlas::Around(draw_.region),
             .listing = Listing::kSelect,
             .blend = BlendStep(),
             .image = 1,
             .request = RequestParams{.has_view = true, .wide = ViewpointOf(view_, draw_.region)}};
  }

  absl::Status Start(Device& device, const Budgets& budgets = {.device_bytes = 32 * kMiB}) {
    ASSIGN_OR_RETURN(plan_, PlanMemory(budgets, device.needs()));
    RETURN_IF_ERROR(device.Reserve(plan_));
    return device.Apply(scene_.transfer, false);
  }

  // With any further rounds.
  static absl::StatusOr<Frame> Finish(Device& device, int lane, Task task) {
    Frame frame = {.image = {kWidth, kHeight, 3}};
    ASSIGN_OR_RETURN(frame.result, device.lane(lane).Finish());
    for (task.listing = Listing::kKeep, task.writes = {}; frame.result.more_rounds;) {
      ++task.blend->round;
      RETURN_IF_ERROR(device.lane(lane).Start(task));
      ASSIGN_OR_RETURN(frame.result, device.lane(lane).Finish());
    }
    ASSIGN_OR_RETURN(frame.image.pixels, device.ReadImage({task.image, kWidth, 0, kHeight}));
    return frame;
  }

  absl::StatusOr<Frame> Draw(Device& device) const {
    RETURN_IF_ERROR(device.lane(0).Start(task_));
    return Finish(device, 0, task_);
  }

  const View view_ = ViewFrom({0.3, -0.6, -1.2}, {0, 0, 0}, kWidth, kHeight);
  std::unique_ptr<Device> gpu_, cpu_ = MakeCpuDevice(1);
  FlatScene scene_;
  MemoryPlan plan_;
  DrawParams draw_ = {};
  Task task_;
};

TEST_F(CudaDeviceTest, DrawsALiveFrameLikeTheCpu) {
  ASSERT_OK(Start(*cpu_));
  ASSERT_OK(Start(*gpu_));
  ASSERT_OK_AND_ASSIGN(const Frame expected, Draw(*cpu_));
  ASSERT_OK_AND_ASSIGN(const Frame actual, Draw(*gpu_));
  EXPECT_GT(Psnr(actual.image.span(), expected.image.span()), 50);
  EXPECT_NEAR(actual.result.splats_in_view.at(0), expected.result.splats_in_view.at(0), 5);
  EXPECT_EQ(actual.result.feedback, expected.result.feedback);
  EXPECT_EQ(actual.result.changed_tiles, expected.result.changed_tiles);

  for (const Pass pass : {Pass::kCompress, Pass::kProject, Pass::kSort, Pass::kBin, Pass::kBlend}) {
    EXPECT_GT(actual.result.passes[pass], 0) << kPassNames[static_cast<int>(pass)];
  }
  task_.tile_hashes = actual.result.tile_hashes;
  ASSERT_OK_AND_ASSIGN(const Frame again, Draw(*gpu_));
  EXPECT_THAT(again.result.changed_tiles, testing::IsEmpty());
}

TEST_F(CudaDeviceTest, DrawsTheSameLiveFrameInSeveralRounds) {
  ASSERT_OK(Start(*gpu_));
  ASSERT_OK_AND_ASSIGN(const Frame whole, Draw(*gpu_));
  const uint32_t pairs = whole.result.totals.splats / 2;
  ASSERT_OK(Start(*gpu_, {.device_bytes = 32 * kMiB, .pairs_per_round = pairs}));
  ASSERT_OK_AND_ASSIGN(const Frame split, Draw(*gpu_));
  EXPECT_TRUE(SameElements(split.image.pixels, whole.image.pixels));
  EXPECT_EQ(split.result.changed_tiles, whole.result.changed_tiles);
  EXPECT_EQ(split.result.feedback, whole.result.feedback);
}

TEST_F(CudaDeviceTest, ReportsALiveFrameThatDoesNotFit) {
  ASSERT_OK(Start(*gpu_, {.device_bytes = 32 * kMiB, .splats_per_frame = 2048}));
  ASSERT_OK_AND_ASSIGN(const Frame frame, Draw(*gpu_));
  EXPECT_FALSE(frame.result.totals.Fits(plan_.live));
  EXPECT_THAT(frame.result.changed_tiles, testing::IsEmpty());
}

TEST_F(CudaDeviceTest, ReadsAnExactRegionBackLikeTheCpu) {
  DrawParams draw = draw_;
  draw.exact = true;
  Narrow(draw, view_, {64, 32, 64, 32}, {});
  const std::vector<Item> items = scene_.Items();
  std::vector<std::vector<uint8_t>> rgba;
  std::vector<std::vector<float>> depths;
  for (Device* device : {cpu_.get(), gpu_.get()}) {
    ASSERT_OK(Start(*device));
    Lane& lane = device->lane(1);
    Task task = {.draws = {&draw, 1}, .atlas = {1, 1}, .depth = DepthMode::kExpected};
    Task listing = task;
    listing.writes = scene_.writes;
    listing.slots = scene_.slots;
    listing.listing = Listing::kGiven;
    listing.items = items;
    ASSERT_OK(lane.Start(listing));
    ASSERT_OK(Draw(*device));  // Neither a live frame nor a bare request pass disturbs the list.
    ASSERT_OK(lane.Finish());
    ASSERT_OK(lane.Start({.request = RequestParams()}));
    ASSERT_OK(lane.Finish());
    task.blend.emplace();
    task.read_colors = task.read_depths = true;
    ASSERT_OK(lane.Start(task));
    ASSERT_OK_AND_ASSIGN(const TaskResult result, lane.Finish());
    ASSERT_FALSE(result.more_rounds);
    EXPECT_GT(result.totals.splats, 100);
    const auto* const bytes = reinterpret_cast<const uint8_t*>(result.rgba);
    rgba.emplace_back(bytes, bytes + 4 * kBinPixels);
    depths.emplace_back(result.depths, result.depths + kBinPixels);
  }
  EXPECT_LE(LargestDifference(rgba[1], rgba[0]), 3);
  EXPECT_THAT(depths[1], testing::Pointwise(testing::FloatNear(0.01f), depths[0]));
}

// Each lane draws from the table that it was given, while the pages move on for the next lane.
TEST_F(CudaDeviceTest, LanesInFlightTogetherEachSeeTheirOwnTable) {
  constexpr int kLanes = 3;
  ASSERT_OK(Start(*gpu_, {.device_bytes = 96 * kMiB,
                          .splats_per_frame = 20000,
                          .live_pixels = 1 << 16,
                          .live_lanes = kLanes}));
  ASSERT_OK_AND_ASSIGN(const Frame expected, Draw(*gpu_));
  std::vector<SlotWrite> writes = scene_.writes;
  std::vector<Task> tasks(kLanes, task_);
  for (int lane = 0; lane < kLanes; ++lane) {
    tasks[lane].writes = writes;
    tasks[lane].image = lane;
    ASSERT_OK(gpu_->lane(lane).Start(tasks[lane]));
    Transfer shift;
    for (SlotWrite& write : writes) {
      const uint64_t from = write.value.offset();
      shift.compactions.push_back(
          {from, from + scene_.arena_bytes, scene_.BytesOf(write.value.page)});
      write.value.unit += scene_.arena_bytes / kArenaUnit;
    }
    ASSERT_OK(gpu_->Apply(shift, true));
  }
  for (int lane = 0; lane < kLanes; ++lane) {
    ASSERT_OK_AND_ASSIGN(const Frame frame, Finish(*gpu_, lane, tasks[lane]));
    EXPECT_TRUE(SameElements(frame.image.pixels, expected.image.pixels)) << lane;
  }
}

// Such uploads are another thread's work, which a task on any lane must follow.
TEST_F(CudaDeviceTest, PagesUploadedBesideAFrameServeTheNextTask) {
  ASSERT_OK(Start(*gpu_));
  ASSERT_OK_AND_ASSIGN(const Frame expected, Draw(*gpu_));
  for (const int lane : {0, 1}) {
    ASSERT_OK_AND_ASSIGN(gpu_, MakeCudaDevice());
    ASSERT_OK(gpu_->Reserve(plan_));
    ASSERT_OK(gpu_->Apply(scene_.transfer, true));
    ASSERT_OK(gpu_->lane(lane).Start(task_));
    ASSERT_OK_AND_ASSIGN(const Frame after, Finish(*gpu_, lane, task_));
    EXPECT_TRUE(SameElements(after.image.pixels, expected.image.pixels));
  }
}

TEST_F(CudaDeviceTest, ALaneTakesMoreWritesThanItsMailboxHolds) {
  ASSERT_OK(Start(*gpu_, {.device_bytes = 64 * kMiB}));
  ASSERT_OK_AND_ASSIGN(const Frame expected, Draw(*gpu_));
  ASSERT_OK(Start(*gpu_, {.device_bytes = 64 * kMiB}));
  // The scene's own come last but one mailboxful.
  std::vector<SlotWrite> writes;
  for (uint32_t slot = scene_.slots; slot < plan_.slots; ++slot) writes.push_back({{}, slot, true});
  writes.insert(writes.end() - cuda::kMailedWrites, scene_.writes.begin(), scene_.writes.end());
  task_.writes = writes;
  task_.slots = plan_.slots;
  ASSERT_OK_AND_ASSIGN(const Frame frame, Draw(*gpu_));
  EXPECT_TRUE(SameElements(frame.image.pixels, expected.image.pixels));
}

TEST_F(CudaDeviceTest, PagesOutliveAChangeOfBudget) {
  ASSERT_OK(Start(*gpu_, {.device_bytes = 48 * kMiB}));
  ASSERT_OK_AND_ASSIGN(const Frame before, Draw(*gpu_));
  for (const uint64_t bytes : {32 * kMiB, 64 * kMiB}) {
    ASSERT_OK_AND_ASSIGN(plan_, PlanMemory({.device_bytes = bytes}, gpu_->needs()));
    ASSERT_OK(gpu_->Reserve(plan_));
    ASSERT_OK_AND_ASSIGN(const Frame after, Draw(*gpu_));
    EXPECT_TRUE(SameElements(after.image.pixels, before.image.pixels));
  }
}

// Tools such as compute-sanitizer take device memory of their own; leave this test out under them.
// The driver never unloads a kernel, so the budget with no room for nvJPEG's comes first.
TEST_F(CudaDeviceTest, TheDriverSeesNoMoreThanTheBudget) {
  const auto free_bytes = [] {
    size_t free = 0, total = 0;
    EXPECT_EQ(cudaMemGetInfo(&free, &total), cudaSuccess);
    return static_cast<int64_t>(free);
  };
  const int64_t at_first = free_bytes();
  for (const uint64_t budget : {32 * kMiB, 512 * kMiB, 4 * kGiB, 256 * kMiB}) {
    SCOPED_TRACE(FormatByteSize(budget));
    ASSERT_OK(Start(*gpu_, {.device_bytes = budget}));
    ASSERT_OK(Draw(*gpu_));
    if (JpegEncoder* const encoder = gpu_->encoder()) {
      ASSERT_OK(encoder->Encode({task_.image, kWidth, 0, kHeight}, 90, true));
    }
    const int64_t taken = at_first - free_bytes();
    EXPECT_LE(taken, static_cast<int64_t>(budget));
    EXPECT_LE(gpu_->allocated_bytes(), budget);
    EXPECT_NEAR(taken, gpu_->allocated_bytes(), 14 * kMiB);
  }
}

class NvJpegTest : public CudaDeviceTest {
 protected:
  static constexpr Budgets kSmallFrames = {.device_bytes = 192 * kMiB, .live_pixels = 1 << 16};

  void SetUp() override {
    if (CudaNeeds().encoder == nullptr) GTEST_SKIP() << "this build has no nvJPEG";
    CudaDeviceTest::SetUp();
  }

  absl::StatusOr<std::string> Encode(int quality = 85) const {
    return gpu_->encoder()->Encode({task_.image, kWidth, 0, kHeight}, quality, true);
  }
};

TEST_F(NvJpegTest, IsReadyAtOnceAfterAChangeOfBudget) {
  ASSERT_OK(Start(*gpu_, kSmallFrames));
  ASSERT_OK(Start(*gpu_, {.device_bytes = 448 * kMiB}));  // While nvJPEG is starting.
  ASSERT_OK(Draw(*gpu_));
  ASSERT_OK_AND_ASSIGN(const std::string before, Encode());

  ASSERT_OK(Start(*gpu_, {.device_bytes = 32 * kMiB}));
  EXPECT_EQ(gpu_->encoder(), nullptr);

  ASSERT_OK(Start(*gpu_, {.device_bytes = 512 * kMiB}));
  EXPECT_TRUE(gpu_->encoder()->ready());
  ASSERT_OK(Draw(*gpu_));
  ASSERT_OK_AND_ASSIGN(const std::string after, Encode());
  EXPECT_EQ(after, before);
}

TEST_F(NvJpegTest, EncodesAsWellAsTheCpu) {
  ASSERT_OK(Start(*gpu_, kSmallFrames));
  ASSERT_OK_AND_ASSIGN(const Frame frame, Draw(*gpu_));
  const ImageRows rows = {task_.image, kWidth, 32, 51};
  const ImageSpan source = frame.image.span().Crop({0, rows.top, kWidth, rows.rows});
  for (const auto& [quality, subsample] : {std::pair{95, false}, {95, true}, {40, false}}) {
    SCOPED_TRACE(testing::Message() << "quality " << quality << ", subsample " << subsample);
    ASSERT_OK_AND_ASSIGN(const std::string jpeg, gpu_->encoder()->Encode(rows, quality, subsample));
    ASSERT_OK_AND_ASSIGN(const std::string twin, EncodeJpeg(source, quality, subsample));
    ASSERT_OK_AND_ASSIGN(const Image actual, DecodeJpeg(jpeg));
    ASSERT_OK_AND_ASSIGN(const Image expected, DecodeJpeg(twin));
    EXPECT_GT(Psnr(actual.span(), source), Psnr(expected.span(), source) - 1.5);
    EXPECT_NEAR(jpeg.size(), twin.size(), 0.25 * twin.size());
  }
}

TEST_F(NvJpegTest, ReturnsAResultThatIsLargerThanItsPinnedBuffer) {
  constexpr Rect kRect = {0, 0, 512, 512};
  ASSERT_OK(Start(*gpu_, {.device_bytes = 192 * kMiB, .live_pixels = kRect.area()}));
  draw_ = scene_.Draw(ViewFrom({0, -1.5, -0.1}, {0, 0, 0}, kRect.width, kRect.height));
  task_.atlas = Atlas::Around(kRect);
  ASSERT_OK(Draw(*gpu_));
  const ImageRows rows = {task_.image, kRect.width, 0, kRect.height};
  ASSERT_OK_AND_ASSIGN(const std::string jpeg, gpu_->encoder()->Encode(rows, 100, false));
  ASSERT_GT(jpeg.size(), CudaNeeds().encoder(kRect.area()).host);
  const Image source = {kRect.width, kRect.height, 3, gpu_->ReadImage(rows).value()};
  EXPECT_GT(Psnr(DecodeJpeg(jpeg).value().span(), source.span()), 45);
}

TEST_F(NvJpegTest, ManyThreadsEncodeAtOnce) {
  ASSERT_OK(Start(*gpu_, {.device_bytes = 512 * kMiB, .live_pixels = 1 << 16, .live_lanes = 3}));
  ASSERT_EQ(plan_.encoders, 3);
  ASSERT_OK(Draw(*gpu_));
  std::vector<std::string> expected;
  std::vector<std::future<absl::StatusOr<std::string>>> results;
  for (int quality = 50; quality < 62; ++quality) expected.push_back(Encode(quality).value());
  for (int quality = 50; quality < 62; ++quality) {
    results.push_back(std::async(std::launch::async, [=, this] { return Encode(quality); }));
  }
  for (size_t i = 0; i < results.size(); ++i) EXPECT_TRUE(results[i].get().value() == expected[i]);
}

TEST_F(NvJpegTest, WithTooLittleMemorySaysSo) {
  ASSERT_OK_AND_ASSIGN(plan_, PlanMemory({.device_bytes = 512 * kMiB}, CudaNeeds()));
  MemoryPlan starved = plan_;
  starved.encoder_bytes /= 2;
  const ImageRows rows = {task_.image, 1920, 0, static_cast<int>(plan_.band_pixels / 1920)};
  ASSERT_OK(gpu_->Reserve(starved));
  EXPECT_THAT(gpu_->encoder()->Encode(rows, 85, false),
              FailsWith(absl::StatusCode::kResourceExhausted, "nvJPEG"));
  ASSERT_OK(gpu_->Reserve(plan_));
  EXPECT_OK(gpu_->encoder()->Encode(rows, 85, false));
  EXPECT_THAT(gpu_->encoder()->Encode({task_.image, 1920, 0, 1080}, 85, false),
              FailsWith(absl::StatusCode::kInvalidArgument, "band"));
}

TEST(MakeCudaDevice, NamesWhyThereIsNoSuchGpu) {
  EXPECT_THAT(MakeCudaDevice(1000),
              testing::AnyOf(FailsWith(absl::StatusCode::kFailedPrecondition, "no GPU"),
                             FailsWith(absl::StatusCode::kFailedPrecondition, "no NVIDIA driver")));
}

}  // namespace
}  // namespace splatd
