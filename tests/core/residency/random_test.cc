// Seeded runs of all that can happen to a renderer, with every plan and every cut audited.

#include <random>

#include "tests/core/residency/audited_backend.h"
#include "tests/support/backends.h"
#include "tests/support/driver.h"
#include "tests/support/files.h"
#include "tests/support/scenes.h"
#include "tests/support/status.h"

namespace splatd {
namespace {

class RandomRunTest : public testing::TestWithParam<int> {
 protected:
  struct Client {
    SceneId scene;
    std::unique_ptr<LiveView> live;
    View view;
    Vec3d velocity = {0, 0, 0};
  };

  static void SetUpTestSuite() {
    const TempDir folder;
    file_ = BuildCloud(RollingGround({.splats = 90000, .sh_degree = 2}), folder / "a.gsh").value();
  }

  void SetUp() override {
    // One thread, since ThreadSanitizer cannot see into oneTBB.
    auto backend = std::make_unique<AuditedBackend>(MakeNamedBackend("cpu", 1).value(), *file_,
                                                    GetParam() % 2 == 0);
    audit_ = backend.get();
    ASSERT_OK_AND_ASSIGN(driver_, Driver::Create(std::move(backend), RandomBudgets()));
    for (Client& client : clients_) Reload(client);
  }

  int Below(int limit) { return random_() % limit; }
  double Within(double most) { return most * (random_() / 2147483648.0 - 1); }

  Budgets RandomBudgets() {
    Budgets budgets = WithLeastDeviceMemory({.upload_bytes_per_frame = (1 + Below(4)) * kMiB / 2,
                                             .move_bytes_per_frame = (1 + Below(4)) * kMiB / 2,
                                             .splats_per_frame = 100000,
                                             .live_pixels = 512 * 384});
    budgets.device_bytes += Below(3) * 4 * kMiB;
    return budgets;
  }

  View RandomView() {
    const Vec3d eye = {Within(1), -0.5 + Within(0.49), Within(1)};
    View view = ViewFrom(eye, {eye.x + Within(0.5), 0, eye.z + Within(0.5)}, 96, 64);
    view.tau = Below(4) == 0 ? 0 : 0.6 + Within(0.5);
    view.morph = Below(2) == 0;
    return view;
  }

  void Reload(Client& client) {
    if (client.live) driver_->renderer().RemoveScene(client.scene);
    ASSERT_OK_AND_ASSIGN(client.scene, driver_->AddScene(file_));
    client.live = driver_->renderer().OpenLive(client.scene);
    client.view = RandomView();
  }

  void StepExact(const Client& client) {
    if (!exact_) {
      ASSERT_OK_AND_ASSIGN(
          exact_, driver_->renderer().StartExact(client.scene, RandomView(), {0, 0, 96, 64},
                                                 DepthMode::kNone));
    }
    const absl::StatusOr<bool> done = driver_->Step(*exact_);
    if (!absl::IsNotFound(done.status())) {
      ASSERT_OK(done);
    }
    if (done.value_or(true) || Below(30) == 0) exact_.reset();
  }

  void Step() {
    Client& client = clients_[Below(2)];
    const int roll = Below(100);
    if (roll < 1) {
      Reload(client);
    } else if (roll < 3) {
      ASSERT_OK(driver_->renderer().SetBudgets(RandomBudgets()));
    } else if (roll < 13) {
      client.view = RandomView();
      client.velocity = Vec3d{Within(0.03), 0, Within(0.03)} * Below(2);
    } else if (roll < 35) {
      StepExact(client);
    }
    client.view.camera.position += client.velocity;
    ASSERT_OK(driver_->Refine(*client.live, client.view, {.tiles = TileOutput::kNone}));
  }

  static inline std::shared_ptr<const SceneFile> file_;
  std::mt19937 random_{static_cast<uint32_t>(GetParam())};
  AuditedBackend* audit_ = nullptr;
  std::unique_ptr<Driver> driver_;
  Client clients_[2];
  std::unique_ptr<ExactRender> exact_;
};
INSTANTIATE_TEST_SUITE_P(Seeds, RandomRunTest, testing::Range(0, 4));

TEST_P(RandomRunTest, TheCutCoversEachSplatOnceAndNoLivePageIsOverwritten) {
  constexpr int kSteps = 400;
  for (int step = 0; step < kSteps; ++step) {
    Step();
    ASSERT_LE(driver_->stats().arena_used_bytes, driver_->renderer().plan().arena_bytes);
    ASSERT_FALSE(HasFailure()) << "at step " << step;
  }
  exact_.reset();
  const ResidencyStats stats = driver_->stats();
  EXPECT_GE(audit_->cuts_checked(), kSteps);
  EXPECT_EQ(stats.pinned_pages, 0);
  EXPECT_GT(stats.pages_evicted, 100);
  EXPECT_GT(stats.pages_moved, 10);
  EXPECT_GT(stats.pages_reordered, 10);
}

}  // namespace
}  // namespace splatd
