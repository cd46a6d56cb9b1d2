// Starting, changing, watching over and stopping a daemon.

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include <csignal>
#include <deque>
#include <set>

#include "core/store/scene_file.h"
#include "tests/end_to_end/fixture.h"
#include "tests/end_to_end/raw_call.h"
#include "tests/support/gpu.h"
#include "tests/support/pictures.h"

namespace splatd {
namespace {

using Operations = DaemonTest;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::vector<std::string> SceneNames(const client::Client& client) {
  const v1::ListScenesResponse list = client.ListScenes().value();
  std::vector<std::string> names;
  for (const v1::Scene& scene : list.scenes()) names.push_back(scene.name());
  return names;
}

v1::Budgets DeviceMemory(const std::string& size) {
  v1::Budgets budgets;
  budgets.set_device_memory(size);
  return budgets;
}

TEST_F(Operations, AFailedStartNamesItsCause) {
  Start({"town"}, "", {"--metrics", "127.0.0.1:0"});
  const std::string town = SceneFilePath("town");
  WriteTestFile(folder_ / "cut.gsh", ReadTestFile(town).substr(0, 5000));
  const auto fails = [](const char* text) { return FailsWith(Code::kFailedPrecondition, text); };
  EXPECT_THAT(TestDaemon::Start({folder_ / "missing.gsh"}), fails("missing.gsh"));
  EXPECT_THAT(TestDaemon::Start({folder_ / "cut.gsh"}), fails("cut.gsh"));
  EXPECT_THAT(TestDaemon::Start({town, "--device-memory", "1KiB"}), fails("device_memory"));
  EXPECT_THAT(TestDaemon::Start({town, "--listen", daemon_->address()}), fails("port is taken"));
  EXPECT_THAT(TestDaemon::Start({town, "--metrics", daemon_->metrics_address()}),
              fails("port is taken"));
}

TEST_F(Operations, CheckConfigPrintsThePlanOrTheMistake) {
  const std::vector<std::string> command = {ProgramPath("splatd"), "--check-config", "--config",
                                            folder_ / "splatd.txtpb"};
  WriteConfig("scenes { path: '" + SceneFilePath("town") + "' }");
  Process good(command);
  EXPECT_EQ(good.Wait(), 0);
  for (const char* part : {"context", "scratch", "per session", "arena", "host"}) {
    EXPECT_THAT(good.output(), HasSubstr(part));
  }
  WriteConfig("\nlimits { image_side: 99999 }");
  Process bad(command);
  EXPECT_EQ(bad.Wait(), 1);
  EXPECT_THAT(bad.errors(), HasSubstr("splatd.txtpb:2: limits.image_side"));

  std::string scene = ReadTestFile(SceneFilePath("hamlet"));
  scene[SceneFile::Open(SceneFilePath("hamlet")).value()->info().root.offset] ^= 1;
  WriteTestFile(folder_ / "damaged.gsh", scene);
  WriteConfig("\n\nscenes { path: 'damaged.gsh' }");
  Process damaged(command);
  EXPECT_EQ(damaged.Wait(), 1);
  EXPECT_THAT(damaged.errors(), HasSubstr("splatd.txtpb:3: scenes[0].path: "));
}

TEST_F(Operations, AnotherFormatIsBuiltOnceIntoTheCache) {
  Process exporter(
      {ProgramPath("splatctl"), "export", SceneFilePath("hamlet"), "-o", folder_ / "garden.ply"});
  ASSERT_EQ(exporter.Wait(), 0) << exporter.errors();
  for (const bool first : {true, false}) {
    Start({}, "scenes { path: 'garden.ply' } cache_folder: 'cache'");
    EXPECT_THAT(SceneNames(Connect()), ElementsAre("garden"));
    EXPECT_EQ(absl::StrContains(daemon_->errors(), "building"), first);
  }
  EXPECT_FALSE(std::filesystem::is_empty(folder_ / "cache"));
}

TEST_F(Operations, ALongBuildHoldsUpNeitherAReloadNorAStop) {
  Process exporter(
      {ProgramPath("splatctl"), "export", SceneFilePath("town"), "-o", folder_ / "town.ply"});
  ASSERT_EQ(exporter.Wait(), 0) << exporter.errors();
  std::string inputs = R"({"path":"town.ply"})";
  for (int i = 1; i < 200; ++i) absl::StrAppend(&inputs, R"(,{"path":"town.ply"})");
  WriteTestFile(folder_ / "many.json", R"({"inputs":[)" + inputs + "]}");
  const std::string config = "scenes { path: 'many.json' } cache_folder: 'cache' ";
  const auto building = [](const Process& daemon) {
    return Eventually([&] { return absl::StrContains(daemon.errors(), "building"); });
  };

  Start({"wall"});
  WriteConfig(config);
  daemon_->Signal(SIGHUP);
  ASSERT_TRUE(building(*daemon_));
  WriteConfig(config + "limits { image_side: 100 }");
  daemon_->Signal(SIGHUP);
  EXPECT_TRUE(Eventually([&] { return Connect().ListScenes().value().max_image_side() == 100; }));
  EXPECT_EQ(Connect().ListScenes().value().scenes(0).home().width(), 100);
  EXPECT_OK(Connect().SetBudgets(DeviceMemory("32MiB")));
  daemon_->Signal(SIGTERM);
  EXPECT_EQ(daemon_->Wait(), 0);

  Process starting({ProgramPath("splatd"), "--backend", "cpu", "--listen", "127.0.0.1:0",
                    "--config", folder_ / "splatd.txtpb"});
  ASSERT_TRUE(building(starting));
  starting.Signal(SIGTERM);
  EXPECT_EQ(starting.Wait(), 0);
  EXPECT_TRUE(std::filesystem::is_empty(folder_ / "cache"));  // Neither build came to its end.
}

TEST_F(Operations, ScratchGrowsForSessionsThatNeedMoreOfATightBudget) {
  Start({"city"}, "budgets { device_memory: '256MiB' }");
  const auto arena_bytes = [this] { return Connect().GetBudgets().value().plan().arena_bytes(); };
  const uint64_t lean_arena = arena_bytes();
  v1::View view = TownView(192, 108);
  view.set_tau(0);
  for (int i = 0; i < 4; ++i) view.add_objects()->set_scene("city");
  std::deque<Watcher> watchers;
  for (int i = 0; i < 3; ++i) watchers.emplace_back(Connect(), Lossless()).Move(view);
  for (const Watcher& watcher : watchers) {
    const Shown shown = watcher.Converged();
    EXPECT_EQ(shown.report.tau_reached(), 0);
    EXPECT_THAT(shown.errors, testing::IsEmpty());
  }
  EXPECT_LT(arena_bytes(), lean_arena);
  EXPECT_LE(Stats().memory().device().used_bytes(), 256 << 20);
}

TEST_F(Operations, HalvingTheBudgetDropsNoStreamAndRaisingItBringsDetailBack) {
  // The city does not fit in half of it even alone, as a view may be once the others have settled.
  const std::vector<std::string> scenes = {"city", "village", "hamlet"};
  Start(scenes, "budgets { device_memory: '56MiB' }");
  std::deque<Watcher> watchers;
  for (int i = 0; i < 8; ++i) watchers.emplace_back(Connect(), Lossless(scenes[i % 3]));
  const auto move_all = [&](int round) {
    for (int i = 0; i < 8; ++i) {
      v1::View view = TownView(192, 108, i + round);
      view.set_tau(0.01);
      watchers[i].Move(view);
    }
  };
  const auto all_have_full_detail = [&] {
    return std::ranges::all_of(watchers, [](const Watcher& watcher) {
      const v1::FrameReport report = watcher.Converged().report;
      return report.tau_reached() <= report.tau();
    });
  };
  move_all(0);
  EXPECT_TRUE(all_have_full_detail());

  move_all(1);
  ASSERT_OK(Connect().SetBudgets(DeviceMemory("28MiB")));
  EXPECT_LE(Stats().memory().device().used_bytes(), 28 << 20);
  move_all(2);
  EXPECT_FALSE(all_have_full_detail());

  EXPECT_THAT(Connect().SetBudgets(DeviceMemory("1KiB")),
              FailsWith(Code::kInvalidArgument, "device"));
  EXPECT_EQ(Connect().GetBudgets().value().budgets().device_memory(), "28MiB");

  ASSERT_OK(Connect().SetBudgets(DeviceMemory("56MiB")));
  EXPECT_TRUE(Eventually(all_have_full_detail));  // With no new pose.
  for (const Watcher& watcher : watchers) EXPECT_THAT(watcher.shown().errors, IsEmpty());
}

TEST_F(Operations, ASceneOfTenTimesTheHostBudgetIsServedWithinIt) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "AddressSanitizer holds on to freed memory";
#endif
  Process synth({ProgramPath("splatctl"), "synth", "-o", folder_ / "large.gsh", "--splats",
                 "900000", "--sh-degree", "3"});
  ASSERT_EQ(synth.Wait(), 0) << synth.errors();
  ASSERT_GT(std::filesystem::file_size(folder_ / "large.gsh"), 160 << 20);
  Start({}, "scenes { path: 'large.gsh' }", {"--host-memory", "16MiB"});
  const int64_t at_start = daemon_->resident_bytes();
  v1::View view = TownView(128, 64);
  view.set_tau(0);
  ASSERT_OK(RenderOne(RequestFor({view})));

