#include "tests/core/residency/audited_backend.h"

#include <gtest/gtest.h>

#include <cstring>
#include <iterator>

#include "core/math/compress.h"
#include "core/math/projection.h"
#include "core/store/page.h"

namespace splatd {
namespace {

void ListPages(const SceneFile& file, const PageRef& ref, std::vector<PageRef>& refs) {
  refs.push_back(ref);
  for (const PageRef& child : ChildPages(file.ReadPage(ref).value())) ListPages(file, child, refs);
}

}  // namespace

AuditedBackend::AuditedBackend(std::unique_ptr<Backend> inner, const SceneFile& file, bool overlaps)
    : ForwardingBackend(std::move(inner)),
      overlaps_(overlaps),
      ranges_(FindLeafRanges(file)),
      format_(file.info().format),
      splats_(file.info().splats) {
  ListPages(file, file.info().root, refs_);
}

absl::Status AuditedBackend::Reserve(const MemoryPlan& plan) {
  memory_ = plan;
  arena_.resize(plan.arena_bytes);
  slots_.clear();
  return ForwardingBackend::Reserve(plan);
}

absl::Status AuditedBackend::Apply(Plan plan, uint32_t epoch) {
  Extents taken = live_;
  uint64_t uploaded = 0, moved = 0;
  for (const auto& [bytes, place] : plan.uploads) {
    const StoredPage page(bytes->data(), place.stored);
    Claim(taken, place.offset, ArenaLayout(page.shape(), place.resident).bytes, "an upload");
    if (testing::Test::HasFailure()) return absl::InternalError("a bad plan");
    CompressPage(page, place.child_slots, place.resident, &arena_[place.offset], 0, 1);
    uploaded += bytes->size();
  }
  for (const auto* moves : {&plan.compactions, &plan.reorderings}) {
    for (const Move& move : *moves) {
      EXPECT_TRUE(live_.contains(move.from)) << "a move from where no page was";
      Claim(taken, move.to, move.bytes, "a move");
      if (testing::Test::HasFailure()) return absl::InternalError("a bad plan");
      std::memcpy(&arena_[move.to], &arena_[move.from], move.bytes);
      moved += move.bytes;
    }
  }
  EXPECT_LE(uploaded, memory_.upload_bytes);
  EXPECT_LE(moved, memory_.move_bytes);
  EXPECT_LE(plan.slots, memory_.slots);

  slots_.resize(plan.slots);
  for (const SlotWrite& write : plan.writes) slots_.at(write.slot) = write.value;
  live_ = CheckTable();
  return ForwardingBackend::Apply(std::move(plan), epoch);
}

absl::Status AuditedBackend::StartLive(const LiveJob& job) {
  CheckCut(job.draw);
  return ForwardingBackend::StartLive(job);
}

absl::StatusOr<ListTotals> AuditedBackend::Project(const DrawParams& draw,
                                                   std::span<const uint32_t> slots, bool restart,
                                                   uint32_t epoch) {
  for (const uint32_t slot : slots) {
    EXPECT_TRUE(slots_.at(slot).is(Slot::kResident) && slots_[slot].scene == draw.scene);
  }
  return ForwardingBackend::Project(draw, slots, restart, epoch);
}

void AuditedBackend::Claim(Extents& taken, uint64_t offset, uint64_t bytes,
                           const char* what) const {
  const auto next = taken.lower_bound(offset);
  EXPECT_TRUE(offset % kArenaUnit == 0 && offset + bytes <= arena_.size())
      << what << " is outside the arena";
  EXPECT_TRUE((next == taken.end() || next->first >= offset + bytes) &&
              (next == taken.begin() || std::prev(next)->second <= offset))
      << what << " at " << offset << " overlaps a live page";
  taken[offset] = offset + bytes;
}

AuditedBackend::Extents AuditedBackend::CheckTable() const {
  Extents live;
  std::vector<int> parents(slots_.size());
  for (const Slot& slot : slots_) {
    if (!slot.is(Slot::kResident)) continue;
    const PageRef& ref = refs_.at(slot.page);
    Claim(live, slot.offset(), ArenaLayout(ref.shape, format_).bytes, "a page");
    const ArenaPage page(&arena_.at(slot.offset()), format_);
    EXPECT_TRUE(page.shape() == ref.shape && page.header().origin == ref.bounds.origin);
    uint32_t number = slot.page + 1;
    for (uint32_t i = 0; i < ref.shape.children; ++i) {
      const Slot& child = slots_.at(page.ChildSlot(i));
      EXPECT_TRUE(child.is(Slot::kKnown) && child.scene == slot.scene && child.page == number);
      EXPECT_FALSE(child.is(Slot::kResident) && slot.is(Slot::kEvictable));
      ++parents[page.ChildSlot(i)];
      number += refs_[number].pages;
    }
  }
  for (size_t i = 0; i < slots_.size(); ++i) {
    EXPECT_EQ(parents[i], slots_[i].is(Slot::kKnown) && slots_[i].page != 0 ? 1 : 0) << i;
  }
  return live;
}

// While a node morphs it shares its splats with its children, so shares are summed. A page that is
// left out for being out of view counts here, but must have nothing that reaches a pixel.
void AuditedBackend::CheckCut(const DrawParams& draw) {
  std::vector<double> steps(splats_ + 1);
  for (const Slot& slot : slots_) {
    if (!slot.is(Slot::kResident) || slot.scene != draw.scene) continue;
    const bool selected = IsSelected(slot, draw);
    if (!selected && InView(slot.bounds, draw.viewpoint)) continue;
    const PageProjector projector(draw, &arena_[slot.offset()], slot.page);
    const PageShape shape = projector.page().shape();
    std::vector<float> slacks(shape.parents());
    for (uint32_t row = 0; row < shape.parents(); ++row) slacks[row] = projector.SlackOf(row);
    uint32_t resident = 0;
    for (uint32_t i = 0; i < shape.children; ++i) {
      if (slots_[projector.page().ChildSlot(i)].is(Slot::kResident)) resident |= 1U << i;
    }
    for (uint32_t row = shape.entries; row < shape.rows(); ++row) {
      const float share = projector.Share(row, slacks.data(), resident);
      ASSERT_TRUE(share == 0 || share == 1 || (draw.morph && share > 0 && share < 1)) << share;
      steps[ranges_[slot.page][row].first] += share;
      steps[ranges_[slot.page][row].past] -= share;
      Projected unused;
      ASSERT_FALSE(!selected && share > 0 &&
                   projector.Project(row, slacks.data(), resident, unused))
          << "page " << slot.page << " is in view but was not selected";
    }
  }
  double covered = 0;
  for (uint32_t splat = 0; splat < splats_; ++splat) {
    covered += steps[splat];
    if (std::fabs(covered - 1) > 1e-5) {
      FAIL() << "splat " << splat << " is covered " << covered << " times";
    }
  }
  ++cuts_checked_;
}

}  // namespace splatd
