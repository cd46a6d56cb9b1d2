// splatctl reload: has a daemon read its config file again.

#include "client/splatctl/commands.h"
#include "client/splatctl/daemon_flags.h"
#include "client/splatctl/output.h"

namespace splatd {

Action DeclareReload(Flags flags) {
  const auto daemon = std::make_shared<DaemonFlags>();
  daemon->Declare(flags);
  const auto json = std::make_shared<bool>();
  flags.Switch("--json", json.get(), "Print JSON");
  return [daemon, json] {
    ASSIGN_OR_RETURN(const client::Client client, daemon->Connect());
    ASSIGN_OR_RETURN(const v1::ReloadResponse response, client.Reload());
    for (const std::string& warning : response.warnings()) PrintWarning(warning);
    if (*json) PrintJson(response);
    if (response.scenes_failed() == 0) return absl::OkStatus();
    return absl::FailedPreconditionError(absl::StrCat(
        "the config is in force, but ", response.scenes_failed(), " of its scenes did not load"));
  };
}

}  // namespace splatd
