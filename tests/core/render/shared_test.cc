// Exact pictures that go straight to shared memory.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "core/render/carver.h"
#include "tests/core/render/fixture.h"
#include "tests/support/sensors.h"

namespace splatd {
namespace {

// With three lanes for a batch to run on.
constexpr Budgets kSharing = {.device_bytes = 256 * kMiB,
                              .splats_per_frame = 200000,
                              .live_pixels = 1 << 18,
                              .live_lanes = 3,
                              .shared_device_bytes = 4 * kMiB,
                              .shared_host_bytes = 8 * kMiB};

class SharedTest : public RendererTest {
 protected:
  // Of odd sizes, whole and cropped, with samples and through lenses, and with an object in each.
  static std::vector<ExactView> Views() {
    std::vector<ExactView> views;
    for (int i = 0; i < 24; ++i) {
      const int width = 61 + 7 * i, height = 90 - 3 * i;
      View view = ViewFrom({0.1 * i - 1, -1, -1.5}, {0, 0, 0}, width, height);
      if (i % 6 == 4) view.camera = PlacedAt(EveryLens(width, height).at("fisheye"), view.camera);
      view.tau = i % 2;
      view.samples = i % 8 == 5 ? 3 : 1;
      view.objects = {{.id = 100U + i, .placement = {{0, -0.3, 0}, {}, 0.3}, .scene_id = 1}};
      views.push_back({view, i % 3 == 0 ? Rect{5, 3, width - 9, 11} : Rect{0, 0, width, height}});
    }
    return views;
  }

  void ExpectSameAsReadBack(const TestScene& scene, const Budgets& budgets) {
    std::vector<ExactView> views = Views();
    const auto draw = [&] {
      return driver_->Finish(
          *renderer().StartExact(scene_, views, DepthMode::kMedian, true).value());
    };
    ASSERT_OK(Start(scene.file));
    ASSERT_OK_AND_ASSIGN(const std::vector<ExactPicture> expected, draw());
    ASSERT_OK(Start(scene.file, budgets));  // With no page resident, so that views are put off.
    ASSERT_OK_AND_ASSIGN(const auto memory, renderer().Share(MemoryPlace::kHost, 4 * kMiB));
    // Colours and alphas follow each other without a gap, as in a tensor.
    Carver carver(memory->address());
    uint8_t* bytes = carver.Take<uint8_t>(kMiB).data();
    for (ExactView& view : views) {
      const size_t area = view.rect.area();
      view.into = {bytes, bytes + 3 * area, carver.Take<float>(area).data(),
                   carver.Take<float>(area).data(), carver.Take<uint32_t>(area).data()};
      bytes += 4 * area;
    }
    ASSERT_LE(carver.bytes(), memory->bytes());
    ASSERT_OK_AND_ASSIGN(const std::vector<ExactPicture> reports, draw());

    // As a client sees it.
    void* const mapped =
        mmap(nullptr, memory->bytes(), PROT_READ, MAP_SHARED, memory->descriptor(), 0);
    ASSERT_NE(mapped, MAP_FAILED);
    const auto seen = [&]<typename T>(const T* plane) {
      const auto offset = reinterpret_cast<const std::byte*>(plane) - memory->address();
      return reinterpret_cast<const T*>(static_cast<const std::byte*>(mapped) + offset);
    };
    ASSERT_EQ(reports.size(), views.size());
    for (size_t v = 0; v < views.size(); ++v) {
      SCOPED_TRACE(testing::Message() << "view " << v);
      const auto& [view, rect, into] = views[v];
      const Lens<double> lens(view.camera);
      EXPECT_EQ(reports[v].splats_in_view, expected[v].splats_in_view);
      EXPECT_TRUE(reports[v].rgba.empty());
      EXPECT_TRUE(std::equal(expected[v].ids.begin(), expected[v].ids.end(), seen(into->ids)));
      for (int i = 0; i < rect.area(); ++i) {
        const uint8_t* const rgba = &expected[v].rgba[4 * i];
        ASSERT_TRUE(std::equal(rgba, rgba + 3, seen(into->color) + 3 * i)) << i;
        ASSERT_EQ(seen(into->alpha)[i], rgba[3]) << i;
        ASSERT_EQ(seen(lens.by_range() ? into->range : into->depth)[i], expected[v].depth[i]) << i;
        const int x = rect.x + i % rect.width, y = rect.y + i / rect.width;
        const Vec3d point = lens.OwnRay(x + 0.5, y + 0.5).At(expected[v].depth[i]);
        ASSERT_NEAR(seen(into->depth)[i], point.z, 1e-4) << i;
        ASSERT_NEAR(seen(into->range)[i], Length(point), 1e-4) << i;
      }
    }
    EXPECT_EQ(*seen(bytes), 0) << "it wrote past the last picture";
    munmap(mapped, memory->bytes());
  }
};
INSTANTIATE_FOR_BACKENDS(SharedTest);

TEST_P(SharedTest, PicturesAreThoseThatAreReadBack) { ExpectSameAsReadBack(Ground(), kSharing); }

TEST_P(SharedTest, SoAreThoseThatAreCutUpAndStreamed) {
  ExpectSameAsReadBack(Ground(), Least({.splats_per_frame = 30000,
                                        .pairs_per_round = 20000,
                                        .live_pixels = 4096,
                                        .live_lanes = 2,
                                        .shared_host_bytes = 4 * kMiB}));
}

TEST_P(SharedTest, ItStaysWithinItsPartOfTheBudgets) {
  Budgets none = kSharing;
  none.shared_device_bytes = none.shared_host_bytes = 0;
  ASSERT_OK(Start(Cube().file, none));
  const MemoryPlan before = renderer().plan();
  EXPECT_TRUE(absl::IsResourceExhausted(renderer().Share(MemoryPlace::kHost, 1).status()));
  ASSERT_OK(renderer().SetBudgets(kSharing));
  EXPECT_EQ(renderer().plan().arena_bytes, before.arena_bytes - 4 * kMiB);
  EXPECT_EQ(renderer().plan().host_cache_bytes, before.host_cache_bytes - 8 * kMiB);

  ASSERT_OK_AND_ASSIGN(auto first, renderer().Share(MemoryPlace::kHost, 5 * kMiB));
  EXPECT_NE(ftruncate(first->descriptor(), 0), 0) << "a client could make the daemon fault";
  EXPECT_EQ(renderer().stats().shared.host, 5 * kMiB);
  EXPECT_TRUE(absl::IsResourceExhausted(renderer().Share(MemoryPlace::kHost, 4 * kMiB).status()));
  EXPECT_TRUE(absl::IsFailedPrecondition(renderer().SetBudgets(none)));
  first.reset();
  EXPECT_OK(renderer().Share(MemoryPlace::kHost, 8 * kMiB));

  const auto on_device = renderer().Share(MemoryPlace::kDevice, 1);
  if (GetParam() == "cpu") {
    EXPECT_TRUE(absl::IsFailedPrecondition(on_device.status()));
  } else {
    ASSERT_OK(on_device);
    EXPECT_EQ((*on_device)->gpu_uuid().size(), 16);
    EXPECT_EQ(renderer().stats().shared.device, 2 * kMiB);
  }
}

}  // namespace
}  // namespace splatd
