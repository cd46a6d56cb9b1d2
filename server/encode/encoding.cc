#include "server/encode/encoding.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/image/jpeg.h"
#include "core/image/png.h"
#include "core/image/tiles.h"
#include "core/math/lens.h"

namespace splatd {
namespace {

std::string RawBytes(ImageSpan image, int channels) {
  std::string bytes(static_cast<size_t>(image.width) * image.height * channels, '\0');
  char* out = bytes.data();
  for (int y = 0; y < image.height; ++y, out += image.width * channels) {
    const uint8_t* row = image.at(0, y);
    if (channels == image.channels) {
      std::copy_n(row, image.row_bytes(), out);
      continue;
    }
    // One four-byte move a pixel: each alpha is overwritten by the next pixel's red.
    const int last = image.width - 1;
    for (int x = 0; x < last; ++x) std::memcpy(out + 3 * x, row + 4 * x, 4);
    std::memcpy(out + 3 * last, row + 4 * last, 3);
  }
  return bytes;
}

// Row `y` of `rect`, out of values that cover `whole`.
template <typename T>
std::span<const T> RowOf(std::span<const T> values, const Rect& whole, const Rect& rect, int y) {
  return values.subspan(int64_t{y - whole.y} * whole.width + rect.x - whole.x, rect.width);
}

// Encodes bands of a tile image, on the device if it can and else from a copy.
class TileEncoder {
 public:
  TileEncoder(ChangedTiles tiles, Codec codec, size_t max_bytes)
      : tiles_(std::move(tiles)),
        codec_(codec),
        max_bytes_(max_bytes),
        width_(tiles_.image->width()),
        height_(tiles_.image->height()) {}

  absl::StatusOr<std::vector<FramePart>> Encode() && {
    if (codec_.encoding != Encoding::kJpeg || !tiles_.image->has_encoder()) RETURN_IF_ERROR(Read());
    const int rows = BandRows();
    for (int top = 0; top < height_; top += rows) {
      RETURN_IF_ERROR(AddBand(top, std::min(rows, height_ - top)));
    }
    return std::move(parts_);
  }

 private:
  // A JPEG nearly always fits a message whole, but the device's encoder may take fewer rows at a
  // time. The other encodings are cut by their size before compression.
  int BandRows() const {
    if (codec_.encoding != Encoding::kJpeg) {
      return std::max<int>(1, max_bytes_ / (3 * width_ * kTileSize)) * kTileSize;
    }
    return tiles_.image != nullptr ? tiles_.image->encoder_rows() : height_;
  }

