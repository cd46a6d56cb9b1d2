#include "core/store/page.h"

#include <xxhash.h>

#include <cmath>
#include <cstring>

#include "core/math/page_view.h"

namespace splatd {
namespace {

// The box in fp32, rounded outward.
Boxf Enclose(const Boxd& box) {
  Boxf out = {box.min.As<float>(), box.max.As<float>()};
  for (int axis = 0; axis < 3; ++axis) {
    if (out.min[axis] > box.min[axis]) out.min[axis] = std::nextafter(out.min[axis], -kInfinity);
    if (out.max[axis] < box.max[axis]) out.max[axis] = std::nextafter(out.max[axis], kInfinity);
  }
  return out;
}

PageBounds BoundsOf(const Page& page) {
  PageBounds bounds = {.origin = page.origin, .max_error = page.entries == 0 ? kInfinity : 0};
  Boxd centers;
  float max_log_scale = -kMaxLogScale;
  for (size_t i = 0; i < page.rows.size(); ++i) {
    const PageRow& row = page.rows[i];
    Vec3d position = row.position.As<double>();
    if (i < page.entries) {
      position += page.parent_origin - page.origin;
      bounds.max_error = Max(bounds.max_error, RoundUpBound(row.error));
      bounds.max_radius = Max(bounds.max_radius, RoundUpBound(row.radius));
    }
    centers.Add(position);
    max_log_scale = Max(max_log_scale, MaxComponent(row.gaussian.log_scale));
  }
  bounds.max_scale = std::exp(max_log_scale + kLogScaleStep);
  for (const PageRef& child : page.children) {
    const Vec3d shift = child.bounds.origin - page.origin;
    centers.Add(shift + child.bounds.centers.min.As<double>());
    centers.Add(shift + child.bounds.centers.max.As<double>());
    bounds.max_scale = Max(bounds.max_scale, child.bounds.max_scale);
  }
  bounds.centers = Enclose(centers);
  return bounds;
}

absl::Status CheckLinks(const StoredPage& page) {
  const PageShape shape = page.shape();
  for (uint32_t row = shape.entries; row < shape.rows(); ++row) {
    const uint32_t parent = page.Link(row);
    if (parent >= shape.parents() && parent != kNoParent) {
      return absl::DataLossError(absl::StrCat("row ", row, " has a parent outside its page"));
    }
    if (row < shape.parents() && page.ChildPage(row) != kSamePage &&
        page.ChildPage(row) >= shape.children) {
      return absl::DataLossError(absl::StrCat("row ", row, " names a child page that is missing"));
    }
  }
  return absl::OkStatus();
}

}  // namespace

EncodedPage EncodePage(const Page& page, PageFormat format) {
  const PageShape shape = {static_cast<uint16_t>(page.entries), static_cast<uint16_t>(page.inner),
                           static_cast<uint16_t>(page.rows.size() - page.entries - page.inner),
                           static_cast<uint16_t>(page.children.size())};
  const PageLayout layout = StoredLayout(shape, format);
  EncodedPage out = {std::vector<std::byte>(layout.bytes),
                     {.bounds = BoundsOf(page), .pages = 1, .shape = shape}};
  const auto put = [&](uint32_t array, size_t index, const auto& value) {
    std::memcpy(out.bytes.data() + array + index * sizeof(value), &value, sizeof(value));
  };

  put(0, 0, PageHeader{page.origin, page.parent_origin, shape, 0});
  for (size_t i = 0; i < page.children.size(); ++i) {
    put(layout.children, i, page.children[i]);
    out.ref.pages += page.children[i].pages;
  }
  for (uint32_t i = 0; i < shape.rows(); ++i) {
    const PageRow& row = page.rows[i];
    if (i < shape.parents()) put(layout.bounds, i, NodeBound::Of(row.error, row.radius));
    if (i < shape.entries) {
      put(layout.entries, i, row.position);
      continue;
    }
    const uint32_t node = i - shape.entries;
    std::byte* const words = out.bytes.data() + layout.rows + node * RowBytes(format.precision);
    PackRow({row.position, row.gaussian}, format.precision, reinterpret_cast<Word*>(words), 1);
    put(layout.links, node, row.parent);
    if (i < shape.parents()) put(layout.child_pages, node, row.child_page);
  }
  const std::span sh = std::span(page.sh).last(shape.nodes() * ShValues(format.sh_degree));
  for (size_t i = 0; i < sh.size(); ++i) {
    if (format.precision == Precision::kHalf) {
      put(layout.sh, i, static_cast<uint16_t>(FloatToHalf(sh[i])));
    } else {
      put(layout.sh, i, sh[i]);
    }
  }
  out.ref.checksum = XXH3_64bits(out.bytes.data(), out.bytes.size());
  return out;
}

absl::Status CheckPageRef(const PageRef& ref) {
  const auto& [bounds, offset, checksum, pages, shape] = ref;
  if (shape.nodes() == 0 || shape.nodes() > kMaxPageNodes || shape.entries > kMaxPageEntries ||
      shape.children > kMaxPageChildren || pages <= shape.children || pages > UINT32_MAX) {
    return absl::DataLossError("a page has an impossible size");
  }
  if (!IsFinite(bounds.origin) || !IsFinite(bounds.centers.size()) ||
      !(bounds.max_scale >= 0 && bounds.max_error > 0 && bounds.max_radius >= 0)) {
    return absl::DataLossError("a page has impossible bounds");
  }
  return absl::OkStatus();
}

absl::Status CheckPage(std::span<const std::byte> bytes, const PageRef& ref, PageFormat format) {
  RETURN_IF_ERROR(CheckPageRef(ref));
  if (bytes.size() != StoredLayout(ref.shape, format).bytes ||
      XXH3_64bits(bytes.data(), bytes.size()) != ref.checksum) {
    return absl::DataLossError("wrong checksum: the file is corrupt, or was changed while open");
  }
  const StoredPage page(bytes.data(), format);
  if (page.shape() != ref.shape) return absl::DataLossError("not the page that its parent names");
  uint64_t pages = 1;
  for (uint32_t i = 0; i < ref.shape.children; ++i) {
    RETURN_IF_ERROR(CheckPageRef(page.Child(i)));
    pages += page.Child(i).pages;
  }
  if (pages != ref.pages) return absl::DataLossError("its count of pages beneath it is wrong");
  return CheckLinks(page);
}

Page DecodePage(std::span<const std::byte> bytes, PageFormat format) {
  const StoredPage stored(bytes.data(), format);
  const PageShape shape = stored.shape();
  Page page = {.origin = stored.header().origin,
               .parent_origin = stored.header().parent_origin,
               .entries = shape.entries,
               .inner = shape.inner,
               .rows = std::vector<PageRow>(shape.rows()),
               .children = ChildPages(bytes)};
  page.sh.reserve(static_cast<size_t>(shape.rows()) * ShValues(format.sh_degree));
  page.sh.resize(static_cast<size_t>(shape.entries) * ShValues(format.sh_degree));
  for (uint32_t i = 0; i < shape.rows(); ++i) {
    PageRow& row = page.rows[i];
    if (i < shape.parents()) {
      row.error = stored.Bound(i).error();
      row.radius = stored.Bound(i).radius();
    }
    if (i < shape.entries) {
      row.position = stored.EntryPosition(i);
      continue;
    }
    const Row unpacked = stored.RowAt(i);
    row.position = unpacked.position;
    row.gaussian = unpacked.gaussian;
    for (int k = 0; k < ShValues(format.sh_degree); ++k) page.sh.push_back(stored.Sh(i, k));
    row.parent = stored.Link(i);
    if (i < shape.parents()) row.child_page = stored.ChildPage(i);
  }
  return page;
}

std::vector<PageRef> ChildPages(std::span<const std::byte> bytes) {
  const StoredPage page(bytes.data(), {});  // They come before all that depends on the format.
  const PageRef* const first = page.At<PageRef>(page.layout().children);
  return {first, first + page.shape().children};
}

}  // namespace splatd
