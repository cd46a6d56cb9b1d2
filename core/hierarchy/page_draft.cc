#include "core/hierarchy/page_draft.h"

#include <cmath>
#include <queue>
#include <utility>

#include "core/hierarchy/entry_sets.h"
#include "core/hierarchy/moments.h"
#include "core/store/compact_page.h"

namespace splatd {
namespace {

// A node opens only within this many of its own sizes from the page's origin, where fp32 places its
// children to a 500th of that size.
constexpr double kReachInSizes = 0x1p15;
// From this depth on precision gives way, so that the tree ends within kMaxPageDepth.
constexpr uint32_t kMaxPreciseDepth = 22;

// A parent's error is at least this many times a child's, so that a chain of equal errors opens
// little by little.
constexpr float kMinErrorRatio = 1.1f;
// Spheres nest with this share to spare, of the radius and of the coordinates, for the renderer's
// rounding.
constexpr double kRadiusSlack = 0x1p-12, kCoordinateSlack = 0x1p-20;

Unopened AsUnopened(const DraftNode& node, uint32_t row) {
  return {
      node.position,           kReachInSizes * std::exp(MaxComponent(node.row.gaussian.log_scale)),
      node.branch.descendants, node.branch.error,
      node.branch.children(),  row};
}

DraftNode NodeOf(const Splat& splat, const Branch& branch, uint16_t parent) {
  const Gaussian gaussian =
      branch.children() > 0 ? AsDrawn(splat.gaussian, branch.descendants) : splat.gaussian;
  return {{.gaussian = gaussian, .parent = parent}, splat.position, branch};
}

class Drafter {
 public:
  Drafter(const PageSeed& seed, FamilyReader& reader)
      : seed_(seed), reader_(reader), sh_values_(reader.format().sh_values()) {
    parents_.reserve(kMaxPageEntries + kMaxPageNodes);
    leaves_.reserve(kMaxPageNodes);
  }

  absl::StatusOr<PageDraft> Draft() {
    if (seed_.depth == 0) {
      Add(seed_.nodes[0], seed_.sh.data());
    } else {
      RETURN_IF_ERROR(OpenEntries());
    }
    while (!queue_.empty() && room() >= 2) {
      const uint32_t row = queue_.top().second;
      queue_.pop();
      if (CanOpen(row, room())) RETURN_IF_ERROR(Open(row));
    }
    PageDraft draft = {MakePage()};
    if (reader_.format().page().precision == Precision::kCompact) SnapToLattice(draft.page);
    draft.children = SeedChildren(draft.page);
    draft.page.children.resize(draft.children.size());
    return draft;
  }

 private:
  // In PageRow::child_page, until the node opens or is given to a child page.
  static constexpr uint8_t kUnopened = 0;

  uint32_t room() const { return kMaxPageNodes - (parents_.size() - entries_ + leaves_.size()); }

  bool CanOpen(uint32_t row, uint32_t room) const {
    return parents_[row].branch.children() <= room &&
           (seed_.depth >= kMaxPreciseDepth ||
            AsUnopened(parents_[row], row).Reaches(seed_.origin));
  }

  // Every entry gets children. One whose own would not fit, or would lose their precision, is
  // *relayed*: its only child is a copy of itself, which goes on to a page of a smaller set.
  absl::Status OpenEntries() {
    parents_.assign(seed_.nodes.begin(), seed_.nodes.end());
    parent_sh_ = seed_.sh;
    entries_ = parents_.size();
    for (uint32_t row = 0; row < entries_; ++row) {
      parents_[row].row.child_page = kSamePage;
      parents_[row].row.parent = kNoParent;
      if (CanOpen(row, room() - (entries_ - 1 - row))) {
        RETURN_IF_ERROR(Open(row));
      } else {
        DraftNode copy = parents_[row];
        copy.row.parent = row;
        Add(copy, seed_.sh.data() + row * sh_values_);
      }
    }
    return absl::OkStatus();
  }

  absl::Status Open(uint32_t row) {
    const Branch branch = parents_[row].branch;
    const RecordFormat& format = reader_.FormatOfFamily(branch);
    parents_[row].row.child_page = kSamePage;
    ASSIGN_OR_RETURN(const std::byte* record, reader_.Read(branch));
    for (uint32_t i = 0; i < branch.children(); ++i) {
      const bool inner = i < branch.inner;
      ShArray sh;
      format.GetSh(record, sh.data());
      const Branch beneath = inner ? format.GetBranch(record) : Branch{};
      Add(NodeOf(format.GetSplat(record), beneath, row), sh.data());
      record += inner ? format.node_bytes() : format.leaf_bytes();
    }
    return absl::OkStatus();
  }

  void Add(DraftNode node, const float* sh) {
    node.row.position = (node.position - seed_.origin).As<float>();
    if (node.branch.children() == 0) {
      leaves_.push_back(node.row);
      leaf_sh_.insert(leaf_sh_.end(), sh, sh + sh_values_);
      return;
    }
    // A node with much of the tree beneath it goes first whatever its error. That makes every child
    // page's subtree a fraction of this one, and so keeps the page tree shallow.
    const bool heavy = node.branch.descendants > seed_.descendants / 4;
    queue_.emplace(heavy ? kInfinity : node.branch.error, parents_.size());
    node.row.error = node.branch.error;
    node.row.child_page = kUnopened;
    parents_.push_back(node);
    parent_sh_.insert(parent_sh_.end(), sh, sh + sh_values_);
  }

