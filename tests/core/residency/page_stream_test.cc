#include "core/residency/page_stream.h"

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
TEST(PageStreamTest, NeverLoadsAPageAgainOnceItIsTaken) {
  const TempDir dir;
  ASSERT_OK_AND_ASSIGN(const auto file,
                       BuildCloud(RollingGround({.splats = 60000}), dir / "a.gsh"));
  const auto root = std::make_shared<std::vector<std::byte>>(*file->ReadPage(file->info().root));
  PageCache cache(64 * kMiB, 1, [] {});
  std::mt19937 random(1);
  std::uniform_real_distribution<double> place(-0.8, 0.8);
  for (int i = 0; i < 20; ++i) {
    Residency residency({kMiB, 1024, kMiB, kMiB}, cache, [](const auto&) {}, [] { return true; });
    ASSERT_OK(residency.LoadPage(residency.AddScene(0, {file, file->info().format, root}).root));
    const Vec3d eye = {place(random), -0.5, place(random)};
    const View view = ViewFrom(eye, {eye.x, 0, eye.z + 0.2});
    PageStream stream(residency, 0, ViewpointOf(view, {0, 0, 160, 96}), 0);

    const PageTable& table = residency.table();
    std::set<uint32_t> taken, gone;
    for (auto state = PageStream::State::kWorking; state != PageStream::State::kDone;) {
      for (const uint32_t slot : stream.TakeResident(1024)) taken.insert(table[slot].page);
      ASSERT_OK_AND_ASSIGN(state, stream.Advance([] { return Feedback(); }));
      // All that is not pinned goes.
      for (uint32_t slot = table.size(); slot-- > 0;) {
        const uint32_t page = table[slot].page;
        ASSERT_FALSE(table[slot].resident && gone.contains(page)) << "view " << i;
        if (residency.Evict(slot) && taken.contains(page)) gone.insert(page);
      }
      residency.TakePlan();
      while (cache.reads_finished() < cache.reads_started()) std::this_thread::yield();
    }
    EXPECT_GT(gone.size(), 10);
  }
}

}  // namespace
}  // namespace splatd
