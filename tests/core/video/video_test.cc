// The H.264 encoder, against two decoders that were written by others.

#include "client/library/video_decoder.h"
#include "core/video/color.h"
#include "core/video/rate_control.h"
#include "tests/core/video/clip.h"
#include "tests/support/process.h"
#include "tests/support/sensors.h"
#include "tests/support/status.h"

namespace splatd::video {
namespace {

constexpr RateTarget AtQp(int qp) { return {0, qp, qp, qp}; }

std::string Joined(const std::array<ImageSpan, 3>& planes) {
  std::string samples;
  for (const ImageSpan& plane : planes) {
    for (int y = 0; y < plane.height; ++y) samples.append(plane.at(0, y), plane.at(plane.width, y));
  }
  return samples;
}

// OpenH264 must also give each frame back before it sees the next.
void ExpectDecodersAgree(FrameSize size, uint32_t seed, int frames, bool key_frames) {
  SCOPED_TRACE(absl::StrCat(size.width, "x", size.height, ", seed ", seed));
  Clip clip(size, seed);
  CpuStream stream(size);
  client::VideoDecoder open_h264;
  std::string bytes, shown;
  for (int i = 0; i < frames; ++i) {
    const CodedFrame frame = stream.Encode(clip.Anything(key_frames));
    ASSERT_EQ(frame.key && !key_frames, i == 0 && !key_frames);
    ASSERT_LE(frame.result.bits / 8, MostSliceBytes(size.macroblocks()));
    ASSERT_OK_AND_ASSIGN(const auto planes, open_h264.DecodePlanes(frame.bytes));
    ASSERT_TRUE(Joined(planes) == stream.Shown()) << "frame " << i << " at " << frame.result.qp;
    bytes += frame.bytes;
    shown += stream.Shown();
  }

  const TempDir folder;
  WriteTestFile(folder / "stream", bytes);
  Process ffmpeg({"ffmpeg", "-nostdin", "-v", "error", "-f", "h264", "-i", folder / "stream",
                  "-fps_mode", "passthrough", "-f", "rawvideo", "-"});
  ASSERT_EQ(ffmpeg.Wait(), 0);
  EXPECT_EQ(ffmpeg.errors(), "");
  EXPECT_TRUE(ffmpeg.output() == shown);
}

TEST(VideoTest, DecodersShowExactlyWhatTheEncoderKeeps) {
  std::vector<FrameSize> sizes = {{1, 1}, {16, 16}, {15, 130}, {4096, 3}, {520, 510}};
  std::mt19937 random(1);
  std::uniform_int_distribution side(1, 150);
  while (sizes.size() < 20) sizes.push_back({side(random), side(random)});
  for (const FrameSize size : sizes) {
    ExpectDecodersAgree(size, random(), size.macroblocks() > 200 ? 8 : 40, /*key_frames=*/true);
  }
}

TEST(VideoTest, NothingDriftsIn2000FramesWithNoKeyFrame) {
  ExpectDecodersAgree({61, 45}, 2, 2001, /*key_frames=*/false);
}

TEST(VideoTest, ScratchIsEnoughForAnyShape) {
  for (const int macroblocks : {1, 7, 255, 256, 300, 8160, 36864}) {
    std::vector<std::byte> scratch(ScratchBytes(macroblocks));
    for (int columns = 1; columns <= std::min(macroblocks, 256); ++columns) {
      const FrameSize size = {16 * columns, 16 * std::min(macroblocks / columns, 256)};
      const Frame frame = LayOut({.size = size}, scratch.data());
      EXPECT_LE(reinterpret_cast<std::byte*>(frame.slice) + MostSliceBytes(size.macroblocks()),
                scratch.data() + scratch.size());
    }
  }
}

TEST(VideoTest, ColoursComeBack) {
  for (const uint32_t color : {0x000000, 0xffffff, 0x0000ff, 0x00ff00, 0xff0000, 0x4080c0}) {
    const std::vector<uint32_t> pixels(33 * 17, color);
    const CodedFrame frame = CpuStream({33, 17}).Encode(
        {.size = {33, 17}, .rate = AtQp(kFinestQp), .rgba = pixels.data(), .stride = 33});
    Image picture;
    ASSERT_OK(client::VideoDecoder().Decode(frame.bytes, 33, 17, &picture));
    for (int i = 0; i < 3; ++i) EXPECT_NEAR(picture.at(32, 16)[i], SampleOf(color, i), 2);
  }
}

TEST(VideoTest, ADecoderRefusesWhatItCannotShow) {
  Clip clip({64, 48}, 1);
  CpuStream stream({64, 48});
  const std::string key = stream.Encode(clip.Slide(0, 0, AtQp(20))).bytes;
  const std::string next = stream.Encode(clip.Slide(1, 0, AtQp(20))).bytes;
  Image picture;
  for (const auto& [bytes, width] : {std::pair(next, 64), {key.substr(0, 200), 64}, {key, 80}}) {
    EXPECT_THAT(client::VideoDecoder().Decode(bytes, width, 48, &picture),
                FailsWith(absl::StatusCode::kDataLoss, "video"));
  }
}

TEST(VideoTest, MotionIsFoundFromDepthBeyondAnySearch) {
  const auto bytes_after_a_leap = [](bool knows_motion) {
    Clip clip({320, 160}, 1);
    CpuStream stream({320, 160});
    stream.Encode(clip.Slide(0, 0, AtQp(24)));
    FrameRequest request = clip.Slide(13.25, -7.5, AtQp(28));
    if (!knows_motion) request.motion = {};
    const size_t bytes = stream.Encode(request).bytes.size();
    EXPECT_GT(stream.Psnr(request), 34);
    return bytes;
  };
  EXPECT_LT(3 * bytes_after_a_leap(true), bytes_after_a_leap(false));
}

TEST(VideoTest, AStillPictureCostsNextToNothing) {
  Clip clip({320, 160}, 1);
  CpuStream stream({320, 160});
  stream.Encode(clip.Slide(0, 0, AtQp(20)));
  EXPECT_LT(stream.Encode(clip.Slide(0, 0, AtQp(30))).bytes.size(), 16);
}

TEST(RateControlTest, FramesFollowTheAllowanceThroughChangesOfItAndOfTheMotion) {
  constexpr FrameSize kSize = {320, 192};
  Clip clip(kSize, 1);
  CpuStream stream(kSize);
  RateControl control;
  bool key = true;
  // The sudden leaps leave nothing to predict from.
  for (const auto& [allowance, speed] : {std::pair(800.0, 9.3), {2000, 700.1}, {600, 20.7}}) {
    double total = 0;
    for (int i = 0; i < 30; ++i) {
      const size_t most = (key ? 9 : 2) * allowance;
      const RateTarget rate = control.Plan(std::exchange(key, false), allowance, kFinestQp);
      const CodedFrame frame = stream.Encode(clip.Slide(speed, speed / 3, rate));
      control.OnEncoded(frame.result);
      EXPECT_LT(frame.bytes.size(), most) << allowance << " at " << i;
      total += frame.bytes.size();
    }
    EXPECT_NEAR(total / 30 / allowance, 1, 0.1) << allowance;
  }
}

TEST(RateControlTest, WithNoLimitTheQuantiserIsTheFinestAllowed) {
  Clip clip({64, 48}, 1);
  CpuStream stream({64, 48});
  RateControl control;
  for (int i = 0; i < 3; ++i) {
    const CodedFrame frame = stream.Encode(clip.Slide(3, 0, control.Plan(i == 0, INFINITY, 22)));
    control.OnEncoded(frame.result);
    EXPECT_EQ(frame.result.qp, 22);
  }
}

TEST(CameraMotionTest, FindsWhereAPointWasThroughAnyLens) {
  for (const auto& [name, before] : EveryLens(320, 180)) {
    if (name == "lidar") continue;
    const Pose moved = *Rolling(before, {0.1, -0.05, 0.2}, 0.04).end;
    const Camera now = PlacedAt(before, {.position = moved.position, .rotation = moved.rotation});
    const ImagePoint<double> was =
        Lens<double>(before).Sight(SceneRays(now).AtDepth(200, 60, 3)).point;
    const CameraMotion cameras(before, now);
    const Vec3f motion = cameras.At<false>(200, 60, 3, cameras.still());
    EXPECT_NEAR(200 + motion.x, was.x, 0.01) << name;
    EXPECT_NEAR(60 + motion.y, was.y, 0.01) << name;
    EXPECT_EQ(CameraMotion(before, now).plain(), name == "pinhole");
  }
}

}  // namespace
}  // namespace splatd::video
