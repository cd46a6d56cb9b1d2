// Reading a page in place.

#pragma once

#include <cstddef>
#include <cstdint>

#include "core/math/packing.h"
#include "core/math/page_layout.h"

namespace splatd {

// What the file's and the arena's forms of a page have in common.
class PageView {
 public:
  SPLATD_HD const PageHeader& header() const { return *At<PageHeader>(0); }
  SPLATD_HD PageShape shape() const { return shape_; }
  SPLATD_HD PageFormat format() const { return format_; }
  SPLATD_HD const PageLayout& layout() const { return layout_; }

  // From the parent page's origin.
  SPLATD_HD Vec3f EntryPosition(uint32_t row) const { return At<Vec3f>(layout_.entries)[row]; }
  // Of an entry or an inner node.
  SPLATD_HD NodeBound Bound(uint32_t row) const { return At<NodeBound>(layout_.bounds)[row]; }
  // Of a node.
  SPLATD_HD uint16_t Link(uint32_t row) const {
    return At<uint16_t>(layout_.links)[row - shape_.entries];
  }
  // Of an inner node.
  SPLATD_HD uint8_t ChildPage(uint32_t row) const {
    return At<uint8_t>(layout_.child_pages)[row - shape_.entries];
  }

  template <typename T>
  SPLATD_HD const T* At(uint32_t offset) const {
    return reinterpret_cast<const T*>(bytes_ + offset);
  }

 protected:
  SPLATD_HD PageView(const std::byte* bytes, PageFormat format)
      : bytes_(bytes), format_(format), shape_(header().shape) {}

  const std::byte* bytes_;
  PageFormat format_;
  PageShape shape_;
  PageLayout layout_ = {};
};

class StoredPage : public PageView {
 public:
  SPLATD_HD StoredPage(const std::byte* bytes, PageFormat format) : PageView(bytes, format) {
    layout_ = StoredLayout(shape_, format);
  }

  SPLATD_HD const PageRef& Child(uint32_t i) const { return At<PageRef>(layout_.children)[i]; }
  // These three take a node's row.
  SPLATD_HD const Word* RowWords(uint32_t row) const {
    return At<Word>(layout_.rows + (row - shape_.entries) * RowBytes(format_.precision));
  }
  SPLATD_HD Row RowAt(uint32_t row) const { return UnpackRow(RowWords(row), 1, format_.precision); }
  SPLATD_HD float Sh(uint32_t row, int value) const {
    const uint32_t i = (row - shape_.entries) * ShValues(format_.sh_degree) + value;
    return format_.precision == Precision::kHalf ? HalfToFloat(At<uint16_t>(layout_.sh)[i])
                                                 : At<float>(layout_.sh)[i];
  }
};

class ArenaPage : public PageView {
 public:
  SPLATD_HD ArenaPage(const std::byte* bytes, PageFormat format) : PageView(bytes, format) {
    layout_ = ArenaLayout(shape_, format);
  }

  SPLATD_HD uint32_t ChildSlot(uint32_t i) const { return At<uint32_t>(layout_.children)[i]; }
  SPLATD_HD Vec3f Position(uint32_t row) const {
    return row < shape_.entries ? EntryPosition(row) : UnpackPosition(*RowWord(row, 0));
  }
  // These three take a node's row.
  SPLATD_HD const Word* RowWord(uint32_t row, uint32_t word) const {
    return At<Word>(layout_.rows) + (word * shape_.nodes() + row - shape_.entries);
  }
  SPLATD_HD Row RowAt(uint32_t row) const {
    return UnpackRow(RowWord(row, 0), shape_.nodes(), format_.precision);
  }
  SPLATD_HD const Word& ShWord(uint32_t row, uint32_t word) const {
    return At<Word>(layout_.sh)[word * shape_.nodes() + row - shape_.entries];
  }
};

}  // namespace splatd