  absl::Status AddBand(int top, int rows) {
    ASSIGN_OR_RETURN(EncodedImage image, EncodeBand(top, rows));
    if (image.data.size() > max_bytes_ && rows > kTileSize) {
      const int half = RoundUp(rows / 2, kTileSize);
      RETURN_IF_ERROR(AddBand(top, half));
      return AddBand(top + half, rows - half);
    }
    FramePart& part = parts_.emplace_back(FramePart{std::move(image)});
    if (tiles_.whole) {
      part.rect = {0, top, width_, rows};
    } else {
      const uint64_t columns = width_ / kTileSize;
      part.runs = SliceRuns(tiles_.runs, columns * (top / kTileSize), columns * (rows / kTileSize));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<EncodedImage> EncodeBand(int top, int rows) {
    if (tiles_.image != nullptr) {
      absl::StatusOr<std::string> jpeg =
          tiles_.image->EncodeJpeg(top, rows, codec_.jpeg_quality, codec_.subsample);
      if (jpeg.ok()) {
        return EncodedImage{Encoding::kJpeg, PixelFormat::kRgb8, width_, rows, *std::move(jpeg)};
      }
      RETURN_IF_ERROR(Read());  // Whatever ails the device's encoder, the CPU can take its place.
    }
    const ImageSpan all = {rgb_.data(), width_, height_, 3};
    return EncodeImage(all.Crop({0, top, width_, rows}), codec_);
  }

  absl::Status Read() {
    ASSIGN_OR_RETURN(rgb_, tiles_.image->ReadRgb());
    tiles_.image.reset();  // The next frame may be waiting for its buffer.
    return absl::OkStatus();
  }

  ChangedTiles tiles_;
  const Codec codec_;
  const size_t max_bytes_;
  const int width_, height_;
  std::vector<uint8_t> rgb_;
  std::vector<FramePart> parts_;
};

}  // namespace

PixelFormat FormatOf(Channel channel) {
  switch (channel) {
    case Channel::kColor:
      return PixelFormat::kRgb8;
    case Channel::kAlpha:
      return PixelFormat::kGray8;
    case Channel::kDepth:
    case Channel::kRange:
      return PixelFormat::kFloat32;
    case Channel::kNormals:
      return PixelFormat::kFloat32x3;
    case Channel::kIds:
      break;
  }
  return PixelFormat::kUint32;
}

size_t PixelBytes(PixelFormat format) {
  switch (format) {
    case PixelFormat::kRgb8:
      return 3;
    case PixelFormat::kGray8:
      return 1;
    case PixelFormat::kFloat32:
    case PixelFormat::kUint32:
      return 4;
    case PixelFormat::kFloat32x3:
      break;
  }
  return 12;
}

EncodedTile EncodeDistances(Channel channel, const Camera& camera, std::span<const float> depth,
                            const Rect& depth_rect, const Rect& rect) {
  const Lens<float> lens(camera);
  const bool as_drawn = (channel == Channel::kRange) == lens.by_range();
  EncodedImage image = {Encoding::kRaw, PixelFormat::kFloat32, rect.width, rect.height};
  image.data.reserve(rect.area() * sizeof(float));
  std::vector<float> converted;
  for (int y = rect.y; y < rect.bottom(); ++y) {
    std::span<const float> row = RowOf(depth, depth_rect, rect, y);
    if (!as_drawn) {
      converted.assign(row.begin(), row.end());
      for (int x = 0; x < rect.width; ++x) {
        if (row[x] == 0) continue;
        const Vec3f direction = lens.OwnRay(rect.x + x + 0.5f, y + 0.5f).direction;
        converted[x] *= channel == Channel::kRange ? Length(direction) : direction.z;
      }
      row = converted;
    }
    image.data.append(reinterpret_cast<const char*>(row.data()), row.size_bytes());
  }
  return {channel, rect, std::move(image)};
}

EncodedTile EncodeIds(std::span<const uint32_t> ids, const Rect& ids_rect, const Rect& rect) {
  EncodedImage image = {Encoding::kRaw, PixelFormat::kUint32, rect.width, rect.height};
  image.data.reserve(rect.area() * sizeof(uint32_t));
  for (int y = rect.y; y < rect.bottom(); ++y) {
    const std::span<const uint32_t> row = RowOf(ids, ids_rect, rect, y);
    image.data.append(reinterpret_cast<const char*>(row.data()), row.size_bytes());
  }
  return {Channel::kIds, rect, std::move(image)};
}

std::vector<EncodedTile> EncodeDepth(const FrameDepth& depth) {
  const Rect whole = {0, 0, depth.camera.width, depth.camera.height};
  const int rows = kMaxPayloadBytes / (sizeof(float) * whole.width);
  std::vector<EncodedTile> tiles;
  for (const Channel channel : depth.channels) {
    for (int top = 0; top < whole.height; top += rows) {
      const Rect strip = Intersect({0, top, whole.width, rows}, whole);
      tiles.push_back(channel == Channel::kIds
                          ? EncodeIds(depth.ids, whole, strip)
                          : EncodeDistances(channel, depth.camera, depth.values, whole, strip));
    }
  }
  return tiles;
}

absl::StatusOr<EncodedImage> EncodeImage(ImageSpan image, const Codec& codec) {
  const bool gray = image.channels == 1;
  EncodedImage out = {codec.encoding, gray ? PixelFormat::kGray8 : PixelFormat::kRgb8, image.width,
                      image.height};
  if (codec.encoding == Encoding::kRaw) {
    out.data = RawBytes(image, gray ? 1 : 3);
  } else if (codec.encoding == Encoding::kJpeg) {
    ASSIGN_OR_RETURN(out.data, EncodeJpeg(image, codec.jpeg_quality, codec.subsample));
  } else {
    ASSIGN_OR_RETURN(out.data, image.channels == 4 ? EncodePng(SelectChannels(image, 0, 3).span())
                                                   : EncodePng(image));
  }
  return out;
}

absl::StatusOr<std::vector<FramePart>> EncodeTiles(ChangedTiles tiles, Codec codec,
                                                   size_t max_bytes) {
  if (tiles.image == nullptr) return std::vector<FramePart>();
  codec.subsample &= tiles.whole;
  return TileEncoder(std::move(tiles), codec, max_bytes).Encode();
}

}  // namespace splatd
