#include "server/exact/exact_band.h"

#include <algorithm>
#include <utility>

#include "core/image/normals.h"
#include "core/math/draw_params.h"

namespace splatd {
namespace {

// Cuts fall on JPEG's blocks, so where they fall changes no decoded pixel.
constexpr int kBlockRows = 8;
constexpr int kCarriedRows = 2 * kNormalApron;
// Besides its pixels: its view, its report and its message.
constexpr uint64_t kBytesPerBand = 4096;

Rect RowsOf(const Rect& rect, int top, int bottom) {
  return {rect.x, top, rect.width, bottom - top};
}

// The most that a pixel can take; JPEG at quality 100 makes noise larger than it was.
size_t WorstPixelBytes(Channel channel, Encoding encoding) {
  if (channel == Channel::kColor && encoding == Encoding::kJpeg) return 5;
  return PixelBytes(FormatOf(channel));
}

// A pixel is held as it was drawn, as it was encoded, and as its message was serialized.
uint64_t BytesPerPixel(const ExactOutput& output) {
  uint64_t bytes = sizeof(uint32_t) + sizeof(float);
  if (output.Has(Channel::kIds)) bytes += sizeof(uint32_t);
  for (const Channel channel : output.channels) {
    bytes += 2 * WorstPixelBytes(channel, output.color.encoding);
  }
  return bytes;
}

EncodedTile NormalsTile(const ExactBand& band, const Rect& strip) {
  const Rect& drawn = band.picture.rect;
  const int top = std::max(band.region.y, strip.y - kNormalApron);
  const Rect rect =
      RowsOf(strip, top, strip.bottom() - (strip.bottom() < band.region.bottom()) * kNormalApron);

  const int first_row = drawn.y - static_cast<int>(band.depth_above.size()) / drawn.width;
  const Rect needed = RowsOf(drawn, std::max(first_row, rect.y - kNormalApron),
                             std::min(drawn.bottom(), rect.bottom() + kNormalApron));
  std::vector<float> depth;
  depth.reserve(needed.area());
  for (int64_t y = needed.y; y < needed.bottom(); ++y) {
    const float* row = y < drawn.y ? &band.depth_above[(y - first_row) * drawn.width]
                                   : &band.picture.depth[(y - drawn.y) * drawn.width];
    depth.insert(depth.end(), row, row + drawn.width);
  }

  const std::vector<float> normals = NormalsFromDepth(band.camera, depth, needed, rect);
  EncodedImage image = {Encoding::kRaw, PixelFormat::kFloat32x3, rect.width, rect.height};
  image.data.assign(reinterpret_cast<const char*>(normals.data()), normals.size() * sizeof(float));
  return {Channel::kNormals, rect, std::move(image)};
}

}  // namespace

bool ExactOutput::Has(Channel channel) const { return std::ranges::count(channels, channel) > 0; }

Rect NextBand(const Camera& camera, const Rect& region, const ExactOutput& output, int top,
              int64_t max_pixels) {
  const int apron = output.Has(Channel::kNormals) ? kNormalApron : 0;
  const Rect drawn = Intersect(
      {region.x - apron, region.y - apron, region.width + 2 * apron, region.height + 2 * apron},
      {0, 0, camera.width, camera.height});
  const Rect rest = RowsOf(drawn, top == region.y ? drawn.y : top, drawn.bottom());
  if (rest.area() <= max_pixels) return rest;
  // Whole bins where that many rows fit, since a bin is drawn whole for any part of it.
  const int fitting = max_pixels / drawn.width - (top - rest.y);
  const int rows = fitting >= kBinHeight ? fitting / kBinHeight * kBinHeight
                                         : std::max(1, fitting / kBlockRows) * kBlockRows;
  return top + rows >= region.bottom() ? rest : RowsOf(drawn, rest.y, top + rows);
}

uint64_t BandBytes(int64_t pixels, const ExactOutput& output) {
  return kBytesPerBand + pixels * BytesPerPixel(output);
}

int64_t BandPixels(uint64_t bytes, const ExactOutput& output) {
  return (bytes - std::min(bytes, kBytesPerBand)) / BytesPerPixel(output);
}

std::vector<float> ExactBand::DepthToCarry() const {
  const size_t count = std::min<size_t>(picture.depth.size(), kCarriedRows * picture.rect.width);
  return {picture.depth.end() - count, picture.depth.end()};
}

std::vector<Rect> ExactBand::Strips(const ExactOutput& output, size_t max_bytes) const {
  size_t row_bytes = 0;
  for (const Channel channel : output.channels) {
    row_bytes += region.width * WorstPixelBytes(channel, output.color.encoding);
  }
  const Rect share = Intersect(region, picture.rect);
  // Of equal heights, since they are encoded side by side.
  const int max_rows = std::max<int>(1, max_bytes / row_bytes / kBlockRows) * kBlockRows;
  const int rows = RoundUp(DivideUp(share.height, DivideUp(share.height, max_rows)), kBlockRows);
  std::vector<Rect> strips;
  for (int top = share.y; top < share.bottom(); top += rows) {
    strips.push_back(RowsOf(share, top, std::min(top + rows, share.bottom())));
  }
  return strips;
}

absl::StatusOr<std::vector<EncodedTile>> ExactBand::Encode(const Rect& strip,
                                                           const ExactOutput& output) const {
  const Rect& drawn = picture.rect;
  const ImageSpan rgba = ImageSpan{picture.rgba.data(), drawn.width, drawn.height, 4}.Crop(
      {strip.x - drawn.x, strip.y - drawn.y, strip.width, strip.height});
  std::vector<EncodedTile> tiles;
  for (const Channel channel : output.channels) {
    if (channel == Channel::kColor) {
      ASSIGN_OR_RETURN(EncodedImage image, EncodeImage(rgba, output.color));
      tiles.push_back({channel, strip, std::move(image)});
    } else if (channel == Channel::kAlpha) {
      const Codec codec = {output.color.encoding == Encoding::kRaw ? Encoding::kRaw
                                                                   : Encoding::kPng};
      ASSIGN_OR_RETURN(EncodedImage image, EncodeImage(SelectChannels(rgba, 3, 1).span(), codec));
      tiles.push_back({channel, strip, std::move(image)});
    } else if (channel == Channel::kNormals) {
      tiles.push_back(NormalsTile(*this, strip));
    } else if (channel == Channel::kIds) {
      tiles.push_back(EncodeIds(picture.ids, drawn, strip));
    } else {
      tiles.push_back(EncodeDistances(channel, camera, picture.depth, drawn, strip));
    }
  }
  return tiles;
}

}  // namespace splatd
