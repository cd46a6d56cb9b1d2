#include "client/library/assembly.h"

#include <cstring>
#include <span>

#include "core/image/jpeg.h"
#include "core/image/png.h"
#include "core/image/tiles.h"
#include "proto/convert.h"

namespace splatd::client {
namespace {

// The pixels of `image`, with each byte of a pixel as a channel. Raw ones stay in the message;
// others are decoded into `storage`.
absl::StatusOr<ImageSpan> Decode(const v1::Image& image, int pixel_bytes, Image* storage) {
  RETURN_IF_ERROR(CheckImageSize(image.width(), image.height()));
  ImageSpan pixels = {reinterpret_cast<const uint8_t*>(image.data().data()),
                      static_cast<int>(image.width()), static_cast<int>(image.height()),
                      pixel_bytes};
  if (image.encoding() == v1::ENCODING_RAW) {
    if (image.data().size() == pixels.stride * pixels.height) return pixels;
  } else if (image.encoding() == v1::ENCODING_H264) {
    return absl::DataLossError("it is video, which takes a VideoDecoder");
  } else if (pixel_bytes <= 3) {
    ASSIGN_OR_RETURN(*storage, image.encoding() == v1::ENCODING_JPEG
                                   ? DecodeJpeg(image.data())
                                   : DecodePng(image.data(), pixel_bytes));
    if (storage->width == pixels.width && storage->height == pixels.height &&
        storage->channels == pixel_bytes) {
      return storage->span();
    }
  }
  return absl::DataLossError("an image's data does not match its size and format");
}

// Decodes `image` into `rect` of `out`, which holds the pixels of `region`.
absl::Status Place(const v1::Image& image, const Rect& rect, const Rect& region, int pixel_bytes,
                   std::span<std::byte> out) {
  Image storage;
  ASSIGN_OR_RETURN(const ImageSpan pixels, Decode(image, pixel_bytes, &storage));
  if (Intersect(rect, region) != rect || pixels.width != rect.width ||
      pixels.height != rect.height) {
    return absl::DataLossError("an image does not fit its place in the picture");
  }
  for (int64_t y = 0; y < rect.height; ++y) {
    const int64_t first = (rect.y - region.y + y) * region.width + rect.x - region.x;
    std::memcpy(&out[first * pixel_bytes], pixels.at(0, y), pixels.row_bytes());
  }
  return absl::OkStatus();
}

template <typename T>
absl::Status PlaceTile(const v1::Tile& tile, const Rect& region, int channels,
                       std::vector<T>* values) {
  values->resize(region.area() * channels);
  return Place(tile.image(), FromProto(tile.rect()), region, channels * sizeof(T),
               std::as_writable_bytes(std::span(*values)));
}

absl::Status PlaceTile(const v1::Tile& tile, const Rect& region, int channels, Image* image) {
  *image = {region.width, region.height, channels, std::move(image->pixels)};
  return PlaceTile(tile, region, channels, &image->pixels);
}

absl::Status AddTiles(const v1::RenderResponse& message, RenderedView* view) {
  const Rect region = view->region = FromProto(message.region());
  RETURN_IF_ERROR(CheckImageSize(region.width, region.height));
  for (const v1::Tile& tile : message.tiles()) {
    switch (tile.channel()) {
      case v1::CHANNEL_COLOR:
        RETURN_IF_ERROR(PlaceTile(tile, region, 3, &view->color));
        break;
      case v1::CHANNEL_ALPHA:
        RETURN_IF_ERROR(PlaceTile(tile, region, 1, &view->alpha));
        break;
      case v1::CHANNEL_DEPTH:
        RETURN_IF_ERROR(PlaceTile(tile, region, 1, &view->depth));
        break;
      case v1::CHANNEL_RANGE:
        RETURN_IF_ERROR(PlaceTile(tile, region, 1, &view->range));
        break;
      case v1::CHANNEL_NORMALS:
        RETURN_IF_ERROR(PlaceTile(tile, region, 3, &view->normals));
        break;
      case v1::CHANNEL_IDS:
        RETURN_IF_ERROR(PlaceTile(tile, region, 1, &view->ids));
        break;
      default:  // One that a newer daemon knows.
        break;
    }
  }
  return absl::OkStatus();
}

absl::Status Paint(const v1::WatchResponse& message, Image* picture) {
  RETURN_IF_ERROR(CheckImageSize(message.width(), message.height()));
  const Rect frame = {0, 0, static_cast<int>(message.width()), static_cast<int>(message.height())};
  if (picture->width != frame.width || picture->height != frame.height || picture->channels != 3) {
    *picture = Image::Black(frame.width, frame.height, 3);
  }
  if (!message.has_image()) return absl::OkStatus();
  if (message.runs().empty()) {
    return Place(message.image(), FromProto(message.rect()), frame, 3,
                 std::as_writable_bytes(std::span(picture->pixels)));
  }
  std::vector<TileRun> runs;
  runs.reserve(message.runs_size());
  for (const v1::TileRun& run : message.runs()) runs.push_back({run.first(), run.count()});
  Image storage;
  ASSIGN_OR_RETURN(const ImageSpan packed, Decode(message.image(), 3, &storage));
  return UnpackTiles(packed, runs, static_cast<int>(message.tile_size()), picture);
}

absl::Status AsDataLoss(const absl::Status& status) {
  if (status.ok()) return status;
  return absl::DataLossError(absl::StrCat("the daemon sent a bad picture: ", status.message()));
}

}  // namespace

absl::Status Assemble(const v1::RenderResponse& message, RenderedView* view) {
  view->index = static_cast<int>(message.view_index());
  if (message.has_report()) view->report = message.report();
  return AsDataLoss(AddTiles(message, view));
}

absl::Status Assemble(const v1::WatchResponse& message, Distances* distances) {
  RETURN_IF_ERROR(AsDataLoss(CheckImageSize(message.width(), message.height())));
  const Rect frame = {0, 0, static_cast<int>(message.width()), static_cast<int>(message.height())};
  const auto add = [&](v1::Channel channel, auto* values) {
    for (const v1::Tile& tile : message.tiles()) {
      if (tile.channel() == channel) RETURN_IF_ERROR(AsDataLoss(PlaceTile(tile, frame, 1, values)));
    }
    if (std::ssize(*values) != frame.area()) values->clear();  // They were another frame's.
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(add(v1::CHANNEL_DEPTH, &distances->depth));
  RETURN_IF_ERROR(add(v1::CHANNEL_RANGE, &distances->range));
  return add(v1::CHANNEL_IDS, &distances->ids);
}

absl::Status Assemble(const v1::WatchResponse& message, Image* picture) {
  return AsDataLoss(Paint(message, picture));
}

absl::Status Assemble(const v1::WatchResponse& message, Image* picture, VideoDecoder& video) {
  if (message.image().encoding() != v1::ENCODING_H264) return Assemble(message, picture);
  RETURN_IF_ERROR(AsDataLoss(CheckImageSize(message.width(), message.height())));
  return video.Decode(message.image().data(), static_cast<int>(message.width()),
                      static_cast<int>(message.height()), picture);
}

}  // namespace splatd::client
