#include "tests/bench/frame/bench.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "tests/support/backends.h"

namespace splatd::bench {

absl::StatusOr<Run> Run::Start(const Setup& setup) {
  Run run;
  ASSIGN_OR_RETURN(auto backend, MakeNamedBackend(setup.backend));
  ASSIGN_OR_RETURN(run.driver, Driver::CreateWith(std::move(backend), {.budgets = setup.budgets,
                                                                       .culling = setup.culling}));
  ASSIGN_OR_RETURN(run.scene, run.driver->AddScene(setup.file));
  run.live = run.driver->renderer().OpenLive(run.scene);
  absl::PrintF("%s on %s in %s\n", setup.file->name(), run.driver->renderer().device_name(),
               FormatByteSize(setup.budgets.device_bytes));
  return run;
}

double Percentile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values[std::max(1.0, std::ceil(share * values.size())) - 1];
}

void PrintPasses(const PassTimes& total, int frames) {
  for (size_t i = 0; i < kPassNames.size(); ++i) {
    if (total.ms[i] > 0) absl::PrintF(" %s %.3f", kPassNames[i], total.ms[i] / frames);
  }
  absl::PrintF("\n");
}

void PrintResidency(Driver& driver) {
  const ResidencyStats s = driver.stats();
  absl::PrintF(
      "pages: loaded %d, compressed %d, evicted %d, moved %d, reordered %d; arena %s of %s; "
      "allocated %s\n",
      s.pages_loaded, s.pages_compressed, s.pages_evicted, s.pages_moved, s.pages_reordered,
      FormatByteSize(s.arena_used_bytes), FormatByteSize(s.arena_bytes),
      FormatByteSize(driver.renderer().stats().device_bytes));
}

}  // namespace splatd::bench