  const v1::GetStatsResponse stats = Stats();
  EXPECT_GT(stats.pages().bytes_loaded(), 160 << 20);
  // The CPU's device is in RAM too, and a GPU's driver has taken RAM of its own.
  const int64_t device = GpuRequired() ? at_start : stats.memory().device().used_bytes();
  EXPECT_LT(daemon_->resident_bytes() - device, (16 + 64) << 20);

  // So it is after a larger budget has been filled and taken back.
  v1::Budgets budgets;
  budgets.set_host_memory("256MiB");
  ASSERT_OK(Connect().SetBudgets(budgets));
  ASSERT_OK(RenderOne(RequestFor({view})));
  ASSERT_GT(Stats().memory().host().used_bytes(), 100 << 20);
  budgets.set_host_memory("16MiB");
  ASSERT_OK(Connect().SetBudgets(budgets));
  EXPECT_LT(daemon_->resident_bytes() - device, (16 + 64) << 20);
}

TEST_F(Operations, ScenesAreLoadedReplacedAndUnloadedWhileWatched) {
  std::filesystem::create_directory(folder_ / "scenes");
  std::filesystem::copy(SceneFilePath("town"), folder_ / "scenes/a.gsh");
  std::filesystem::copy(SceneFilePath("village"), folder_ / "scenes/b.gsh");
  std::filesystem::copy(SceneFilePath("village"), folder_ / "scenes-private.gsh");
  std::filesystem::create_symlink(folder_ / "scenes-private.gsh", folder_ / "scenes/link.gsh");
  WriteTestFile(folder_ / "scenes/bad.gsh", "not a scene");
  WriteTestFile(folder_ / "private.splat", std::string(32, '\x3f'));
  WriteTestFile(folder_ / "scenes/list.json", R"({"inputs":[{"path":"../private.splat"}]})");
  Start({}, "scene_folders: 'scenes' cache_folder: 'cache'");
  const client::Client admin = Connect();
  for (const std::string& outside :
       {std::string("../scenes-private.gsh"), std::string("link.gsh"), std::string("list.json"),
        (folder_ / "scenes-private.gsh").string()}) {
    EXPECT_THAT(admin.LoadScene(outside), FailsWith(Code::kNotFound, "not inside"));
  }

  ASSERT_OK(admin.LoadScene("a.gsh"));
  Watcher watcher(admin, Lossless("a"));
  watcher.Move(TownView(160, 90));
  const Image town = watcher.Converged().picture;
  EXPECT_FALSE(admin.LoadScene("bad.gsh", "a").ok());

  // A batch that is under way keeps the scene that it began with.
  int views = 0;
  EXPECT_OK(
      admin.Render(RequestFor({60, TownView(160, 90)}), [&](const client::RenderedView& view) {
        EXPECT_GE(Psnr(view.color.span(), town.span()), 45);
        return views++ == 0 ? admin.LoadScene("b.gsh", "a").status() : absl::OkStatus();
      }));
  const Image village = RenderOne(RequestFor({TownView(160, 90)})).value().color;
  EXPECT_LT(Psnr(village.span(), town.span()), 40);
  EXPECT_TRUE(
      Eventually([&] { return Psnr(watcher.shown().picture.span(), village.span()) >= 45; }));

  ASSERT_OK(admin.UnloadScene("a"));
  EXPECT_THAT(watcher.Error(), FailsWith(Code::kNotFound, "'a'"));
  EXPECT_TRUE(Eventually([&] { return Stats().pages().resident() == 0; }));
}

TEST_F(Operations, AReloadAppliesAGoodConfigAndKeepsTheOldOnABadOne) {
  Start({"town"}, "scenes { path: 'missing.gsh' }");  // One bad scene does not stop the others.
  Watcher watcher(Connect(), Lossless("town"));
  watcher.Move(TownView(64, 48));
  watcher.Converged();

  WriteConfig("scenes { path: '" + SceneFilePath("wall") +
              "' } budgets { device_memory: '32MiB' }");
  daemon_->Signal(SIGHUP);
  ASSERT_TRUE(Eventually([&] { return SceneNames(Connect()).size() == 2; }));
  EXPECT_EQ(Stats().memory().device().budget_bytes(), 32 << 20);

  WriteConfig("limits { sessions: -1 }");
  EXPECT_THAT(Connect().Reload(), FailsWith(Code::kInvalidArgument, "splatd.txtpb:1"));
  EXPECT_THAT(daemon_->errors(), HasSubstr("keeping the old config"));
  EXPECT_THAT(SceneNames(Connect()), ElementsAre("town", "wall"));

  WriteConfig("threads { read: 1 }");
  EXPECT_THAT(Connect().Reload().value().warnings(),
              ElementsAre("threads has changed, which takes a restart"));
  EXPECT_THAT(SceneNames(Connect()), ElementsAre("town"));
  watcher.Move(TownView(64, 48, 1));
  EXPECT_THAT(watcher.Converged().errors, IsEmpty());
}

TEST_F(Operations, ADamagedFileFailsExactViewsAndLeavesLiveOnesCoarse) {
  const std::string good = ReadTestFile(SceneFilePath("town"));
  for (const std::string& damaged : {good.substr(0, 1000), std::string(good.size(), 'x')}) {
    WriteTestFile(folder_ / "town.gsh", good);
    Start({}, "scenes { path: 'town.gsh' }");
    const auto modified = std::filesystem::last_write_time(folder_ / "town.gsh");
    WriteTestFile(folder_ / "town.gsh", damaged);

    const v1::RenderRequest request = RequestFor({TownView(320, 180)});
    EXPECT_THAT(RenderOne(request), FailsWith(Code::kDataLoss, "town.gsh"));
    Watcher watcher(Connect());
    watcher.Move(TownView(320, 180));
    const v1::FrameReport report = watcher.Converged().report;
    EXPECT_GT(report.tau_reached(), report.tau());
    EXPECT_GT(Stats().pages().read_retries(), 0);
    EXPECT_THAT(daemon_->errors(), HasSubstr("gave up on a page"));

    WriteTestFile(folder_ / "town.gsh", good);
    std::filesystem::last_write_time(folder_ / "town.gsh", modified);  // As `cp -p` does.
    ASSERT_OK(Connect().Reload());
    EXPECT_OK(RenderOne(request));
  }
}

TEST_F(Operations, SigtermFailsHealthEndsSessionsAndFinishesBatches) {
  Start({"town"}, "timeouts { drain_seconds: 100 }");
  const client::ClientOptions options = {daemon_->address()};
  EXPECT_TRUE(IsServing(options).value());
  Watcher watcher(Connect());
  watcher.Move(TownView(64, 48));
  watcher.Converged();
  RawCall batch(options, kRenderMethod);
  batch.Write(RequestFor({8, TownView(640, 480)}));
  ASSERT_TRUE(batch.Read());

  daemon_->Signal(SIGTERM);
  EXPECT_THAT(watcher.Error(), FailsWith(Code::kUnavailable, "shutting down"));
  EXPECT_FALSE(IsServing(options).value());
  EXPECT_THAT(Connect().Pick({}), FailsWith(Code::kUnavailable, "shutting down"));
  EXPECT_OK(batch.Finish());
  EXPECT_EQ(daemon_->Wait(), 0);
}

TEST_F(Operations, AStepThatOutlastsTheWatchdogEndsTheDaemon) {
  Start({"wall"});
  WriteConfig("timeouts { watchdog_seconds: 0.002 }");
  RawCall session({daemon_->address()}, kWatchMethod), batch({daemon_->address()}, kRenderMethod);
  batch.Write(RequestFor({1000, ToProto(View{{1920, 1080, 2000, 2000, 960, 540}, 0})}));
  ASSERT_TRUE(Eventually([&] { return Stats().sessions() + Stats().batches() == 2; }));
  daemon_->Signal(SIGHUP);
  EXPECT_EQ(batch.Finish().code(), Code::kUnavailable);
  EXPECT_EQ(session.Finish().code(), Code::kUnavailable);
  EXPECT_EQ(daemon_->Wait(), 1);
  EXPECT_THAT(daemon_->errors(), HasSubstr("the render thread hangs"));
  daemon_.reset();
}

std::set<std::string> MetricNames(const std::string& text) {
  std::set<std::string> names;
  for (absl::string_view word : absl::StrSplit(text, absl::ByAnyChar(" \n`({},)["))) {
    if (!absl::StartsWith(word, "splatd_")) continue;
    for (const char* suffix : {"_bucket", "_count", "_sum"}) absl::ConsumeSuffix(&word, suffix);
    names.emplace(word);
  }
  return names;
}

TEST_F(Operations, MetricsCountTheWorkAndMatchTheDocsAndTheDashboard) {
  Start({"town"}, "", {"--metrics", "127.0.0.1:0"});
  ASSERT_OK(RenderOne(RequestFor({3, TownView(64, 48)})));
  ASSERT_FALSE(RenderOne(RequestFor({{}}, "elsewhere")).ok());
  Process scrape(
      {"curl", "-sf", "--noproxy", "*", "http://" + daemon_->metrics_address() + "/metrics"});
  ASSERT_EQ(scrape.Wait(), 0);
  const std::string page = scrape.output();
  for (const char* line : {"\nsplatd_views_total 3\n", "\nsplatd_scenes 1\n",
                           "\nsplatd_calls_total{code=\"NOT_FOUND\",method=\"Render\"} 1\n",
                           "\nsplatd_memory_budget_bytes{tier=\"device\"} 67108864\n"}) {
    EXPECT_THAT(page, HasSubstr(line));
  }
  for (const absl::string_view line : absl::StrSplit(page, '\n', absl::SkipEmpty())) {
    EXPECT_THAT(std::string(line), testing::ContainsRegex("^(#|splatd_|exposer_)"));
  }
  EXPECT_EQ(MetricNames(ReadTestFile("docs/operations.md")), MetricNames(page));
  EXPECT_THAT(MetricNames(ReadTestFile("deploy/grafana/splatd.json")),
              testing::IsSubsetOf(MetricNames(page)));
}

TEST_F(Operations, NoNameBreaksAJsonLogLine) {
  Start({"town"}, R"(log { format: JSON } scenes { path: 'a\n"\\\xff\x1b.gsh' name: 'x"y' })");
  constexpr char kSceneInLatin1[] = "\x0a\x01\xe9";
  EXPECT_FALSE(CallOnce({daemon_->address()}, kRenderMethod, kSceneInLatin1).ok());
  WriteTestFile(folder_ / "log", daemon_->errors());
  // From its standard input, since Python 3.13 closes a named file before reading its lines.
  Process parser({"sh", "-c", R"(python3 -m json.tool --json-lines <"$0")", folder_ / "log"});
  EXPECT_EQ(parser.Wait(), 0) << parser.errors();
  EXPECT_THAT(parser.output(), HasSubstr(R"("message": "cannot load scene 'x\"y')"));
}

TEST_F(Operations, BehindHaproxyClientsOutliveTheirDaemon) {
  if (Process({"/usr/sbin/haproxy", "-v"}).Wait() != 0) GTEST_SKIP() << "haproxy is not installed";
  Start({"town"});
  std::unique_ptr<TestDaemon> other = std::move(daemon_);
  Start({"town"});
  const std::string socket = folder_ / "proxy";
  const Process proxy({"env", "SPLATD_PROXY=unix@" + socket, "SPLATD_FIRST=" + other->address(),
                       "SPLATD_SECOND=" + daemon_->address(), "/usr/sbin/haproxy", "-db", "-f",
                       "deploy/haproxy/haproxy.cfg"});
  ASSERT_TRUE(Eventually([&] { return std::filesystem::exists(socket); })) << proxy.errors();
  const client::Client client = client::Client::Create({"unix:" + socket}).value();
  EXPECT_EQ(client.GetStats().status().code(), Code::kPermissionDenied);

  std::deque<Watcher> watchers;
  for (int i = 0; i < 6; ++i) {
    watchers.emplace_back(client, Lossless("town")).Move(TownView(64, 48));
    watchers.back().Converged();
  }
  if (Stats().sessions() > 3) std::swap(daemon_, other);
  other.reset();  // Kills the one with most of them.
  for (Watcher& watcher : watchers) watcher.Move(TownView(64, 48, 1));
  for (const Watcher& watcher : watchers) watcher.Converged();
  EXPECT_EQ(Stats().sessions(), 6);
}

}  // namespace
}  // namespace splatd
