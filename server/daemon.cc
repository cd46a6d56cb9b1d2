#include "server/daemon.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <utility>

#include "core/store/new_file.h"
#include "server/config/budget_keys.h"
#include "server/device.h"
#include "server/log.h"
#include "server/rpc/listener.h"
#include "server/rpc/replies.h"
#include "server/scene_paths.h"
#include "server/serving.h"
#include "server/signals.h"

namespace splatd {
namespace {

constexpr double kTickSeconds = 0.25;
// For statuses that have been handed to gRPC to reach their clients.
constexpr auto kLastWords = std::chrono::milliseconds(500);
// How long a Render may leave a message unread while others wait for the result budget.
constexpr auto kPatienceUnderContention = std::chrono::seconds(5);

absl::Status WritePortFile(const std::filesystem::path& path, const std::string& text) {
  ASSIGN_OR_RETURN(const std::unique_ptr<NewFile> file, NewFile::Create(path));
  RETURN_IF_ERROR(file->Write(0, std::as_bytes(std::span(text))));
  return file->Commit();
}

class Daemon {
 public:
  absl::Status Start(const ConfigSource& source, const std::filesystem::path& port_file) {
    CatchReloadSignal();
    ExitOnStopSignals();
    RETURN_IF_ERROR(StartRenderer(source));
    const std::shared_ptr<const Settings> settings = serving_->control.settings();
    RETURN_IF_ERROR(OfferSharedMemory(settings->config.shared_memory().socket()));
    const int scenes = settings->config.scenes_size() + settings->config.library().paths_size();
    if (std::ssize(serving_->control.SyncScenes().failures) == scenes) {
      if (scenes > 0) return absl::FailedPreconditionError("no scene could be loaded");
      Log(LogLevel::kWarning, "there are no scenes yet; name some, or use `splatctl load-scene`");
    }

    std::string metrics;
    if (std::optional<Address> address = settings->metrics) {
      ASSIGN_OR_RETURN(address->port,
                       serving_->metrics.Serve(*address, [this] { return StatsReply(*serving_); }));
      metrics = address->ToString();
      Log(LogLevel::kInfo, "metrics are at http://", metrics, "/metrics");
    }
    CatchStopSignals();
    ASSIGN_OR_RETURN(listener_, Listener::Start(*serving_));
    if (settings->config.auth().tokens_size() > 0 && !settings->tls && !settings->listen.loopback) {
      Log(LogLevel::kWarning, "without TLS, tokens cross the network in the clear");
    }
    const std::string listen = listener_->address().ToString();
    Log(LogLevel::kInfo, "serving on ", listen, settings->tls ? " with TLS" : "");
    if (port_file.empty()) return absl::OkStatus();
    return WritePortFile(port_file, absl::StrCat(listen, "\n", metrics, "\n"));
  }

  void Serve() {
    // This thread has to keep watch, and new tokens must not wait for a scene to be built.
    WorkerPool loader(1), reloader(1);
    const auto reload = [&] {
      if (serving_->control.ReloadSettings().ok()) {
        loader.Post([this] { serving_->control.SyncScenes(); });
      }
    };
    while (StopSignals() == 0) {
      if (TakeReloadSignal()) reloader.Post(reload);
      WaitForSignal(KeepWatch());
    }
    Drain();
  }

 private:
  absl::Status StartRenderer(const ConfigSource& source) {
    ASSIGN_OR_RETURN(Settings settings, LoadSettings(source));
    ApplyLogSettings(settings.config.log());
    const int encoders = settings.config.threads().encode();
    const int cores = std::thread::hardware_concurrency();
    ASSIGN_OR_RETURN(
        std::unique_ptr<Scheduler> scheduler,
        Scheduler::Start({
            .make_renderer = [&](auto wake) { return MakeRenderer(settings, std::move(wake)); },
            .encode_threads = encoders > 0 ? encoders : std::clamp(cores / 2, 2, 16),
            .on_fatal =
                [this](const absl::Status& status) {
                  device_error_ = status;
                  device_lost_ = true;
                  WakeMainThread();
                },
        }));
    Log(LogLevel::kInfo, "splatd " SPLATD_VERSION " on ", scheduler->device_name());
    for (const auto& line : DescribeMemory(scheduler->stats().plan, settings.config.limits())) {
      Log(LogLevel::kInfo, line);
    }
    if (const auto warning = HostBudgetWarning(settings.budgets)) Log(LogLevel::kWarning, *warning);
    serving_ = std::make_unique<Serving>(std::move(scheduler), source, std::move(settings));
    return absl::OkStatus();
  }

  absl::Status OfferSharedMemory(const std::string& socket) {
    if (socket.empty()) return absl::OkStatus();
    absl::StatusOr<std::unique_ptr<RingSocket>> listening = RingSocket::Listen(socket);
    RETURN_IF_ERROR(Annotate(listening.status(), "shared_memory.socket"));
    serving_->ring_socket = *std::move(listening);
    Log(LogLevel::kInfo, "sharing memory through ", socket);
    return absl::OkStatus();
  }

