// In a tight budget, scratch follows what frames use and the arena has the rest.

#include "core/render/scratch_use.h"
#include "tests/core/render/fixture.h"

namespace splatd {
namespace {

using Time = ScratchGovernor::Time;
constexpr auto kPeriod = ScratchGovernor::kPeriod;

TEST(ScratchGovernorTest, RisesAtOnceAndFallsOnlyAfterAWholePeriodOfLess) {
  ScratchGovernor governor;
  const Time start;
  EXPECT_FALSE(governor.Update(start));
  governor.NoteLive(1000);
  governor.NoteExact();
  EXPECT_TRUE(governor.is_short());
  EXPECT_TRUE(governor.Update(start));
  EXPECT_EQ(governor.held(), (ScratchUse{1200, true}));
  EXPECT_FALSE(governor.is_short());

  EXPECT_FALSE(governor.Update(start + kPeriod));
  governor.NoteLive(900);
  governor.NoteExact();
  EXPECT_FALSE(governor.Update(start + 2 * kPeriod)) << "a little less is not worth a new plan";
  governor.NoteLive(500);
  EXPECT_FALSE(governor.Update(start + 2 * kPeriod + kPeriod / 2));
  EXPECT_TRUE(governor.Update(start + 3 * kPeriod));
  EXPECT_EQ(governor.held(), (ScratchUse{600, false}));
}

TEST(ScratchPlanTest, TheArenaHasTwoThirdsOf512MiBUntilFramesNeedMore) {
  constexpr Budgets kBudgets = {.device_bytes = 512 * kMiB};
  for (const std::string& backend : BackendNames()) {
    ASSERT_OK_AND_ASSIGN(const MemoryPlan lean, PlanMemory(kBudgets, NeedsOf(backend)));
    EXPECT_GE(lean.arena_bytes, 0.65 * kBudgets.device_bytes) << backend;
    EXPECT_GE(lean.live.pixels, 1920 * 1080);
    EXPECT_EQ(lean.encoders, NeedsOf(backend).encoder != nullptr ? 1 : 0);
  }
}

TEST(ScratchPlanTest, EveryTightBudgetHoldsItsLargestLanes) {
  for (const std::string& backend : BackendNames()) {
    for (uint64_t bytes = 256 * kMiB; bytes < 768 * kMiB; bytes += 7 * kMiB) {
      ASSERT_OK_AND_ASSIGN(const MemoryPlan plan, PlanMemory({.device_bytes = bytes},
                                                             NeedsOf(backend), {UINT64_MAX, true}));
      ASSERT_EQ(plan.live.splats, plan.most_live_splats);
      ASSERT_LE(plan.arena_bytes + plan.scratch_bytes + plan.encoder_bytes, bytes);
      ASSERT_GE(plan.arena_bytes, bytes / 6) << backend << ", " << bytes;
    }
  }
}

TEST(ScratchPlanTest, AnOperatorsOwnLimitIsKept) {
  ASSERT_OK_AND_ASSIGN(const MemoryPlan plan,
                       PlanMemory({.device_bytes = 512 * kMiB, .splats_per_frame = 100'000},
                                  NeedsOf("cpu"), {.live_splats = 2'000'000}));
  EXPECT_FALSE(plan.follows_use());
  EXPECT_EQ(plan.live.splats, 100'000);
}

class ScratchTest : public RendererTest {
 protected:
  // The ground, and enough copies of it to overflow the lean list.
  View StartCrowded() {
    EXPECT_OK(Start(Ground().file, {.device_bytes = 256 * kMiB}));
    View view = kGroundView;
    const size_t copies = renderer().plan().live.splats / Ground().cloud.splats.size() + 1;
    view.objects = std::vector<Object>(copies, {.scene_id = scene_});
    return view;
  }
};
INSTANTIATE_FOR_BACKENDS(ScratchTest);

TEST_P(ScratchTest, AViewThatNeedsMoreGetsItAndLaterGivesItBack) {
  const View view = StartCrowded();
  const MemoryPlan lean = renderer().plan();
  const LiveFrame frame = Converge(view);
  EXPECT_EQ(frame.tau_reached, 0);
  EXPECT_GT(frame.splats_in_view, lean.live.splats);
  EXPECT_LT(renderer().plan().arena_bytes, lean.arena_bytes);
  EXPECT_EQ(renderer().plan().exact, lean.exact);

  EXPECT_TRUE(SamePixels(canvas_, ExactRgb(view)));
  EXPECT_GT(renderer().plan().exact.splats, lean.exact.splats);
  EXPECT_LE(renderer().stats().device_bytes, renderer().budgets().device_bytes);

  const Time now = std::chrono::steady_clock::now();
  for (const int periods : {1, 2}) ASSERT_OK(renderer().FitScratch(now + periods * kPeriod));
  EXPECT_EQ(renderer().plan().arena_bytes, lean.arena_bytes);
}

TEST_P(ScratchTest, GrowingWaitsForImagesWithoutBlocking) {
  const View view = StartCrowded();
  ASSERT_OK(driver_->Converge(*live_, kGroundView, {.tiles = TileOutput::kNone}));
  const uint32_t lean = renderer().plan().live.splats;
  ASSERT_OK_AND_ASSIGN(LiveFrame frame, live_->Draw(view, {.tiles = TileOutput::kAll}));
  EXPECT_FALSE(frame.converged);

  ASSERT_OK(driver_->FitScratch());
  EXPECT_EQ(renderer().plan().live.splats, lean);
  EXPECT_FALSE(live_->CanStart(view.camera.width, view.camera.height));
  frame.tiles.image.reset();
  ASSERT_OK(driver_->AwaitWake());
  ASSERT_OK(driver_->FitScratch());
  EXPECT_GT(renderer().plan().live.splats, lean);
  EXPECT_TRUE(live_->CanStart(view.camera.width, view.camera.height));
}

TEST_P(ScratchTest, APickChangesNoPlan) {
  StartCrowded();
  const MemoryPlan lean = renderer().plan();
  const Rect pixel = {kGroundView.camera.width / 2, kGroundView.camera.height / 2, 1, 1};
  EXPECT_GT(Exact(kGroundView, DepthMode::kMedian, pixel).depth.at(0), 0);
  ASSERT_OK(driver_->FitScratch());
  EXPECT_EQ(renderer().plan().exact, lean.exact);
}

}  // namespace
}  // namespace splatd
