// The select and project passes, on a real hierarchy.

#include <cmath>
#include <numeric>
#include <vector>

#include "core/render/draw_setup.h"
#include "tests/cuda/twin_passes.h"
#include "tests/support/flat_scene.h"
#include "tests/support/sensors.h"

namespace splatd {
namespace {

// The GPU fuses multiplies and approximates roots and logarithms.
bool Alike(const Projected& p, const Projected& q) {
  const Footprint &f = p.footprint, &g = q.footprint;
  const auto near = [](float a, float b, float by) { return std::abs(a - b) <= by; };
  const float shape = 0.01f * (g.a + g.c);
  return near(f.x, g.x, 0.01f) && near(f.y, g.y, 0.01f) && near(f.a, g.a, shape) &&
         near(f.b, g.b, shape) && near(f.c, g.c, shape) && near(f.depth, g.depth, 1e-5f) &&
         MaxComponent(Abs(f.color() - g.color())) < 0.003f &&
         near(f.log2_opacity(), g.log2_opacity(), 0.02f) && p.bins == q.bins &&
         p.depth_key == DepthKey(f.depth);
}

// How many splats of either list lack a like one in the same place in the other.
size_t Unmatched(std::span<const Projected> a, std::span<const Projected> b) {
  size_t unmatched = 0;
  while (!a.empty() && !b.empty()) {
    const bool alike = Alike(a[0], b[0]);
    const bool extra_in_a = !alike && a.size() > 1 && Alike(a[1], b[0]);
    const bool extra_in_b = !alike && !extra_in_a && b.size() > 1 && Alike(a[0], b[1]);
    unmatched += alike ? 0 : 1;
    a = a.subspan(extra_in_b ? 0 : 1);
    b = b.subspan(extra_in_a ? 0 : 1);
  }
  return unmatched + a.size() + b.size();
}

std::vector<Projected> SplatsAt(std::span<const uint32_t> places, const auto& footprints,
                                const auto& keys, const auto& boxes) {
  std::vector<Projected> splats;
  splats.reserve(places.size());
  for (const uint32_t i : places) splats.push_back({footprints[i], boxes[i], keys[i]});
  return splats;
}

std::vector<uint32_t> KeysIn(const cuda::LaneMemory& lane, const ListTotals& totals) {
  std::vector<uint32_t> keys(totals.splats);
  std::ranges::transform(CopyFromDevice(lane.ranks, totals.splats), keys.begin(), cuda::KeyOf);
  return keys;
}

class ProjectPass : public TwinPasses {
 protected:
  void Load(int sh_degree, Precision precision) {
    const SplatCloud cloud = RollingGround({.splats = 8000, .sh_degree = sh_degree});
    // The last scene may have had more pages.
    for (SlotWrite& write : scene_.writes) write.value = {};
    Apply({}, scene_.writes);
    ASSERT_OK_AND_ASSIGN(
        scene_, FlatScene::Build(cloud, precision, {precision, static_cast<uint8_t>(sh_degree)}));
    Apply(scene_.transfer, scene_.writes);
  }

  // Projects a live view on both sides, and returns the GPU's totals.
  ListTotals ProjectLive(const View& view) {
    const DrawParams draw = scene_.Draw(view);
    Task task = TaskOf(draw);
    task.listing = Listing::kSelect;
    cpu::Project(cpu_table_, task, cpu::Select(cpu_table_, task), cpu_lane_);
    const auto passes = [&] {
      Select(queue_, gpu_.table, gpu_.memory);
      Project(queue_, gpu_.table, gpu_.memory, task.plain());
    };
    return Run(task, passes).totals;
  }

  void ExpectSameList(const cuda::LaneMemory& lane, const ListTotals& totals,
                      bool set_aside = false) {
    const ListTotals& expected = cpu_lane_.totals;
    const size_t borderline = 2 + expected.splats / 500;
    ASSERT_GT(expected.splats, 100);
    ASSERT_EQ(totals.pages, expected.pages);
    ASSERT_NEAR(totals.splats, expected.splats, borderline);
    EXPECT_NEAR(*lane.mailbox.splats_in_view, cpu_lane_.splats_in_view[0], borderline);

    // The low halves of the ranks are in page order, and lead back to the splats.
    const std::vector<cuda::Rank> ranks = CopyFromDevice(lane.ranks, totals.splats);
    const auto order_of = [&](uint32_t at) { return static_cast<uint32_t>(ranks[at]); };
    std::vector<uint32_t> places(totals.splats);
    std::iota(places.begin(), places.end(), 0);
    std::ranges::sort(places, {}, order_of);
    if (set_aside) {
      EXPECT_TRUE(SameElements(CopyFromDevice(lane.places, totals.splats), places));
    } else {
      const std::vector firsts = CopyFromDevice(lane.run_firsts, totals.pages * cuda::kRunsPerPage);
      for (const uint32_t at : places) {
        ASSERT_EQ(firsts.at(order_of(at) / cuda::kMaxRun) + order_of(at) % cuda::kMaxRun, at);
      }
    }
    const std::vector<Projected> splats =
        SplatsAt(places, CopyFromDevice(lane.footprints, totals.splats), KeysIn(lane, totals),
                 CopyFromDevice(lane.boxes, totals.splats));
    EXPECT_EQ(splats.size(), totals.splats);
    EXPECT_LE(Unmatched(splats, SplatsAt(cpu_lane_.order.first(expected.splats),
                                         cpu_lane_.footprints, cpu_lane_.keys, cpu_lane_.boxes)),
              borderline);
  }

