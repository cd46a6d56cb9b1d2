#include "core/image/photo.h"

#include <absl/strings/str_format.h>
#include <libexif/exif-data.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/byte_size.h"
#include "core/image/jpeg.h"
#include "core/image/png.h"

namespace splatd {
namespace {

// How stored pixels come to be the right way up: they are transposed, and then mirrored.
struct Orientation {
  bool transposed = false, mirrored_x = false, mirrored_y = false;

  bool operator==(const Orientation&) const = default;
};

// `bytes` is a JPEG file or the EXIF block of one. An orientation that cannot be read is none.
Orientation ReadOrientation(std::string_view bytes) {
  constexpr Orientation kByNumber[] = {
      {false, false, false}, {false, true, false}, {false, true, true}, {false, false, true},
      {true, false, false},  {true, true, false},  {true, true, true},  {true, false, true}};
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> exif(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size()),
      exif_data_unref);
  const ExifEntry* const entry =
      exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return {};
  const int number = exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
  return number >= 1 && number <= 8 ? kByNumber[number - 1] : Orientation();
}

struct StoredPhoto {
  bool jpeg;
  int width, height;
  Orientation orientation;
};

absl::StatusOr<StoredPhoto> ReadStored(std::string_view file) {
  RETURN_IF_ERROR(CheckPhotoBytes(file.size()));
  const bool jpeg = file.starts_with("\xff\xd8");
  if (!jpeg && !file.starts_with("\x89PNG")) {
    return absl::InvalidArgumentError("it is neither a JPEG nor a PNG; convert it to one");
  }
  ASSIGN_OR_RETURN(const ImageHeader header, jpeg ? ReadJpegHeader(file) : ReadPngHeader(file));
  const int64_t most = jpeg ? kMaxJpegPhotoPixels : kMaxPngPhotoPixels;
  if (int64_t{header.width} * header.height > most ||
      std::min(header.width, header.height) < kMinPhotoSide) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "it is %dx%d; a %s may have at most %d pixels, and must have %d on each side", header.width,
        header.height, jpeg ? "JPEG" : "PNG", most, kMinPhotoSide));
  }
  const std::string block = std::string("Exif\0\0", 6) + header.exif;
  return StoredPhoto{jpeg, header.width, header.height, ReadOrientation(jpeg ? file : block)};
}

absl::StatusOr<StoredPhoto> ReadChecked(std::string_view file, const Camera& camera) {
  ASSIGN_OR_RETURN(const StoredPhoto stored, ReadStored(file));
  int64_t width = stored.width, height = stored.height;
  if (stored.orientation.transposed) std::swap(width, height);
  // The smaller of the two may have had a side rounded.
  const int64_t slack = std::max<int64_t>({width, height, camera.width, camera.height});
  if (std::abs(width * camera.height - height * camera.width) < slack) return stored;
  return absl::InvalidArgumentError(
      absl::StrFormat("it is %dx%d%s, which is not the shape of its camera, %dx%d", width, height,
                      stored.orientation.transposed ? " once it is turned as its EXIF says" : "",
                      camera.width, camera.height));
}

Photo Upright(Photo photo, Orientation orientation) {
  if (orientation == Orientation()) return photo;
  const Image stored = std::move(photo.image);
  const auto [transposed, mirrored_x, mirrored_y] = orientation;
  Image& image = photo.image = Image::Black(stored.width, stored.height, 3);
  if (transposed) {
    std::swap(image.width, image.height);
    std::swap(photo.full_width, photo.full_height);
    std::swap(photo.area.width, photo.area.height);
  }
  if (mirrored_x) photo.area.x = photo.full_width - photo.area.width;
  if (mirrored_y) photo.area.y = photo.full_height - photo.area.height;
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      const int u = mirrored_x ? image.width - 1 - x : x, v = mirrored_y ? image.height - 1 - y : y;
      std::memcpy(image.at(x, y), transposed ? stored.span().at(v, u) : stored.span().at(u, v), 3);
    }
  }
  return photo;
}

