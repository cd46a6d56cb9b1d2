#include "core/image/photo.h"

#include <string>

#include "core/image/jpeg.h"
#include "core/image/png.h"
#include "tests/support/status.h"

namespace splatd {
namespace {

using std::string_literals::operator""s;

Camera CameraOfSize(int width, int height) {
  return {width, height, 100, 100, width / 2.0, height / 2.0};
}

// A big-endian EXIF block with nothing but the orientation, after the JPEG's first marker.
std::string Oriented(const std::string& jpeg, char orientation) {
  return jpeg.substr(0, 2) +
         "\xff\xe1\0\x22"
         "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0"s +
         orientation + "\0\0\0\0\0\0"s + jpeg.substr(2);
}

// Where an image's light is, in its pixels.
Vec3d Centroid(const Image& image) {
  Vec3d sum = {0, 0, 0};
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      sum += Vec3d{x + 0.5, y + 0.5, 1} * *image.span().at(x, y);
    }
  }
  return sum / sum.z;
}

TEST(PhotoTest, ASpotStaysOnItsRayInEveryOrientationAndAtEverySize) {
  // Neither side divides by a shrink. The spot's centre is at (48, 32).
  constexpr int kLong = 203, kShort = 135;
  Image stored = Image::Black(kLong, kShort, 3);
  for (int y = 16; y < 48; ++y) std::fill_n(stored.at(32, y), 3 * 32, 255);
  ASSERT_OK_AND_ASSIGN(const std::string jpeg, EncodeJpeg(stored.span(), 100, false));
  const Vec3d upright[] = {
      {48, 32}, {kLong - 48, 32},  {kLong - 48, kShort - 32}, {48, kShort - 32},
      {32, 48}, {kShort - 32, 48}, {kShort - 32, kLong - 48}, {32, kLong - 48}};
  for (char orientation = 1; orientation <= 8; ++orientation) {
    const Camera whole =
        orientation <= 4 ? CameraOfSize(kLong, kShort) : CameraOfSize(kShort, kLong);
    for (const int most_pixels : {kLong * kShort, 2000, 100}) {
      SCOPED_TRACE(testing::Message() << +orientation << ", " << most_pixels);
      ASSERT_OK_AND_ASSIGN(const Photo photo,
                           DecodePhoto(Oriented(jpeg, orientation), whole, most_pixels));
      EXPECT_LE(photo.image.width * photo.image.height, most_pixels);
      const Camera camera = photo.CameraOf(whole);
      const Vec3d spot = Centroid(photo.image);
      EXPECT_NEAR((spot.x - camera.cx) / camera.fx * whole.fx + whole.cx,
                  upright[orientation - 1].x, 0.2);
      EXPECT_NEAR((spot.y - camera.cy) / camera.fy * whole.fy + whole.cy,
                  upright[orientation - 1].y, 0.2);
    }
  }
}

TEST(PhotoTest, ReducingKeepsASpotOnItsRayAndKeepsItsLight) {
  Image image = Image::Black(203, 135, 3);
  for (int y = 16; y < 48; ++y) std::fill_n(image.at(32, y), 3 * 32, 255);
  const Camera whole = CameraOfSize(203, 135);
  const Photo small = Photo{image, 203, 135, {0, 0, 203, 135}}.Reduced(131, 86);
  const Camera camera = small.CameraOf(whole);
  const Vec3d spot = Centroid(small.image);
  EXPECT_NEAR((spot.x - camera.cx) / camera.fx * whole.fx + whole.cx, 48, 0.05);
  EXPECT_NEAR((spot.y - camera.cy) / camera.fy * whole.fy + whole.cy, 32, 0.05);
  EXPECT_EQ(*small.image.span().at(31, 20), 255);
  EXPECT_EQ(*small.image.span().at(130, 85), 0);
}

TEST(PhotoTest, TheCameraMayBeOfAnotherSizeButNotOfAnotherShape) {
  ASSERT_OK_AND_ASSIGN(const std::string jpeg,
                       EncodeJpeg(Image::Black(107, 60, 3).span(), 80, true));
  EXPECT_OK(CheckPhoto(jpeg, CameraOfSize(1920, 1080)));
  EXPECT_THAT(CheckPhoto(jpeg, CameraOfSize(1920, 1200)),
              FailsWith(absl::StatusCode::kInvalidArgument, "107x60, which is not the shape"));
  EXPECT_THAT(CheckPhoto(Oriented(jpeg, 6), CameraOfSize(1920, 1080)),
              FailsWith(absl::StatusCode::kInvalidArgument, "60x107 once it is turned"));
}

TEST(PhotoTest, RefusesWhatIsDamagedOrTooLarge) {
  const Camera camera = CameraOfSize(64, 64);
  const Image image = Image::Black(64, 64, 3);
  ASSERT_OK_AND_ASSIGN(const std::string jpeg, EncodeJpeg(image.span(), 80, true));
  ASSERT_OK_AND_ASSIGN(const std::string png, EncodePng(image.span()));
  std::string huge = jpeg;
  huge.replace(huge.find("\xff\xc0") + 5, 4, "\x30\0\x30\0"s);
  const std::pair<const char*, std::string> by_header[] = {
      {"neither a JPEG nor a PNG", ""},
      {"bad PNG", png.substr(0, 20)},
      {"12288x12288; a JPEG may have at most", huge},
      {"must have 32", EncodePng(Image::Black(31, 31, 3).span()).value()},
      {"the most is 24", jpeg + std::string(kMaxPhotoBytes, 0)}};
  for (const auto& [message, file] : by_header) {
    EXPECT_THAT(CheckPhoto(file, camera), FailsWith(absl::StatusCode::kInvalidArgument, message));
  }
  for (size_t size = 0; size < jpeg.size() - 2; ++size) {
    EXPECT_FALSE(DecodePhoto(jpeg.substr(0, size), camera, 1000).ok()) << size;
  }
  EXPECT_THAT(DecodePhoto(png.substr(0, png.size() - 30), camera, 1000),
              FailsWith(absl::StatusCode::kInvalidArgument, "cut short"));
}

}  // namespace
}  // namespace splatd
