// Decides when a camera's frames are culled, and keeps what one frame can tell the next.
//
// Culling changes no pixel, but in the open, or where a camera uncovers much, it costs more than it
// saves. So culled frames are timed against one that was not, and go on only while they are ahead.

#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "core/render/renderer.h"
#include "core/render/task.h"

namespace splatd {

class Culler {
 public:
  explicit Culler(Culling when) : when_(when) {}

  // Whether its last frame was of this region through this lens, and from nearby.
  bool Follows(const View& view, const DrawParams& draw) const;
  // Sets the culling fields of a task that draws one view in one slab.
  void Prepare(const View& view, Task& task);
  // Takes the closing depths from that task's last round.
  void Learn(TaskResult& result);

 private:
  void Rest();

  const Culling when_;

  // Of the last frame.
  Camera camera_;
  DrawParams draw_ = {};
  bool culled_ = false, still_ = false;
  bool steady_ = false;  // It was still, and had as many pages as the one before.
  uint64_t pages_ = 0;
  std::vector<float> closing_depths_;
  float usual_depth_ = 0;  // Of the bins that closed.

  // The frame that culled ones are timed against; 0 if another is due.
  double plain_ms_ = 0;
  uint64_t plain_pages_ = 0;
  double saved_ms_ = 0;
  int culled_frames_ = 0;
  int resting_ = 0, rests_ = 0;  // The frames left of this rest, and the rests in a row.
};

// For exact views, which come with no word of whose camera they are.
class CullerPool {
 public:
  explicit CullerPool(Culling when) : when_(when) {}

  Culling when() const { return when_; }
  // The one that the view follows, or else a new one. Nobody else gets it while it is held.
  std::shared_ptr<Culler> Take(const View& view, const DrawParams& draw);

 private:
  const Culling when_;
  std::deque<std::shared_ptr<Culler>> recent_;  // The latest first.
};

}  // namespace splatd
