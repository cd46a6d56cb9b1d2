// A back end that keeps its own copy of the arena and the table, and fails the running test as soon
// as a plan or a frame breaks a promise of the residency.

#pragma once

#include <map>
#include <memory>
#include <vector>

#include "tests/core/residency/leaf_ranges.h"
#include "tests/support/forwarding_backend.h"

namespace splatd {

class AuditedBackend final : public ForwardingBackend {
 public:
  // Every scene that is added must be `file`. If `overlaps`, plans arrive during frames, as they do
  // for a GPU.
  AuditedBackend(std::unique_ptr<Backend> inner, const SceneFile& file, bool overlaps);

  bool asynchronous() const override { return overlaps_; }
  absl::Status Reserve(const MemoryPlan& plan) override;
  absl::Status Apply(Plan plan, uint32_t epoch) override;
  absl::Status StartLive(const LiveJob& job) override;
  absl::StatusOr<ListTotals> Project(const DrawParams& draw, std::span<const uint32_t> slots,
                                     bool restart, uint32_t epoch) override;

  int cuts_checked() const { return cuts_checked_; }

 private:
  // The end of each stretch of bytes, by its start.
  using Extents = std::map<uint64_t, uint64_t>;

  void Claim(Extents& taken, uint64_t offset, uint64_t bytes, const char* what) const;
  // Checks that resident pages are apart, whole, and linked to their children.
  Extents CheckTable() const;
  void CheckCut(const DrawParams& draw);

  const bool overlaps_;
  const LeafRanges ranges_;
  const PageFormat format_;
  const uint64_t splats_;
  std::vector<PageRef> refs_;  // By page number.

  MemoryPlan memory_;
  std::vector<std::byte> arena_;
  std::vector<Slot> slots_;
  Extents live_;
  int cuts_checked_ = 0;
};

}  // namespace splatd
