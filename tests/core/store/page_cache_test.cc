#include "core/store/page_cache.h"

#include <atomic>

#include "core/byte_size.h"
#include "tests/core/store/small_scene.h"
#include "tests/support/status.h"

namespace splatd {
namespace {

class PageCacheTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK_AND_ASSIGN(file_, OpenBytes(SmallSceneBytes(), [this] {
                           stalled_.wait(true);
                           return faults_-- > 0 ? absl::UnavailableError("the disk hiccups")
                                                : absl::OkStatus();
                         }));
    ASSERT_OK_AND_ASSIGN(const std::vector<std::byte> root, file_->ReadPage(file_->info().root));
    pages_ = ChildPages(root);
  }
  void TearDown() override { Resume(); }

  void Resume() {
    stalled_ = false;
    stalled_.notify_all();
  }
  void AwaitReads() {
    for (uint32_t seen = 0; (seen = reads_) < cache_.reads_started();) reads_.wait(seen);
  }
  bool Prefetch(uint32_t page, uint32_t scene = 0) {
    return cache_.Prefetch(scene, page, file_, pages_[page]);
  }
  absl::StatusOr<PageBytes> Load(uint32_t page, uint32_t scene = 0) {
    Prefetch(page, scene);
    AwaitReads();
    return cache_.Fetch(scene, page, file_, pages_[page]);
  }
  // What the cache counts for one page. It leaves the cache empty.
  uint64_t Charge() {
    EXPECT_OK(Load(0));
    const uint64_t charge = cache_.stats().used;
    cache_.Forget(0);
    return charge;
  }

  std::atomic<bool> stalled_ = false;
  std::atomic<int> faults_ = 0;  // This many of the next reads fail.
  std::atomic<uint32_t> reads_ = 0;
  std::shared_ptr<const SceneFile> file_;
  std::vector<PageRef> pages_;
  PageCache cache_{kMiB, 2, [this] {
                     ++reads_;
                     reads_.notify_all();
                   }};
};

TEST_F(PageCacheTest, NeverWaitsForTheDiskAndReadsAPageOnce) {
  stalled_ = true;
  for (int i = 0; i < 3; ++i) {
    ASSERT_OK_AND_ASSIGN(const PageBytes early, cache_.Fetch(0, 1, file_, pages_[1]));
    EXPECT_EQ(early, nullptr);
  }
  Resume();
  ASSERT_OK_AND_ASSIGN(const PageBytes first, Load(1));
  ASSERT_OK_AND_ASSIGN(const PageBytes second, Load(1));
  ASSERT_NE(first, nullptr);
  EXPECT_EQ(second, first);
  EXPECT_EQ(*first, *file_->ReadPage(pages_[1]));
  EXPECT_EQ(cache_.stats().pages_read, 1);
  EXPECT_EQ(cache_.stats().bytes_read, first->size());
  EXPECT_EQ(cache_.stats().hits, 1);
}

TEST_F(PageCacheTest, EvictsTheLeastRecentlyUsed) {
  const uint64_t capacity = 3 * Charge();
  cache_.SetCapacity(capacity);
  for (const uint32_t page : {0, 1, 2, 0, 3}) {
    ASSERT_OK(Load(page));
    EXPECT_LE(cache_.stats().used, capacity);
  }
  for (const uint32_t page : {0, 2, 3}) EXPECT_TRUE(Prefetch(page)) << page;
  EXPECT_FALSE(Prefetch(1));
}

TEST_F(PageCacheTest, ShrinksAtOnceAndLeavesPagesInUseWhole) {
  const uint64_t charge = Charge();
  ASSERT_OK_AND_ASSIGN(const PageBytes held, Load(0));
  ASSERT_OK(Load(1));
  cache_.SetCapacity(charge);
  EXPECT_EQ(cache_.stats().used, charge);
  EXPECT_TRUE(Prefetch(1));
  EXPECT_OK(CheckPage(*held, pages_[0], file_->info().format));
}

TEST_F(PageCacheTest, ReadsTakeAQuarterOfItAtMost) {
  cache_.SetCapacity(8 * Charge());
  const uint64_t before = cache_.reads_started();
  stalled_ = true;
  for (uint32_t page = 0; page < pages_.size(); ++page) EXPECT_FALSE(Prefetch(page));
  EXPECT_EQ(cache_.reads_started() - before, 2);
  EXPECT_EQ(cache_.reads_finished(), before);

  Resume();
  AwaitReads();
  ASSERT_OK_AND_ASSIGN(const PageBytes put_off, Load(5));
  EXPECT_NE(put_off, nullptr);
}

TEST_F(PageCacheTest, ForgetsOneSceneOnly) {
  ASSERT_OK(Load(0, /*scene=*/1));
  ASSERT_OK(Load(0, /*scene=*/2));
  const uint64_t used = cache_.stats().used;
  cache_.Forget(1);
  EXPECT_EQ(cache_.stats().used, used / 2);
  EXPECT_TRUE(Prefetch(0, /*scene=*/2));
  EXPECT_FALSE(Prefetch(0, /*scene=*/1));
}

TEST_F(PageCacheTest, RetriesAFailedRead) {
  faults_ = PageCache::kAttempts - 1;
  ASSERT_OK_AND_ASSIGN(const PageBytes page, Load(0));
  EXPECT_NE(page, nullptr);
  EXPECT_EQ(cache_.stats().retries, PageCache::kAttempts - 1);
  EXPECT_EQ(cache_.stats().failures, 0);
}

TEST_F(PageCacheTest, ReportsALastingFailureOnceAndThenReadsAgain) {
  faults_ = PageCache::kAttempts;
  EXPECT_THAT(Load(0), FailsWith(absl::StatusCode::kUnavailable,
                                 "memory.gsh: page at byte 512: the disk hiccups"));
  EXPECT_EQ(cache_.stats().failures, 1);
  EXPECT_EQ(cache_.stats().used, 0);
  ASSERT_OK_AND_ASSIGN(const PageBytes page, Load(0));
  EXPECT_NE(page, nullptr);
}

}  // namespace
}  // namespace splatd
