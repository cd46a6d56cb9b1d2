// The H.264 encoder on the GPU. Its passes are those of core/video, and so are its bytes.

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "core/render/carver.h"
#include "core/video/annex_b.h"
#include "cuda/passes.h"

namespace splatd::cuda {

// What one frame at a time takes. Kernels read all that varies through it, so one graph serves
// every size and stream.
struct VideoMemory {
  // For frames of up to this many macroblocks; nothing for 0.
  static VideoMemory Carve(Carver& device, Carver& host, int macroblocks, uint32_t objects = 0) {
    if (macroblocks == 0) return {};
    return {.macroblocks = macroblocks,
            .scratch = device.Take<std::byte>(video::ScratchBytes(macroblocks)).data(),
            .frame = device.Take<video::Frame>(1).data(),
            .posted = host.Take<video::Frame>(1).data(),
            .motions = host.Take<Motion>(objects).data(),
            .result = host.Take<video::FrameResult>(1).data(),
            .slice = host.Take<uint32_t>(video::MostSliceBytes(macroblocks) / 4).data()};
  }

  // The host calls these before the kernels run, and after.
  void Post(const video::FrameRequest& request, std::span<const Motion> of_objects = {}) const {
    *posted = video::LayOut(request, scratch);
    posted->object_motions = motions;
    std::ranges::copy(of_objects, motions);
  }
  video::CodedFrame Collect() const { return video::Package(*posted, *result, slice); }

  int macroblocks = 0;
  std::byte* scratch = nullptr;
  video::Frame* frame = nullptr;

  // Pinned.
  video::Frame* posted = nullptr;
  Motion* motions = nullptr;
  video::FrameResult* result = nullptr;
  uint32_t* slice = nullptr;
};

// Queues the passes of the posted frame. If it is a `lane`'s and that turns out not to have been
// drawn, they leave the reference as it was.
void EncodeVideo(const Queue& queue, const VideoMemory& memory, bool key, bool plain,
                 const LaneMemory* lane);

}  // namespace splatd::cuda
