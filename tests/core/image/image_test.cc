#include <cstring>
#include <random>

#include "core/image/jpeg.h"
#include "core/image/normals.h"
#include "core/image/npy.h"
#include "core/image/png.h"
#include "core/image/tiles.h"
#include "tests/support/pictures.h"
#include "tests/support/status.h"

namespace splatd {
namespace {

using ::testing::ElementsAre;
constexpr absl::StatusCode kInvalid = absl::StatusCode::kInvalidArgument;

Image Noise(int width, int height, int channels, int seed = 1) {
  std::mt19937 random(seed);
  Image image = Image::Black(width, height, channels);
  for (uint8_t& value : image.pixels) value = static_cast<uint8_t>(random());
  return image;
}

Image Gradient(int width, int height, int channels) {
  Image image = Image::Black(width, height, channels);
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      for (int c = 0; c < channels; ++c) image.at(x, y)[c] = 40 * c + x + y;
    }
  }
  return image;
}

TEST(ImageTest, SelectsChannels) {
  const Image rgba = {2, 1, 4, {1, 2, 3, 4, 5, 6, 7, 8}};
  EXPECT_THAT(SelectChannels(rgba.span(), 0, 3).pixels, ElementsAre(1, 2, 3, 5, 6, 7));
  EXPECT_THAT(SelectChannels(rgba.span(), 3, 1).pixels, ElementsAre(4, 8));
  EXPECT_THAT(SelectChannels(rgba.span(), 1, 2).pixels, ElementsAre(2, 3, 6, 7));
}

TEST(PngTest, KeepsEveryBitOfACrop) {
  for (const int channels : {1, 3, 4}) {
    const Image image = Noise(40, 30, channels);
    for (const Rect rect : {Rect{3, 2, 17, 15}, Rect{39, 29, 1, 1}}) {
      ASSERT_OK_AND_ASSIGN(const std::string png, EncodePng(image.span().Crop(rect)));
      ASSERT_OK_AND_ASSIGN(const Image decoded, DecodePng(png, channels));
      EXPECT_EQ(decoded, SelectChannels(image.span().Crop(rect), 0, channels));
    }
  }
}

TEST(PngTest, RefusesFilesCutShort) {
  constexpr size_t kTrailerBytes = 20;  // Checksums and the end marker, which hold no pixels.
  ASSERT_OK_AND_ASSIGN(const std::string png, EncodePng(Noise(8, 8, 3).span()));
  for (size_t size = 0; size < png.size() - kTrailerBytes; ++size) {
    EXPECT_THAT(DecodePng(png.substr(0, size)), FailsWith(kInvalid, "bad PNG")) << size;
  }
}

TEST(JpegTest, KeepsASmoothPicture) {
  for (const int channels : {3, 4}) {
    for (const bool subsample : {false, true}) {
      const Image image = Gradient(50, 40, channels);
      const ImageSpan crop = image.span().Crop({1, 2, 33, 31});
      ASSERT_OK_AND_ASSIGN(const std::string jpeg, EncodeJpeg(crop, 95, subsample));
      ASSERT_OK_AND_ASSIGN(const Image decoded, DecodeJpeg(jpeg));
      EXPECT_GT(Psnr(decoded.span(), crop), 45);
    }
  }
}

TEST(JpegTest, RefusesFilesCutShort) {
  ASSERT_OK_AND_ASSIGN(const std::string jpeg, EncodeJpeg(Noise(16, 16, 3).span(), 100, false));
  for (size_t size = 0; size < jpeg.size() - 2; ++size) {
    EXPECT_FALSE(DecodeJpeg(jpeg.substr(0, size)).ok()) << size;
  }
}

TEST(JpegTest, RefusesAHugeSizeFromItsHeader) {
  ASSERT_OK_AND_ASSIGN(std::string jpeg, EncodeJpeg(Noise(16, 16, 3).span(), 50, false));
  jpeg.replace(jpeg.find("\xff\xc0") + 5, 4, "\xea\x60\xea\x60");
  EXPECT_THAT(DecodeJpeg(jpeg), FailsWith(kInvalid, "60000x60000"));
}

TEST(NpyTest, WritesWhatNumPyDoes) {
  const std::vector<float> values = {1, 2, 3, 4, 5, 6};
  const std::string npy = EncodeNpy(values, 3, 2);
  ASSERT_EQ(npy.size(), 128 + 24);
  EXPECT_EQ(npy.substr(0, 128), std::string("\x93NUMPY\x01\x00v\x00", 10) +
                                    "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }" +
                                    std::string(58, ' ') + "\n");
  EXPECT_EQ(npy.substr(128), std::string(reinterpret_cast<const char*>(values.data()), 24));
  EXPECT_THAT(EncodeNpy(values, 2, 1, 3), ::testing::HasSubstr("(1, 2, 3)"));
}

TEST(PsnrTest, MeasuresColourOnly) {
  const Image rgb = {1, 1, 3, {10, 20, 30}};
  EXPECT_EQ(Psnr(rgb.span(), Image{1, 1, 4, {10, 20, 30, 99}}.span()), kInfinity);
  EXPECT_NEAR(Psnr(rgb.span(), Image{1, 1, 3, {11, 19, 31}}.span()), 48.1308, 1e-4);
  EXPECT_EQ(Psnr(rgb.span(), Image::Black(2, 1, 3).span()), 0);
}

