// What an operator can change while the daemon serves.

#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "server/config/settings.h"
#include "server/scheduler/scene_catalog.h"
#include "server/scheduler/scheduler.h"

namespace splatd {

// Thread-safe. Changes are made one at a time and may wait for the disk; settings() never waits.
class Control {
 public:
  Control(ConfigSource source, Settings settings, Scheduler& scheduler, SceneCatalog& catalog);

  // A new object after each reload.
  std::shared_ptr<const Settings> settings() const;

  // Makes the catalog hold the config's scenes and no others, leaving alone those whose files have
  // not changed. Returns a message for each that did not load.
  std::vector<std::string> SyncScenes();
  // Returns warnings. If it fails, nothing has changed.
  absl::StatusOr<std::vector<std::string>> Reload();

  absl::Status SetBudgets(const v1::Budgets& keys);
  // `path` must be inside one of the config's scene_folders.
  absl::StatusOr<std::shared_ptr<const Scene>> LoadScene(const std::string& path, std::string name);
  absl::Status UnloadScene(const std::string& name);

 private:
  absl::StatusOr<std::vector<std::string>> ReloadLocked();
  std::vector<std::string> SyncScenesLocked();
  absl::Status ApplyBudgets(const Budgets& budgets);
  absl::StatusOr<std::shared_ptr<const Scene>> Load(const std::string& name,
                                                    const std::filesystem::path& source,
                                                    bool unless_unchanged);

  const ConfigSource source_;
  Scheduler& scheduler_;
  SceneCatalog& catalog_;
  std::mutex change_mutex_;

  mutable std::mutex settings_mutex_;
  std::shared_ptr<const Settings> settings_;
};

void ApplyLogSettings(const v1::Log& log);

}  // namespace splatd
