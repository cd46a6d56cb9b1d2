#include "server/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/exposer.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <exception>
#include <utility>
#include <vector>

namespace splatd {
namespace {

using prometheus::Counter;
using prometheus::Histogram;
using prometheus::MetricType;

// Turns the daemon's statistics into metrics when they are scraped.
class StatsCollector : public prometheus::Collectable {
 public:
  explicit StatsCollector(std::function<v1::GetStatsResponse()> stats) : stats_(std::move(stats)) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    const v1::GetStatsResponse stats = stats_();
    std::vector<prometheus::MetricFamily> families;
    const auto family = [&](const std::string& name, const char* help) {
      families.push_back(
          {name, help, name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge});
    };
    const auto sample = [&](double value,
                            std::vector<prometheus::ClientMetric::Label> labels = {}) {
      families.back().metric.push_back(
          {.label = std::move(labels), .counter = {value}, .gauge = {value}});
    };
    const auto single = [&](const char* name, const char* help, double value) {
      family(name, help);
      sample(value);
    };

    family("splatd_info", "The version and the device.");
    sample(1, {{"version", stats.version()}, {"device", stats.device()}});
    single("splatd_uptime_seconds", "Time since the start.", stats.uptime_seconds());
    single("splatd_scenes", "Scenes loaded, or open in the library.", stats.scenes());
    single("splatd_sessions", "Watch calls open.", stats.sessions());
    single("splatd_batches", "Render, RenderShared, Pick, Gradient and Locate calls open.",
           stats.batches());
    single("splatd_rings", "RenderShared calls open.", stats.shared().rings());
    single("splatd_utilization", "Share of time that the render thread works.",
           stats.utilization());
    single("splatd_saturation", "Load against the nearest limit; 1 is full.", stats.saturation());
    single("splatd_megapixels_per_second", "Of live frames.", stats.megapixels_per_second());

    const v1::MemoryUse& memory = stats.memory();
    const std::pair<const char*, const v1::MemoryTier&> tiers[] = {
        {"device", memory.device()},
        {"arena", memory.arena()},
        {"host", memory.host()},
        {"shared_device", stats.shared().device()},
        {"shared_host", stats.shared().host()}};
    family("splatd_memory_used_bytes", "Bytes in each tier.");
    for (const auto& [name, tier] : tiers) sample(tier.used_bytes(), {{"tier", name}});
    family("splatd_memory_budget_bytes", "Bytes that each tier may hold.");
    for (const auto& [name, tier] : tiers) sample(tier.budget_bytes(), {{"tier", name}});
    single("splatd_arena_fragmentation", "Share of free arena bytes outside the largest hole.",
           stats.fragmentation());

    const v1::PageStats& pages = stats.pages();
    single("splatd_resident_pages", "Pages in the arena.", pages.resident());
    single("splatd_pinned_pages", "Pages held by exact renders.", pages.pinned());
    family("splatd_pages_total", "What has happened to pages.");
    sample(pages.loaded(), {{"event", "loaded"}});
    sample(pages.host_hits(), {{"event", "host_hit"}});
    sample(pages.compressed(), {{"event", "compressed"}});
    sample(pages.evicted(), {{"event", "evicted"}});
    sample(pages.moved(), {{"event", "moved"}});
    sample(pages.reordered(), {{"event", "reordered"}});
    sample(pages.read_retries(), {{"event", "read_retry"}});
    sample(pages.read_failures(), {{"event", "read_failure"}});
    family("splatd_page_bytes_total", "Bytes of pages read, uploaded and moved.");
    sample(pages.bytes_loaded(), {{"event", "loaded"}});
    sample(pages.bytes_uploaded(), {{"event", "uploaded"}});
    sample(pages.bytes_moved(), {{"event", "moved"}});

    family("splatd_pass_seconds_total", "Time in each pass of a frame.");
    for (const v1::PassTime& pass : stats.passes()) {
      sample(pass.ms() / 1e3, {{"pass", pass.name()}});
    }

