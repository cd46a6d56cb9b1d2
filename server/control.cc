#include "server/control.h"

#include <google/protobuf/util/field_mask_util.h>
#include <google/protobuf/util/message_differencer.h>

#include <algorithm>
#include <utility>

#include "core/cli/allocator.h"
#include "server/config/budget_keys.h"
#include "server/device.h"
#include "server/log.h"
#include "server/saved_home.h"
#include "server/scene_paths.h"

namespace splatd {
namespace {

// Puts back into `next` the keys that are only read at the start, with a warning for each change.
std::vector<std::string> KeepStartupKeys(const v1::Config& running, v1::Config& next) {
  using google::protobuf::util::FieldMaskUtil;
  FieldMaskUtil::MergeOptions replace;
  replace.set_replace_message_fields(true);
  std::vector<std::string> warnings;
  std::vector keys = {"listen",
                      "metrics",
                      "backend",
                      "device",
                      "threads",
                      "timeouts.keepalive_seconds",
                      "remote.connections",
                      "remote.timeout_seconds",
                      "remote.retry_seconds",
                      "shared_memory.socket"};
  // Its files may change, but not whether there is TLS, or whether clients show certificates.
  if (running.tls().key_file().empty() != next.tls().key_file().empty() ||
      running.tls().client_ca_file().empty() != next.tls().client_ca_file().empty()) {
    keys.push_back("tls");
  }
  for (const char* key : keys) {
    google::protobuf::FieldMask mask;
    mask.add_paths(key);
    const v1::Config asked = next;
    FieldMaskUtil::MergeMessageTo(running, mask, replace, &next);
    if (!google::protobuf::util::MessageDifferencer::Equivalent(asked, next)) {
      warnings.push_back(absl::StrCat(key, " has changed, which takes a restart"));
    }
  }
  return warnings;
}

}  // namespace

void ApplyLogSettings(const v1::Log& log) {
  constexpr LogLevel kLevels[] = {LogLevel::kInfo, LogLevel::kDebug, LogLevel::kWarning,
                                  LogLevel::kError};
  ConfigureLog(kLevels[log.level()], log.format() == v1::Log::JSON);
}

Control::Control(ConfigSource source, Settings settings, Scheduler& scheduler,
                 SceneCatalog& catalog, Library& library, RemoteStore& remote)
    : source_(std::move(source)),
      scheduler_(scheduler),
      catalog_(catalog),
      library_(library),
      remote_(remote),
      settings_(std::make_shared<const Settings>(std::move(settings))) {}

std::shared_ptr<const Settings> Control::settings() const {
  const std::lock_guard lock(settings_mutex_);
  return settings_;
}

absl::StatusOr<std::vector<std::string>> Control::ReloadSettings() {
  const std::lock_guard lock(change_mutex_);
  absl::StatusOr<std::vector<std::string>> warnings = ReloadLocked();
  if (warnings.ok()) {
    Log(LogLevel::kInfo, "reloaded the config");
  } else {
    Log(LogLevel::kError, "keeping the old config: ", warnings.status().message());
  }
  return warnings;
}

absl::StatusOr<std::vector<std::string>> Control::ReloadLocked() {
  ASSIGN_OR_RETURN(Settings asked, LoadSettings(source_));
  // As a deploy leaves it that failed, or that is still writing it.
  if (asked.from_blank_file) {
    return absl::FailedPreconditionError(absl::StrCat(
        source_.file.string(), " is empty; to go back to the defaults, restart splatd"));
  }
  std::vector<std::string> warnings = KeepStartupKeys(settings()->config, asked.config);
  // Checked again, or a new address could excuse dropping the tokens that guard the old one.
  ASSIGN_OR_RETURN(Settings next, MakeSettings(std::move(asked.config)));
  // Even on loopback: a gateway or a proxy there may be passing on the whole world's calls.
  if (settings()->authenticator.required() && !next.authenticator.required()) {
    return absl::FailedPreconditionError(
        absl::StrCat(source_.file.string(),
                     " has no auth.tokens left, so anyone who can connect would see every scene; "
                     "if that is meant, restart splatd"));
  }
  RETURN_IF_ERROR(ApplyBudgets(next.budgets, next.config.shared_memory()));

  ApplyLogSettings(next.config.log());
  remote_.SetCacheBytes(next.disk_cache_bytes);
  for (const std::string& warning : warnings) Log(LogLevel::kWarning, warning);
  {
    const std::lock_guard lock(settings_mutex_);
    settings_ = std::make_shared<const Settings>(std::move(next));
  }
  return warnings;
}

bool Control::StopLoading() {
  stopping_ = true;
  return !std::unique_lock(load_mutex_, std::try_to_lock);
}

SyncReport Control::SyncScenes() {
  const std::lock_guard lock(load_mutex_);
  SyncReport report;
  const std::vector<v1::SceneConfig> wanted = SyncLibrary(settings()->config, report);
  const auto warn = [&](const char* done, const std::string& name) {
    report.warnings.push_back(absl::StrCat(
        done, " scene '", name, "', which load-scene loaded; to keep it, put it in the config"));
    Log(LogLevel::kWarning, report.warnings.back());
  };
  std::map<std::string, std::string> by_load_scene;  // Paths, by name.
  for (const std::shared_ptr<const Scene>& scene : catalog_.List()) {
    if (scene->origin == SceneOrigin::kLibrary) continue;
    const auto is_it = [&](const v1::SceneConfig& entry) { return entry.name() == scene->name; };
    if (std::ranges::any_of(wanted, is_it)) {
      if (scene->origin == SceneOrigin::kLoadScene) by_load_scene[scene->name] = scene->path;
    } else if (UnloadScene(scene->name).ok() && scene->origin == SceneOrigin::kLoadScene) {
      warn("unloaded", scene->name);
    }
  }
  for (const v1::SceneConfig& entry : wanted) {
    const absl::StatusOr<std::shared_ptr<const Scene>> scene = Load(entry, SceneOrigin::kConfig);
    if (!scene.ok()) {
      report.failures.push_back(
          absl::StrCat("cannot load scene '", entry.name(), "': ", scene.status().message()));
      Log(LogLevel::kError, report.failures.back());
    } else if (const auto old = by_load_scene.find(entry.name()); old != by_load_scene.end()) {
      std::error_code ignored;
      const std::string& path = (*scene)->path;
      if (old->second != path && !std::filesystem::equivalent(old->second, path, ignored)) {
        warn("replaced", entry.name());
      }
    }
  }
  return report;
}

std::vector<v1::SceneConfig> Control::SyncLibrary(const v1::Config& config, SyncReport& report) {
  const v1::Library& keys = config.library();
  LibraryOptions options = {.idle_seconds = keys.idle_seconds(),
                            .rescan_seconds = keys.rescan_seconds(),
                            .open_scenes = keys.open_scenes()};
  // A root that cannot be listed now is kept, and scans try it again.
  const auto add = [&](const std::string& path) {
    ASSIGN_OR_RETURN(const std::shared_ptr<const LibraryRoot> root,
                     LibraryRoot::Create(path, remote_, CacheUse(config)));
    options.roots.push_back(root);
    RETURN_IF_ERROR(root->Check());
    Log(LogLevel::kInfo, "the library has the .gsh files under ", root->place());
    return absl::OkStatus();
  };
  const auto note = [&](const absl::Status& status) {
    if (status.ok()) return;
    report.failures.emplace_back(status.message());
    Log(LogLevel::kError, report.failures.back());
  };
  for (const std::string& path : keys.paths()) note(add(path));
  std::vector<v1::SceneConfig> scenes;
  const std::set<std::string> known = std::exchange(library_paths_, {});
  for (const v1::SceneConfig& scene : config.scenes()) {
    // A capture's folder may be empty for a while, as it is written anew.
    const auto source = sources_.find(scene.name());
    const bool was_scene = source != sources_.end() && source->second.path() == scene.path();
    if (was_scene || !IsLibraryPath(scene.path(), known.contains(scene.path()))) {
      scenes.push_back(scene);
      continue;
    }
    library_paths_.insert(scene.path());
    const absl::Status status = CheckLibraryKeys(scene);
    note(status.ok() ? add(scene.path()) : status);
  }
  library_.Configure(std::move(options));
  return scenes;
}

absl::Status Control::SetBudgets(const v1::Budgets& keys) {
  const std::lock_guard lock(change_mutex_);
  ASSIGN_OR_RETURN(const Budgets budgets, ApplyBudgetKeys(scheduler_.stats().budgets, keys));
  return ApplyBudgets(budgets, settings()->config.shared_memory());
}

absl::Status Control::ApplyBudgets(const Budgets& wholes, const v1::SharedMemory& shared) {
  ASSIGN_OR_RETURN(const Budgets budgets,
                   ApplySharedKeys(wholes, shared, IsGpu(scheduler_.device_name())));
  const Budgets before = scheduler_.stats().budgets;
  if (budgets == before) return absl::OkStatus();
  RETURN_IF_ERROR(
      scheduler_.Call([&](Renderer& renderer) { return renderer.SetBudgets(budgets); }));
  if (budgets.host_bytes < before.host_bytes) ReturnFreedMemory();
  Log(LogLevel::kInfo, "new budgets: ", FormatByteSize(budgets.device_bytes), " of device memory, ",
      FormatByteSize(scheduler_.stats().plan.arena_bytes), " of it for pages, and ",
      FormatByteSize(budgets.host_bytes), " of host memory");
  if (const auto warning = HostBudgetWarning(budgets)) Log(LogLevel::kWarning, *warning);
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const Scene>> Control::LoadScene(const std::string& path,
                                                                std::string name) {
  v1::SceneConfig scene;
  if (IsUrl(path)) {
    RETURN_IF_ERROR(CheckInScenePrefixes(*settings(), path));
    scene.set_path(path);
  } else {
    ASSIGN_OR_RETURN(*scene.mutable_path(), FindInSceneFolders(settings()->config, path));
  }
  scene.set_name(name.empty() ? DefaultSceneName(path) : std::move(name));
  const std::lock_guard lock(load_mutex_);
  return Load(scene, SceneOrigin::kLoadScene);
}

absl::Status Control::UnloadScene(const std::string& name) {
  RETURN_IF_ERROR(catalog_.Unload(name));
  Log(LogLevel::kInfo, "unloaded scene '", name, "'");
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const Scene>> Control::SetHome(const std::string& name,
                                                              const Framing& framing) {
  const std::lock_guard lock(load_mutex_);
  ASSIGN_OR_RETURN(const std::shared_ptr<const Scene> old,
                   library_.Resolve(name, [](const std::string&) { return true; }));
  if (IsUrl(old->path)) {
    return absl::FailedPreconditionError(
        "splatd writes nothing beside a remote scene; state its home in the config, or in a "
        "library, upload a view file");
  }
  const bool in_library = old->origin == SceneOrigin::kLibrary;
  v1::SceneConfig own_file;
  own_file.set_path(old->path);
  ASSIGN_OR_RETURN(const Framing saved, SaveHome(in_library ? own_file : sources_[name], framing));
  Log(LogLevel::kInfo, "saved the home of scene '", name, "'");
  if (in_library) return library_.Reopen(name);
  ASSIGN_OR_RETURN(SceneSource source,
                   OpenLocalSource(old->path, CacheUse(settings()->config), saved));
  source.origin = old->origin;
  return catalog_.Load(name, source);
}

absl::StatusOr<std::shared_ptr<const Scene>> Control::Load(const v1::SceneConfig& wanted,
                                                           SceneOrigin origin) {
  const std::shared_ptr<const Settings> now = settings();
  if (stopping_) return absl::UnavailableError("splatd is shutting down");
  const std::string& name = wanted.name();
  RETURN_IF_ERROR(ValidateSceneName(name));
  std::optional<std::vector<Url>> prefixes;
  if (origin == SceneOrigin::kLoadScene) prefixes = now->scene_prefixes;
  ASSIGN_OR_RETURN(SceneSource source,
                   OpenSceneSource(now->config, wanted, remote_, std::move(prefixes)));
  source.origin = origin;
  if (auto old = catalog_.Find(name); origin == SceneOrigin::kConfig && old.ok()) {
    const Scene& scene = **old;
    if (scene.origin == origin && scene.path == source.file->name() &&
        scene.stamp == source.stamp && scene.framing == source.framing &&
        catalog_.HasCurrentFormat(scene)) {
      sources_[name] = wanted;
      return old;
    }
  }
  ASSIGN_OR_RETURN(std::shared_ptr<const Scene> scene, catalog_.Load(name, source));
  sources_[name] = wanted;
  Log(LogLevel::kInfo, "loaded scene '", name, "': ", scene->info.splats, " splats in ",
      scene->path);
  return scene;
}

}  // namespace splatd