TEST(TilesTest, FindsAndSlicesRuns) {
  const std::vector<uint8_t> marked = {1, 1, 0, 0, 1, 1, 1, 0, 1};
  const std::vector<TileRun> runs = FindRuns(marked);
  EXPECT_THAT(runs, ElementsAre(TileRun{0, 2}, TileRun{4, 3}, TileRun{8, 1}));
  EXPECT_EQ(CountTiles(runs), 6);
  EXPECT_THAT(SliceRuns(runs, 1, 3), ElementsAre(TileRun{1, 1}, TileRun{4, 2}));
  EXPECT_THAT(SliceRuns(runs, 5, 9), ElementsAre(TileRun{8, 1}));
}

TEST(TilesTest, UnpacksOnlyTheNamedTiles) {
  // Four tiles by three, cut off at the right and at the bottom.
  Image frame = Image::Black(100, 70, 3);
  const Image packed = Noise(128, 64, 3);
  const std::vector<TileRun> runs = {{2, 3}, {10, 2}};
  ASSERT_OK(UnpackTiles(packed.span(), runs, 32, &frame));

  constexpr int kSlots[] = {-1, -1, 0, 1, 2, -1, -1, -1, -1, -1, 3, 4};
  for (int y = 0; y < 70; ++y) {
    for (int x = 0; x < 100; ++x) {
      const int slot = kSlots[y / 32 * 4 + x / 32];
      ASSERT_EQ(*frame.at(x, y),
                slot < 0 ? 0 : *packed.span().at(slot % 4 * 32 + x % 32, slot / 4 * 32 + y % 32));
    }
  }
}

TEST(TilesTest, RefusesRunsThatDoNotFit) {
  Image frame = Image::Black(100, 70, 3);
  const Image packed = Noise(128, 32, 3);
  const auto unpack = [&](const std::vector<TileRun>& runs, int tile_size) {
    return UnpackTiles(packed.span(), runs, tile_size, &frame);
  };
  EXPECT_THAT(unpack({{0, 5}}, 32), FailsWith(kInvalid, "cannot hold 5 tiles"));
  EXPECT_THAT(unpack({{0, 1}, {11, 2}}, 32), FailsWith(kInvalid, "leaves a frame of 12"));
  EXPECT_THAT(unpack({{0xffffffff, 2}}, 32), FailsWith(kInvalid, "leaves a frame"));
  EXPECT_THAT(unpack({{0, 1}}, 0), FailsWith(kInvalid, "size 0"));
  EXPECT_EQ(frame, Image::Black(100, 70, 3));
}

class NormalsTest : public ::testing::Test {
 protected:
  static constexpr Rect kAll = {0, 0, 40, 30};

  // Draws the plane of the points p where Dot(normal, p) = -distance.
  void DrawPlane(Vec3d normal, double distance, const Rect& rect) {
    for (int y = rect.y; y < rect.bottom(); ++y) {
      for (int x = rect.x; x < rect.right(); ++x) {
        const Vec3d ray = {(x + 0.5 - camera_.cx) / camera_.fx, (y + 0.5 - camera_.cy) / camera_.fy,
                           1};
        depth_[y * kAll.width + x] = -distance / Dot(normal, ray);
        expected_[y * kAll.width + x] = normal;
      }
    }
  }

  void ExpectTrueNormals(const Rect& rect) {
    const std::vector<float> normals = NormalsFromDepth(camera_, depth_, kAll, rect);
    for (int i = 0; i < rect.area(); ++i) {
      const Vec3d normal = {normals[3 * i], normals[3 * i + 1], normals[3 * i + 2]};
      const int x = rect.x + i % rect.width, y = rect.y + i / rect.width;
      ASSERT_LT(Length(normal - expected_[y * kAll.width + x]), 1e-4) << x << ", " << y;
    }
  }

  Camera camera_ = {.width = 40, .height = 30, .fx = 60, .fy = 50, .cx = 15, .cy = 12};
  std::vector<float> depth_ = std::vector<float>(kAll.area());
  std::vector<Vec3d> expected_ = std::vector<Vec3d>(kAll.area());
};

TEST_F(NormalsTest, AreExactOnBothSidesOfAnOcclusionEdge) {
  DrawPlane(Normalize(Vec3d{0.3, -0.4, -1}), 9, {0, 0, 35, 30});
  DrawPlane(Normalize(Vec3d{-0.5, 0.1, -1}), 3, {10, 8, 12, 11});
  ExpectTrueNormals(kAll);
}

TEST_F(NormalsTest, AreExactOnGroundAtAGrazingAngle) {
  DrawPlane({0, -1, 0}, 1, {0, 12, 40, 18});
  ExpectTrueNormals({0, 13, 40, 16});
}

TEST_F(NormalsTest, OfARectangleAreACropOfTheWhole) {
  std::mt19937 random(1);
  for (float& z : depth_) z = std::uniform_real_distribution<float>(5, 5.4f)(random);
  const Rect rows = {0, 9, 40, 7}, rect = {0, 10, 40, 5};
  const std::vector<float> whole = NormalsFromDepth(camera_, depth_, kAll, kAll);
  EXPECT_EQ(NormalsFromDepth(camera_, std::span(depth_).subspan(9 * 40, rows.area()), rows, rect),
            std::vector(&whole[3 * 10 * 40], &whole[3 * 15 * 40]));
}

}  // namespace
}  // namespace splatd
