// Cutting frames and exact views into pieces must change nothing.

#include "server/encode/encoding.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstring>
#include <random>

#include "core/image/jpeg.h"
#include "core/image/normals.h"
#include "core/image/png.h"
#include "core/image/tiles.h"
#include "server/exact/exact_band.h"
#include "tests/support/status.h"

namespace splatd {
namespace {

Image Noise(int width, int height, int channels) {
  Image image = Image::Black(width, height, channels);
  std::mt19937 random(width);
  for (uint8_t& value : image.pixels) value = random();
  return image;
}

Image Decode(const EncodedImage& image) {
  if (image.encoding == Encoding::kPng) return DecodePng(image.data).value();
  if (image.encoding == Encoding::kJpeg) return DecodeJpeg(image.data).value();
  return {image.width, image.height, 3, {image.data.begin(), image.data.end()}};
}

// Stands in for a GPU's image, with or without its encoder.
class HostTileImage : public TileImage {
 public:
  HostTileImage(Image image, bool encoder) : image_(std::move(image)), encoder_(encoder) {}

  int width() const override { return image_.width; }
  int height() const override { return image_.height; }
  absl::StatusOr<std::vector<uint8_t>> ReadRgb() override { return image_.pixels; }
  bool has_encoder() const override { return encoder_; }
  absl::StatusOr<std::string> EncodeJpeg(int top, int rows, int quality, bool subsample) override {
    return splatd::EncodeJpeg(image_.span().Crop({0, top, width(), rows}), quality, subsample);
  }

 private:
  Image image_;
  bool encoder_;
};

TEST(EncodeTiles, PartsFitAndPaintTheSameFrame) {
  constexpr size_t kMaxBytes = 20000;
  const std::vector<TileRun> runs = {{1, 6}, {9, 1}, {12, 8}};  // 15 tiles, 4 to a row.
  for (const Encoding encoding : {Encoding::kRaw, Encoding::kPng, Encoding::kJpeg}) {
    for (const bool whole : {false, true}) {
      for (const bool encoder : {false, true}) {
        const Image source = whole ? Noise(120, 150, 3) : Noise(128, 128, 3);
        // Packed tiles must not be subsampled, though it is asked for.
        const Image decoded = Decode(EncodeImage(source.span(), {encoding, 95}).value());
        Image expected = whole ? decoded : Image::Black(120, 150, 3);
        if (!whole) {
          ASSERT_OK(UnpackTiles(decoded.span(), runs, kTileSize, &expected));
        }

        ASSERT_OK_AND_ASSIGN(
            const std::vector<FramePart> parts,
            EncodeTiles({whole, runs, std::make_unique<HostTileImage>(source, encoder)},
                        {encoding, 95, !whole}, kMaxBytes));
        EXPECT_GT(parts.size(), 1);
        Image frame = Image::Black(120, 150, 3);
        for (const FramePart& part : parts) {
          EXPECT_LE(part.image.data.size(), kMaxBytes);
          if (part.rect) {
            Paste(Decode(part.image).span(), part.rect->x, part.rect->y, &frame);
          } else {
            ASSERT_OK(UnpackTiles(Decode(part.image).span(), part.runs, kTileSize, &frame));
          }
        }
        EXPECT_TRUE(frame == expected) << static_cast<int>(encoding) << whole << encoder;
      }
    }
  }
}

TEST(EncodeTiles, AnEncoderGetsNoMoreRowsThanItTakes) {
  class Small final : public HostTileImage {
   public:
    using HostTileImage::HostTileImage;
    int encoder_rows() const override { return 64; }
  };
  ASSERT_OK_AND_ASSIGN(
      const std::vector<FramePart> parts,
      EncodeTiles({true, {}, std::make_unique<Small>(Noise(40, 100, 3), true)}, {}));
  ASSERT_EQ(parts.size(), 2);
  EXPECT_EQ(parts[0].rect, (Rect{0, 0, 40, 64}));
  EXPECT_EQ(parts[1].rect, (Rect{0, 64, 40, 36}));
}

TEST(EncodeTiles, TheCpuTakesOverFromAnEncoderThatFails) {
  class Broken final : public HostTileImage {
   public:
    using HostTileImage::HostTileImage;
    absl::StatusOr<std::string> EncodeJpeg(int, int, int, bool) override {
      return absl::InternalError("nvJPEG failed");
    }
  };
  const Image source = Noise(64, 64, 3);
  ASSERT_OK_AND_ASSIGN(const std::vector<FramePart> parts,
                       EncodeTiles({true, {}, std::make_unique<Broken>(source, true)}, {}));
  ASSERT_EQ(parts.size(), 1);
  EXPECT_EQ(parts[0].image.data, EncodeImage(source.span(), {}).value().data);
}

std::string BytesOf(std::span<const float> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
}

TEST(ExactBand, TilesCoverTheRegionOnceAndEqualTheCropOfTheWhole) {
  const Camera camera = {70, 133, 90, 80, 30, 70};
  const Rect whole = {0, 0, camera.width, camera.height};
  const Image rgba = Noise(whole.width, whole.height, 4);
  std::vector<float> depth(whole.area());
  for (size_t i = 0; i < depth.size(); ++i) depth[i] = 5 + rgba.pixels[4 * i] / 5000.0f;
  const auto draw = [&](const Rect& rect) {
    const std::vector<uint8_t> pixels = SelectChannels(rgba.span().Crop(rect), 0, 4).pixels;
    Picture picture = {rect, {pixels.begin(), pixels.end()}};
    for (int y = rect.y; y < rect.bottom(); ++y) {
      const auto row = depth.begin() + y * whole.width + rect.x;
      picture.depth.insert(picture.depth.end(), row, row + rect.width);
    }
    return picture;
  };
  const ExactOutput output = {
      {Channel::kColor, Channel::kAlpha, Channel::kDepth, Channel::kNormals}, {Encoding::kRaw}};

  for (const Rect& region :
       {whole, Rect{3, 5, 60, 97}, Rect{0, 1, 70, 65}, Rect{69, 132, 1, 1}, Rect{9, 9, 1, 33}}) {
    std::string got[4];
    int next_row[4] = {region.y, region.y, region.y, region.y};
    std::vector<float> above;
    for (int top = region.y; top < region.bottom();) {
      const Rect rect = NextBand(camera, region, output, top, /*max_pixels=*/top % 5 * 700);
      top = rect.bottom();
      const ExactBand band = {camera, region, draw(rect), above};
      above = band.DepthToCarry();
      for (const Rect& strip : band.Strips(output, /*max_bytes=*/12000)) {
        ASSERT_OK_AND_ASSIGN(const std::vector<EncodedTile> tiles, band.Encode(strip, output));
        for (const EncodedTile& tile : tiles) {
          const int channel = static_cast<int>(tile.channel);
          EXPECT_EQ(std::exchange(next_row[channel], tile.rect.bottom()), tile.rect.y);
          got[channel] += tile.image.data;
        }
      }
    }
    const auto bytes = [&](int first, int count) {
      const Image image = SelectChannels(rgba.span().Crop(region), first, count);
      return std::string(image.pixels.begin(), image.pixels.end());
    };
    EXPECT_TRUE(got[0] == bytes(0, 3));
    EXPECT_TRUE(got[1] == bytes(3, 1));
    EXPECT_TRUE(got[2] == BytesOf(draw(region).depth));
    EXPECT_TRUE(got[3] == BytesOf(NormalsFromDepth(camera, depth, whole, region)));
  }
}

}  // namespace
}  // namespace splatd
