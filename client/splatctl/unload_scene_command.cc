// splatctl unload-scene: takes a scene out of a running daemon.

#include "client/splatctl/commands.h"
#include "client/splatctl/daemon_flags.h"

namespace splatd {
namespace {

struct UnloadSceneFlags {
  DaemonFlags daemon;
  std::string name;
};

}  // namespace

Action DeclareUnloadScene(Flags flags) {
  const auto values = std::make_shared<UnloadSceneFlags>();
  flags.Text("NAME", &values->name, "The scene").Required();
  values->daemon.Declare(flags);
  return [values] {
    ASSIGN_OR_RETURN(const client::Client client, values->daemon.Connect());
    return client.UnloadScene(values->name);
  };
}

}  // namespace splatd
