#include "server/scheduler/scheduler.h"

#include <pthread.h>

#include <algorithm>
#include <utility>

namespace splatd {

void Job::Cancel() {
  if (!cancelled_.exchange(true)) scheduler_.Wake();
}

Scheduler::Scheduler(SchedulerOptions options) : options_(std::move(options)) {
  for (KindState& kind : kinds_) {
    kind.workers = std::make_unique<WorkerPool>(options_.encode_threads);
  }
}

absl::StatusOr<std::unique_ptr<Scheduler>> Scheduler::Start(SchedulerOptions options) {
  std::unique_ptr<Scheduler> scheduler(new Scheduler(std::move(options)));
  std::promise<absl::Status> started;
  std::future<absl::Status> result = started.get_future();
  scheduler->thread_ = std::thread(&Scheduler::Main, scheduler.get(), std::move(started));
  RETURN_IF_ERROR(result.get());
  return scheduler;
}

void Scheduler::Stop() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  Wake();
  thread_.join();
}

void Scheduler::Add(std::shared_ptr<Job> job) {
  {
    const std::lock_guard lock(mutex_);
    new_jobs_.push_back(std::move(job));
  }
  Wake();
}

void Scheduler::Wake() {
  {
    const std::lock_guard lock(mutex_);
    wake_ = true;
  }
  woken_.notify_one();
}

void Scheduler::Post(std::function<void(Renderer&)> errand) {
  {
    const std::lock_guard lock(mutex_);
    errands_.push_back(std::move(errand));
  }
  Wake();
}

absl::Status Scheduler::Call(const std::function<absl::Status(Renderer&)>& errand) {
  const auto done = std::make_shared<std::promise<absl::Status>>();
  std::future<absl::Status> result = done->get_future();
  Post([this, &errand, done](Renderer& renderer) {
    const absl::Status status = failure_.ok() ? Judge(errand(renderer)) : failure_;
    Publish();  // So that the caller sees what it did.
    done->set_value(status);
  });
  return result.get();
}

SchedulerStats Scheduler::stats() const {
  const std::lock_guard lock(mutex_);
  SchedulerStats stats = stats_;
  stats.utilization = std::min(1.0, busy_seconds_.PerSecond(Clock::now()));
  return stats;
}

void Scheduler::Main(std::promise<absl::Status> started) {
  pthread_setname_np(pthread_self(), "render");
  auto renderer = options_.make_renderer([this] {
    ++renderer_events_;
    Wake();
  });
  if (!renderer.ok()) return started.set_value(renderer.status());
  renderer_ = *std::move(renderer);
  device_name_ = renderer_->device_name();
  counted_until_ = Clock::now();
  Publish();
  started.set_value(absl::OkStatus());

  for (Time next = kAtOnce; TakeMail(next);) {
    // If it fails without losing the device, the lanes are as they were.
    if (failure_.ok()) Judge(renderer_->FitScratch(Clock::now())).IgnoreError();
    if (!failure_.ok()) EndAll(failure_);
    if (Job* job = Choose(&next)) RunTurn(*job);
  }

  EndAll(absl::UnavailableError("splatd is shutting down"));
  for (KindState& kind : kinds_) kind.workers.reset();  // They hold the renderer's tile images.
  renderer_.reset();
}

bool Scheduler::TakeMail(Time until) {
  if (!drawing_.empty()) Spin(until);
  std::unique_lock lock(mutex_);
  if (drawing_.empty() && until != kAtOnce) {
    busy_since_ = kNever;
    const auto woken = [this] { return wake_.load(); };
    // Before glibc 2.30 a deadline is turned into the time of day, which kNever overflows.
    if (until == kNever) {
      woken_.wait(lock, woken);
    } else {
      woken_.wait_until(lock, until, woken);
    }
    counted_until_ = Clock::now();
  }
  wake_ = false;
  const bool stopping = stopping_;
  for (std::shared_ptr<Job>& job : std::exchange(new_jobs_, {})) {
    kinds_[static_cast<int>(job->kind_)].jobs.push_back(std::move(job));
  }
  const auto errands = std::exchange(errands_, {});
  lock.unlock();

  busy_since_ = drawing_.empty() ? Clock::now() : drawing_.front()->drawing_since_;
  bool changed = !errands.empty();
  for (KindState& kind : kinds_) {
    changed |= 0 < std::erase_if(kind.jobs, [this](const std::shared_ptr<Job>& job) {
                 if (!job->cancelled_) return false;
                 Release(*job);
                 return true;
               });
  }
  for (const auto& errand : errands) errand(*renderer_);
  if (changed) Publish();
  return !stopping;
}

