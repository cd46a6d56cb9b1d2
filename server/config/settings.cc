#include "server/config/settings.h"

#include <absl/strings/escaping.h>
#include <sys/un.h>

#include <set>
#include <utility>

#include "core/remote/http_client.h"
#include "core/view/view.h"
#include "server/config/budget_keys.h"
#include "server/config/config_file.h"
#include "server/config/scene_keys.h"
#include "server/scheduler/scene_catalog.h"

namespace splatd {
namespace {

constexpr double kMaxSeconds = 1e6;
constexpr int kMaxThreads = 1024;
constexpr int kMaxCalls = 10000;
constexpr int kMaxBatchViews = 8000;  // About as many as fit in one message.

absl::Status CheckNumbers(const v1::Config& config) {
  const v1::Limits& limits = config.limits();
  const v1::Timeouts& timeouts = config.timeouts();
  struct Range {
    const char* key;
    double value, min, max;
  };
  const auto real = [](auto number) { return static_cast<double>(number); };
  for (const auto& [key, value, min, max] : std::initializer_list<Range>{
           {"backend", real(config.backend()), 0, v1::Config::Backend_MAX},
           {"device", real(config.device()), 0, 1023},
           {"default_tau", config.default_tau(), 0, 1000},
           {"limits.sessions", real(limits.sessions()), 0, kMaxCalls},
           {"limits.batches", real(limits.batches()), 0, kMaxCalls},
           {"limits.megapixels_per_second", limits.megapixels_per_second(), 0, 1e6},
           {"limits.image_side", real(limits.image_side()), 1, kMaxImageSide},
           {"limits.batch_views", real(limits.batch_views()), 1, kMaxBatchViews},
           {"limits.megabits_per_second", limits.megabits_per_second(), 0, 1e6},
           {"threads.encode", real(config.threads().encode()), 0, kMaxThreads},
           {"threads.read", real(config.threads().read()), 0, kMaxThreads},
           {"threads.draw", real(config.threads().draw()), 0, kMaxThreads},
           {"timeouts.keepalive_seconds", timeouts.keepalive_seconds(), 1, kMaxSeconds},
           {"timeouts.idle_seconds", timeouts.idle_seconds(), 0, kMaxSeconds},
           {"timeouts.drain_seconds", timeouts.drain_seconds(), 0, kMaxSeconds},
           {"timeouts.watchdog_seconds", timeouts.watchdog_seconds(), 0, kMaxSeconds},
           {"library.idle_seconds", config.library().idle_seconds(), 0, kMaxSeconds},
           {"library.open_scenes", real(config.library().open_scenes()), 1, kMaxCalls},
           {"library.rescan_seconds", config.library().rescan_seconds(), 0.01, kMaxSeconds},
           {"remote.connections", real(config.remote().connections()), 1, kMaxThreads},
           {"remote.timeout_seconds", real(config.remote().timeout_seconds()), 1, kMaxSeconds},
           {"remote.retry_seconds", config.remote().retry_seconds(), 0, kMaxSeconds},
           {"log.level", real(config.log().level()), 0, v1::Log::Level_MAX},
           {"log.format", real(config.log().format()), 0, v1::Log::Format_MAX}}) {
    if (!(value >= min && value <= max)) {
      return absl::InvalidArgumentError(
          absl::StrCat(key, ": ", value, " is not from ", min, " to ", max));
    }
  }
  return absl::OkStatus();
}

// Also names those that have no name.
absl::Status CheckScenes(v1::Config& config) {
  std::set<std::string> names;
  for (v1::SceneConfig& scene : *config.mutable_scenes()) {
    const std::string key = absl::StrCat("scenes[", names.size(), "]");
    if (scene.path().empty()) return absl::InvalidArgumentError(key + ": a scene needs a path");
    if (IsUrl(scene.path())) {
      RETURN_IF_ERROR(Annotate(Url::Parse(scene.path()).status(), key + ".path"));
    }
    if (scene.name().empty()) scene.set_name(DefaultSceneName(scene.path()));
    RETURN_IF_ERROR(Annotate(ValidateSceneName(scene.name()), key + ".name"));
    if (const absl::Status status = ParseSceneKeys(scene).status(); !status.ok()) {
      return absl::InvalidArgumentError(absl::StrCat(key, ".", status.message()));
    }
    if (!names.insert(scene.name()).second) {
      return absl::InvalidArgumentError(
          absl::StrCat(key, ".name: two scenes are named '", scene.name(),
                       "'; rename a file, or give one a name in the config file"));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckFolders(const v1::Config& config) {
  for (int i = 0; i < config.scene_folders_size(); ++i) {
    if (IsUrl(config.scene_folders(i))) {
      return absl::InvalidArgumentError(
          absl::StrCat("scene_folders[", i, "]: an address belongs in scene_prefixes"));
    }
    if (std::error_code error; !std::filesystem::is_directory(config.scene_folders(i), error)) {
      return absl::InvalidArgumentError(
          absl::StrCat("scene_folders[", i, "]: ", config.scene_folders(i), " is not a folder"));
    }
  }
  return absl::OkStatus();
}

// Also makes it absolute, since clients have other working folders.
absl::Status CheckSocketPath(std::string& path) {
  std::error_code error;
  path = std::filesystem::absolute(path, error);
  if (!error && path.size() < sizeof(sockaddr_un::sun_path) &&
      path.find('\0') == std::string::npos) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrCat("shared_memory.socket: '", absl::CHexEscape(path),
                   "' cannot name a socket; its whole path must be under ",
                   sizeof(sockaddr_un::sun_path), " bytes"));
}

absl::Status ParseRemoteKeys(const v1::Config& config, Settings& settings) {
  const absl::StatusOr<uint64_t> bytes = ParseByteSize(config.remote().disk_cache());
  RETURN_IF_ERROR(Annotate(bytes.status(), "remote.disk_cache"));
  settings.disk_cache_bytes = *bytes;
  for (int i = 0; i < config.scene_prefixes_size(); ++i) {
    const absl::StatusOr<Url> prefix = Url::Parse(config.scene_prefixes(i));
    RETURN_IF_ERROR(Annotate(prefix.status(), absl::StrCat("scene_prefixes[", i, "]")));
    settings.scene_prefixes.push_back(*prefix);
  }
  return absl::OkStatus();
}

absl::StatusOr<Address> ParseAddressKey(const std::string& key, const std::string& text) {
  absl::StatusOr<Address> address = ParseAddress(text);
  RETURN_IF_ERROR(Annotate(address.status(), key));
  return address;
}

}  // namespace

v1::Config DefaultConfig() {
  v1::Config config;
  config.set_listen("127.0.0.1:50051");
  config.set_default_tau(kDefaultTau);
  *config.mutable_budgets() = ToBudgetKeys({});
  v1::Limits& limits = *config.mutable_limits();
  limits.set_sessions(64);
  limits.set_batches(32);
  limits.set_image_side(kMaxImageSide);
  limits.set_batch_views(1024);
  v1::Timeouts& timeouts = *config.mutable_timeouts();
  timeouts.set_keepalive_seconds(20);
  timeouts.set_idle_seconds(60);
  timeouts.set_drain_seconds(20);
  timeouts.set_watchdog_seconds(60);
  v1::Library& library = *config.mutable_library();
  library.set_idle_seconds(60);
  library.set_open_scenes(64);
  library.set_rescan_seconds(10);
  v1::Remote& remote = *config.mutable_remote();
  const HttpOptions http;
  remote.set_disk_cache("10GiB");
  remote.set_connections(http.connections);
  remote.set_timeout_seconds(http.timeout_seconds);
  remote.set_retry_seconds(http.retry_seconds);
  return config;
}

std::string DefaultSceneName(const std::string& path) {
  if (IsUrl(path)) {
    const absl::StatusOr<Url> url = Url::Parse(path);
    return url.ok() ? url->Stem() : "";
  }
  std::error_code ignored;
  const std::filesystem::path full = std::filesystem::absolute(path, ignored).lexically_normal();
  if (!full.has_filename()) return full.parent_path().filename();
  return std::filesystem::is_directory(full, ignored) ? full.filename() : full.stem();
}

absl::StatusOr<Settings> MakeSettings(v1::Config config) {
  RETURN_IF_ERROR(CheckNumbers(config));
  RETURN_IF_ERROR(CheckScenes(config));
  RETURN_IF_ERROR(CheckFolders(config));
  if (!config.shared_memory().socket().empty()) {
    RETURN_IF_ERROR(CheckSocketPath(*config.mutable_shared_memory()->mutable_socket()));
  }

  Settings settings;
  ASSIGN_OR_RETURN(settings.budgets, ApplyBudgetKeys({}, config.budgets()));
  ASSIGN_OR_RETURN(settings.budgets, ApplySharedKeys(settings.budgets, config.shared_memory(),
                                                     config.backend() != v1::Config::CPU));
  RETURN_IF_ERROR(ParseRemoteKeys(config, settings));
  ASSIGN_OR_RETURN(settings.listen, ParseAddressKey("listen", config.listen()));
  if (!config.metrics().empty()) {
    ASSIGN_OR_RETURN(settings.metrics, ParseAddressKey("metrics", config.metrics()));
  }
  ASSIGN_OR_RETURN(settings.tls, ReadTls(config.tls()));
  ASSIGN_OR_RETURN(settings.authenticator, Authenticator::Create(config));
  if (!settings.listen.loopback && !settings.authenticator.required() &&
      !config.auth().allow_unauthenticated()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "listen: anyone who can reach ", config.listen(),
        " could see every scene; set up auth.tokens or tls.client_ca_file, or say that you mean "
        "it with auth.allow_unauthenticated or --allow-unauthenticated"));
  }
  settings.config = std::move(config);
  return settings;
}

absl::StatusOr<Settings> LoadSettings(const ConfigSource& source) {
  ConfigFile file;
  if (!source.file.empty()) {
    ASSIGN_OR_RETURN(file, ConfigFile::Read(source.file));
  }
  v1::Config config = DefaultConfig();
  config.MergeFrom(file.config());
  config.MergeFrom(source.flags);
  absl::StatusOr<Settings> settings = MakeSettings(std::move(config));
  if (!settings.ok()) return file.Locate(settings.status(), source.flags);
  settings->from_blank_file = file.blank();
  return settings;
}

absl::Status LocateMistake(const ConfigSource& source, const absl::Status& mistake) {
  const absl::StatusOr<ConfigFile> file = ConfigFile::Read(source.file);
  return file.ok() ? file->Locate(mistake, source.flags) : mistake;
}

}  // namespace splatd
