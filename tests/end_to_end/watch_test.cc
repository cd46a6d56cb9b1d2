// Live streams.

#include <atomic>
#include <thread>

#include "tests/end_to_end/fixture.h"
#include "tests/end_to_end/raw_call.h"
#include "tests/support/pictures.h"

namespace splatd {
namespace {

using Watch = DaemonTest;

v1::WatchRequest PoseRequest(const v1::View& view, uint64_t number, uint64_t ack = 0) {
  v1::WatchRequest request;
  *request.mutable_view() = view;
  request.set_pose_number(number);
  request.set_ack_frame_number(ack);
  return request;
}

v1::WatchRequest OptionsRequest(const v1::WatchOptions& options) {
  v1::WatchRequest request;
  *request.mutable_options() = options;
  return request;
}

v1::WatchResponse ReadFramePart(RawCall& call) {
  v1::WatchResponse message;
  EXPECT_TRUE(message.ParseFromString(call.Read().value()));
  return message;
}

TEST_F(Watch, OnePoseToAColdDaemonConvergesToTheExactPictureAndThenNothingIsSent) {
  Start({"town"});
  v1::WatchOptions options;
  options.set_final_encoding(v1::ENCODING_PNG);
  Watcher watcher(Connect(), options);
  watcher.Move(TownView(480, 270));
  const Shown shown = watcher.Converged();
  EXPECT_GT(shown.frames, 1);
  EXPECT_EQ(shown.report.pages_missing(), 0);
  EXPECT_EQ(shown.report.tau_reached(), shown.report.tau());
  EXPECT_GT(shown.report.memory().arena().used_bytes(), 0);

  ASSERT_OK_AND_ASSIGN(const auto exact, RenderOne(RequestFor({TownView(480, 270)})));
  EXPECT_GE(Psnr(shown.picture.span(), exact.color.span()), 45);
  // Another session's whole life is time enough for a stray frame.
  Watcher other(Connect());
  other.Move(TownView(64, 48));
  const uint64_t others_frames = other.Converged().frames;
  EXPECT_EQ(watcher.shown().frames, shown.frames);
  EXPECT_EQ(Stats().live_frames(), shown.frames + others_frames);
}

TEST_F(Watch, ChangedTilesAloneKeepThePictureRight) {
  Start({"wall"});
  v1::WatchOptions options = Lossless();
  options.set_fixed_quality(true);
  RawCall call({daemon_->address()}, kWatchMethod);
  call.Write(OptionsRequest(options));

  // The wall fills a few tiles, which move. The first pose brings its pages in.
  Image picture;
  int packed_frames = 0;
  for (uint64_t pose = 1; pose <= 6; ++pose) {
    const v1::View view = ToProto(View{{333, 250, 60, 60, 40.0 * pose, 230}});
    call.Write(PoseRequest(view, pose));
    for (bool done = false; !done;) {
      const v1::WatchResponse message = ReadFramePart(call);
      ASSERT_OK(client::Assemble(message, &picture));
      packed_frames += pose > 1 && message.runs_size() > 0;
      v1::WatchRequest ack;
      ack.set_ack_frame_number(message.frame_number());
      call.Write(ack);
      done = message.pose_number() == pose && message.report().pages_missing() == 0;
    }
    EXPECT_GE(Psnr(picture.span(), RenderOne(RequestFor({view})).value().color.span()), 45);
  }
  EXPECT_GE(packed_frames, 5);
}

TEST_F(Watch, SizeDisplayAndSceneChangeInMidStream) {
  Start({"town", "village"}, "budgets { device_memory: '64MiB' live_pixels: 200000 }");
  Watcher watcher(Connect(), Lossless("town"));
  v1::View view = TownView(17, 15);
  watcher.Move(view);
  EXPECT_EQ(watcher.Converged().picture.width, 17);

  view = TownView(321, 200);
  watcher.Move(view);
  const Image color = watcher.Converged().picture;
  EXPECT_EQ(color.width, 321);
  view.set_display(v1::DISPLAY_DEPTH);
  watcher.Move(view);
  EXPECT_LT(Psnr(watcher.Converged().picture.span(), color.span()), 25);

  watcher.Move(TownView(7680, 4320));  // More than a live frame holds.
  const Image large = watcher.Converged().picture;
  EXPECT_GT(large.width * large.height, 150000);
  EXPECT_LT(large.width, 700);
  EXPECT_NEAR(1.0 * large.width / large.height, 16.0 / 9, 0.01);

  watcher.Move(TownView(321, 200));
  watcher.SetOptions(Lossless("village"));
  const Image village = RenderOne(RequestFor({TownView(321, 200)}, "village")).value().color;
  EXPECT_TRUE(
      Eventually([&] { return Psnr(watcher.shown().picture.span(), village.span()) >= 45; }));

  view.mutable_camera()->mutable_pinhole()->set_fx(0);
  watcher.Move(view);
  EXPECT_THAT(watcher.Error(), FailsWith(Code::kInvalidArgument, "fx"));
}

TEST_F(Watch, AClientThatClosesItsSideNeedNotAcknowledge) {
  Start({"town"});
  RawCall call({daemon_->address()}, kWatchMethod);
  for (int pose = 1; pose <= 200; ++pose) call.Write(PoseRequest(TownView(200, 120, pose), pose));
  call.CloseWrites();
  v1::WatchResponse last;
  while (const std::optional<std::string> bytes = call.Read()) last.ParseFromString(*bytes);
  EXPECT_OK(call.Finish());
  EXPECT_EQ(last.pose_number(), 200);
  EXPECT_LT(last.frame_number(), 100);  // The newest pose wins.
  EXPECT_TRUE(last.report().converged());
  EXPECT_EQ(last.report().jpeg_quality(), 95);
}

TEST_F(Watch, UnderACapTheResolutionDropsInMotionAndComesBack) {
  Start({"town"});
  v1::WatchOptions options;
  options.set_max_bits_per_second(500'000);
  Watcher watcher(Connect(), options);
  double shift = 0;
  EXPECT_TRUE(Eventually([&] {
    watcher.Move(TownView(480, 270, shift += 0.1));
    const Shown shown = watcher.shown();
    return shown.frames > 0 && shown.picture.width < 480 && shown.report.jpeg_quality() < 85;
  }));
  EXPECT_EQ(watcher.Converged().picture.width, 480);
}

TEST_F(Watch, AbusiveClientsNeitherGrowMemoryNorStarveAnother) {
  Start({"town", "wall"}, "timeouts { drain_seconds: 0 }");
  std::atomic<bool> done = false;
  const auto flood = [&](const std::string& scene, const View& base, bool reads) {
    return std::jthread([&done, scene, base, reads, address = daemon_->address()] {
      RawCall call({address}, kWatchMethod);
      call.Write(OptionsRequest(Lossless(scene)));
      View view = base;
      for (uint64_t pose = 1; !done; ++pose) {
        view.camera.position.y = base.camera.position.y + 1e-3 * (pose % 100);
        call.Write(PoseRequest(ToProto(view), pose, /*ack=*/pose));
        if (reads && pose % 20 == 0) call.Read();
        if (!reads) std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
    });
  };
  const View town = FromProto(TownView(640, 360), {}).value();
  const View close_up = {{7680, 4320, 1e6, 1e6, 3840, 2160}};  // Each splat fills the screen.
  const std::jthread deaf = flood("town", town, false), chatty = flood("town", town, true),
                     greedy = flood("wall", close_up, true);
  RawCall deaf_batch({daemon_->address()}, kRenderMethod);
  deaf_batch.Write(RequestFor({1000, ToProto(close_up)}, "wall"));

  Watcher fourth(Connect(), Lossless("town"));
  const auto serve_fourth = [&](int poses) {
    for (int pose = 0; pose < poses; ++pose) {
      fourth.Move(TownView(160, 90, pose));
      EXPECT_THAT(fourth.Converged().errors, testing::IsEmpty());
    }
  };
  serve_fourth(4);
  const int64_t before = daemon_->resident_bytes();
  serve_fourth(12);
  done = true;
#ifndef __SANITIZE_ADDRESS__  // Which holds on to freed memory.
  EXPECT_LT(daemon_->resident_bytes() - before, 48 << 20);
#endif
  EXPECT_GT(before, 0);
  EXPECT_EQ(Stats().exact_views(), 0);  // The batch is held up in its first view.
}

TEST_F(Watch, PastCapacityANewCallIsRefused) {
  Start({"town"}, "limits { sessions: 2 batches: 1 megapixels_per_second: 10 }",
        {"--device-memory", "256MiB"});
  const auto try_session = [&](int width) {
    return CallOnce({daemon_->address()}, kWatchMethod,
                    PoseRequest(TownView(width, width), 1).SerializeAsString());
  };
  EXPECT_THAT(try_session(700),
              FailsWith(Code::kResourceExhausted, "limits.megapixels_per_second"));
  {
    const RawCall first({daemon_->address()}, kWatchMethod),
        second({daemon_->address()}, kWatchMethod);
    RawCall batch({daemon_->address()}, kRenderMethod);
    batch.Write(RequestFor({1000, TownView(640, 480)}));
    ASSERT_TRUE(Eventually([&] { return Stats().sessions() == 2 && Stats().batches() == 1; }));
    EXPECT_GE(Stats().saturation(), 1);
    EXPECT_THAT(try_session(64), FailsWith(Code::kResourceExhausted, "limits.sessions"));
    EXPECT_THAT(Connect().Pick({}), FailsWith(Code::kResourceExhausted, "limits.batches"));
  }
  ASSERT_TRUE(Eventually([&] { return Stats().sessions() + Stats().batches() == 0; }));
  EXPECT_OK(try_session(64));
}

TEST_F(Watch, ASessionCannotGrowPastCapacity) {
  Start({"town"}, "limits { megapixels_per_second: 1 }");
  Watcher watcher(Connect());
  watcher.Move(TownView(64, 36));
  watcher.Converged();
  watcher.Move(TownView(320, 180));
  const Shown shown = watcher.Converged();
  EXPECT_EQ(shown.picture.width, 64);
  EXPECT_THAT(shown.errors, testing::IsEmpty());
  watcher.Move(TownView(96, 54));
  EXPECT_EQ(watcher.Converged().picture.width, 96);
}

TEST_F(Watch, AViewWithoutACameraFollowsTheScenesHome) {
  Start({"town", "wall"}, "limits { image_side: 128 }");
  Watcher watcher(Connect(), Lossless("town"));
  watcher.Move({});
  watcher.Converged();
  watcher.SetOptions(Lossless("wall"));
  const Image wall = RenderOne(RequestFor({{}}, "wall")).value().color;
  EXPECT_TRUE(Eventually([&] { return Psnr(watcher.shown().picture.span(), wall.span()) >= 45; }));
}

TEST_F(Watch, ABadRequestIsAnError) {
  Start({"town"});
  EXPECT_THAT(CallOnce({daemon_->address()}, kWatchMethod, "\xff\xff"),
              FailsWith(Code::kInvalidArgument, "not a WatchRequest"));
  v1::View view = TownView(64, 48);
  view.mutable_background()->set_green(128);
  EXPECT_THAT(
      CallOnce({daemon_->address()}, kWatchMethod, PoseRequest(view, 1).SerializeAsString()),
      FailsWith(Code::kInvalidArgument, "from 0 to 1"));
}

TEST_F(Watch, CallsThatWaitOnTheirClientsAreClearedOut) {
  Start({"town"}, "timeouts { idle_seconds: 0.2 }");
  RawCall silent({daemon_->address()}, kWatchMethod),
      ungrateful({daemon_->address()}, kWatchMethod), deaf({daemon_->address()}, kRenderMethod);
  ungrateful.Write(PoseRequest(TownView(64, 48), 1));
  deaf.Write(RequestFor({1000, TownView(640, 480)}));
  ASSERT_TRUE(deaf.Read());
  EXPECT_THAT(silent.Finish(), FailsWith(Code::kDeadlineExceeded, "idle_seconds"));
  EXPECT_THAT(ungrateful.Finish(), FailsWith(Code::kDeadlineExceeded, "idle_seconds"));
  EXPECT_TRUE(Eventually([&] { return Stats().batches() == 0; }));
  EXPECT_LT(Stats().exact_views(), 100);
}

}  // namespace
}  // namespace splatd