    const v1::RemoteStats& remote = stats.remote();
    family("splatd_remote_requests_total", "Attempts at HTTP requests, by how they ended.");
    sample(remote.succeeded(), {{"result", "succeeded"}});
    sample(remote.retried(), {{"result", "retried"}});
    sample(remote.failed(), {{"result", "failed"}});
    single("splatd_remote_bytes_total", "Bytes fetched.", remote.bytes());
    single("splatd_remote_request_seconds_total", "Time of those attempts, summed.",
           remote.request_seconds());
    single("splatd_remote_open_requests", "Requests under way or waiting.", remote.open_requests());
    single("splatd_disk_cache_used_bytes", "Bytes of remote pages on disk.",
           remote.disk_cache().used_bytes());
    single("splatd_disk_cache_budget_bytes", "Bytes that the disk cache may hold.",
           remote.disk_cache().budget_bytes());
    family("splatd_disk_cache_pages_total", "What has happened to pages in the disk cache.");
    sample(remote.disk_hits(), {{"event", "hit"}});
    sample(remote.disk_misses(), {{"event", "miss"}});
    sample(remote.disk_writes(), {{"event", "written"}});
    sample(remote.disk_evictions(), {{"event", "evicted"}});
    sample(remote.disk_write_failures(), {{"event", "write_failure"}});

    const v1::LibraryStats& library = stats.library();
    single("splatd_library_scenes", "Files in the library, open or not.", library.scenes());
    family("splatd_library_events_total", "What has happened in the library.");
    sample(library.opened(), {{"event", "opened"}});
    sample(library.closed(), {{"event", "closed"}});
    sample(library.open_failures(), {{"event", "open_failure"}});
    sample(library.scan_failures(), {{"event", "scan_failure"}});
    return families;
  }

 private:
  const std::function<v1::GetStatsResponse()> stats_;
};

// From a quarter of a millisecond to about half a minute.
Histogram::BucketBoundaries TimeBuckets() {
  Histogram::BucketBoundaries buckets(18);
  for (size_t i = 0; i < buckets.size(); ++i) buckets[i] = 0.00025 * (1 << i);
  return buckets;
}

class StageTimes {
 public:
  explicit StageTimes(prometheus::Family<Histogram>& family)
      : queue_(family.Add({{"stage", "queue"}}, TimeBuckets())),
        draw_(family.Add({{"stage", "draw"}}, TimeBuckets())),
        encode_(family.Add({{"stage", "encode"}}, TimeBuckets())),
        all_(family.Add({{"stage", "all"}}, TimeBuckets())) {}

  void Observe(double queue_ms, double draw_ms, double encode_ms) {
    queue_.Observe(queue_ms / 1e3);
    draw_.Observe(draw_ms / 1e3);
    encode_.Observe(encode_ms / 1e3);
    all_.Observe((queue_ms + draw_ms + encode_ms) / 1e3);
  }

 private:
  Histogram &queue_, &draw_, &encode_, &all_;
};

}  // namespace

struct Metrics::State {
  prometheus::Family<Counter>& Counters(const char* name, const char* help) const {
    return prometheus::BuildCounter().Name(name).Help(help).Register(*registry);
  }
  prometheus::Family<Histogram>& Histograms(const char* name, const char* help) const {
    return prometheus::BuildHistogram().Name(name).Help(help).Register(*registry);
  }

