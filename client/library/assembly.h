// Whole pictures from the tiles that the daemon sends. Whatever does not add up is DataLoss.

#pragma once

#include <cstdint>
#include <vector>

#include "client/library/video_decoder.h"
#include "core/image/image.h"
#include "core/math/vec.h"
#include "core/status.h"
#include "splatd/v1/render.pb.h"

namespace splatd::client {

// One view of a Render call. Each channel covers `region` row by row, or is empty if it was not
// asked for.
struct RenderedView {
  int index = 0;  // In the request.
  Rect region;
  Image color;                 // RGB.
  Image alpha;                 // Grey.
  std::vector<float> depth;    // Camera z, or 0 where nothing is.
  std::vector<float> normals;  // Three to a pixel, in the camera's axes.
  v1::ViewReport report;
  std::vector<float> range = {};   // Along the pixel's ray, or 0 where nothing is.
  std::vector<uint32_t> ids = {};  // Of the object at the pixel, or 0.
};

// Adds one of a view's messages to it.
absl::Status Assemble(const v1::RenderResponse& message, RenderedView* view);

// What WatchOptions.channels asked for, at the size of the frame's picture, or else empty.
struct Distances {
  std::vector<float> depth, range;  // All are as in RenderedView.
  std::vector<uint32_t> ids = {};
};

// Adds any that one message of a Watch call has.
absl::Status Assemble(const v1::WatchResponse& message, Distances* distances);

// Paints one message of a Watch call over the RGB picture so far, which takes the frame's size.
absl::Status Assemble(const v1::WatchResponse& message, Image* picture);
// The same for a call that may have video, all of whose messages must go to one `video` in order.
absl::Status Assemble(const v1::WatchResponse& message, Image* picture, VideoDecoder& video);

}  // namespace splatd::client
