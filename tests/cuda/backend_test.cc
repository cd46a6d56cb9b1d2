// The whole CUDA back end beside the CPU's: graphs, streams, the encoder and the budget.

#include <memory>
#include <utility>
#include <vector>

#include "core/cpu/cpu_backend.h"
#include "core/image/jpeg.h"
#include "core/render/draw_setup.h"
#include "tests/cuda/twin_passes.h"
#include "tests/support/flat_scene.h"
#include "tests/support/pictures.h"

namespace splatd {
namespace {

class CudaBackendTest : public testing::Test {
 protected:
  static constexpr int kWidth = 150, kHeight = 90;

  struct Frame {
    LiveResult result;
    Image image;
  };

  void SetUp() override {
    SKIP_WITHOUT_GPU();
    ASSERT_OK_AND_ASSIGN(gpu_, MakeCudaBackend());
    ASSERT_OK_AND_ASSIGN(scene_, FlatScene::Build(RollingGround({.splats = 4000, .sh_degree = 1})));
    job_ = {.draw = scene_.Draw(view_),
            .request = {.has_view = true, .wide = ViewpointOf(view_, {0, 0, kWidth, kHeight})},
            .image = 2};
  }

  absl::Status Start(Backend& backend, const Budgets& budgets = {.device_bytes = 32 * kMiB}) {
    ASSIGN_OR_RETURN(plan_, PlanMemory(budgets, backend.has_encoder()));
    RETURN_IF_ERROR(backend.Reserve(plan_));
    return backend.Apply(scene_.plan, 0);
  }

  absl::StatusOr<Frame> Finish(Backend& backend) const {
    Frame frame = {.image = {kWidth, kHeight, 3}};
    ASSIGN_OR_RETURN(frame.result, backend.FinishLive());
    ASSIGN_OR_RETURN(frame.image.pixels, backend.ReadImage({job_.image, kWidth, 0, kHeight}));
    return frame;
  }

  absl::StatusOr<Frame> Draw(Backend& backend) const {
    RETURN_IF_ERROR(backend.StartLive(job_));
    return Finish(backend);
  }

  // Moves every page `by` bytes on from where the scene's plan put it.
  Plan Shift(uint64_t by) const {
    Plan plan = {.writes = scene_.plan.writes, .slots = scene_.plan.slots};
    for (SlotWrite& write : plan.writes) {
      const uint64_t from = write.value.offset();
      plan.compactions.push_back({from, from + by, scene_.BytesOf(write.value.page)});
      write.value.unit += by / kArenaUnit;
    }
    return plan;
  }

