// A live view never waits for a page. After each frame the request pass says which pages it wants,
// and those that are worth their room arrive over the next frames.

#pragma once

#include <cstdint>

#include "core/render/convergence.h"
#include "core/render/pager.h"
#include "core/residency/policy.h"

namespace splatd {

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

}  // namespace splatd
