// The one owner of arena offsets and slots. It turns loads, evictions and moves into plans; which
// to make is decided in policy.h.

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
#include "core/residency/plan.h"
#include "core/residency/residency_stats.h"
#include "core/status.h"
#include "core/store/page_cache.h"

namespace splatd {

struct ResidencyLimits {
  uint64_t arena_bytes = 0;
  uint32_t slots = 0;
  uint64_t upload_bytes = 0, move_bytes = 0;  // Of one plan; room for at least one page.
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
    kReading,   // Ask again after the cache's on_read.
    kPlanFull,  // Ask again in the next plan.
    kNoRoom,    // No hole is large enough, or no slots are left.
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
  // few seconds, so that live views stop asking for it.
  absl::StatusOr<Load> LoadPage(uint32_t slot);
  // Starts reading it, if need be. Returns whether it is in the host cache.
  bool Prefetch(uint32_t slot);
  // For a run of those two.
  [[nodiscard]] auto HoldCache() { return cache_.Hold(); }
  // Returns false, and does nothing, unless the page is evictable.
  bool Evict(uint32_t slot);
  // `to` is a hole that has the room. Returns false, and does nothing, if the plan has no room
  // for the move or has placed this page already.
  bool MovePage(uint32_t slot, Arena::Id to, Reason reason);
  // Replaces the set of resident pages that may not be evicted.
  void SetPins(std::span<const uint32_t> slots);

  // Everything done since the last call. Each plan must be applied, in order.
  Plan TakePlan();

  // Pages past a smaller arena's end stay until they are moved or evicted.
  void SetLimits(const ResidencyLimits& limits);
  // Forgets every page and numbers the slots anew. The roots need loading again.
  void Clear();
  void RewriteTable() { table_.RewriteAll(); }

  const ResidencyLimits& limits() const { return limits_; }
  const PageTable& table() const { return table_; }
  const Arena& arena() const { return arena_; }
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
  std::vector<uint32_t> pins_;
  uint64_t pinned_bytes_ = 0;
  std::vector<uint32_t> failed_;
  Clock::time_point retry_failed_at_;

  Plan plan_;
  uint64_t plan_number_ = 1, plan_upload_bytes_ = 0, plan_move_bytes_ = 0;
  ResidencyStats stats_;
};

}  // namespace splatd
