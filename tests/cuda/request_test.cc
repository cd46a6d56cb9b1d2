// The request and select passes, on random tables. Residency must not depend on the back end, so
// the results must be equal.

#include <cmath>
#include <vector>

#include "core/render/draw_setup.h"
#include "cuda/results.h"
#include "tests/cuda/twin_passes.h"
#include "tests/support/scenes.h"

namespace splatd {
namespace {

class RequestPass : public TwinPasses {
 protected:
  static constexpr uint32_t kScene = 3, kUnits = 1 << 20, kEpoch = 1000;

  // Heat takes one of `heats` values, so that few make many ties.
  void FillTable(uint32_t slots, uint32_t heats) {
    MemoryPlan plan = kSmallPlan;
    plan.slots = plan.live.pages = slots;
    Reserve(plan);
    constexpr uint32_t kResident = Slot::kKnown | Slot::kResident;
    constexpr uint32_t kFlags[] = {0,
                                   Slot::kKnown,
                                   Slot::kKnown,
                                   Slot::kKnown | Slot::kFailed,
                                   kResident,
                                   kResident | Slot::kEvictable};
    for (uint32_t i = 0; i < slots; ++i) {
      const float size = Between(0, 0.1f);
      cpu_table_.slots[i] = {.bounds = {.origin = {Between(-2, 2), Between(-1, 1), Between(-2, 4)},
                                        .centers = {{-size, -size, -size}, {size, size, size}},
                                        .max_scale = size / 10,
                                        .max_error = std::exp2(Between(-7, -1)),
                                        .max_radius = size / 4},
                             .scene = Below(8) == 0 ? kScene + 1 : kScene,
                             .page = i,
                             .unit = Below(kUnits),
                             .flags = kFlags[Below(std::size(kFlags))]};
      cpu_table_.heat[i] = {kEpoch - Below(Min(heats, 4U)), static_cast<uint16_t>(Below(heats))};
    }
    CopyToDevice(cpu_table_.slots, gpu_.table.slots);
    CopyToDevice(cpu_table_.heat, gpu_.table.heat);
  }

  // Returns the CPU's.
  Feedback ExpectSameFeedback(const RequestParams& request) {
    const cuda::Lane& lane = gpu_.live;
    const uint32_t slots = cpu_table_.slots.size();
    RunJob(lane, {.draw = draw_, .request = request, .slots = slots, .restart = true},
           [&] { Request(queue_, gpu_.table, lane); });
    const Feedback actual = FeedbackIn(lane.mailbox);
    Feedback expected = cpu::Request(cpu_table_, request, draw_, cpu_lane_.opaque_depths.data());
    for (int list = 0; list < kShortlists; ++list) {
      EXPECT_TRUE(SameElements(actual.lists[list], expected.lists[list])) << "list " << list;
    }
    EXPECT_EQ(actual.missing, expected.missing);
    EXPECT_EQ(actual.worst_error, expected.worst_error);
    EXPECT_TRUE(SameElements(CopyFromDevice(gpu_.table.heat, slots), cpu_table_.heat));
    return expected;
  }

  const View view_ = {.camera = ViewFrom({0.1, -0.2, -2}, {0, 0, 0}, 256, 256).camera, .tau = 2};
  const DrawParams draw_ = DrawParamsOf(view_, kScene, {.bulk = {{0, 0, 0}, {1, 1, 1}}}, {});
  const RequestParams bare_ = {.epoch = kEpoch, .arena_units = kUnits};
};

TEST_F(RequestPass, PicksTheSameBestFromShortAndLongTables) {
  FillTable(1, 1);
  ExpectSameFeedback(bare_);
  FillTable(101, kWorthLimit);
  EXPECT_THAT(ExpectSameFeedback(bare_)[Shortlist::kHot].size(),
              testing::AllOf(testing::Gt(0), testing::Lt(ShortlistLength(Shortlist::kHot))));
  FillTable(9001, kWorthLimit);
  EXPECT_EQ(ExpectSameFeedback(bare_)[Shortlist::kVictims].size(),
            ShortlistLength(Shortlist::kVictims));
}

TEST_F(RequestPass, BreaksTiesBySlot) {
  for (const uint32_t heats : {1, 4}) {
    FillTable(9001, heats);
    ExpectSameFeedback(bare_);
  }
}

TEST_F(RequestPass, WantsTheSamePagesForAView) {
  FillTable(9001, kWorthLimit);
  for (float& depth : cpu_lane_.opaque_depths) depth = Below(6) == 0 ? kInfinity : Between(2, 4);
  CopyToDevice(cpu_lane_.opaque_depths, gpu_.live.opaque_depths);
  RequestParams request = bare_;
  request.has_view = true;
  request.tau = view_.tau;
  request.wide = ViewpointOf(view_, {-16, -16, 288, 288});
  request.ahead = ViewpointOf(ViewFrom({0.6, -0.2, -1.5}), {0, 0, 160, 96});
  const Feedback plain = ExpectSameFeedback(request);
  EXPECT_EQ(plain[Shortlist::kWanted].size(), ShortlistLength(Shortlist::kWanted));

  ++request.epoch;
  request.occlusion = request.prefetch = true;
  EXPECT_LT(ExpectSameFeedback(request).missing, plain.missing);
}

TEST_F(RequestPass, SelectListsTheSamePages) {
  FillTable(9001, 1);
  const cuda::Lane& lane = gpu_.live;
  const ListTotals totals = RunJob(lane, {.draw = draw_, .slots = 9001, .restart = true}, [&] {
                              Select(queue_, gpu_.table, lane);
                            }).totals;
  const std::vector<uint32_t> expected = cpu::Select(cpu_table_, draw_);
  ASSERT_GT(expected.size(), 100);
  ASSERT_EQ(totals.pages, expected.size());
  std::vector<uint32_t> pages;
  for (const auto& [unit, number] : CopyFromDevice(lane.pages, totals.pages)) {
    ASSERT_LT(number, cpu_table_.slots.size());
    EXPECT_EQ(unit, cpu_table_.slots[number].unit);
    pages.push_back(number);
  }
  std::ranges::sort(pages);
  EXPECT_TRUE(SameElements(pages, expected));
}

}  // namespace
}  // namespace splatd