  // Looks for a lost device, a hung render thread, clients that are idle or have lost their
  // rights, and idle scenes. Returns when to look again.
  Time KeepWatch() {
    if (device_lost_) Die(device_error_);
    const std::shared_ptr<const Settings> settings = serving_->control.settings();
    const v1::Timeouts& timeouts = settings->config.timeouts();
    const double limit = timeouts.watchdog_seconds();
    const double tick = limit > 0 ? std::min(kTickSeconds, limit / 2) : kTickSeconds;
    const Time now = Clock::now();

    // Counted in ticks, so that time for which the whole process was stopped is not held against
    // it.
    const Time step = serving_->scheduler->busy_since();
    const double waited = std::min(tick, Seconds(now - std::exchange(last_watch_, now)));
    stuck_seconds_ =
        std::exchange(last_step_, step) == step && step != kNever ? stuck_seconds_ + waited : 0;
    if (limit > 0 && stuck_seconds_ >= limit) {
      Die(absl::UnavailableError(absl::StrCat(
          "the render thread hangs: one step has taken over timeouts.watchdog_seconds, ", limit)));
    }

    EndIdleCalls(timeouts.idle_seconds(), now);
    serving_->calls.EndBarred(*settings);
    serving_->library.CloseIdle();
    return now + FromSeconds(tick);
  }

  void EndIdleCalls(double idle_seconds, Time now) {
    for (const CallKind kind : kCallKinds) {
      if (idle_seconds <= 0) break;
      serving_->calls.EndIdle(
          kind, now - FromSeconds(idle_seconds),
          absl::DeadlineExceededError(
              "the client has not read, acknowledged, sent its request or a first pose, or "
              "fetched its ring within this daemon's timeouts.idle_seconds"));
    }
    if (!serving_->results.contended()) return;
    serving_->calls.EndIdle(
        CallKind::kBatch, now - kPatienceUnderContention,
        absl::ResourceExhaustedError(
            "the client is not reading its pictures or sending its request, and other calls are "
            "waiting for their memory"));
  }

  // Sessions and rings have no end of their own and lose nothing by moving, so they go first.
  void TurnAway(const absl::Status& status) {
    listener_->FailHealth();
    serving_->calls.Refuse(status);
    serving_->calls.EndAll(CallKind::kSession, status);
    serving_->calls.EndAll(CallKind::kRing, status);
  }

  void Drain() {
    const absl::Status status = absl::UnavailableError("splatd is shutting down");
    const double seconds = serving_->control.settings()->config.timeouts().drain_seconds();
    TurnAway(status);
    Log(LogLevel::kInfo, "draining ", serving_->calls.Count(CallKind::kBatch), " batches");
    const Time deadline = Clock::now() + FromSeconds(seconds);
    while (!serving_->calls.WaitUntilEmpty(std::min(deadline, KeepWatch()))) {
      if (Clock::now() >= deadline || StopSignals() > 1) break;
    }
    serving_->calls.EndAll(CallKind::kBatch, status);
    if (serving_->control.StopLoading()) {
      // A build cannot be interrupted, but leaves nothing behind.
      Log(LogLevel::kInfo, "stopped, without waiting for the scene that was loading");
      std::this_thread::sleep_for(kLastWords);
      std::_Exit(0);
    }
    serving_->StopReading();
    listener_->Stop(Clock::now() + kLastWords);
    Log(LogLevel::kInfo, "stopped");
  }

  // Nothing here may wait for the render thread, so nothing is destroyed.
  [[noreturn]] void Die(const absl::Status& status) {
    Log(LogLevel::kError, status.message(), "; exiting");
    TurnAway(status);
    serving_->calls.EndAll(CallKind::kBatch, status);
    std::this_thread::sleep_for(kLastWords);
    std::_Exit(1);
  }

  absl::Status device_error_;  // Set before device_lost_.
  std::atomic<bool> device_lost_ = false;
  std::unique_ptr<Serving> serving_;
  std::unique_ptr<Listener> listener_;

  Time last_watch_, last_step_ = kNever;
  double stuck_seconds_ = 0;
};

// An error begins with the key at fault.
absl::Status CheckSources(const Settings& settings) {
  RemoteOptions options = RemoteOptionsFor(settings);
  options.cache_folder.clear();  // A daemon may be using it.
  RemoteStore remote(std::move(options));
  const auto check_root = [&](const std::string& path) {
    ASSIGN_OR_RETURN(const auto root, LibraryRoot::Create(path, remote, OsCache::kUse));
    return root->Check();
  };
  const auto check_scene = [&](const v1::SceneConfig& scene) {
    if (!IsLibraryPath(scene.path())) return CheckSceneSource(scene, remote);
    RETURN_IF_ERROR(CheckLibraryKeys(scene));
    return check_root(scene.path());
  };
  const v1::Config& config = settings.config;
  for (int i = 0; i < config.scenes_size(); ++i) {
    RETURN_IF_ERROR(Annotate(check_scene(config.scenes(i)), absl::StrCat("scenes[", i, "].path")));
  }
  for (int i = 0; i < config.library().paths_size(); ++i) {
    RETURN_IF_ERROR(
        Annotate(check_root(config.library().paths(i)), absl::StrCat("library.paths[", i, "]")));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status RunDaemon(const ConfigSource& source, const std::filesystem::path& port_file) {
  Daemon daemon;
  RETURN_IF_ERROR(daemon.Start(source, port_file));
  daemon.Serve();
  return absl::OkStatus();
}

absl::Status CheckConfig(const ConfigSource& source) {
  ASSIGN_OR_RETURN(const Settings settings, LoadSettings(source));
  ASSIGN_OR_RETURN(const MemoryPlan plan, ForeseePlan(settings));
  if (const absl::Status status = CheckSources(settings); !status.ok()) {
    return LocateMistake(source, status);
  }
  if (const auto warning = HostBudgetWarning(settings.budgets)) Log(LogLevel::kWarning, *warning);
  std::puts("The config is valid.");
  for (const std::string& line : DescribeMemory(plan, settings.config.limits())) {
    std::puts(line.c_str());
  }
  if (std::fflush(stdout) != 0) return absl::ErrnoToStatus(errno, "cannot write the memory plan");
  return absl::OkStatus();
}

}  // namespace splatd
