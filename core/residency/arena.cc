#include "core/residency/arena.h"

#include <algorithm>
#include <iterator>

namespace splatd {

std::optional<uint64_t> Arena::BestFit(uint64_t bytes) const {
  const auto hole = by_size_.lower_bound({bytes, 0});
  if (hole == by_size_.end()) return std::nullopt;
  return hole->second;
}

std::optional<uint64_t> Arena::FitBetween(uint64_t bytes, uint64_t from, uint64_t to) const {
  constexpr int kMostTries = 32;
  auto hole = by_size_.lower_bound({bytes, 0});
  for (int i = 0; i < kMostTries && hole != by_size_.end(); ++i, ++hole) {
    if (hole->second >= from && hole->second < to) return hole->second;
  }
  return std::nullopt;
}

void Arena::Take(uint64_t offset, uint64_t bytes, uint32_t owner) {
  const auto hole = holes_.find(offset);
  const uint64_t end = offset + hole->second;
  RemoveHole(hole);
  AddHole(offset + bytes, end);
  blocks_.emplace(offset, Block{bytes, owner});
  used_ += bytes;
}

void Arena::Retire(uint64_t offset) {
  const auto block = blocks_.find(offset);
  retired_.emplace_back(offset, offset + block->second.bytes);
  used_ -= block->second.bytes;
  blocks_.erase(block);
}

void Arena::Reclaim() {
  for (const auto& [begin, end] : retired_) AddHole(begin, end);
  retired_.clear();
}

void Arena::Resize(uint64_t size) {
  size_ = size;
  holes_.clear();
  by_size_.clear();
  std::vector<std::pair<uint64_t, uint64_t>> taken = retired_;
  for (const auto& [offset, block] : blocks_) taken.emplace_back(offset, offset + block.bytes);
  std::ranges::sort(taken);
  uint64_t free_from = 0;
  for (const auto& [begin, end] : taken) {
    AddHole(free_from, begin);
    free_from = end;
  }
  AddHole(free_from, size);
}

void Arena::AddHole(uint64_t begin, uint64_t end) {
  end = std::min(end, size_);
  if (begin >= end) return;
  if (const auto next = holes_.find(end); next != holes_.end()) {
    end += next->second;
    RemoveHole(next);
  }
  if (const auto next = holes_.lower_bound(begin); next != holes_.begin()) {
    if (const auto before = std::prev(next); before->first + before->second == begin) {
      begin = before->first;
      RemoveHole(before);
    }
  }
  holes_.emplace(begin, end - begin);
  by_size_.emplace(end - begin, begin);
}

void Arena::RemoveHole(std::map<uint64_t, uint64_t>::iterator hole) {
  by_size_.erase({hole->second, hole->first});
  holes_.erase(hole);
}

}  // namespace splatd