// Reduces each column to `height` pixels, and transposes the result.
Image ReduceAndTranspose(const Image& from, int height) {
  Image to = Image::Black(height, from.width, 3);
  std::vector<int> sums(size_t{3} * from.width);
  for (int y = 0; y < height; ++y) {
    // In these units a row of `from` is `height` high, and one of the result `from.height`.
    const int64_t top = int64_t{y} * from.height, bottom = top + from.height;
    std::ranges::fill(sums, from.height / 2);
    for (int64_t row = top / height; row * height < bottom; ++row) {
      const int weight = std::min(bottom, (row + 1) * height) - std::max(top, row * height);
      const uint8_t* const values = from.span().at(0, row);
      for (size_t i = 0; i < sums.size(); ++i) sums[i] += weight * values[i];
    }
    for (size_t i = 0; i < sums.size(); ++i) to.at(y, i / 3)[i % 3] = sums[i] / from.height;
  }
  return to;
}

}  // namespace

Camera Photo::CameraOf(const Camera& whole) const {
  Camera camera = Resized(whole, full_width, full_height);
  camera.cx -= area.x;
  camera.cy -= area.y;
  camera.width = area.width;
  camera.height = area.height;
  return Resized(std::move(camera), image.width, image.height);
}

Photo Photo::Halved() const {
  Image half = Image::Black(image.width / 2, image.height / 2, 3);
  const int width = half.width;
  for (int y = 0; y < half.height; ++y) {
    const uint8_t *upper = image.span().at(0, 2 * y), *lower = image.span().at(0, 2 * y + 1);
    uint8_t* to = half.at(0, y);
    for (int x = 0; x < width; ++x, upper += 6, lower += 6) {
      SPLATD_UNROLL
      for (int c = 0; c < 3; ++c) {
        *to++ = (upper[c] + upper[c + 3] + lower[c] + lower[c + 3] + 2) / 4;
      }
    }
  }
  const int shrink = 2 * area.width / image.width;
  const Rect covered = {area.x, area.y, half.width * shrink, half.height * shrink};
  return {std::move(half), full_width, full_height, covered};
}

Photo Photo::Reduced(int width, int height) const {
  return {ReduceAndTranspose(ReduceAndTranspose(image, height), width), full_width, full_height,
          area};
}

absl::Status CheckPhotoBytes(uint64_t bytes) {
  if (bytes <= kMaxPhotoBytes) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("it has ", bytes, " bytes; the most is ", FormatByteSize(kMaxPhotoBytes)));
}

absl::Status CheckPhoto(std::string_view file, const Camera& camera) {
  return ReadChecked(file, camera).status();
}

absl::StatusOr<Photo> DecodePhoto(std::string_view file, const Camera& camera,
                                  int64_t most_pixels) {
  constexpr int kMostJpegShrink = 8;
  ASSIGN_OR_RETURN(const StoredPhoto stored, ReadChecked(file, camera));
  const auto too_large = [&](int64_t width, int64_t height) {
    return width * height > most_pixels && std::min(width, height) > 1;
  };
  int shrink = 1;
  while (stored.jpeg && shrink < kMostJpegShrink &&
         too_large(stored.width / shrink, stored.height / shrink)) {
    shrink *= 2;
  }
  ASSIGN_OR_RETURN(Image image, stored.jpeg ? DecodeJpeg(file, shrink) : DecodePng(file));
  const Rect whole_pixels = {0, 0, stored.width / shrink, stored.height / shrink};
  if (shrink > 1) image = SelectChannels(image.span().Crop(whole_pixels), 0, 3);
  const Rect area = {0, 0, image.width * shrink, image.height * shrink};
  Photo photo = {std::move(image), stored.width, stored.height, area};
  while (too_large(photo.image.width, photo.image.height)) photo = photo.Halved();
  return Upright(std::move(photo), stored.orientation);
}

}  // namespace splatd
