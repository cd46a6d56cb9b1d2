#include "server/signals.h"

#include <absl/time/time.h>
#include <semaphore.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <initializer_list>

namespace splatd {
namespace {

std::atomic<bool> reload_signalled = false;
std::atomic<int> stop_signals = 0;

// POSIX's, because posting to it is one of the few things that a signal handler may do.
sem_t* MainSemaphore() {
  static sem_t semaphore;
  [[maybe_unused]] static const int initialized = sem_init(&semaphore, 0, 0);
  return &semaphore;
}

void OnSignal(int number) {
  if (number == SIGHUP) {
    reload_signalled = true;
  } else {
    ++stop_signals;
  }
  WakeMainThread();
}

void CatchSignal(int number) {
  MainSemaphore();
  std::signal(number, OnSignal);
}

}  // namespace

void CatchReloadSignal() { CatchSignal(SIGHUP); }

void ExitOnStopSignals() {
  for (const int number : {SIGTERM, SIGINT}) std::signal(number, [](int) { std::_Exit(0); });
}

void CatchStopSignals() {
  CatchSignal(SIGTERM);
  CatchSignal(SIGINT);
}

void WaitForSignal(Time deadline) {
  const timespec until = absl::ToTimespec(absl::FromChrono(deadline.time_since_epoch()));
  sem_clockwait(MainSemaphore(), CLOCK_MONOTONIC, &until);
}

void WakeMainThread() { sem_post(MainSemaphore()); }

bool TakeReloadSignal() { return reload_signalled.exchange(false); }

int StopSignals() { return stop_signals; }

}  // namespace splatd
