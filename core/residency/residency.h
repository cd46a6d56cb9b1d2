// The one owner of arena offsets and slots. It turns loads, evictions and moves into transfers
// and writes to the table; which to make is decided in policy.h.

#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "core/residency/arena.h"
#include "core/residency/page_table.h"
#include "core/residency/residency_stats.h"
#include "core/residency/transfer.h"
#include "core/status.h"
#include "core/store/page_cache.h"

namespace splatd {

struct ResidencyLimits {
  uint64_t arena_bytes = 0;
  uint32_t slots = 0;
  uint64_t upload_bytes = 0, move_bytes = 0;  // Of one transfer; room for at least one page.
};

struct ResidentScene {
  std::shared_ptr<const SceneFile> file;
  PageFormat format;  // In the arena.
  PageBytes root_page;
  uint32_t root = kNoSlot;
};

class Residency {
 public:
  enum class Load {
    kDone,
    kReading,       // Ask again after the cache's on_read.
    kTransferFull,  // Ask again after TakeTransfer.
    kNoRoom,        // No hole is large enough, or no slots are left.
  };
  enum class Reason { kCompact, kReorder };

  Residency(const ResidencyLimits& limits, PageCache& cache,
            std::function<void(const absl::Status&)> on_page_error,
            std::function<bool()> may_allocate);

  // The scene can be drawn once LoadPage has been done for its root.
  const ResidentScene& AddScene(uint32_t id, ResidentScene scene);
  void RemoveScene(uint32_t id);
  const ResidentScene* FindScene(uint32_t id) const;
  const std::map<uint32_t, ResidentScene>& scenes() const { return scenes_; }

  // Of a page that is known and not resident. A page that cannot be read is marked as failed for a
  // few seconds, so that live views stop asking for it. `since` is as in PageCache::Fetch.
  absl::StatusOr<Load> LoadPage(uint32_t slot, uint64_t since = 0);
  // Takes those marks off now.
  void RetryFailed();
  // PageCache::reads_finished() when they were last taken off.
  uint64_t retried_at() const { return retried_at_; }
  // Starts reading it, if need be. Returns whether it is in the host cache. `worth` is as in
  // worth.h.
  bool Prefetch(uint32_t slot, uint32_t worth);
  // For a run of those two.
  [[nodiscard]] auto HoldCache() { return cache_.Hold(); }
  // Returns false, and does nothing, unless the page is evictable.
  bool Evict(uint32_t slot);
  // `to` is a hole that has the room. Returns false, and does nothing, if the transfer has no
  // room for the move or has placed this page already.
  bool MovePage(uint32_t slot, Arena::Id to, Reason reason);
  // Replaces the resident pages that `owner` keeps from being evicted. They are all of one scene.
  void SetPins(const void* owner, std::vector<uint32_t> slots);
  void ClearPins();

  // The uploads and moves since the last call. It also commits the table, so each transfer must be
  // applied, in order, before a lane takes its writes.
  Transfer TakeTransfer();
  // How many transfers have been taken. They are numbered from 1.
  uint64_t transfers() const { return transfer_number_ - 1; }
  // Lets the bytes be used again that were given up until that transfer was taken.
  void Reclaim(uint64_t transfer) { arena_.Reclaim(transfer); }
  std::vector<SlotWrite> TakeWrites(int lane) { return table_.TakeWrites(lane); }

  // Pages past a smaller arena's end stay until they are moved or evicted.
  void SetLimits(const ResidencyLimits& limits);
  // Forgets every page and numbers the slots anew. RewriteTable comes next, and then the roots
  // need loading again.
  void Clear();
  void RewriteTable(int lanes) { table_.RewriteAll(lanes); }

  const ResidencyLimits& limits() const { return limits_; }
  const PageTable& table() const { return table_; }
  const Arena& arena() const { return arena_; }
  // Counts the times that a page has come or gone, or that the limits have changed.
  uint64_t changes() const { return changes_; }
  // Whether these pages, which were resident after that many changes, have been ever since, and
  // under the same limits.
  bool HaveStayed(std::span<const uint32_t> slots, uint64_t since) const;
  uint64_t pinned_bytes() const { return pinned_bytes_; }
  ResidencyStats stats() const;

 private:
  using Clock = std::chrono::steady_clock;

  uint32_t AddPage(uint32_t scene, uint32_t page, const PageRef& ref, uint32_t parent);
  void Place(uint32_t slot, PageBytes bytes, Arena::Id hole);
  void Occupy(uint32_t slot, Arena::Id hole);
  void Unload(uint32_t slot);

  ResidencyLimits limits_;
  PageCache& cache_;
  std::function<void(const absl::Status&)> on_page_error_;
  std::function<bool()> may_allocate_;
  std::map<uint32_t, ResidentScene> scenes_;
  PageTable table_;
  Arena arena_;
  std::map<const void*, std::vector<uint32_t>> pins_;
  uint64_t pinned_bytes_ = 0;
  // The count of changes, and what it was when the limits were set and when a page last left: any
  // slot, and each.
  uint64_t changes_ = 0, limits_set_at_ = 0, last_left_at_ = 0;
  std::vector<uint64_t> left_at_;
  std::vector<uint32_t> failed_;
  Clock::time_point retry_failed_at_;
  uint64_t retried_at_ = 0;

  Transfer transfer_;  // The one that is being filled.
  uint64_t transfer_number_ = 1, transfer_upload_bytes_ = 0, transfer_move_bytes_ = 0;
  ResidencyStats stats_;
};

}  // namespace splatd
