// The defaults, the config file and the flags, merged and checked.

#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/cli/address.h"
#include "core/remote/url.h"
#include "core/render/budgets.h"
#include "server/config/auth.h"
#include "server/config/tls.h"
#include "splatd/v1/config.pb.h"

namespace splatd {

struct ConfigSource {
  std::filesystem::path file;  // None if empty.
  v1::Config flags;            // These win over the file; their scenes are added to its scenes.
};

struct Settings {
  v1::Config config;  // Every key that has a default is set, and every scene has a name.
  Budgets budgets;    // With `backend: AUTO`, as they would be on a GPU.
  uint64_t disk_cache_bytes = 0;
  std::vector<Url> scene_prefixes;
  Address listen;
  std::optional<Address> metrics;
  std::optional<TlsPem> tls;
  Authenticator authenticator;
  bool from_blank_file = false;  // Set by LoadSettings.
};

v1::Config DefaultConfig();

// A mistake in the file is reported as "FILE:LINE: KEY: what is wrong".
absl::StatusOr<Settings> LoadSettings(const ConfigSource& source);

// Puts "FILE:LINE: " before a mistake that begins with a key of the file.
absl::Status LocateMistake(const ConfigSource& source, const absl::Status& mistake);

// Checks a complete config and reads the files that it names. An error begins with the key.
absl::StatusOr<Settings> MakeSettings(v1::Config config);

// "garden" for scenes/garden.gsh or for scenes/garden/, here or at an address.
std::string DefaultSceneName(const std::string& path);

}  // namespace splatd