// A task takes a fraction of a millisecond, and waking from a sleep would add a tenth of one.
void Scheduler::Spin(Time until) {
  busy_since_ = drawing_.front()->drawing_since_;
  while (!wake_ && Clock::now() < until && std::ranges::none_of(drawing_, &Job::TaskDone)) {
    std::this_thread::yield();
  }
}

Job* Scheduler::Choose(Time* next) {
  *next = kAtOnce;
  // Finishing a task frees its lane for the next.
  if (const auto done = std::ranges::find_if(drawing_, &Job::TaskDone); done != drawing_.end()) {
    return (*done)->cancelled_ ? nullptr : *done;
  }

  const Time now = Clock::now();
  Time soonest = kNever;
  const auto neediest = [&](KindState& kind) {
    Job* best = nullptr;
    for (const std::shared_ptr<Job>& job : kind.jobs) {
      // The wake of one that is cancelled is still to come, and will release it.
      if (job->cancelled_ || job->drawing_since_ != kNever) continue;
      if (const Time ready = job->ReadyAt(*renderer_); ready > now) {
        soonest = std::min(soonest, ready);
      } else if (best == nullptr || job->seconds_used_ < best->seconds_used_) {
        best = job.get();
      }
    }
    return best;
  };
  const auto is_drawing = [this](Job::Kind kind) {
    return std::ranges::find(drawing_, kind, &Job::kind_) != drawing_.end();
  };
  auto& [live, batch] = kinds_;
  Job* const live_job = neediest(live);
  Job* const batch_job = neediest(batch);
  const bool live_wants = live_job != nullptr || is_drawing(Job::Kind::kLive);
  const bool batch_wants = batch_job != nullptr || is_drawing(Job::Kind::kBatch);
  // Time that nobody else wanted is owed to nobody.
  if (live_wants != batch_wants) live.weighted_seconds = batch.weighted_seconds = 0;

  // A batch that has had its share starts nothing even beside live frames, which it would slow.
  const bool batch_is_due = !live_wants || batch.weighted_seconds < live.weighted_seconds;
  Job* const job = batch_job != nullptr && batch_is_due ? batch_job : live_job;
  if (job == nullptr) *next = soonest;
  return job;
}

void Scheduler::RunTurn(Job& job) {
  // A turn that finishes a task is charged from the end of the one that started it.
  const bool was_drawing = std::erase(drawing_, &job) > 0;
  const Time began = was_drawing ? job.charged_until_ : options_.now();
  const absl::StatusOr<Job::Outcome> outcome = job.Run(*renderer_);
  job.charged_until_ = options_.now();
  const double seconds = Seconds(job.charged_until_ - began);

  KindState& kind = kinds_[static_cast<int>(job.kind_)];
  kind.weighted_seconds +=
      seconds / (job.kind_ == Job::Kind::kBatch ? kBatchShare : 1 - kBatchShare);
  if (!was_drawing) {
    kind.job_seconds = job.seconds_used_ = std::max(kind.job_seconds, job.seconds_used_);
  }
  job.seconds_used_ += seconds;

  job.drawing_since_ = kNever;
  if (!outcome.ok() || *outcome == Job::Outcome::kFinished) {
    Retire(job, Judge(outcome.status()));
  } else if (*outcome == Job::Outcome::kDrawing) {
    job.drawing_since_ = Clock::now();
    drawing_.push_back(&job);
  }
  Publish();
}

void Scheduler::Release(Job& job) {
  std::erase(drawing_, &job);
  job.Release();
}

void Scheduler::EndAll(const absl::Status& status) {
  for (KindState& kind : kinds_) {
    while (!kind.jobs.empty()) Retire(*kind.jobs.back(), status);
  }
}

void Scheduler::Retire(Job& job, const absl::Status& status) {
  KindState& kind = kinds_[static_cast<int>(job.kind_)];
  const auto found = std::ranges::find(kind.jobs, &job, &std::shared_ptr<Job>::get);
  Release(job);
  kind.workers->Post([job = std::move(*found), status] { job->End(status); });
  kind.jobs.erase(found);
}

absl::Status Scheduler::Judge(const absl::Status& status) {
  if (IsDeviceLost(status)) options_.on_fatal(failure_ = status);
  return status;
}

void Scheduler::Publish() {
  const SchedulerStats stats = {renderer_->stats(), renderer_->budgets(), renderer_->plan()};
  const std::lock_guard lock(mutex_);
  const Time now = Clock::now();
  stats_ = stats;
  busy_seconds_.Add(Seconds(now - std::exchange(counted_until_, now)), now);
}

}  // namespace splatd
