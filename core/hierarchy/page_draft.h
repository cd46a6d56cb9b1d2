// Making one page: its rows are chosen top down, and their bounds are found bottom up.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/hierarchy/families.h"
#include "core/hierarchy/record.h"
#include "core/store/page.h"

namespace splatd {

struct DraftNode {
  PageRow row;
  Vec3d position;  // Exact.
  Branch branch;
};

// What a page starts from: its entries, or for the root page, the root.
struct PageSeed {
  std::vector<DraftNode> nodes;
  std::vector<float> sh;
  Vec3d origin = {0, 0, 0};
  Vec3d parent_origin = {0, 0, 0};
  uint32_t depth = 0;  // Pages above it.
  uint64_t descendants = 0;
};

struct PageDraft {
  Page page;  // Its children are blank, and its errors and radii do not nest yet.
  std::vector<PageSeed> children;
};

// `record` is the root's, with a Branch.
PageSeed RootSeed(const RecordFormat& format, const std::byte* record);

// Opens nodes, largest error first, until the page is full.
absl::StatusOr<PageDraft> DraftPage(const PageSeed& seed, FamilyReader& reader);

// What a page's parent needs of it.
struct FinishedPage {
  PageRef ref;
  std::vector<NodeBound> entries;
};

// Fills in a drafted page's children, and its errors and radii so that they nest as stored.
// Returns those of its entries.
std::vector<NodeBound> NestBounds(Page& page, std::span<const FinishedPage> children);

}  // namespace splatd
