// An exact view waits for every page that it needs. Where they fit, it gathers them all, pinning
// each as it comes. Where they do not, they stream through the arena a few at a time.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/render/frame_draws.h"
#include "core/render/pager.h"
#include "core/residency/page_walk.h"

namespace splatd {

// The pages of one view and its objects, as the page table was at some time.
struct ViewPages {
  PageList list;
  std::vector<Item> items;  // For a frame of this view alone. Only if the list is complete.
  std::optional<uint64_t> listed_at;  // Residency::changes() then.

  // With room for a usual view's.
  static std::shared_ptr<ViewPages> Unlisted();
};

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

  // `draws` has one view, and `pages` is unlisted. The pager's walkers may call it too.
  void List(const FrameDraws& draws, ViewPages& pages) const;
  // Whether List would give the same now.
  bool IsCurrent(const ViewPages& pages) const;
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
