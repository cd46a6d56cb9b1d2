#include "tests/core/residency/leaf_ranges.h"

#include "core/store/page.h"

namespace splatd {
namespace {

class LeafNumberer {
 public:
  explicit LeafNumberer(const SceneFile& file) : file_(file) {
    Read(file.info().root);
    for (uint32_t row = 0; row < pages_[0].page.rows.size(); ++row) {
      if (pages_[0].page.rows[row].parent == kNoParent) Number(0, row);
    }
  }

  LeafRanges& ranges() { return ranges_; }

 private:
  struct LinkedPage {
    Page page;
    std::vector<uint32_t> child_pages;              // Their numbers.
    std::vector<std::vector<uint32_t>> child_rows;  // Of each row.
  };

  uint32_t Read(const PageRef& ref) {
    const uint32_t number = pages_.size();
    pages_.emplace_back();
    ranges_.emplace_back(ref.shape.rows());
    LinkedPage linked = {DecodePage(file_.ReadPage(ref).value(), file_.info().format)};
    linked.child_rows.resize(ref.shape.rows());
    for (uint32_t row = ref.shape.entries; row < ref.shape.rows(); ++row) {
      const uint32_t parent = linked.page.rows[row].parent;
      if (parent != kNoParent) linked.child_rows[parent].push_back(row);
    }
    for (const PageRef& child : linked.page.children) linked.child_pages.push_back(Read(child));
    pages_[number] = std::move(linked);
    return number;
  }

  void Number(uint32_t page, uint32_t row) {
    const LinkedPage& linked = pages_[page];
    const PageRow& node = linked.page.rows[row];
    ranges_[page][row].first = next_;
    if (row >= linked.page.entries + linked.page.inner) {
      ++next_;
    } else if (row < linked.page.entries || node.child_page == kSamePage) {
      for (const uint32_t child : linked.child_rows[row]) Number(page, child);
    } else {
      const uint32_t below = linked.child_pages[node.child_page];
      for (uint32_t entry = 0; entry < pages_[below].page.entries; ++entry) {
        const PageRow& copy = pages_[below].page.rows[entry];
        if (copy.position == node.position && copy.error == node.error) Number(below, entry);
      }
    }
    ranges_[page][row].past = next_;
  }

  const SceneFile& file_;
  std::vector<LinkedPage> pages_;
  LeafRanges ranges_;
  uint32_t next_ = 0;
};

}  // namespace

LeafRanges FindLeafRanges(const SceneFile& file) { return std::move(LeafNumberer(file).ranges()); }

}  // namespace splatd
