#include "core/residency/page_walk.h"

#include <random>
#include <set>
#include <thread>

#include "core/render/draw_setup.h"
#include "tests/support/files.h"
#include "tests/support/scenes.h"
#include "tests/support/status.h"

namespace splatd {
namespace {

// A stream that asked again for a page that it was done with could, in a full arena, load that page
// and evict it for the next one, for ever.
TEST(PageStreamTest, HandsOutEachPageOnceAndLoadsNoneTwiceWhenAllThatIsNotPinnedGoes) {
  const TempDir dir;
  ASSERT_OK_AND_ASSIGN(const auto file,
                       BuildCloud(RollingGround({.splats = 60000}), dir / "a.gsh"));
  const auto root = std::make_shared<std::vector<std::byte>>(*file->ReadPage(file->info().root));
  PageCache cache(64 * kMiB, 1, [] {});
  std::mt19937 random(1);
  std::uniform_real_distribution<double> place(-0.8, 0.8);
  for (int i = 0; i < 20; ++i) {
    Residency residency(
        {16 * kMiB, 1024, 16 * kMiB, kMiB}, cache, [](const auto&) {}, [] { return true; });
    const auto load = [&](uint32_t slot) {
      while (residency.LoadPage(slot).value() != Residency::Load::kDone) std::this_thread::yield();
      residency.TakeTransfer();
    };
    load(residency.AddScene(0, {file, file->info().format, root}).root);
    const Vec3d eye = {place(random), -0.5, place(random)};
    View view = ViewFrom(eye, {eye.x, 0, eye.z + 0.2});
    view.tau = i % 4 * 0.1f;
    const DrawParams draw = DrawParamsOf(view, {0, file->info(), {}});

    const PageTable& table = residency.table();
    std::vector<uint32_t> taken;
    std::set<uint32_t> loaded;
    PageStream stream(draw);
    for (PageStream::Window window; !window.last;) {
      window = stream.Next(residency, 1 + i % 3, 200 * kKiB);
      for (const uint32_t slot : window.ready) taken.push_back(table[slot].page);
      for (const uint32_t slot : window.missing) {
        ASSERT_TRUE(loaded.insert(table[slot].page).second || table[slot].page > taken.back())
            << "view " << i;
        load(slot);
        window.keep.push_back(slot);
      }
      residency.SetPins(&stream, window.keep);
      for (uint32_t slot = table.size(); slot-- > 0;) residency.Evict(slot);
    }
    EXPECT_GT(residency.stats().pages_evicted, 10);

    const auto list_of = [&](size_t most) {
      PageList pages;
      ListPages(residency, draw, most, pages);
      return pages;
    };
    PageList list;
    while (!(list = list_of(1024)).complete()) {
      for (const uint32_t slot : list.missing) load(slot);
    }
    std::vector<uint32_t> needed;
    needed.reserve(list.resident.size());
    for (const uint32_t slot : list.resident) needed.push_back(table[slot].page);
    EXPECT_EQ(taken, needed);
    EXPECT_TRUE(list_of(needed.size() - 1).cut_short);
  }
}

}  // namespace
}  // namespace splatd