  std::shared_ptr<prometheus::Registry> registry = std::make_shared<prometheus::Registry>();
  prometheus::Family<Counter>& calls = Counters("splatd_calls_total", "Calls that have ended.");
  Counter& frames = Counters("splatd_frames_total", "Live frames sent.").Add({});
  Counter& reduced =
      Counters("splatd_reduced_frames_total", "Live frames smaller than their views.").Add({});
  Counter& views = Counters("splatd_views_total", "Exact views sent.").Add({});
  prometheus::Family<Counter>& sent = Counters("splatd_sent_bytes_total", "Bytes of images sent.");
  Counter& live_bytes = sent.Add({{"kind", "live"}});
  Counter& exact_bytes = sent.Add({{"kind", "exact"}});
  Counter& shared_bytes = sent.Add({{"kind", "shared"}});
  prometheus::Family<Counter>& pages =
      Counters("splatd_frame_pages_total", "Pages that live frames needed.");
  Counter& resident_pages = pages.Add({{"state", "resident"}});
  Counter& missing_pages = pages.Add({{"state", "missing"}});
  StageTimes frame_times{Histograms("splatd_frame_seconds", "Time of a live frame, by stage.")};
  StageTimes view_times{Histograms("splatd_view_seconds", "Time of an exact view, by stage.")};
  Histogram& coarseness =
      Histograms("splatd_frame_coarseness", "Tau reached over tau asked for; 1 is all the detail.")
          .Add({}, Histogram::BucketBoundaries{1, 1.25, 1.5, 2, 4, 8, 16});

  std::shared_ptr<StatsCollector> collector;
  std::unique_ptr<prometheus::Exposer> exposer;  // Last, as its threads read the others.
};

Metrics::Metrics() : state_(std::make_unique<State>()) {}

Metrics::~Metrics() = default;

absl::StatusOr<int> Metrics::Serve(const Address& address,
                                   std::function<v1::GetStatsResponse()> stats) {
  try {
    // A connection that says nothing holds a thread until it times out.
    state_->exposer = std::make_unique<prometheus::Exposer>(std::vector<std::string>{
        "listening_ports", address.ToString(), "num_threads", "8", "request_timeout_ms", "3000"});
  } catch (const std::exception&) {
    return absl::UnavailableError(absl::StrCat("cannot serve metrics on ", address.ToString(),
                                               ": the port is taken, or the host is not this one"));
  }
  state_->collector = std::make_shared<StatsCollector>(std::move(stats));
  state_->exposer->RegisterCollectable(state_->registry);
  state_->exposer->RegisterCollectable(state_->collector);
  return state_->exposer->GetListeningPorts().front();
}

void Metrics::OnCallEnded(const char* method, absl::StatusCode code) {
  state_->calls.Add({{"method", method}, {"code", absl::StatusCodeToString(code)}}).Increment();
}

void Metrics::OnFrame(const EncodedFrame& frame) {
  State& state = *state_;
  state.frames.Increment();
  if (frame.reduced) state.reduced.Increment();
  for (const FramePart& part : frame.parts) state.live_bytes.Increment(part.image.data.size());
  state.resident_pages.Increment(frame.pages_in_view);
  state.missing_pages.Increment(frame.pages_missing);
  state.frame_times.Observe(frame.queue_ms, frame.draw_ms, frame.encode_ms);
  // Capped, because one infinite sample would spoil the histogram's sum for good.
  if (frame.tau > 0) state.coarseness.Observe(std::min(frame.tau_reached / frame.tau, 1e3f));
}

void Metrics::OnStrip(const EncodedStrip& strip) {
  for (const EncodedTile& tile : strip.tiles) state_->exact_bytes.Increment(tile.image.data.size());
  if (!strip.report) return;
  state_->views.Increment();
  state_->view_times.Observe(strip.report->queue_ms, strip.report->draw_ms,
                             strip.report->encode_ms);
}

void Metrics::OnSlot(const FilledSlot& filled) {
  const size_t views = filled.splats_in_view.size();
  state_->shared_bytes.Increment(filled.layout.bytes);
  state_->views.Increment(views);
  // They share the batch's drawing time equally, as views that share a frame do.
  for (size_t i = 0; i < views; ++i) {
    state_->view_times.Observe(filled.report.queue_ms, filled.report.draw_ms / views, 0);
  }
}

uint64_t Metrics::frames() const { return state_->frames.Value(); }

uint64_t Metrics::views() const { return state_->views.Value(); }

}  // namespace splatd
