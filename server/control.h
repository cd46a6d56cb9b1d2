// What an operator can change while the daemon serves.

#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "core/remote/remote_store.h"
#include "server/config/settings.h"
#include "server/library/library.h"
#include "server/scheduler/scene_catalog.h"
#include "server/scheduler/scheduler.h"

namespace splatd {

struct SyncReport {
  std::vector<std::string> failures;  // Of the config's scenes and library paths.
  std::vector<std::string> warnings;  // Of LoadScene's scenes that were dropped.
};

// Thread-safe. Scenes are loaded one at a time, and a build can take minutes, so nothing but
// another load waits for one. settings() never waits.
class Control {
 public:
  Control(ConfigSource source, Settings settings, Scheduler& scheduler, SceneCatalog& catalog,
          Library& library, RemoteStore& remote);

  // A new object after each reload.
  std::shared_ptr<const Settings> settings() const;

  // Makes the catalog hold the config's scenes and no others but the library's, leaving alone those
  // whose files have not changed. It starts a scan of the library.
  SyncReport SyncScenes();
  // All of a reload but SyncScenes. Returns warnings. If it fails, nothing has changed.
  absl::StatusOr<std::vector<std::string>> ReloadSettings();
  // No scene begins to load from now on. Returns whether one is still loading.
  bool StopLoading();

  absl::Status SetBudgets(const v1::Budgets& keys);
  // `path` must be inside one of the config's scene_folders, or under one of its scene_prefixes.
  absl::StatusOr<std::shared_ptr<const Scene>> LoadScene(const std::string& path, std::string name);
  absl::Status UnloadScene(const std::string& name);
  // Saves what `framing` states in the scene's view file, and serves the scene with it.
  absl::StatusOr<std::shared_ptr<const Scene>> SetHome(const std::string& name,
                                                       const Framing& framing);

 private:
  absl::StatusOr<std::vector<std::string>> ReloadLocked();
  absl::Status ApplyBudgets(const Budgets& wholes, const v1::SharedMemory& shared);
  absl::StatusOr<std::shared_ptr<const Scene>> Load(const v1::SceneConfig& wanted,
                                                    SceneOrigin origin);
  // Returns the config's scenes that are not libraries.
  std::vector<v1::SceneConfig> SyncLibrary(const v1::Config& config, SyncReport& report);

  const ConfigSource source_;
  Scheduler& scheduler_;
  SceneCatalog& catalog_;
  Library& library_;
  RemoteStore& remote_;
  std::mutex change_mutex_;  // Of settings and budgets.
  std::mutex load_mutex_;
  std::map<std::string, v1::SceneConfig> sources_;  // By scene name. Under load_mutex_.
  // The scenes' paths that are libraries. Under load_mutex_.
  std::set<std::string> library_paths_;
  std::atomic<bool> stopping_ = false;

  mutable std::mutex settings_mutex_;
  std::shared_ptr<const Settings> settings_;
};

void ApplyLogSettings(const v1::Log& log);

}  // namespace splatd
