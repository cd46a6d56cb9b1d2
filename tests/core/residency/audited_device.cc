#include "tests/core/residency/audited_device.h"

#include <gtest/gtest.h>

#include <algorithm>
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

AuditedDevice::AuditedDevice(std::unique_ptr<Device> inner, const SceneFile& file, bool overlaps)
    : ForwardingDevice(std::move(inner)),
      overlaps_(overlaps),
      ranges_(FindLeafRanges(file)),
      format_(file.info().format),
      splats_(file.info().splats) {
  ListPages(file, file.info().root, refs_);
}

absl::Status AuditedDevice::Reserve(const MemoryPlan& plan) {
  memory_ = plan;
  arena_.resize(plan.arena_bytes);
  lanes_.assign(plan.lanes(), {});
  return ForwardingDevice::Reserve(plan);
}

absl::Status AuditedDevice::Apply(Transfer transfer, bool beside) {
  crowded_transfers_ += std::ranges::count(lanes_, true, &LaneState::running) > 1 ? 1 : 0;
  Extents touched;  // Its parts run in any order, so none may write what another reads or writes.
  for (const auto* moves : {&transfer.compactions, &transfer.reorderings}) {
    for (const Move& move : *moves) {
      EXPECT_TRUE(intact_.contains(move.from)) << "a move from where no page was";
      Claim(touched, move.from, move.bytes, "a move's source");
    }
  }
  uint64_t uploaded = 0, moved = 0;
  for (const auto& [bytes, place] : transfer.uploads) {
    Write(place.offset, ArenaLayout(place.shape, place.resident).bytes, touched, "an upload");
    if (testing::Test::HasFailure()) return absl::InternalError("a bad transfer");
    CompressPage(bytes->data(), place.stored, place.shape, place.resident, place.child_slots,
                 &arena_[place.offset]);
    uploaded += bytes->size();
  }
  for (const auto* moves : {&transfer.compactions, &transfer.reorderings}) {
    for (const Move& move : *moves) {
      Write(move.to, move.bytes, touched, "a move");
      if (testing::Test::HasFailure()) return absl::InternalError("a bad transfer");
      std::memcpy(&arena_[move.to], &arena_[move.from], move.bytes);
      moved += move.bytes;
    }
  }
  EXPECT_LE(uploaded, memory_.upload_bytes);
  EXPECT_LE(moved, memory_.move_bytes);
  return ForwardingDevice::Apply(std::move(transfer), beside);
}

absl::Status AuditedDevice::Start(int lane, const Task& task) {
  LaneState& state = lanes_.at(lane);
  EXPECT_FALSE(std::exchange(state.running, overlaps_)) << "two tasks on one lane";
  state.slots.resize(task.slots.value_or(state.slots.size()));
  EXPECT_LE(state.slots.size(), memory_.slots);
  for (const SlotWrite& write : task.writes) state.slots.at(write.slot) = write.value;
  if (task.listing == Listing::kKeep) return ForwardingDevice::Start(lane, task);

  const Extents pages = CheckTable(state.slots);
  if (overlaps_) state.reading = pages;
  if (task.listing == Listing::kSelect) CheckCut(state.slots, task.draws.front());
  for (const Item& item : task.items) {
    EXPECT_TRUE(state.slots.at(item.slot).is(Slot::kResident) &&
                state.slots[item.slot].scene == task.DrawOf(item).scene);
  }
  return ForwardingDevice::Start(lane, task);
}

absl::StatusOr<TaskResult> AuditedDevice::Finish(int lane) {
  lanes_[lane].running = false;
  lanes_[lane].reading.clear();
  return ForwardingDevice::Finish(lane);
}

void AuditedDevice::Write(uint64_t offset, uint64_t bytes, Extents& touched, const char* what) {
  Claim(touched, offset, bytes, what);
  for (const LaneState& lane : lanes_) {
    Extents reading = lane.reading;
    Claim(reading, offset, bytes, what);
  }
  std::erase_if(intact_, [&](const auto& page) {
    return page.first < offset + bytes && page.second > offset;
  });
  intact_[offset] = offset + bytes;
}

void AuditedDevice::Claim(Extents& taken, uint64_t offset, uint64_t bytes, const char* what) const {
  const auto next = taken.lower_bound(offset);
  EXPECT_TRUE(offset % kArenaUnit == 0 && offset + bytes <= arena_.size())
      << what << " is outside the arena";
  EXPECT_TRUE((next == taken.end() || next->first >= offset + bytes) &&
              (next == taken.begin() || std::prev(next)->second <= offset))
      << what << " at " << offset << " overlaps a live page";
  taken[offset] = offset + bytes;
}

AuditedDevice::Extents AuditedDevice::CheckTable(const std::vector<Slot>& slots) const {
  Extents live;
  std::vector<int> parents(slots.size());
  for (const Slot& slot : slots) {
    if (!slot.is(Slot::kResident)) continue;
    const PageRef& ref = refs_.at(slot.page);
    Claim(live, slot.offset(), ArenaLayout(ref.shape, format_).bytes, "a page");
    EXPECT_TRUE(intact_.contains(slot.offset())) << "page " << slot.page << " was written over";
    const ArenaPage page(&arena_.at(slot.offset()), format_);
    EXPECT_TRUE(page.shape() == ref.shape && page.header().origin == ref.bounds.origin);
    uint32_t number = slot.page + 1;
    for (uint32_t i = 0; i < ref.shape.children; ++i) {
      const Slot& child = slots.at(page.ChildSlot(i));
      EXPECT_TRUE(child.is(Slot::kKnown) && child.scene == slot.scene && child.page == number);
      EXPECT_FALSE(child.is(Slot::kResident) && slot.is(Slot::kEvictable));
      ++parents[page.ChildSlot(i)];
      number += refs_[number].pages;
    }
  }
  for (size_t i = 0; i < slots.size(); ++i) {
    EXPECT_EQ(parents[i], slots[i].is(Slot::kKnown) && slots[i].page != 0 ? 1 : 0) << i;
  }
  return live;
}

// While a node morphs it shares its splats with its children, so shares are summed. A page that is
// left out for being out of view counts here, but must have nothing that reaches a pixel.
void AuditedDevice::CheckCut(const std::vector<Slot>& slots, const DrawParams& draw) {
  std::vector<double> steps(splats_ + 1);
  for (const Slot& slot : slots) {
    if (!slot.is(Slot::kResident) || slot.scene != draw.scene) continue;
    const bool selected = IsSelected(slot, draw);
    if (!selected && InView(slot.bounds, draw.viewpoint)) continue;
    const PageProjector projector(draw, &arena_[slot.offset()], slot.page);
    const PageShape shape = projector.page().shape();
    std::vector<float> openness(shape.parents());
    for (uint32_t row = 0; row < shape.parents(); ++row) openness[row] = projector.OpennessOf(row);
    uint32_t resident = 0;
    for (uint32_t i = 0; i < shape.children; ++i) {
      if (slots[projector.page().ChildSlot(i)].is(Slot::kResident)) resident |= 1U << i;
    }
    for (uint32_t row = shape.entries; row < shape.rows(); ++row) {
      const float share = projector.Share(row, openness.data(), resident);
      ASSERT_TRUE(share == 0 || share == 1 || (draw.morph && share > 0 && share < 1)) << share;
      steps[ranges_[slot.page][row].first] += share;
      steps[ranges_[slot.page][row].past] -= share;
      Projected unused;
      ASSERT_FALSE(!selected && share > 0 && projector.Project(row, share, unused))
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
