// Which bytes of the arena are taken, and by whom.

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

namespace splatd {

class Arena {
 public:
  struct Block {
    uint64_t bytes;
    uint32_t owner;
  };

  explicit Arena(uint64_t size) { Resize(size); }

  // The start of the smallest hole that fits.
  std::optional<uint64_t> BestFit(uint64_t bytes) const;
  // Likewise among those that start in [from, to). It gives up after a few that do not, since an
  // arena can have thousands of holes.
  std::optional<uint64_t> FitBetween(uint64_t bytes, uint64_t from, uint64_t to) const;

  // `offset` is the start of a hole that fits.
  void Take(uint64_t offset, uint64_t bytes, uint32_t owner);
  // A frame may still be reading the block, so its bytes become a hole only at the next Reclaim.
  void Retire(uint64_t offset);
  void Reclaim();

  // Blocks past a smaller size stay until they are retired.
  void Resize(uint64_t size);

  uint64_t size() const { return size_; }
  uint64_t used() const { return used_; }
  uint64_t largest_hole() const { return by_size_.empty() ? 0 : by_size_.rbegin()->first; }
  bool has_retired() const { return !retired_.empty(); }
  // Both by offset.
  const std::map<uint64_t, Block>& blocks() const { return blocks_; }
  const std::map<uint64_t, uint64_t>& holes() const { return holes_; }

 private:
  void AddHole(uint64_t begin, uint64_t end);
  void RemoveHole(std::map<uint64_t, uint64_t>::iterator hole);

  uint64_t size_ = 0, used_ = 0;
  std::map<uint64_t, Block> blocks_;
  std::map<uint64_t, uint64_t> holes_;                  // No two touch.
  std::set<std::pair<uint64_t, uint64_t>> by_size_;     // The same holes: size and offset.
  std::vector<std::pair<uint64_t, uint64_t>> retired_;  // Begin and end.
};

}  // namespace splatd
