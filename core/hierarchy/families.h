// The hierarchy in the spill: each inner node's children, side by side. See Branch.

#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "core/hierarchy/cluster.h"
#include "core/hierarchy/record.h"
#include "core/hierarchy/spill.h"
#include "core/splat_source.h"

namespace splatd {

// The families of one bucket. They take the place that the bucket's records had, and a little more,
// so the spill never holds both.
struct FamilyBlock {
  RecordFormat format;
  RecordArray bytes;
};

using Tree = std::vector<FamilyBlock>;  // By Branch::block.

// Clusters one bucket after another, and keeps its buffers in between.
class FamilyWriter {
 public:
  FamilyWriter(const RecordFormat& format, const SourceInfo& source, Spill& spill, Tree& tree)
      : format_(format), merged_(format), source_(source), spill_(spill), tree_(tree) {}

  // Merges the bucket's records, which have Branches or not, down to at most `survivors` nodes.
  // Writes all beneath those to a block of the tree, and returns their records, with Branches. The
  // bytes last until the next call.
  absl::StatusOr<std::span<const std::byte>> Reduce(RecordArray bucket, size_t survivors,
                                                    uint32_t block);

 private:
  const std::byte* Input(uint32_t node) const { return &inputs_[node * stride_]; }
  Branch InputBranch(uint32_t node) const;
  bool IsLeaf(uint32_t node) const;
  Moments InputMoments(const Splat& splat) const;
  float ShineOf(uint32_t node) const;
  void MeasureInputs();
  void WidenSpecks();
  size_t CollectChildren(uint32_t node, std::span<uint32_t, kMaxChildren> children) const;
  std::optional<Vec3d> ChooseOrigin() const;
  Branch WriteNode(uint32_t node, const RecordFormat& format, std::byte* record, ShArray& sh);
  absl::Status Store(RecordArray bucket);

  RecordFormat format_, merged_;  // Of inputs_ and survivors_, and of families_.
  const SourceInfo& source_;
  Spill& spill_;
  Tree& tree_;
  Clusterer clusterer_;
  Forest forest_;
  size_t stride_ = 0;  // Of inputs_.
  std::vector<std::byte> inputs_, families_, survivors_;
  uint32_t block_ = 0;  // That families_ will fill.
};

// Reads families through a small cache. A subtree's families lie together, so most reads hit.
class FamilyReader {
 public:
  FamilyReader(const RecordFormat& format, const Tree& tree, size_t cache_bytes);

  const RecordFormat& format() const { return format_; }
  const RecordFormat& FormatOfFamily(const Branch& parent) const {
    return tree_[parent.block].format;
  }
  // The records last until the next call.
  absl::StatusOr<const std::byte*> Read(const Branch& parent);

 private:
  RecordFormat format_;
  const Tree& tree_;
  size_t line_room_;            // A line, and the rest of a family that starts at its end.
  std::vector<uint64_t> tags_;  // Which block and line each place holds.
  std::vector<std::byte> lines_;
};

}  // namespace splatd
