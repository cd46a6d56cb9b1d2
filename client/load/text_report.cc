#include <absl/strings/str_format.h>

#include "client/load/report.h"

namespace splatd::load {
namespace {

std::string Spread(const Distribution& ms) {
  if (ms.empty()) return "none";
  return absl::StrFormat("p50 %.2f, p90 %.2f, p99 %.2f, max %.2f ms", ms.Percentile(50),
                         ms.Percentile(90), ms.Percentile(99), ms.Percentile(100));
}

std::string DescribeLoad(const Report& report) {
  const Workload& workload = report.plan.workload;
  const Camera camera = report.plan.path.At(0);
  return absl::StrFormat(
      "%d x %s of %s at %dx%d, %s, for %g s", report.result.clients,
      report.plan.render ? absl::StrFormat("Render (batches of %d)", workload.batch) : "Watch",
      report.plan.scene(), camera.width, camera.height,
      workload.fps > 0 ? absl::StrFormat("%g poses a second", workload.fps) : "back to back",
      report.result.seconds);
}

std::string Clients(int count) { return absl::StrCat(count, count == 1 ? " client" : " clients"); }

std::string DescribeCapacity(const Ramp& ramp) {
  if (ramp.broken) {
    return "not found, as the ramp broke off at " + Clients(ramp.steps.back().result.clients);
  }
  const bool may_be_more = ramp.interrupted || ramp.capacity == ramp.options.max_clients;
  return absl::StrFormat("%s%s within %g ms at p99", may_be_more ? "at least " : "",
                         Clients(ramp.capacity), ramp.options.latency_limit_ms);
}

std::string DescribeOutcome(const Report& report) {
  if (report.ramp != nullptr) return "the capacity is " + DescribeCapacity(*report.ramp);
  const LoadResult& result = report.result;
  if (result.total.frames == 0) return "no frame arrived";
  return absl::StrFormat("%s got %s%.1f frames a second, with a latency of %.2f ms at p99",
                         Clients(result.clients), result.clients > 1 ? "at least " : "",
                         result.total.slowest_client_fps(), result.total.latency_ms.Percentile(99));
}

}  // namespace

ErrorsByCode Report::errors() const {
  if (ramp == nullptr) return result.total.errors_by_code;
  ErrorsByCode all;
  for (const RampStep& step : ramp->steps) AddErrors(step.result.total.errors_by_code, &all);
  return all;
}

std::string Verdict(const Report& report) {
  const ErrorsByCode errors = report.errors();
  const bool failed = !errors.empty() || (report.result.total.frames == 0 && !report.interrupted());
  const char* const word = report.interrupted() ? "Interrupted" : failed ? "Failed" : "Completed";
  return absl::StrCat(word, " with ", errors.empty() ? "no errors" : DescribeErrors(errors), ": ",
                      DescribeOutcome(report), ".");
}

std::string LiveHeading() {
  return "second  frames/s  slowest   p50 ms   p99 ms   max ms  skipped   Mbit/s  sharp  errors";
}

std::string LiveLine(int second, const Summary& summary) {
  const Distribution& ms = summary.latency_ms;
  return absl::StrFormat("%6d %9.1f %8.1f %8.2f %8.2f %8.2f %8d %8.1f %5.0f%% %7d", second,
                         summary.fps, summary.slowest_client_fps(), ms.Percentile(50),
                         ms.Percentile(99), ms.Percentile(100), summary.poses_skipped,
                         summary.megabits_per_second, 100 * summary.share_at_tau, summary.errors);
}

std::vector<std::pair<std::string, std::string>> ReportRows(const Report& report) {
  using absl::StrFormat;
  const LoadResult& result = report.result;
  const Summary& total = result.total;
  std::vector<std::pair<std::string, std::string>> rows;
  const auto add = [&rows](const std::string& label, const std::string& value) {
    rows.emplace_back(label, value);
  };

  add("date", report.circumstances.date);
  add("command", report.circumstances.command);
  add("device", report.circumstances.device);
  add("budgets", report.circumstances.budgets);
  if (const Ramp* ramp = report.ramp) {
    for (const auto& [step, shortfall] : ramp->steps) {
      add(StrFormat("ramp at %d", step.clients),
          shortfall.empty()
              ? StrFormat("carried, p99 %.2f ms", step.total.latency_ms.Percentile(99))
              : "fell short: " + shortfall);
    }
    add("capacity", DescribeCapacity(*ramp));
  }
  add("load", DescribeLoad(report));
  add("frames", StrFormat("%d: %.1f a second, and %.1f for the slowest client", total.frames,
                          total.fps, total.slowest_client_fps()));
  add("latency", Spread(total.latency_ms));
  add("poses", StrFormat("%d, of which %d skipped", total.poses, total.poses_skipped));
  if (total.poses_skipped > 0) add("drawn poses", Spread(total.frame_latency_ms));
  if (!report.plan.render) {
    add("converged", StrFormat("%d of %d clients: %s", total.converge_ms.size(), result.clients,
                               Spread(total.converge_ms)));
  }
  add("bit rate", StrFormat("%.1f Mbit/s", total.megabits_per_second));
  add("detail",
      StrFormat("%.1f%% of frames within %g x tau, %.1f%% at full resolution",
                100 * total.share_at_tau, kTauTolerance, 100 * total.share_full_resolution));
  const double quality = total.jpeg_quality.Percentile(50);  // 0 for any other encoding.
  add("median frame", StrFormat("tau %.2f, %.0f splats%s", total.tau_reached.Percentile(50),
                                total.splats_in_view.Percentile(50),
                                quality > 0 ? StrFormat(", JPEG quality %.0f", quality) : ""));
  if (total.share_video > 0) {
    add("video", StrFormat("%.1f%% of frames, with a median quantiser of %.0f",
                           100 * total.share_video, total.video_quantizer.Percentile(50)));
  }
  add("daemon queue", Spread(total.queue_ms));
  add("daemon draw", Spread(total.draw_ms));
  add("daemon encode", Spread(total.encode_ms));
  add("tester delay", Spread(total.send_delay_ms));
  add("tester CPU", StrFormat("%.2f cores", result.cores_used));
  add("pictures", StrFormat("%d sampled: %d broken, %d blank", result.pictures.checked,
                            result.pictures.broken, result.pictures.blank));
  const ErrorsByCode all_errors = report.errors();
  add("errors", absl::StrCat(CountErrors(all_errors)));
  for (const auto& [code, errors] : all_errors) {
    add("", StrFormat("%d x %s: %s", errors.count, absl::StatusCodeToString(code),
                      errors.first_message));
  }
  return rows;
}

}  // namespace splatd::load
