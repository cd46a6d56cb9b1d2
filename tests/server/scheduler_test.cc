// How the scheduler shares out time and ends jobs, with made-up jobs and a made-up clock.

#include "server/scheduler/scheduler.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/server/scheduling.h"
#include "tests/support/status.h"

namespace splatd {
namespace {

using Code = absl::StatusCode;

// The clock that made-up jobs are charged by. Only they move it.
std::atomic<Time> fake_now = kAtOnce;

// Each piece of its work costs the same, in its turn or else in a task that it leaves on the
// device.
struct BusyJob : Job {
  BusyJob(Kind kind, Scheduler& scheduler, double seconds, bool with_tasks)
      : Job(kind, scheduler), cost(FromSeconds(seconds)), with_tasks(with_tasks) {}

  // With tasks, the jobs share one lane.
  Time ReadyAt(const Renderer& /*renderer*/) override {
    return with_tasks && lane_taken ? kNever : kAtOnce;
  }
  absl::StatusOr<Outcome> Run(Renderer& /*renderer*/) override {
    if (with_tasks) lane_taken = !lane_taken;
    if (with_tasks && lane_taken) {
      on_device = true;
      return Outcome::kDrawing;
    }
    if (!with_tasks) fake_now = fake_now.load() + cost;
    ++turns;
    const std::lock_guard lock(mutex);
    if (!failure.ok()) return failure;
    return Outcome::kGoOn;
  }
  bool TaskDone() const override {
    if (std::exchange(on_device, false)) fake_now = fake_now.load() + cost;
    return true;
  }
  void Release() override { released = true; }
  void End(const absl::Status& status) override { ending.Set(status); }

  void Fail(const absl::Status& status) {
    const std::lock_guard lock(mutex);
    failure = status;
  }

  static inline bool lane_taken = false;
  const Clock::duration cost;
  const bool with_tasks;
  mutable bool on_device = false;
  std::mutex mutex;
  absl::Status failure;
  std::atomic<int> turns = 0;
  std::atomic<bool> released = false;
  Ending ending;
};

class SchedulerTest : public testing::Test {
 protected:
  SchedulerTest() { BusyJob::lane_taken = false; }
  ~SchedulerTest() override { scheduler_->Stop(); }

  std::shared_ptr<BusyJob> AddBusy(Job::Kind kind, double seconds, bool with_tasks = false) {
    auto job = std::make_shared<BusyJob>(kind, *scheduler_, seconds, with_tasks);
    scheduler_->Add(job);
    return job;
  }

  // In every stretch from now on, `often` gets `ratio` turns for each of `seldom`'s, to within one.
  void ExpectTurns(const std::shared_ptr<BusyJob>& seldom, const std::shared_ptr<BusyJob>& often,
                   int ratio) {
    const auto count = [&] {
      std::pair<int, int> turns;
      EXPECT_OK(scheduler_->Call([&](Renderer&) {
        turns = {seldom->turns, often->turns};
        return absl::OkStatus();
      }));
      return turns;
    };
    const auto [seldom_before, often_before] = count();
    for (int few = 0; few < 200 && !HasFailure();) {
      const auto [seldom_now, often_now] = count();
      few = seldom_now - seldom_before;
      EXPECT_NEAR(often_now - often_before, ratio * few, ratio + 1);
    }
  }

  std::atomic<int> fatal_errors_ = 0;
  const std::unique_ptr<Scheduler> scheduler_ = StartScheduler(
      [this](const absl::Status&) { ++fatal_errors_; }, [] { return fake_now.load(); });
};

TEST_F(SchedulerTest, JobsOfOneKindGetEqualTime) {
  ExpectTurns(AddBusy(Job::Kind::kLive, 0.02), AddBusy(Job::Kind::kLive, 0.001), 20);
}

TEST_F(SchedulerTest, TimeOnTheDeviceCountsToo) {
  ExpectTurns(AddBusy(Job::Kind::kLive, 0.02, true), AddBusy(Job::Kind::kLive, 0.001, true), 20);
}

TEST_F(SchedulerTest, BatchesGetAFifthOfTheTime) {
  ExpectTurns(AddBusy(Job::Kind::kBatch, 0.001), AddBusy(Job::Kind::kLive, 0.001), 4);
}

TEST_F(SchedulerTest, ANewJobIsOwedNothingForTheTimeBeforeItCame) {
  const auto old = AddBusy(Job::Kind::kLive, 0.001);
  ASSERT_TRUE(Eventually([&] { return old->turns > 10000; }));
  ExpectTurns(old, AddBusy(Job::Kind::kLive, 0.001), 1);
}

TEST_F(SchedulerTest, ACancelledJobGetsNoFurtherTurn) {
  const auto job = AddBusy(Job::Kind::kBatch, 0);
  int turns = 0;
  ASSERT_OK(scheduler_->Call([&](Renderer&) {
    job->Cancel();
    turns = job->turns;
    return absl::OkStatus();
  }));
  ASSERT_TRUE(Eventually([&] { return job->released.load(); }));
  EXPECT_EQ(job->turns, turns);
}

TEST_F(SchedulerTest, AnErrorEndsOneJobAndALostDeviceEndsAll) {
  const auto a = AddBusy(Job::Kind::kLive, 0), b = AddBusy(Job::Kind::kLive, 0),
             c = AddBusy(Job::Kind::kBatch, 0);
  a->Fail(absl::InternalError("it broke"));
  EXPECT_THAT(a->ending.Wait(), FailsWith(Code::kInternal, "it broke"));
  EXPECT_FALSE(b->released);
  EXPECT_EQ(fatal_errors_, 0);

  b->Fail(Annotate(DeviceLostError("it broke"), "drawing"));
  const auto lost = FailsWith(Code::kUnavailable, "the device is lost: it broke");
  EXPECT_THAT(b->ending.Wait(), lost);
  EXPECT_THAT(c->ending.Wait(), lost);
  EXPECT_THAT(AddBusy(Job::Kind::kLive, 0)->ending.Wait(), lost);
  EXPECT_THAT(scheduler_->Call([](Renderer&) { return absl::OkStatus(); }), lost);
  EXPECT_EQ(fatal_errors_, 1);
}

}  // namespace
}  // namespace splatd