  const View view_ = ViewFrom({0.3, -0.6, -1.2}, {0, 0, 0}, kWidth, kHeight);
  std::unique_ptr<Backend> gpu_, cpu_ = MakeCpuBackend(1);
  FlatScene scene_;
  MemoryPlan plan_;
  LiveJob job_;
};

TEST_F(CudaBackendTest, DrawsALiveFrameLikeTheCpu) {
  ASSERT_OK(Start(*cpu_));
  ASSERT_OK(Start(*gpu_));
  ASSERT_OK_AND_ASSIGN(const Frame expected, Draw(*cpu_));
  ASSERT_OK_AND_ASSIGN(const Frame actual, Draw(*gpu_));
  EXPECT_GT(Psnr(actual.image.span(), expected.image.span()), 50);
  EXPECT_NEAR(actual.result.totals.counted, expected.result.totals.counted, 5);
  EXPECT_EQ(actual.result.feedback, expected.result.feedback);
  EXPECT_EQ(actual.result.runs, expected.result.runs);

  const PassTimes times = gpu_->TakeTimes();
  for (const Pass pass : {Pass::kCompress, Pass::kProject, Pass::kSort, Pass::kBin, Pass::kBlend}) {
    EXPECT_GT(times[pass], 0) << kPassNames[static_cast<int>(pass)];
  }
  job_.tile_hashes = actual.result.tile_hashes;
  ASSERT_OK_AND_ASSIGN(const Frame again, Draw(*gpu_));
  EXPECT_THAT(again.result.runs, testing::IsEmpty());
}

TEST_F(CudaBackendTest, DrawsTheSameLiveFrameInSeveralRounds) {
  ASSERT_OK(Start(*gpu_));
  ASSERT_OK_AND_ASSIGN(const Frame whole, Draw(*gpu_));
  const uint32_t pairs = whole.result.totals.splats / 2;
  ASSERT_OK(Start(*gpu_, {.device_bytes = 32 * kMiB, .pairs_per_round = pairs}));
  ASSERT_OK_AND_ASSIGN(const Frame split, Draw(*gpu_));
  EXPECT_TRUE(SameElements(split.image.pixels, whole.image.pixels));
  EXPECT_EQ(split.result.runs, whole.result.runs);
  EXPECT_EQ(split.result.feedback, whole.result.feedback);
}

TEST_F(CudaBackendTest, ReportsALiveFrameThatDoesNotFit) {
  ASSERT_OK(Start(*gpu_, {.device_bytes = 32 * kMiB, .splats_per_frame = 2048}));
  ASSERT_OK_AND_ASSIGN(const Frame frame, Draw(*gpu_));
  EXPECT_FALSE(frame.result.totals.Fits(plan_.live));
  EXPECT_THAT(frame.result.runs, testing::IsEmpty());
}

TEST_F(CudaBackendTest, ReadsAnExactRectangleLikeTheCpu) {
  DrawParams draw = job_.draw;
  draw.exact = true;
  draw.depth = DepthMode::kExpected;
  Narrow(draw, view_, {64, 32, kWidth - 64, kHeight - 32}, {});
  const Rect rect = {51, 37, 80, 40};  // It starts left of the region.
  std::vector<Picture> pictures;
  for (Backend* backend : {cpu_.get(), gpu_.get()}) {
    ASSERT_OK(Start(*backend));
    ASSERT_OK(backend->Project(draw, scene_.Slots(), true, 0));
    ASSERT_OK(Draw(*backend));  // A live frame leaves the exact lane alone.
    ASSERT_OK_AND_ASSIGN(const bool last, backend->Blend(draw, {}));
    ASSERT_TRUE(last);
    pictures.push_back(
        {rect, PixelVector<uint8_t>(4 * rect.area(), 77), PixelVector<float>(rect.area(), -1)});
    ASSERT_OK(backend->ReadPixels(draw, pictures.back()));
  }
  EXPECT_LE(LargestDifference(pictures[1].rgba, pictures[0].rgba), 3);
  EXPECT_THAT(pictures[1].depth, testing::Pointwise(testing::FloatNear(0.01f), pictures[0].depth));
}

// The second plan writes over the very bytes that the frame is reading, unless it waits.
TEST_F(CudaBackendTest, PlansAppliedDuringAFrameDoNotDisturbIt) {
  ASSERT_OK(Start(*gpu_));
  ASSERT_OK_AND_ASSIGN(const Frame before, Draw(*gpu_));
  const Plan shift = Shift(scene_.arena_bytes);
  const Plan overwrite = {.compactions = {{2 * scene_.arena_bytes, 0, scene_.arena_bytes}},
                          .writes = shift.writes,
                          .slots = shift.slots};
  ASSERT_OK(
      gpu_->Apply({.compactions = {{scene_.BytesOf(0), 2 * scene_.arena_bytes, scene_.arena_bytes}},
                   .writes = scene_.plan.writes,
                   .slots = shift.slots},
                  0));
  ASSERT_OK(gpu_->StartLive(job_));
  ASSERT_OK(gpu_->Apply(shift, 0));
  ASSERT_OK(gpu_->Apply(overwrite, 0));
  ASSERT_OK_AND_ASSIGN(const Frame during, Finish(*gpu_));
  ASSERT_OK_AND_ASSIGN(const Frame after, Draw(*gpu_));
  EXPECT_TRUE(SameElements(during.image.pixels, before.image.pixels));
  EXPECT_TRUE(SameElements(after.image.pixels, before.image.pixels));
}

// Such uploads are another thread's work, which every kind of call must follow.
TEST_F(CudaBackendTest, PagesUploadedDuringAFrameServeTheNextCallAndNotThatFrame) {
  ASSERT_OK(Start(*gpu_));
  ASSERT_OK_AND_ASSIGN(const Frame expected, Draw(*gpu_));
  const std::vector<uint32_t> slots = scene_.Slots();
  ASSERT_OK_AND_ASSIGN(const ListTotals listed, gpu_->Project(job_.draw, slots, true, 0));
  ASSERT_GT(listed.splats, 0);

  for (const bool exact_next : {false, true}) {
    ASSERT_OK_AND_ASSIGN(gpu_, MakeCudaBackend());
    ASSERT_OK(gpu_->Reserve(plan_));
    ASSERT_OK(gpu_->StartLive(job_));
    ASSERT_OK(gpu_->Apply(scene_.plan, 0));
    ASSERT_OK_AND_ASSIGN(const LiveResult during, gpu_->FinishLive());
    EXPECT_EQ(during.totals.splats, 0);
    if (exact_next) {
      ASSERT_OK_AND_ASSIGN(const ListTotals totals, gpu_->Project(job_.draw, slots, true, 0));
      EXPECT_EQ(totals.splats, listed.splats);
    }
    ASSERT_OK_AND_ASSIGN(const Frame after, Draw(*gpu_));
    EXPECT_TRUE(SameElements(after.image.pixels, expected.image.pixels));
  }
}

TEST_F(CudaBackendTest, PagesOutliveAChangeOfBudget) {
  ASSERT_OK(Start(*gpu_, {.device_bytes = 48 * kMiB}));
  ASSERT_OK_AND_ASSIGN(const Frame before, Draw(*gpu_));
  for (const uint64_t bytes : {32 * kMiB, 64 * kMiB}) {
    ASSERT_OK_AND_ASSIGN(plan_, PlanMemory({.device_bytes = bytes}, gpu_->has_encoder()));
    ASSERT_OK(gpu_->Reserve(plan_));
    ASSERT_OK(gpu_->Apply({.writes = scene_.plan.writes, .slots = scene_.plan.slots}, 0));
    ASSERT_OK_AND_ASSIGN(const Frame after, Draw(*gpu_));
    EXPECT_TRUE(SameElements(after.image.pixels, before.image.pixels));
  }
}

TEST_F(CudaBackendTest, TheEncoderIsReadyAtOnceAfterAChangeOfBudget) {
  if (!gpu_->has_encoder()) GTEST_SKIP() << "this build has no nvJPEG";
  const auto encode = [&]() -> absl::StatusOr<std::string> {
    RETURN_IF_ERROR(Draw(*gpu_).status());
    return gpu_->EncodeImage({job_.image, kWidth, 0, kHeight}, 85, true);
  };
  ASSERT_OK(Start(*gpu_, {.device_bytes = 192 * kMiB, .live_pixels = 1 << 16}));
  ASSERT_OK(Start(*gpu_, {.device_bytes = 448 * kMiB}));  // While nvJPEG is starting.
  ASSERT_OK_AND_ASSIGN(const std::string before, encode());

  ASSERT_OK(Start(*gpu_, {.device_bytes = 32 * kMiB}));
  EXPECT_FALSE(gpu_->encoder_ready());
  EXPECT_THAT(encode(), FailsWith(absl::StatusCode::kFailedPrecondition, "no room"));

  ASSERT_OK(Start(*gpu_, {.device_bytes = 512 * kMiB}));
  EXPECT_TRUE(gpu_->encoder_ready());
  ASSERT_OK_AND_ASSIGN(const std::string after, encode());
  EXPECT_EQ(after, before);
}

TEST_F(CudaBackendTest, EncodesJpegAsWellAsTheCpu) {
  if (!gpu_->has_encoder()) GTEST_SKIP() << "this build has no nvJPEG";
  ASSERT_OK(Start(*gpu_, {.device_bytes = 192 * kMiB, .live_pixels = 1 << 16}));
  ASSERT_GT(plan_.encoder_bytes, 0);
  ASSERT_OK_AND_ASSIGN(const Frame frame, Draw(*gpu_));
  const ImageRows rows = {job_.image, kWidth, 32, 51};
  const ImageSpan source = frame.image.span().Crop({0, rows.top, kWidth, rows.rows});
  for (const auto& [quality, subsample] : {std::pair{95, false}, {95, true}, {40, false}}) {
    SCOPED_TRACE(testing::Message() << "quality " << quality << ", subsample " << subsample);
    ASSERT_OK_AND_ASSIGN(const std::string jpeg, gpu_->EncodeImage(rows, quality, subsample));
    ASSERT_OK_AND_ASSIGN(const std::string twin, EncodeJpeg(source, quality, subsample));
    ASSERT_OK_AND_ASSIGN(const Image actual, DecodeJpeg(jpeg));
    ASSERT_OK_AND_ASSIGN(const Image expected, DecodeJpeg(twin));
    EXPECT_GT(Psnr(actual.span(), source), Psnr(expected.span(), source) - 1.5);
    EXPECT_NEAR(jpeg.size(), twin.size(), 0.25 * twin.size());
  }
}

TEST_F(CudaBackendTest, AnEncoderWithTooLittleMemorySaysSo) {
  if (!gpu_->has_encoder()) GTEST_SKIP() << "this build has no nvJPEG";
  ASSERT_OK_AND_ASSIGN(plan_, PlanMemory({.device_bytes = 512 * kMiB}, true));
  MemoryPlan starved = plan_;
  starved.encoder_bytes /= 2;
  const ImageRows rows = {job_.image, 1920, 0, 1080};
  ASSERT_OK(gpu_->Reserve(starved));
  EXPECT_THAT(gpu_->EncodeImage(rows, 85, false),
              FailsWith(absl::StatusCode::kResourceExhausted, "nvJPEG"));
  ASSERT_OK(gpu_->Reserve(plan_));
  EXPECT_OK(gpu_->EncodeImage(rows, 85, false));
}

// Tools such as compute-sanitizer take device memory of their own; leave this test out under them.
TEST_F(CudaBackendTest, TheDriverSeesNoMoreThanTheBudget) {
  const auto free_bytes = [] {
    size_t free = 0, total = 0;
    EXPECT_EQ(cudaMemGetInfo(&free, &total), cudaSuccess);
    return static_cast<int64_t>(free);
  };
  const int64_t at_first = free_bytes();
  for (const uint64_t budget : {256 * kMiB, 512 * kMiB, 32 * kMiB}) {
    SCOPED_TRACE(FormatByteSize(budget));
    ASSERT_OK(Start(*gpu_, {.device_bytes = budget}));
    ASSERT_OK(Draw(*gpu_));
    if (plan_.encoder_bytes > 0) {
      ASSERT_OK(gpu_->EncodeImage({job_.image, kWidth, 0, kHeight}, 90, true));
    }
    const int64_t taken = at_first - free_bytes();
    EXPECT_LE(taken, static_cast<int64_t>(budget));
    EXPECT_LE(gpu_->allocated_bytes(), budget);
    EXPECT_NEAR(taken, gpu_->allocated_bytes(), 8 * kMiB);
  }
}

TEST(MakeCudaBackend, NamesWhyThereIsNoSuchGpu) {
  EXPECT_THAT(MakeCudaBackend(1000),
              testing::AnyOf(FailsWith(absl::StatusCode::kFailedPrecondition, "no GPU"),
                             FailsWith(absl::StatusCode::kFailedPrecondition, "no NVIDIA driver")));
}

}  // namespace
}  // namespace splatd
