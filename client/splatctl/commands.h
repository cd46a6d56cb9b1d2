// splatctl's commands, one to a file.

#pragma once

#include <functional>

#include "core/cli/flags.h"
#include "core/status.h"

namespace splatd {

// What a command does once its flags are parsed. It owns the values that they are parsed into.
// main prints its error on standard error and exits with status 1.
using Action = std::function<absl::Status()>;

// Each of these declares a command's flags and returns its action.

// On scene files:
Action DeclareBuild(Flags flags);
Action DeclareSynth(Flags flags);
Action DeclareInfo(Flags flags);
Action DeclareVerify(Flags flags);
Action DeclareExport(Flags flags);

// On a running daemon:
Action DeclareScenes(Flags flags);
Action DeclareRender(Flags flags);
Action DeclareRecord(Flags flags);
Action DeclarePick(Flags flags);
Action DeclareLocate(Flags flags);
Action DeclareLoad(Flags flags);
Action DeclareView(Flags flags);
Action DeclareShare(Flags flags);
Action DeclareStats(Flags flags);
Action DeclareBudgets(Flags flags);
Action DeclareLoadScene(Flags flags);
Action DeclareUnloadScene(Flags flags);
Action DeclareReload(Flags flags);

}  // namespace splatd
