// Photos as cameras and phones save them: JPEG or PNG, large, and perhaps stored on their side.

#pragma once

#include <cstdint>
#include <string_view>

#include "core/image/image.h"
#include "core/math/camera.h"

namespace splatd {

inline constexpr size_t kMaxPhotoBytes = 24 << 20;
// A JPEG shrinks while it is decoded, and a PNG only afterwards.
inline constexpr int64_t kMaxJpegPhotoPixels = 1 << 26, kMaxPngPhotoPixels = 1 << 24;
inline constexpr int kMinPhotoSide = 32;

// A photo the right way up, as its EXIF orientation says, and perhaps smaller than in its file.
struct Photo {
  Image image;  // RGB.
  // The whole photo's size, of which the image's pixels cover `area`. Shrinking leaves out the rows
  // and columns that do not fill a pixel.
  int full_width = 0, full_height = 0;
  Rect area;

  // The camera of the image, given that of the whole photo at any size.
  Camera CameraOf(const Camera& whole) const;
  // Each pixel is the mean of four.
  Photo Halved() const;
  // To a size that is no larger. Each pixel is the mean over the area that it covers.
  Photo Reduced(int width, int height) const;
};

// InvalidArgument if a file of this size is too large.
absl::Status CheckPhotoBytes(uint64_t bytes);

// InvalidArgument unless the file's header is that of a photo within the limits above, which has
// the camera's shape once it is the right way up. It decodes no pixel.
absl::Status CheckPhoto(std::string_view file, const Camera& camera);

// Checks it, and halves it until it has at most `most_pixels`.
absl::StatusOr<Photo> DecodePhoto(std::string_view file, const Camera& camera, int64_t most_pixels);

}  // namespace splatd
