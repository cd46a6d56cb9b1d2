// Pixels into bytes, in pieces that each fit a message.

#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/image/image.h"
#include "core/render/changed_tiles.h"
#include "core/view/view.h"

namespace splatd {

// Leaves room in gRPC's default 4 MiB for tile runs, a report, and a codec that loses to raw.
inline constexpr size_t kMaxPayloadBytes = 3584 * size_t{1024};
inline constexpr int kDefaultJpegQuality = 85;

enum class Encoding { kRaw, kPng, kJpeg, kH264 };
enum class PixelFormat { kRgb8, kGray8, kFloat32, kFloat32x3, kUint32 };

struct Codec {
  Encoding encoding = Encoding::kJpeg;
  int jpeg_quality = kDefaultJpegQuality;
  bool subsample = false;  // JPEG as 4:2:0.
};

struct EncodedImage {
  Encoding encoding = Encoding::kRaw;
  PixelFormat format = PixelFormat::kRgb8;
  int width = 0, height = 0;
  std::string data;
};

enum class Channel { kColor, kAlpha, kDepth, kNormals, kRange, kIds };

PixelFormat FormatOf(Channel channel);
// Of a raw pixel.
size_t PixelBytes(PixelFormat format);

// A rectangle of one channel.
struct EncodedTile {
  Channel channel = Channel::kColor;
  Rect rect;
  EncodedImage image;
};

// The depth or the range of `rect`. `depth` is Picture::depth for `depth_rect`, which contains it.
EncodedTile EncodeDistances(Channel channel, const Camera& camera, std::span<const float> depth,
                            const Rect& depth_rect, const Rect& rect);

// The same for Picture::ids.
EncodedTile EncodeIds(std::span<const uint32_t> ids, const Rect& ids_rect, const Rect& rect);

// A live frame's depth and ids, until a worker has made tiles of them.
struct FrameDepth {
  Camera camera;
  std::vector<Channel> channels;
  PixelVector<float> values;
  PixelVector<uint32_t> ids = {};
};

// Each of its channels, in strips that each fit a message.
std::vector<EncodedTile> EncodeDepth(const FrameDepth& depth);

// Grey stays grey; anything else becomes RGB. Video is made by the renderer, not here.
absl::StatusOr<EncodedImage> EncodeImage(ImageSpan image, const Codec& codec);

// Some of a live frame's tiles.
struct FramePart {
  EncodedImage image;
  std::optional<Rect> rect;  // Where the image goes, unless it packs the tiles of `runs`.
  std::vector<TileRun> runs;
};

// As few parts as fit, and none if nothing changed. Packed tiles are never subsampled, because
// decoders would smear colour between tiles that are not neighbours in the frame.
absl::StatusOr<std::vector<FramePart>> EncodeTiles(ChangedTiles tiles, Codec codec,
                                                   size_t max_bytes = kMaxPayloadBytes);

}  // namespace splatd
