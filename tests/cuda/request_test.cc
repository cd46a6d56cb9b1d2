// The request and select passes, on random tables. Residency must not depend on the back end, so
// the results must be equal.

#include <cmath>
#include <vector>

#include "core/render/draw_setup.h"
#include "tests/cuda/twin_passes.h"
#include "tests/support/scenes.h"

namespace splatd {
namespace {

class RequestPass : public TwinPasses {
 protected:
  static constexpr uint32_t kScene = 3, kUnits = 1 << 20, kEpoch = 1000;
  // Page numbers are scattered over more windows than the select pass has blocks for.
  static constexpr uint32_t kPages = 700001, kPageStep = 104729;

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
                             .page = i * kPageStep % kPages,
                             .unit = Below(kUnits),
                             .flags = kFlags[Below(std::size(kFlags))]};
      cpu_table_.heat[i] = {kEpoch - Below(Min(heats, 4U)), static_cast<uint16_t>(Below(heats))};
    }
    CopyToDevice(cpu_table_.slots, gpu_.table.slots);
    CopyToDevice(cpu_table_.heat, gpu_.table.heat);
  }

  // Returns the CPU's.
  Feedback ExpectSameFeedback(const RequestParams& request,
                              std::span<const DrawParams> objects = {}) {
    const cuda::LaneMemory& lane = gpu_.memory;
    const uint32_t slots = cpu_table_.slots.size();
    Task task = TaskOf(draw_);
    task.epoch = epoch_;
    task.request = request;
    task.objects = objects;
    Run(task, [&] { Request(queue_, gpu_.table, lane, !objects.empty()); });
    const Feedback actual = FeedbackIn(lane.mailbox);
    Feedback expected = cpu::Request(cpu_table_, task, cpu_lane_.opaque_depths.data());
    for (int list = 0; list < kShortlists; ++list) {
      EXPECT_TRUE(SameElements(actual.lists[list], expected.lists[list])) << "list " << list;
    }
    EXPECT_EQ(actual.missing, expected.missing);
    EXPECT_EQ(actual.failed, expected.failed);
    EXPECT_EQ(actual.worst_error, expected.worst_error);
    EXPECT_TRUE(SameElements(CopyFromDevice(gpu_.table.heat, slots), cpu_table_.heat));
    return expected;
  }

  const View view_ = {.camera = ViewFrom({0.1, -0.2, -2}, {0, 0, 0}, 256, 256).camera, .tau = 2};
  const DrawParams draw_ = DrawParamsOf(view_, {kScene, {.bulk = {{0, 0, 0}, {1, 1, 1}}}, {}});
  const RequestParams bare_ = {.arena_units = kUnits};
  uint32_t epoch_ = kEpoch;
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
  CopyToDevice(cpu_lane_.opaque_depths, gpu_.memory.opaque_depths);
  RequestParams request = bare_;
  request.has_view = true;
  request.tau = view_.tau;
  request.wide = ViewpointOf(view_, {-16, -16, 288, 288});
  request.ahead = ViewpointOf(ViewFrom({0.6, -0.2, -1.5}), {0, 0, 160, 96});
  const Feedback plain = ExpectSameFeedback(request);
  EXPECT_EQ(plain[Shortlist::kWanted].size(), ShortlistLength(Shortlist::kWanted));

  ++epoch_;
  request.occlusion = request.prefetch = true;
  const Feedback hiding = ExpectSameFeedback(request);
  EXPECT_LT(hiding.missing, plain.missing);

  const SceneInfo info;
  std::vector<DrawParams> objects(20, draw_);
  for (DrawParams& object : objects) {
    const Placement placement = {{Between(-1, 1), Between(-1, 1), 0}, {}, Between(0.5, 2)};
    Place(object, {kScene + Below(2), info, {}}, placement, CarryIn(draw_.viewpoint, placement));
  }
  EXPECT_GT(ExpectSameFeedback(request, objects).missing, hiding.missing);
  ExpectSameFeedback(request, std::span(objects).first(1));  // Nothing is left of the others.
}

TEST_F(RequestPass, SelectListsTheSameItemsInTheSameOrder) {
  FillTable(9001, 1);
  std::vector<DrawParams> draws = {draw_, draw_};
  draws[1].scene = kScene + 1;
  draws[0].end_page = draws[1].first_page = kPages;
  draws[1].end_page = 2 * kPages;
  const cuda::LaneMemory& lane = gpu_.memory;
  const ListTotals totals = Run({.draws = draws, .listing = Listing::kSelect}, [&] {
                              Select(queue_, gpu_.table, lane);
                            }).totals;
  const std::vector<Item> expected = cpu::Select(cpu_table_, {.draws = draws});
  ASSERT_GT(expected.size(), 100);
  ASSERT_EQ(expected.back().draw, 1);
  ASSERT_EQ(totals.pages, expected.size());
  for (size_t i = 0; const cuda::ListedPage& page : CopyFromDevice(lane.pages, totals.pages)) {
    const auto [draw, slot, echo, placed] = expected[i++];
    ASSERT_EQ(page.draw, draw);
    ASSERT_EQ(page.unit, cpu_table_.slots[slot].unit);
    ASSERT_EQ(page.number, draws[draw].NumberOf(cpu_table_.slots[slot].page, echo));
  }
}

}  // namespace
}  // namespace splatd
