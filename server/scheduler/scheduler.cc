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

void Scheduler::Post(std::function<void(Renderer&)> task) {
  {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
  }
  Wake();
}

absl::Status Scheduler::Call(const std::function<absl::Status(Renderer&)>& task) {
  const auto done = std::make_shared<std::promise<absl::Status>>();
  std::future<absl::Status> result = done->get_future();
  Post([this, &task, done](Renderer& renderer) {
    const absl::Status status = failure_.ok() ? Judge(task(renderer)) : failure_;
    Publish(Clock::now());  // So that the caller sees what it did.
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
  Publish(Clock::now());
  started.set_value(absl::OkStatus());

  for (Time next = kAtOnce; TakeMail(next);) {
    if (!failure_.ok()) EndAll(failure_);
    if (Job* job = Choose(&next)) RunTurn(*job);
  }

  EndAll(absl::UnavailableError("splatd is shutting down"));
  for (KindState& kind : kinds_) kind.workers.reset();  // They hold the renderer's tile images.
  renderer_.reset();
}

bool Scheduler::TakeMail(Time until) {
  std::unique_lock lock(mutex_);
  if (until != kAtOnce) {
    busy_since_ = kNever;
    woken_.wait_until(lock, until, [this] { return wake_; });
  }
  wake_ = false;
  const bool stopping = stopping_;
  for (std::shared_ptr<Job>& job : std::exchange(new_jobs_, {})) {
    kinds_[static_cast<int>(job->kind_)].jobs.push_back(std::move(job));
  }
  const auto tasks = std::exchange(tasks_, {});
  lock.unlock();

  const Time began = Clock::now();
  busy_since_ = began;
  bool changed = !tasks.empty();
  for (KindState& kind : kinds_) {
    changed |= 0 < std::erase_if(kind.jobs, [](const std::shared_ptr<Job>& job) {
                 if (!job->cancelled_) return false;
                 job->Release();
                 return true;
               });
  }
  for (const auto& task : tasks) task(*renderer_);
  if (changed) Publish(began);
  return !stopping;
}

Job* Scheduler::Choose(Time* next) {
  const Time now = Clock::now();
  *next = kNever;
  const auto neediest = [&](KindState& kind) {
    Job* best = nullptr;
    for (const std::shared_ptr<Job>& job : kind.jobs) {
      if (job->cancelled_) continue;  // Its wake is still to come, and will release it.
      if (const Time ready = job->ReadyAt(*renderer_); ready > now) {
        *next = std::min(*next, ready);
      } else if (best == nullptr || job->seconds_used_ < best->seconds_used_) {
        best = job.get();
      }
    }
    return best;
  };
  auto& [live, batch] = kinds_;
  Job* const live_job = neediest(live);
  Job* const batch_job = neediest(batch);
  if (live_job == nullptr && batch_job == nullptr) return nullptr;

  *next = kAtOnce;
  if (live_job != nullptr && batch_job != nullptr) {
    return live.weighted_seconds <= batch.weighted_seconds ? live_job : batch_job;
  }
  // Time that nobody else wanted is owed to nobody.
  live.weighted_seconds = batch.weighted_seconds = 0;
  return live_job != nullptr ? live_job : batch_job;
}

void Scheduler::RunTurn(Job& job) {
  const Time began = Clock::now();
  const absl::StatusOr<Job::Outcome> outcome = job.Run(*renderer_);
  const double seconds = Seconds(Clock::now() - began);

  KindState& kind = kinds_[static_cast<int>(job.kind_)];
  kind.weighted_seconds +=
      seconds / (job.kind_ == Job::Kind::kBatch ? kBatchShare : 1 - kBatchShare);
  kind.job_seconds = std::max(kind.job_seconds, job.seconds_used_);
  job.seconds_used_ = kind.job_seconds + seconds;

  if (!outcome.ok() || *outcome == Job::Outcome::kFinished) Retire(job, Judge(outcome.status()));
  Publish(began);
}

void Scheduler::EndAll(const absl::Status& status) {
  for (KindState& kind : kinds_) {
    while (!kind.jobs.empty()) Retire(*kind.jobs.back(), status);
  }
}

void Scheduler::Retire(Job& job, const absl::Status& status) {
  KindState& kind = kinds_[static_cast<int>(job.kind_)];
  const auto found = std::ranges::find(kind.jobs, &job, &std::shared_ptr<Job>::get);
  job.Release();
  kind.workers->Post([job = std::move(*found), status] { job->End(status); });
  kind.jobs.erase(found);
}

absl::Status Scheduler::Judge(const absl::Status& status) {
  if (!absl::IsInternal(status)) return status;
  failure_ = absl::UnavailableError(absl::StrCat("the device is lost: ", status.message()));
  options_.on_fatal(failure_);
  return failure_;
}

void Scheduler::Publish(Time began) {
  const SchedulerStats stats = {renderer_->stats(), renderer_->budgets(), renderer_->plan()};
  const std::lock_guard lock(mutex_);
  const Time now = Clock::now();
  stats_ = stats;
  busy_seconds_.Add(Seconds(now - began), now);
}

}  // namespace splatd
