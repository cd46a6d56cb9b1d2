#include "core/store/page.h"

#include <algorithm>

#include "tests/core/store/small_scene.h"
#include "tests/support/status.h"

namespace splatd {
namespace {

TEST(PageTest, RoundTripsInEveryFormat) {
  for (const Precision precision : {Precision::kHalf, Precision::kFull}) {
    for (uint8_t degree = 0; degree <= kMaxShDegree; ++degree) {
      const PageFormat format = {precision, degree};
      Page page = SamplePage(degree);
      const EncodedPage encoded = EncodePage(page, format);
      ASSERT_OK(CheckPage(encoded.bytes, encoded.ref, format));
      EXPECT_EQ(encoded.bytes.size() % 16, 0);
      // Of an entry, only the position, error and radius are stored.
      page.rows[0].gaussian = {};
      std::fill_n(page.sh.begin(), ShValues(degree), 0);
      EXPECT_THAT(DecodePage(encoded.bytes, format),
                  testing::FieldsAre(page.origin, page.parent_origin, page.entries, page.inner,
                                     page.rows, page.sh, page.children));
    }
  }
}

TEST(PageTest, ItsReferenceCoversItsEntriesAndAllBeneathIt) {
  Page page = SamplePage(0);
  const PageRef ref = EncodePage(page, {}).ref;
  EXPECT_EQ(ref.shape, (PageShape{1, 2, 2, 1}));
  EXPECT_EQ(ref.pages, 2);
  EXPECT_EQ(ref.bounds.centers, (Boxf{{-4, 0, -2}, {1, 2, 0}}));
  EXPECT_THAT(ref.bounds.max_scale, testing::AllOf(testing::Ge(M_E), testing::Lt(1.01 * M_E)));
  EXPECT_EQ(ref.bounds.max_error, 4);
  EXPECT_EQ(ref.bounds.max_radius, 8);

  ++page.children[0].checksum;
  EXPECT_NE(EncodePage(page, {}).ref.checksum, ref.checksum);
}

// A file may have been made by anyone, so a right checksum proves nothing of its indices.
TEST(PageTest, RefusesWhatWouldLeadOutsideItThoughItsChecksumIsRight) {
  const std::pair<const char*, void (*)(Page&)> faults[] = {
      {"row 3 has a parent outside", [](Page& p) { p.rows[3].parent = 3; }},
      {"row 2 names a child page", [](Page& p) { p.rows[2].child_page = 1; }},
      {"impossible size", [](Page& p) { p.rows.resize(p.entries + kMaxPageNodes + 1); }},
      {"impossible size", [](Page& p) { p.rows.resize((p.entries = kMaxPageEntries + 1) + 2); }},
      {"impossible size", [](Page& p) { p.children.resize(kMaxPageChildren + 1, p.children[0]); }},
      {"impossible size", [](Page& p) { p.children[0].shape = {}; }},
      {"impossible size", [](Page& p) { p.children[0].pages = UINT32_MAX; }},
      {"impossible bounds", [](Page& p) { p.children[0].bounds.max_error = NAN; }},
      {"impossible bounds", [](Page& p) { p.origin.y = kInfinity; }}};
  for (const auto& [message, spoil] : faults) {
    Page page = SamplePage(0);
    spoil(page);
    const EncodedPage encoded = EncodePage(page, {});
    EXPECT_THAT(CheckPage(encoded.bytes, encoded.ref, {}),
                FailsWith(absl::StatusCode::kDataLoss, message));
  }
}

TEST(PageTest, RefusesAReferenceThatDescribesAnotherPage) {
  const std::pair<const char*, void (*)(PageRef&)> faults[] = {
      {"wrong checksum", [](PageRef& ref) { ++ref.checksum; }},
      {"wrong checksum", [](PageRef& ref) { ++ref.shape.leaves; }},
      {"not the page that its parent names", [](PageRef& ref) { ref.shape = {1, 1, 3, 1}; }},
      {"count of pages", [](PageRef& ref) { ++ref.pages; }}};
  for (const auto& [message, spoil] : faults) {
    EncodedPage encoded = EncodePage(SamplePage(0), {});
    spoil(encoded.ref);
    EXPECT_THAT(CheckPage(encoded.bytes, encoded.ref, {}),
                FailsWith(absl::StatusCode::kDataLoss, message));
  }
}

}  // namespace
}  // namespace splatd
