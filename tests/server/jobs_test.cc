// Sessions, batches and rings on a real scheduler, without gRPC, so that ThreadSanitizer can watch.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <map>

#include "server/exact/batch.h"
#include "server/exact/ring.h"
#include "server/live/live_session.h"
#include "tests/server/ring_peer.h"
#include "tests/server/scheduling.h"
#include "tests/support/served_scenes.h"
#include "tests/support/status.h"

namespace splatd {
namespace {

// Writes and acknowledges at once, unless it is stalled.
struct Viewer : LiveSink {
  void Send(EncodedFrame frame) override {
    ++frames;
    if (frame.converged) failed_pages = frame.pages_failed;
    if (frame.converged) converged_pose = frame.pose_number;
    if (stalled) return;
    session->OnWritten();
    session->Acknowledge(frame.number);
  }
  void End(const absl::Status& status) override { ending.Set(status); }

  std::shared_ptr<LiveSession> session;
  std::atomic<bool> stalled = false;
  std::atomic<uint64_t> frames = 0, converged_pose = 0, failed_pages = 0;
  Ending ending;
};

struct Reader : BatchSink {
  void Send(EncodedStrip strip) override {
    {
      const std::lock_guard lock(mutex);
      strips[strip.number] = strip.tiles[0].image.data;
      if (strip.report) splats_in_view += strip.report->splats_in_view;
    }
    ++received;
    if (!stalled) batch->OnWritten();
  }
  void End(const absl::Status& status) override { ending.Set(status); }

  std::string Pixels() {
    EXPECT_OK(ending.Wait());
    std::string all;
    for (const auto& [number, bytes] : strips) all += bytes;
    return all;
  }

  std::shared_ptr<Batch> batch;
  bool stalled = false;
  std::mutex mutex;
  std::map<uint64_t, std::string> strips;
  uint64_t splats_in_view = 0;
  std::atomic<int> received = 0;
  Ending ending;
};

// Copies each batch's colours out of its slot, and gives that back.
struct RingReader : RingSink {
  ~RingReader() override { close(memory); }

  void Send(OpenedRing opened) override {
    memory = RingPeer(opened.socket).Send(opened.ticket).Receive();
  }
  void OnFetched() override {}
  void Send(FilledSlot filled) override {
    std::string pixels(filled.layout.bytes, '\0');
    EXPECT_EQ(pread(memory, pixels.data(), pixels.size(), filled.offset), std::ssize(pixels));
    EXPECT_OK(ring->GiveBack(filled.slot));
    {
      const std::lock_guard lock(mutex);
      batches[filled.number] = pixels;
    }
    ++received;
  }
  void End(const absl::Status& status) override { ending.Set(status); }

  std::shared_ptr<Ring> ring;
  int memory = -1;
  std::mutex mutex;
  std::map<uint64_t, std::string> batches;
  std::atomic<int> received = 0;
  Ending ending;
};

class JobsTest : public testing::Test {
 protected:
  ~JobsTest() override { scheduler_->Stop(); }

  std::shared_ptr<const Scene> LoadTown() {
    static const TempDir folder;
    static const absl::Status written = WriteTownScene(folder / "town.gsh", 8000);
    EXPECT_OK(written);
    return catalog_.Load("town", OpenLocalSource(folder / "town.gsh").value()).value();
  }

  static View ViewOf(const Scene& scene, double shift = 0) {
    View view = {Resized(scene.home, 160, 96)};
    view.camera.position.x += shift;
    return view;
  }

  std::shared_ptr<Viewer> AddViewer(const std::shared_ptr<const Scene>& scene) {
    auto viewer = std::make_shared<Viewer>();
    viewer->session = std::make_shared<LiveSession>(*scheduler_, catalog_, viewer);
    viewer->session->Configure(scene, {});
    scheduler_->Add(viewer->session);
    return viewer;
  }

  std::shared_ptr<Reader> AddReader(const std::shared_ptr<const Scene>& scene, size_t views,
                                    int64_t band_pixels, bool stalled = false,
                                    Rect region = {0, 0, 160, 96}) {
    auto reader = std::make_shared<Reader>();
    reader->stalled = stalled;
    const BatchRequest request = {.scene = scene,
                                  .views = {views, {ViewOf(*scene), region}},
                                  .output = {.color = {Encoding::kRaw}},
                                  .band_pixels = band_pixels};
    reader->batch = std::make_shared<Batch>(*scheduler_, results_, request, reader);
    scheduler_->Add(reader->batch);
    return reader;
  }

