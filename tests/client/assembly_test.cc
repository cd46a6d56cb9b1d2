#include "client/library/assembly.h"

#include <functional>
#include <random>

#include "core/image/png.h"
#include "core/image/tiles.h"
#include "proto/convert.h"
#include "tests/support/pictures.h"
#include "tests/support/status.h"

namespace splatd::client {
namespace {

Image Noise(int width, int height, std::mt19937& random) {
  Image image = Image::Black(width, height, 3);
  for (uint8_t& value : image.pixels) value = random();
  return image;
}

v1::Image Encoded(const Image& image, v1::Encoding encoding) {
  v1::Image message;
  message.set_encoding(encoding);
  message.set_width(image.width);
  message.set_height(image.height);
  message.set_data(encoding == v1::ENCODING_PNG
                       ? *EncodePng(image.span())
                       : std::string(image.pixels.begin(), image.pixels.end()));
  return message;
}

v1::WatchResponse WholeFrame(const Image& image, v1::Encoding encoding = v1::ENCODING_RAW) {
  v1::WatchResponse message;
  message.set_width(image.width);
  message.set_height(image.height);
  *message.mutable_rect() = ToProto(Rect{0, 0, image.width, image.height});
  *message.mutable_image() = Encoded(image, encoding);
  return message;
}

// Gives about a third of the tiles of `truth` new pixels, and returns the message that says so.
v1::WatchResponse ChangeTiles(Image& truth, v1::Encoding encoding, std::mt19937& random) {
  constexpr int kSide = 16;
  const TileLayout layout = {truth.width, truth.height, kSide};
  const int columns = 1 + random() % 4;
  const Image packed =
      Noise(columns * kSide, DivideUp<int>(layout.count(), columns) * kSide, random);
  std::vector<uint8_t> marked(layout.count());
  for (uint32_t tile = 0, slot = 0; tile < layout.count(); ++tile) {
    if (slot > 0 && random() % 3 != 0) continue;
    marked[tile] = 1;
    const Rect rect = layout.TileRect(tile);
    for (int y = 0; y < rect.height; ++y) {
      std::copy_n(packed.span().at(slot % columns * kSide, slot / columns * kSide + y),
                  3 * rect.width, &truth.pixels[3 * ((rect.y + y) * truth.width + rect.x)]);
    }
    ++slot;
  }
  v1::WatchResponse message;
  message.set_width(truth.width);
  message.set_height(truth.height);
  message.set_tile_size(kSide);
  *message.mutable_image() = Encoded(packed, encoding);
  for (const TileRun& run : FindRuns(marked)) {
    v1::TileRun& added = *message.add_runs();
    added.set_first(run.first);
    added.set_count(run.count);
  }
  return message;
}

TEST(AssemblyTest, ThePictureNeverDriftsThroughChangesOfTilesAndSize) {
  std::mt19937 random(1);
  Image truth, picture;
  for (int frame = 0; frame < 100; ++frame) {
    const v1::Encoding encoding = frame % 3 == 0 ? v1::ENCODING_PNG : v1::ENCODING_RAW;
    const bool resized = frame % 10 == 0;
    if (resized) truth = Noise(1 + random() % 100, 1 + random() % 60, random);
    ASSERT_OK(Assemble(resized ? WholeFrame(truth, encoding) : ChangeTiles(truth, encoding, random),
                       &picture));
    ASSERT_EQ(picture.pixels, truth.pixels) << "frame " << frame;
  }
  v1::WatchResponse unchanged = WholeFrame(truth);
  unchanged.clear_image();
  ASSERT_OK(Assemble(unchanged, &picture));
  EXPECT_EQ(picture.pixels, truth.pixels);
}

TEST(AssemblyTest, AFrameThatDoesNotAddUpIsDataLoss) {
  using Message = v1::WatchResponse;
  const std::vector<std::function<void(Message&)>> faults = {
      [](Message& m) { m.set_width(0); },
      [](Message& m) { m.set_height(0xFFFFFFFF); },
      [](Message& m) { m.mutable_rect()->set_x(1); },
      [](Message& m) { m.mutable_rect()->set_y(0xFFFFFFFF); },
      [](Message& m) { m.mutable_rect()->set_width(19); },
      [](Message& m) { m.mutable_image()->set_height(9); },
      [](Message& m) { m.mutable_image()->mutable_data()->resize(50); },
      [](Message& m) { m.mutable_image()->set_encoding(v1::ENCODING_JPEG); },
      [](Message& m) { m.add_runs()->set_count(1); }};
  std::mt19937 random(2);
  for (const v1::Encoding encoding : {v1::ENCODING_RAW, v1::ENCODING_PNG}) {
    for (size_t i = 0; i < faults.size(); ++i) {
      Message message = WholeFrame(Noise(20, 10, random), encoding);
      faults[i](message);
      Image picture;
      EXPECT_TRUE(absl::IsDataLoss(Assemble(message, &picture))) << "fault " << i;
    }
  }
}

TEST(AssemblyTest, TilesOfARegionArePlacedFromTheCornerOfTheWholeView) {
  const auto depth_row = [](int y, std::vector<float> values) {
    v1::RenderResponse message;
    *message.mutable_region() = ToProto(Rect{100, 50, 2, 2});
    v1::Tile& tile = *message.add_tiles();
    tile.set_channel(v1::CHANNEL_DEPTH);
    *tile.mutable_rect() = ToProto(Rect{100, y, 2, 1});
    tile.mutable_image()->set_encoding(v1::ENCODING_RAW);
    tile.mutable_image()->set_width(2);
    tile.mutable_image()->set_height(1);
    tile.mutable_image()->set_data(values.data(), values.size() * sizeof(float));
    return message;
  };
  RenderedView view;
  ASSERT_OK(Assemble(depth_row(51, {3, 4}), &view));
  ASSERT_OK(Assemble(depth_row(50, {1, 2}), &view));
  EXPECT_THAT(view.depth, testing::ElementsAre(1, 2, 3, 4));
  EXPECT_TRUE(view.color.pixels.empty());
  EXPECT_TRUE(absl::IsDataLoss(Assemble(depth_row(52, {5, 6}), &view)));
}

TEST(AssemblyTest, IdsComeWithViewsAndWithFramesOfTheirSize) {
  const std::vector<uint32_t> ids = {7, 0xFFFFFFFF};
  v1::RenderResponse message;
  v1::Tile& tile = *message.add_tiles();
  tile.set_channel(v1::CHANNEL_IDS);
  *tile.mutable_rect() = *message.mutable_region() = ToProto(Rect{0, 0, 2, 1});
  *tile.mutable_image() = Encoded(Image::Black(2, 1, 4), v1::ENCODING_RAW);
  tile.mutable_image()->set_data(ids.data(), ids.size() * sizeof(uint32_t));
  RenderedView view;
  ASSERT_OK(Assemble(message, &view));
  EXPECT_EQ(view.ids, ids);

  v1::WatchResponse frame = WholeFrame(Image::Black(2, 1, 3));
  *frame.add_tiles() = tile;
  Distances distances;
  ASSERT_OK(Assemble(frame, &distances));
  EXPECT_EQ(distances.ids, ids);
  EXPECT_TRUE(distances.depth.empty());
  ASSERT_OK(Assemble(WholeFrame(Image::Black(3, 1, 3)), &distances));
  EXPECT_TRUE(distances.ids.empty());
}

}  // namespace
}  // namespace splatd::client
