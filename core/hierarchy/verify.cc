#include "core/hierarchy/verify.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "core/hierarchy/parallel.h"
#include "core/math/packing.h"
#include "core/store/page.h"
#include "core/store/scene_writer.h"

namespace splatd {
namespace {

absl::Status RowFault(uint32_t row, const char* fault) {
  return absl::DataLossError(absl::StrCat("row ", row, " ", fault));
}

// From the page's origin.
Vec3d PlaceOf(const Page& page, uint32_t row) {
  const Vec3d position = page.rows[row].position.As<double>();
  return row < page.entries ? position + (page.parent_origin - page.origin) : position;
}

std::span<const float> ShOf(const Page& page, uint32_t row) {
  const size_t values = page.sh.size() / page.rows.size();
  return std::span(page.sh).subspan(row * values, values);
}

bool Holds(const Boxd& box, Vec3d point, double slack) {
  return MaxComponent(Max(box.min - point, point - box.max)) <= slack;
}

bool Covers(const PageBounds& bounds, const PageRow& row) {
  return std::exp(MaxComponent(row.gaussian.log_scale)) <= bounds.max_scale;
}

absl::Status CheckNumbers(const Page& page) {
  for (uint32_t i = 0; i < page.rows.size(); ++i) {
    const PageRow& row = page.rows[i];
    const auto& [log_scale, q, opacity, color] = row.gaussian;
    const float norm = q.w * q.w + q.x * q.x + q.y * q.y + q.z * q.z;
    const bool sound = IsFinite(row.position) && IsFinite(color) && IsFinite(log_scale) &&
                       MaxComponent(Abs(log_scale)) <= kMaxLogScale &&
                       std::fabs(norm - 1) < 1e-3f && opacity >= 0 &&
                       std::isfinite(opacity + row.error + row.radius) &&
                       std::ranges::all_of(ShOf(page, i), [](float x) { return std::isfinite(x); });
    if (!sound) return RowFault(i, "has a number that is out of range");
  }
  return absl::OkStatus();
}

// Errors fall strictly along links, so there is no cycle, and every node hangs from an entry.
absl::Status CheckFamilies(const Page& page, bool root) {
  const uint32_t parents = page.entries + page.inner;
  std::vector<uint32_t> children(parents);
  for (uint32_t i = page.entries; i < page.rows.size(); ++i) {
    const PageRow& row = page.rows[i];
    if (row.parent == kNoParent) {
      if (!root) return RowFault(i, "has no parent");
      continue;
    }
    const PageRow& parent = page.rows[row.parent];
    ++children[row.parent];
    if (!(parent.error > row.error)) return RowFault(i, "has no less error than its parent");
    if (!(parent.radius >= Length(PlaceOf(page, i) - PlaceOf(page, row.parent)) + row.radius)) {
      return RowFault(i, "reaches outside its parent's sphere");
    }
  }
  for (uint32_t i = 0; i < parents; ++i) {
    if (page.rows[i].child_page != kSamePage) {
      if (children[i] > 0) return RowFault(i, "has children in two pages");
    } else if (children[i] == 0) {
      return RowFault(i, "has no children");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckEntries(const Page& page, const Page& parent, uint32_t child) {
  if (page.parent_origin != parent.origin) return absl::DataLossError("wrong parent origin");
  std::vector<uint32_t> nodes;
  for (uint32_t i = parent.entries; i < parent.entries + parent.inner; ++i) {
    if (parent.rows[i].child_page == child) nodes.push_back(i);
  }
  if (nodes.size() != page.entries || nodes.empty()) {
    return absl::DataLossError("its entries are not as many as the nodes that lead to it");
  }
  for (uint32_t i = 0; i < page.entries; ++i) {
    const PageRow& entry = page.rows[i];
    // The search starts where the builder puts it.
    const auto match = std::find_if(nodes.begin() + i, nodes.end(), [&](uint32_t row) {
      const PageRow& node = parent.rows[row];
      return node.position == entry.position && node.error == entry.error &&
             node.radius == entry.radius;
    });
    if (match == nodes.end()) return RowFault(i, "is an entry that differs from its node");
    std::swap(nodes[i], *match);
  }
  return absl::OkStatus();
}

absl::Status CheckBounds(const Page& page, const PageBounds& bounds, const SceneInfo& info) {
  if (bounds.origin != page.origin) return absl::DataLossError("wrong origin");
  const Boxd box = {bounds.centers.min.As<double>(), bounds.centers.max.As<double>()};
  for (uint32_t i = 0; i < page.rows.size(); ++i) {
    const PageRow& row = page.rows[i];
    const Vec3d place = PlaceOf(page, i);
    const bool too_large = i < page.entries
                               ? row.error > bounds.max_error || row.radius > bounds.max_radius
                               : !Covers(bounds, row);
    if (too_large || !Holds(box, place, 0)) return RowFault(i, "is outside its page's bounds");
    if (row.child_page != kSamePage && !Covers(page.children[row.child_page].bounds, row)) {
      return RowFault(i, "is outside its child page's bounds");
    }
    const double rounding = MaxComponent(Abs(place) * 0x1p-22 + Abs(page.origin) * 0x1p-50);
    if (i >= page.entries + page.inner && !Holds(info.bounds, page.origin + place, rounding)) {
      return RowFault(i, "is outside the scene's bounds");
    }
  }
  for (const PageRef& child : page.children) {
    const Vec3d shift = child.bounds.origin - page.origin;
    if (!Holds(box, shift + child.bounds.centers.min.As<double>(), 0) ||
        !Holds(box, shift + child.bounds.centers.max.As<double>(), 0) ||
        child.bounds.max_scale > bounds.max_scale) {
      return absl::DataLossError("a child page is outside its bounds");
    }
  }
  return absl::OkStatus();
}

// Where a page hangs.
struct PagePlace {
  const Page* parent = nullptr;
  uint32_t child = 0;
  uint32_t depth = 0;
};

absl::Status CheckContents(const Page& page, const PageRef& ref, const PagePlace& place,
                           const SceneInfo& info) {
  if (place.depth >= kMaxPageDepth) return absl::DataLossError("the page tree is too deep");
  RETURN_IF_ERROR(CheckNumbers(page));
  RETURN_IF_ERROR(CheckFamilies(page, place.parent == nullptr));
  if (place.parent != nullptr) {
    RETURN_IF_ERROR(CheckEntries(page, *place.parent, place.child));
  } else if (page.entries > 0) {
    return absl::DataLossError("the root page has entries");
  }
  return CheckBounds(page, ref.bounds, info);
}

absl::StatusOr<SceneCensus> VerifySubtree(const SceneFile& file, const PageRef& ref,
                                          const PagePlace& place,
                                          const std::function<void()>& on_page) {
  ASSIGN_OR_RETURN(const std::vector<std::byte> bytes, file.ReadPage(ref));
  const Page page = DecodePage(bytes, file.info().format);
  RETURN_IF_ERROR(Annotate(CheckContents(page, ref, place, file.info()),
                           absl::StrCat(file.name(), ": the page at byte ", ref.offset)));
  on_page();

  std::vector<SceneCensus> beneath(page.children.size());
  RETURN_IF_ERROR(ParallelFor(beneath.size(), [&](size_t i) {
    const PagePlace below = {&page, static_cast<uint32_t>(i), place.depth + 1};
    ASSIGN_OR_RETURN(beneath[i], VerifySubtree(file, page.children[i], below, on_page));
    return absl::OkStatus();
  }));
  SceneCensus census = {1, ref.shape.entries, ref.shape.inner, ref.shape.leaves, bytes.size(), 1};
  for (const SceneCensus& child : beneath) {
    census.pages += child.pages;
    census.entries += child.entries;
    census.inner += child.inner;
    census.leaves += child.leaves;
    census.bytes += child.bytes;
    census.depth = Max(census.depth, child.depth + 1);
  }
  return census;
}

}  // namespace

absl::StatusOr<SceneCensus> VerifyScene(const SceneFile& file,
                                        const std::function<void()>& on_page) {
  const SceneInfo& info = file.info();
  ASSIGN_OR_RETURN(const SceneCensus census, VerifySubtree(file, info.root, {}, on_page));
  if (census.leaves != info.splats || census.leaves + census.inner != info.nodes) {
    return absl::DataLossError(absl::StrCat(
        file.name(), ": the header counts ", info.splats, " splats and ", info.nodes,
        " nodes, but the pages hold ", census.leaves, " and ", census.leaves + census.inner));
  }
  if (census.bytes + SceneWriter::kFirstPageOffset > info.bytes) {
    return absl::DataLossError(file.name() + ": some pages overlap");
  }
  return census;
}

}  // namespace splatd