  ResultBudget results_;
  const std::unique_ptr<Scheduler> scheduler_ =
      StartScheduler([](const absl::Status& status) { ADD_FAILURE() << status; }, Clock::now);
  SceneCatalog catalog_{*scheduler_};
};

TEST_F(JobsTest, BandsChangeNeitherPixelsNorTheSplatCount) {
  const auto scene = LoadTown();
  const auto whole = AddReader(scene, 1, 1 << 20), banded = AddReader(scene, 1, 1);
  EXPECT_TRUE(whole->Pixels() == banded->Pixels());
  EXPECT_EQ(banded->strips.size(), 96 / 8);
  EXPECT_GT(whole->splats_in_view, 100);
  EXPECT_EQ(banded->splats_in_view, whole->splats_in_view);
}

TEST_F(JobsTest, ClientsThatDoNotReadHoldLittleAndBlockNobody) {
  const auto scene = LoadTown();
  const auto reader = AddReader(scene, 100, 160 * 96, /*stalled=*/true);
  const auto viewer = AddViewer(scene);
  viewer->stalled = true;
  for (int pose = 1; pose <= 10; ++pose) {
    viewer->session->SetPose(ViewOf(*scene, pose), pose);
    viewer->session->Acknowledge(1000);
    EXPECT_FALSE(AddReader(scene, 1, 1 << 20)->Pixels().empty());
  }
  EXPECT_TRUE(Eventually([&] { return reader->received == 2; }));
  EXPECT_LE(viewer->frames, 2);
}

TEST_F(JobsTest, ClientsThatDoNotReadStayInTheResultBudgetAndGiveItBack) {
  const auto scene = LoadTown();
  ASSERT_OK(scheduler_->Call([](Renderer& renderer) {
    return renderer.SetBudgets({.device_bytes = 48 * kMiB, .host_bytes = 16 * kMiB});
  }));
  std::vector<std::shared_ptr<Reader>> stalled(64);
  for (auto& reader : stalled) reader = AddReader(scene, 100, 1 << 20, /*stalled=*/true);
  ASSERT_TRUE(Eventually([&] { return results_.contended(); }));
  EXPECT_FALSE(AddReader(scene, 1, 1 << 20, false, {7, 7, 1, 1})->Pixels().empty());
  EXPECT_LE(results_.used(), scheduler_->stats().plan.result_bytes);

  const auto patient = AddReader(scene, 3, 1 << 20);
  for (const auto& reader : std::exchange(stalled, {})) reader->batch->Cancel();
  EXPECT_EQ(patient->Pixels().size(), 3 * 160 * 96 * 3);
  EXPECT_TRUE(Eventually([&] { return results_.used() == 0; }));
}

TEST_F(JobsTest, ASessionLooksAgainWhenItsTurnComes) {
  const auto retired = LoadTown(), scene = LoadTown();
  const auto viewer = std::make_shared<Viewer>();
  const auto session = std::make_shared<LiveSession>(*scheduler_, catalog_, viewer);
  session->Configure(retired, {});
  EXPECT_OK(scheduler_->Call([&](Renderer& renderer) {
    EXPECT_EQ(session->ReadyAt(renderer), kAtOnce);  // To follow its scene.
    session->Configure(scene, {});                   // Now it has nothing to do, and no pose.
    EXPECT_EQ(session->Run(renderer).value_or(Job::Outcome::kFinished), Job::Outcome::kGoOn);
    session->Release();
    return absl::OkStatus();
  }));
}

TEST_F(JobsTest, AStillClientGetsItsDetailOnceADamagedFileIsWhole) {
  const TempDir folder;
  const std::string bytes = ReadTestFile(LoadTown()->path);
  WriteTestFile(folder / "cut.gsh", bytes);
  ASSERT_OK_AND_ASSIGN(const auto scene,
                       catalog_.Load("cut", OpenLocalSource(folder / "cut.gsh").value()));
  WriteTestFile(folder / "cut.gsh", bytes.substr(0, bytes.size() / 2));
  const auto viewer = AddViewer(scene);
  View view = ViewOf(*scene);
  view.tau = 0;
  viewer->session->SetPose(view, 1);
  ASSERT_TRUE(Eventually([&] { return viewer->converged_pose == 1; }));
  EXPECT_GT(viewer->failed_pages, 0);
  WriteTestFile(folder / "cut.gsh", bytes);
  EXPECT_TRUE(Eventually([&] { return viewer->failed_pages == 0; }));
}

TEST_F(JobsTest, ARingKeepsItsPixelsThroughChangesOfBudgetAndGivesItsMemoryBack) {
  const auto set_budgets = [&](uint64_t device_bytes) {
    return scheduler_->Call([&](Renderer& renderer) {
      return renderer.SetBudgets({.device_bytes = device_bytes, .shared_host_bytes = kMiB});
    });
  };
  ASSERT_OK(set_budgets(48 * kMiB));
  const auto scene = LoadTown();
  const std::string expected = AddReader(scene, 3, 1 << 20)->Pixels();
  const TempDir folder;
  ASSERT_OK_AND_ASSIGN(const auto socket, RingSocket::Listen(folder / "rings"));
  const auto reader = std::make_shared<RingReader>();
  reader->ring = std::make_shared<Ring>(
      *scheduler_, *socket, RingShape{.slots = 2, .slot_bytes = expected.size()}, reader);
  scheduler_->Add(reader->ring);

  constexpr int kBatches = 6;
  for (int i = 0; i < kBatches; ++i) {
    EXPECT_TRUE(Eventually([&] { return reader->received >= i - 1; }));
    EXPECT_OK(reader->ring->Queue({scene, {3, {ViewOf(*scene), {0, 0, 160, 96}}}}));
    EXPECT_OK(set_budgets((i % 2 == 0 ? 32 : 64) * kMiB));
  }
  EXPECT_TRUE(Eventually([&] { return reader->received == kBatches; }));
  EXPECT_GE(scheduler_->stats().renderer.shared.host, 2 * expected.size());
  reader->ring->Close();
  EXPECT_OK(reader->ending.Wait());
  for (const auto& [number, pixels] : reader->batches) EXPECT_TRUE(pixels == expected) << number;
  EXPECT_TRUE(Eventually([&] { return scheduler_->stats().renderer.shared.host == 0; }));
}

TEST_F(JobsTest, ARingNamesTheScenesOfEveryBatchThatIsQueued) {
  const auto scene = LoadTown();
  const auto load = [&](const char* name) {
    return catalog_.Load(name, OpenLocalSource(scene->path).value()).value();
  };
  const TempDir folder;
  ASSERT_OK_AND_ASSIGN(const auto socket, RingSocket::Listen(folder / "rings"));
  Ring ring(*scheduler_, *socket, {.slots = 2, .slot_bytes = 256}, {});  // It never gets a turn.
  BatchRequest request = {scene, {{ViewOf(*scene), {0, 0, 1, 1}}}};
  request.placed.Add(load("prop"));
  ASSERT_OK(ring.Queue(request));
  ASSERT_OK(ring.Queue({load("room"), request.views}));
  EXPECT_THAT(ring.SceneNames(), testing::UnorderedElementsAre("town", "prop", "room"));
}

TEST_F(JobsTest, ASessionHoldsTheScenesOfItsLastPoseAndNoOthers) {
  const auto scene = LoadTown();
  const std::weak_ptr<const Scene> prop =
      catalog_.Load("prop", OpenLocalSource(scene->path).value()).value();
  const auto viewer = AddViewer(scene);
  PlacedScenes placed;
  placed.Add(prop.lock());
  View view = ViewOf(*scene);
  view.objects = placed.Bind({{.scene = "prop"}});
  viewer->session->SetPose(view, 1, INT64_MAX, std::move(placed));
  ASSERT_TRUE(Eventually([&] { return viewer->converged_pose == 1; }));
  EXPECT_GT(prop.use_count(), 1);  // Not only the catalog.

  viewer->session->SetPose(ViewOf(*scene), 2);
  ASSERT_OK(catalog_.Unload("prop"));
  viewer->session->Close();
  EXPECT_OK(viewer->ending.Wait());
  EXPECT_EQ(viewer->converged_pose, 2);
  EXPECT_TRUE(prop.expired());
}

TEST_F(JobsTest, EverythingAtOnce) {
  const std::string expected = AddReader(LoadTown(), 3, 160 * 32)->Pixels();
  std::vector<std::shared_ptr<Viewer>> viewers(4);
  for (auto& viewer : viewers) viewer = AddViewer(LoadTown());
  const auto scene = LoadTown();

  std::atomic<bool> flying = true;
  std::jthread pilot([&] {
    for (uint64_t pose = 2; flying; ++pose) {
      viewers[pose % 4]->session->SetPose(ViewOf(*scene, pose % 7), pose);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  });
  for (int round = 0; round < 4; ++round) {
    const auto reader = AddReader(LoadTown(), 3, 160 * 32),
               quitter = AddReader(scene, 50, 160 * 32);
    EXPECT_OK(scheduler_->Call([&](Renderer& renderer) {
      return renderer.SetBudgets(
          {.device_bytes = (round % 2 == 0 ? 32 : 64) * kMiB, .live_lanes = round % 2 + 1U});
    }));
    EXPECT_TRUE(reader->Pixels() == expected);
    quitter->batch->Cancel();
  }
  flying = false;
  pilot.join();

  for (const auto& viewer : viewers) {
    viewer->session->SetPose(ViewOf(*scene), 1);
    viewer->session->Close();
  }
  for (const auto& viewer : viewers) {
    EXPECT_OK(viewer->ending.Wait());
    EXPECT_EQ(viewer->converged_pose, 1);
  }
  EXPECT_TRUE(Eventually([&] { return scheduler_->stats().renderer.residency.pinned_pages == 0; }));
}

}  // namespace
}  // namespace splatd
