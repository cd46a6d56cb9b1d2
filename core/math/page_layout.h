// Where everything lies in a page, in the scene file and in the arena.

#pragma once

#include <cstdint>

#include "core/math/splat.h"

namespace splatd {

inline constexpr uint32_t kMaxPageNodes = 1024;  // Inner nodes and leaves.
inline constexpr uint32_t kMaxPageEntries = 512;
inline constexpr uint32_t kMaxPageChildren = 32;
inline constexpr uint32_t kMaxPageDepth = 48;  // Pages on the way from the root to any page.

// A node's link is its parent's row.
inline constexpr uint16_t kNoParent = 0x7fff;
inline constexpr uint8_t kSamePage = 0xff;

struct PageFormat {
  Precision precision = Precision::kHalf;
  uint8_t sh_degree = 0;

  bool operator==(const PageFormat&) const = default;
};

struct PageShape {
  uint16_t entries = 0, inner = 0, leaves = 0, children = 0;

  bool operator==(const PageShape&) const = default;
  SPLATD_HD constexpr uint32_t parents() const { return entries + inner; }
  SPLATD_HD constexpr uint32_t nodes() const { return inner + leaves; }
  SPLATD_HD constexpr uint32_t rows() const { return entries + inner + leaves; }
};

// Enough to tell, without reading a page, whether a view draws anything in it or beneath it.
struct PageBounds {
  Vec3d origin = {0, 0, 0};
  Boxf centers;          // From `origin`, around the centres of its rows and all beneath them.
  float max_scale = 0;   // The largest standard deviation of those.
  float max_error = 0;   // Of its entries; infinite for the root page.
  float max_radius = 0;  // Likewise.
  uint32_t unused = 0;

  bool operator==(const PageBounds&) const = default;
};

// How a page is known to its parent, or the root page to the file's header.
struct PageRef {
  PageBounds bounds;
  uint64_t offset = 0;    // In the file; a multiple of 16.
  uint64_t checksum = 0;  // XXH3 of the page's bytes, and so of everything beneath it.
  uint64_t pages = 0;     // This one and all beneath it.
  PageShape shape;

  bool operator==(const PageRef&) const = default;
};
static_assert(sizeof(PageRef) == 96);

struct alignas(16) PageHeader {
  Vec3d origin;
  Vec3d parent_origin;
  PageShape shape;
  uint64_t unused;
};
static_assert(sizeof(PageHeader) == 64);

// Byte offsets of a page's arrays. Each is a multiple of 16.
struct PageLayout {
  uint32_t children;     // For each child page: a PageRef in the file, its slot in the arena.
  uint32_t entries;      // A position for each entry.
  uint32_t bounds;       // A NodeBound for each entry and inner node.
  uint32_t links;        // A uint16_t link for each node.
  uint32_t child_pages;  // A uint8_t for each inner node.
  uint32_t rows;         // Position and Gaussian of each node.
  uint32_t sh;           // Of each node.
  uint32_t bytes;
};

// A row's position and Gaussian, and its SH, in bytes.
SPLATD_HD constexpr uint32_t RowBytes(Precision precision) {
  return precision == Precision::kHalf ? 32 : 64;
}
SPLATD_HD constexpr uint32_t ShBytes(PageFormat format) {
  return ShValues(format.sh_degree) * (format.precision == Precision::kHalf ? 2 : 4);
}

SPLATD_HD constexpr PageLayout LayOutPage(PageShape shape, uint32_t child_bytes, uint32_t row_bytes,
                                          uint32_t sh_bytes) {
  PageLayout layout = {};
  layout.children = sizeof(PageHeader);
  layout.entries = layout.children + RoundUp(shape.children * child_bytes, 16u);
  layout.bounds = layout.entries + RoundUp<uint32_t>(shape.entries * sizeof(Vec3f), 16);
  layout.links = layout.bounds + RoundUp(shape.parents() * 4, 16u);
  layout.child_pages = layout.links + RoundUp(shape.nodes() * 2, 16u);
  layout.rows = layout.child_pages + RoundUp<uint32_t>(shape.inner, 16);
  layout.sh = layout.rows + shape.nodes() * row_bytes;
  layout.bytes = layout.sh + RoundUp(shape.nodes() * sh_bytes, 16u);
  return layout;
}

// In the file, a row's numbers lie together.
SPLATD_HD constexpr PageLayout StoredLayout(PageShape shape, PageFormat format) {
  return LayOutPage(shape, sizeof(PageRef), RowBytes(format.precision), ShBytes(format));
}

// In the arena they are cut into 16-byte words, and word k of every row forms an array of its own,
// so that a warp reads whole cache lines.
SPLATD_HD constexpr PageLayout ArenaLayout(PageShape shape, PageFormat format) {
  return LayOutPage(shape, sizeof(uint32_t), RowBytes(format.precision),
                    RoundUp(ShBytes(format), 16u));
}

}  // namespace splatd