  std::vector<PageSeed> SeedChildren(Page& page) const {
    std::vector<Unopened> unopened;
    for (uint32_t row = entries_; row < parents_.size(); ++row) {
      if (parents_[row].row.child_page == kSamePage) continue;
      unopened.push_back(AsUnopened(parents_[row], row));
    }
    std::vector<PageSeed> seeds;
    for (const std::span<Unopened> set : SplitIntoEntrySets(unopened)) {
      PageSeed seed = {
          .origin = OriginOf(set), .parent_origin = seed_.origin, .depth = seed_.depth + 1};
      for (const Unopened& node : set) {
        page.rows[node.row].child_page = seeds.size();
        seed.nodes.push_back({page.rows[node.row], node.position, parents_[node.row].branch});
        const auto sh = parent_sh_.begin() + node.row * sh_values_;
        seed.sh.insert(seed.sh.end(), sh, sh + sh_values_);
        seed.descendants += node.descendants;
      }
      seeds.push_back(std::move(seed));
    }
    return seeds;
  }

  Page MakePage() const {
    Page page = {.origin = seed_.origin,
                 .parent_origin = seed_.parent_origin,
                 .entries = entries_,
                 .inner = static_cast<uint32_t>(parents_.size() - entries_)};
    page.rows.reserve(parents_.size() + leaves_.size());
    for (const DraftNode& node : parents_) page.rows.push_back(node.row);
    page.rows.insert(page.rows.end(), leaves_.begin(), leaves_.end());
    page.sh.reserve(parent_sh_.size() + leaf_sh_.size());
    page.sh.insert(page.sh.end(), parent_sh_.begin(), parent_sh_.end());
    page.sh.insert(page.sh.end(), leaf_sh_.begin(), leaf_sh_.end());
    return page;
  }

  const PageSeed& seed_;
  FamilyReader& reader_;
  const size_t sh_values_;
  uint32_t entries_ = 0;
  std::vector<DraftNode> parents_;  // Entries, then inner nodes: each before its children.
  std::vector<PageRow> leaves_;
  std::vector<float> parent_sh_, leaf_sh_;
  std::priority_queue<std::pair<float, uint32_t>> queue_;  // Unopened rows, by priority.
};

}  // namespace

PageSeed RootSeed(const RecordFormat& format, const std::byte* record) {
  const DraftNode root = NodeOf(format.GetSplat(record), format.GetBranch(record), kNoParent);
  const Unopened place = AsUnopened(root, 0);
  PageSeed seed = {.nodes = {root},
                   .sh = std::vector<float>(format.sh_values()),
                   .origin = OriginOf({&place, 1}),
                   .descendants = root.branch.descendants};
  seed.parent_origin = seed.origin;
  format.GetSh(record, seed.sh.data());
  return seed;
}

absl::StatusOr<PageDraft> DraftPage(const PageSeed& seed, FamilyReader& reader) {
  if (seed.depth >= kMaxPageDepth) return absl::InternalError("the page tree grew too deep");
  return Drafter(seed, reader).Draft();
}

std::vector<NodeBound> NestBounds(Page& page, std::span<const FinishedPage> children) {
  const uint32_t parents = page.entries + page.inner;
  std::vector<uint32_t> taken(children.size());
  for (uint32_t i = page.entries; i < parents; ++i) {
    PageRow& row = page.rows[i];
    if (row.child_page == kSamePage) continue;
    const NodeBound bound = children[row.child_page].entries[taken[row.child_page]++];
    row.error = bound.error();
    row.radius = bound.radius();
  }
  for (size_t i = 0; i < children.size(); ++i) page.children[i] = children[i].ref;

  // Children come after their parents, so going backwards each row is complete when it is reached.
  std::vector<NodeBound> entries(page.entries);
  for (uint32_t i = page.rows.size(); i-- > 0;) {
    PageRow& row = page.rows[i];
    if (i < parents) {
      row.error = RoundUpBound(row.error);
      row.radius = RoundUpBound(row.radius);
    }
    if (i < page.entries) entries[i] = NodeBound::Of(row.error, row.radius);
    if (row.parent == kNoParent) continue;

    PageRow& parent = page.rows[row.parent];
    const Vec3d from = parent.position.As<double>(), to = row.position.As<double>();
    const Vec3d shift =
        row.parent < page.entries ? page.origin - page.parent_origin : Vec3d{0, 0, 0};
    const double coordinates = MaxComponent(Abs(from) + Abs(to) + Abs(shift));
    const double radius = (Length(to + shift - from) + row.radius) * (1 + kRadiusSlack) +
                          coordinates * kCoordinateSlack;
    parent.radius = Max<float>(parent.radius, radius);
    parent.error = Max(parent.error, row.error * kMinErrorRatio);
  }
  return entries;
}

}  // namespace splatd
