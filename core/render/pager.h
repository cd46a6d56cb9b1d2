// The one owner of paging. Views say what they need, through a LiveDemand or an ExactDemand; the
// pager decides what is read, uploaded, moved and evicted, and when.
//
// Each task sees the page table as it was when the task started, in its lane's own copy. Bytes that
// a page has left are used again only once every task that started before then is over.

#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/render/convergence.h"
#include "core/render/draw_setup.h"
#include "core/render/epoch_clock.h"
#include "core/render/lane_pool.h"
#include "core/render/renderer.h"
#include "core/residency/page_walk.h"
#include "core/residency/policy.h"

namespace splatd {

class Pager {
 public:
  // The lanes are ready for `lanes.plan()`.
  Pager(Device& device, LanePool& lanes, const RendererOptions& options);

  // The scene's root page is resident from then on.
  absl::StatusOr<SceneId> AddScene(ResidentScene scene);
  void RemoveScene(SceneId id);
  // NotFound once it has been removed.
  absl::StatusOr<ArenaScene> FindScene(SceneId id) const;

  // A change of budgets, with no lane leased. The first brings the pages within the new plan's
  // arena and table, keeping the most valuable. The second follows LanePool::Reset.
  absl::Status ShrinkTo(const MemoryPlan& plan);
  absl::Status AdoptPlan();

  // Starts a task on a leased lane, with what the lane has yet to hear of the table up to the last
  // Flush.
  absl::Status Start(const LanePool::Lease& lease, Task task);

  ResidencyStats stats() const { return residency_.stats(); }

 private:
  friend class LiveDemand;
  friend class ExactDemand;

  bool IsRemote(SceneId id) const;
  // Hands the device the uploads and moves that have been booked, and reclaims what it can.
  absl::Status Flush(bool beside = false);
  // The request pass without a view, which finds the least valuable pages.
  absl::StatusOr<Feedback> Survey();
  // Loads a page, evicting whatever it takes that is not pinned. kNoRoom only if that is too
  // little.
  absl::StatusOr<Residency::Load> ForceLoad(uint32_t slot, uint64_t since);
  absl::Status LoadRoots();

  Device& device_;
  LanePool& lanes_;
  const std::function<void()> wake_;
  PageCache cache_;
  Residency residency_;
  EpochClock epochs_;
  SceneId next_scene_ = 1;
  // Counts what may have made room for others: a view that moved or ended, a scene that was
  // removed.
  uint64_t reliefs_ = 0;
  uint64_t plans_ = 0;  // Counts changes of budget.

  // A view that has evicted a needed page takes the room only at its next frame. Until then, or for
  // two epochs, no other view may load a page that is worth no more, or the two would take turns.
  struct Claim {
    const void* view = nullptr;
    uint32_t worth = 0, epoch = 0;
  } claim_;
};

// A live view never waits for a page. After each frame the request pass says which pages it wants,
// and those that are worth their room arrive over the next frames.
class LiveDemand {
 public:
  explicit LiveDemand(Pager& pager) : pager_(pager) {}
  LiveDemand(const LiveDemand&) = delete;
  LiveDemand& operator=(const LiveDemand&) = delete;
  ~LiveDemand();

  // The least tau that the arena has room for; 0 if it has room for all.
  float pressure() const { return pressure_; }

  // Starts a frame's first task, and acts on the last frame's feedback.
  absl::Status StartFrame(const LanePool::Lease& lease, const Task& task, bool moved);
  // Makes room for the pages that a finished frame wants, and starts reading them.
  Supply Want(Feedback feedback, bool moved);
  void EndFrame(bool converged);

  // Whether the pages that were wanted have been read, or else some, and the rest are late.
  bool reads_done() const { return pager_.cache_.IsOver(awaited_); }
  // Whether the last frame went without pages that might be had now.
  bool may_get_more() const { return failed_ || (pressure_ > 0 && reliefs_ != pager_.reliefs_); }
  // Asks for those anew in the next frames.
  void AskAgain();

 private:
  absl::Status Maintain(bool beside);
  void FetchSiblings();
  void Unsettle();

  Pager& pager_;
  // Of the last frame.
  SceneId scene_ = 0;
  Viewpoint viewpoint_ = {};
  float tau_ = 0;

  Feedback feedback_;
  Admission admission_;
  int frames_waited_ = 0;
  PageCache::Awaited awaited_;
  float pressure_ = 0;
  bool failed_ = false;
  bool retrying_ = false;  // The next frame must see the marks that AskAgain took off.
  uint32_t settled_epoch_ = 0;
  uint64_t reliefs_ = 0, plans_ = UINT64_MAX;  // The pager's, when it last began to settle.
};

// An exact view waits for every page that it needs. Where they fit, it gathers them all, pinning
// each as it comes. Where they do not, they stream through the arena a few at a time.
class ExactDemand {
 public:
  enum class State {
    kLoading,  // It got further; ask again.
    kWaiting,  // For the disk, or for another view's pins; RendererOptions::wake will be called.
    kTooMany,  // Only from Gather: the pages must be streamed.
  };

  explicit ExactDemand(Pager& pager) : pager_(pager), since_(pager.cache_.reads_finished()) {}
  ExactDemand(const ExactDemand&) = delete;
  ExactDemand& operator=(const ExactDemand&) = delete;
  ~ExactDemand() { Release(); }

  // As ListPages. While the list is complete, it also adds the draw's items, as AddItems does.
  void List(const DrawParams& draw, Item kind, size_t most, PageList& list,
            std::vector<Item>& items) const;
  // Adds an item like `kind` for each of these resident pages, and one for each echo.
  void AddItems(const DrawParams& draw, Item kind, std::span<const uint32_t> slots,
                std::vector<Item>& items) const;
  // Pins the list's resident pages, and loads some of the others.
  absl::StatusOr<State> Gather(PageList list);

  // For views that are put off until later: starts reading these pages, unless too many have been
  // sent for already, and says whether it did.
  bool SendFor(std::span<const uint32_t> missing);
  // Loads some of those. Returns nothing once all are loaded, or else cannot be.
  absl::StatusOr<std::optional<State>> GatherSentFor();

  // Only the holder of the exact lane streams. It projects the window's ready pages, and then calls
  // Advance to send for the next.
  PageStream::Window NextWindow(PageStream& stream, size_t most) const;
  absl::StatusOr<State> Advance(PageStream::Window window);

  // Starts a task that marks its pages as used.
  absl::Status Start(const LanePool::Lease& lease, const Task& task);
  // Gives up every pin.
  void Release();

 private:
  // Loads as many of `missing` as is easy, but the first whatever it takes, and pins them beside
  // `keep`. Returns kTooMany if only others' pins could make room for the first.
  absl::StatusOr<State> Load(std::span<const uint32_t> missing, std::vector<uint32_t> keep,
                             bool may_displace);
  void Pin(std::vector<uint32_t> slots);

  // A page that is not pinned may have lost its slot since.
  struct SentFor {
    uint32_t slot, scene, page;
  };

  Pager& pager_;
  std::vector<SentFor> sent_for_;
  PageCache::Awaited awaited_;
  const uint64_t since_;  // Reads that had failed before it began are made again.
  uint64_t pinned_bytes_ = 0;
  uint64_t loaded_bytes_ = 0;  // Since Release.
};

}  // namespace splatd