  FlatScene scene_;
  View view_ = ViewFrom({0.3, -0.5, -1.1}, {0, 0, 0}, 256, 160);
};

TEST_F(ProjectPass, MatchesTheCpuThroughEveryLens) {
  ASSERT_NO_FATAL_FAILURE(Load(0, Precision::kHalf));
  for (const auto& [name, lens] : EveryLens(256, 160)) {
    SCOPED_TRACE(name);
    View view = view_;
    view.camera = PlacedAt(lens, view_.camera);
    ExpectSameList(gpu_.memory, ProjectLive(view));
    view.camera = Rolling(view.camera, {0.02, 0, 0.01}, 0.03);
    ExpectSameList(gpu_.memory, ProjectLive(view));
  }
}

TEST_F(ProjectPass, MatchesTheCpuInEveryFormat) {
  for (const auto& [degree, precision] : {std::pair{0, Precision::kHalf},
                                          {3, Precision::kHalf},
                                          {2, Precision::kFull},
                                          {0, Precision::kCompact},
                                          {3, Precision::kCompact}}) {
    SCOPED_TRACE(testing::Message() << "SH degree " << degree);
    ASSERT_NO_FATAL_FAILURE(Load(degree, precision));
    ExpectSameList(gpu_.memory, ProjectLive(view_));
  }
}

TEST_F(ProjectPass, CutsAndMorphsAsTheCpuDoes) {
  ASSERT_NO_FATAL_FAILURE(Load(1, Precision::kHalf));
  const uint64_t leaves = ProjectLive(view_).splats;
  view_.tau = 3;
  for (const auto& [morph, display] :
       {std::pair{false, Display::kDetail}, {true, Display::kColor}, {true, Display::kDepth}}) {
    view_.morph = morph;
    view_.display = display;
    const ListTotals totals = ProjectLive(view_);
    EXPECT_LT(totals.splats, leaves);
    ExpectSameList(gpu_.memory, totals);
  }
}

TEST_F(ProjectPass, DrawsTheParentsOfPagesThatAreNotResident) {
  ASSERT_NO_FATAL_FAILURE(Load(0, Precision::kHalf));
  const ListTotals whole = ProjectLive(view_);
  std::vector<SlotWrite> evictions;
  for (SlotWrite write : scene_.writes) {
    if (!write.value.is(Slot::kEvictable) || write.slot % 2 == 0) continue;
    write.value.flags = Slot::kKnown;
    evictions.push_back(write);
  }
  Apply({}, evictions);
  const ListTotals totals = ProjectLive(view_);
  EXPECT_LT(totals.pages, whole.pages);
  ExpectSameList(gpu_.memory, totals);
}

TEST_F(ProjectPass, GathersAnExactSlabOverSeveralCalls) {
  ASSERT_NO_FATAL_FAILURE(Load(0, Precision::kHalf));
  DrawParams draw = scene_.Draw(view_);
  draw.exact = true;
  draw.counted = {70, 40, 100, 100};
  Narrow(draw, view_, {64, 32, 150, 128},
         {BlendOrder(DepthKey(0.7f), 0), BlendOrder(DepthKey(1.1f), 0)});
  const std::vector<Item> items = scene_.Items();
  const cuda::LaneMemory& lane = gpu_.memory;
  ListTotals totals;
  for (const auto some : {std::span(items).first(3), std::span(items).subspan(3)}) {
    Task task = TaskOf(draw);
    task.epoch = 4;
    task.listing = some.data() == items.data() ? Listing::kGiven : Listing::kAppend;
    task.items = some;
    cpu::Project(cpu_table_, task, some, cpu_lane_);
    totals = Run(task, [&] {
               ListGiven(queue_, gpu_.table, lane);
               Project(queue_, gpu_.table, lane);
               SetAside(queue_, lane);
             }).totals;
  }
  ExpectSameList(lane, totals, /*set_aside=*/true);
  const std::vector<uint32_t> keys = KeysIn(lane, totals);
  ASSERT_FALSE(keys.empty());
  EXPECT_EQ(totals.span.first >> 32, std::ranges::min(keys));
  EXPECT_EQ(totals.span.last >> 32, std::ranges::max(keys));
  EXPECT_THAT(CopyFromDevice(gpu_.table.heat, items.size()), testing::Each(Heat{.epoch = 4}));
}

TEST_F(ProjectPass, CountsOnPastTheEndOfTheLane) {
  MemoryPlan plan = kSmallPlan;
  plan.live.splats = 2048;
  Reserve(plan);
  ASSERT_NO_FATAL_FAILURE(Load(0, Precision::kHalf));
  const ListTotals totals = ProjectLive(view_);
  EXPECT_FALSE(totals.Fits(plan.live));
  EXPECT_NEAR(totals.splats, cpu_lane_.totals.splats, 10);
  // The array after the boxes is as Scratch cleared it.
  EXPECT_EQ(CopyFromDevice(gpu_.memory.surfaces, 1)[0].bits, 0);
}

}  // namespace
}  // namespace splatd
