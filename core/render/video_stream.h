// What a live view keeps from one frame of video to the next, and the room for it on the device.

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "core/render/renderer.h"
#include "core/render/task.h"
#include "core/video/rate_control.h"

namespace splatd {

// Shares out MemoryPlan::reference_bytes, first fit.
class ReferencePool {
 public:
  // Takes all room back from whoever has it.
  void Reset(uint64_t bytes);

  // The offset of new room for `owner`, who has none.
  std::optional<uint64_t> Take(const void* owner, uint64_t bytes);
  bool Has(const void* owner, uint64_t offset) const;
  void GiveBack(const void* owner);

 private:
  struct Room {
    const void* owner;
    uint64_t bytes;
  };

  uint64_t bytes_ = 0;
  std::map<uint64_t, Room> taken_;  // By offset.
};

class VideoStream {
 public:
  explicit VideoStream(ReferencePool& pool) : pool_(pool) {}
  VideoStream(const VideoStream&) = delete;
  VideoStream& operator=(const VideoStream&) = delete;
  ~VideoStream() { End(); }

  // As LiveView::ReserveVideo and EndVideo.
  bool Reserve(video::FrameSize size);
  void End();
  bool Holds(video::FrameSize size) const;

  // The stream moves on only with OnEncoded, so a frame that is dropped leaves no gap in it.
  // `objects` are those of the view that the task draws. The step lasts until the next call.
  VideoStep Next(const View& view, std::span<const Object* const> objects,
                 const VideoOptions& options);
  void OnEncoded(const video::CodedFrame& frame);

 private:
  // Fills `motions_`, unless no object has moved.
  void FindMotions(std::span<const Object* const> objects);

  ReferencePool& pool_;
  video::FrameSize size_;
  std::optional<uint64_t> offset_;
  uint32_t number_ = 0, key_frames_ = 0;
  View last_, next_;
  std::vector<Motion> motions_;
  video::RateControl rate_;
};

}  // namespace splatd
