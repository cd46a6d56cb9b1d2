// What the main thread waits for.

#pragma once

#include "server/scheduler/clock.h"

namespace splatd {

// Until these are called, the signals do what they do by default.
void CatchReloadSignal();
void ExitOnStopSignals();  // At once, with 0: for while there is nothing to drain.
void CatchStopSignals();

// Returns at `deadline`, or sooner after a signal or WakeMainThread.
void WaitForSignal(Time deadline);
void WakeMainThread();

// Whether SIGHUP has come since this was last asked.
bool TakeReloadSignal();
// How often SIGTERM or SIGINT has come.
int StopSignals();

}  // namespace splatd
