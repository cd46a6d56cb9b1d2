// The life of a call that waits for the render thread, on gRPC's callback API.

#pragma once

#include <grpcpp/support/server_callback.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "server/rpc/edge.h"
#include "server/rpc/requests.h"
#include "server/rpc/wire.h"

namespace splatd {

// gRPC, a worker, the scheduler and the daemon may each end a call, at any time. This sees to it
// that it is finished once, never during a write, and that its job stops costing at once.
//
// gRPC holds it until OnDone. Workers hold it while they use it, which may be for longer.
template <typename Reactor>
class Call : public Reactor, public OpenCall {
 public:
  // Makes a call of type T and runs its `absl::Status Begin(shared_ptr<T>, arguments...)`.
  template <typename T, typename... Arguments>
  static Reactor* Start(Serving& serving, grpc::CallbackServerContext* context,
                        Arguments... arguments) {
    const auto call = std::make_shared<T>(serving, context);
    call->self_ = call->held_by_grpc_ = call;
    if (const absl::Status status = call->Begin(call, arguments...); !status.ok()) {
      call->End(status);
    }
    return call.get();
  }

  void End(const absl::Status& status) override {
    std::unique_lock lock(mutex_);
    if (ending_) return;
    ending_ = status;
    if (job_ != nullptr) job_->Cancel();
    if (!writing()) FinishNow(std::move(lock));
  }

  void EndIfIdle(Time deadline, const absl::Status& status) override {
    {
      const std::lock_guard lock(mutex_);
      if (std::min(write_began_, awaited_since_) >= deadline) return;
    }
    End(status);
    // No status can get past a message that is not being read.
    const std::lock_guard lock(mutex_);
    if (writing()) context_->TryCancel();
  }

  void EndIfBarred(const Settings& settings) override {
    const absl::StatusOr<Rights> rights = Authenticate(settings);
    if (!rights.ok()) return End(rights.status());
    for (const std::string& scene : ScenesInUse()) {
      if (!rights->MaySee(scene)) return End(NoSuchScene(scene));
    }
  }

  void OnCancel() override { End(absl::CancelledError("the client went away or ran out of time")); }
  void OnDone() override { const std::shared_ptr<OpenCall> last = std::move(held_by_grpc_); }

 protected:
  Call(const char* method, Serving& serving, grpc::CallbackServerContext* context)
      : serving_(serving),
        context_(context),
        method_(method),
        credentials_(CredentialsOf(*context)) {}

  absl::StatusOr<Rights> Authenticate(const Settings& settings) const {
    return settings.authenticator.Check(credentials_);
  }

  // Those that its caller must be allowed to see: by default, what the next two were last given.
  virtual std::vector<std::string> ScenesInUse() {
    const std::lock_guard lock(mutex_);
    std::vector<std::string> names(placed_.begin(), placed_.end());
    if (!scene_.empty()) names.insert(names.begin(), scene_);
    return names;
  }

  // Calls `then` with the scene that the call is about from now on. If the scene has to be opened,
  // that is later and on another thread, unless the call has ended, and an error then ends it.
  absl::Status UseScene(const Rights& rights, const std::string& name,
                        std::function<absl::Status(std::shared_ptr<const Scene>)> then) {
    const auto use = [this, then = std::move(then)](Library::SceneOr scene) {
      RETURN_IF_ERROR(scene.status());
      {
        const std::lock_guard lock(mutex_);
        scene_ = (*scene)->name;
      }
      return then(*std::move(scene));
    };
    if (auto scene = serving_.library.TryResolve(name, VisibleTo(rights))) return use(*scene);
    PostToLibrary([this, rights, name, use] {
      return use(serving_.library.Resolve(name, VisibleTo(rights)));
    });
    return absl::OkStatus();
  }

  // The same for the scenes that its objects place from now on.
  absl::Status PlaceScenes(const Rights& rights, const std::set<std::string>& names,
                           std::function<absl::Status(PlacedScenes)> then) {
    {
      const std::lock_guard lock(mutex_);
      placed_ = names;
    }
    PlacedScenes placed;
    std::vector<std::string> closed;
    for (const std::string& name : names) {
      if (auto scene = serving_.library.TryResolve(name, VisibleTo(rights))) {
        RETURN_IF_ERROR(scene->status());
        placed.Add(**scene);
      } else {
        closed.push_back(name);
      }
    }
    if (closed.empty()) return then(std::move(placed));
    PostToLibrary([this, rights, placed, closed, then = std::move(then)]() mutable {
      for (const std::string& name : closed) {
        if (ended()) return absl::OkStatus();
        ASSIGN_OR_RETURN(auto scene, serving_.library.Resolve(name, VisibleTo(rights)));
        placed.Add(std::move(scene));
      }
      return then(std::move(placed));
    });
    return absl::OkStatus();
  }

  // Both of those for a RenderRequest or a PickRequest, which `then` gets as a batch.
  template <typename Request>
  absl::Status PrepareBatch(const std::shared_ptr<const Request>& request, const Rights& rights,
                            const std::shared_ptr<const Settings>& settings,
                            const std::function<absl::Status(BatchRequest)>& then) {
    ASSIGN_OR_RETURN(const std::set<std::string> names,
                     CheckBatch(*request, rights, settings->config));
    return UseScene(rights, request->scene(), [=, this](const std::shared_ptr<const Scene>& scene) {
      return PlaceScenes(rights, names, [=](PlacedScenes placed) {
        ASSIGN_OR_RETURN(BatchRequest batch,
                         ParseBatch(*request, scene, std::move(placed), settings->config));
        return then(std::move(batch));
      });
    });
  }

  // Counts the call against `limit`.
  absl::Status Open(CallKind kind, uint32_t limit) {
    return serving_.calls.Add(kind, limit, held_by_grpc_);
  }

  // Gives the call's job to the scheduler.
  void Schedule(std::shared_ptr<Job> job) {
    {
      const std::lock_guard lock(mutex_);
      if (ending_) return;
      job_ = job;
    }
    serving_.scheduler->Add(std::move(job));
  }

  bool writing() const { return write_began_ != kNever; }

  void FinishNow(std::unique_lock<std::mutex> lock) {
    const absl::Status status = *ending_;
    lock.unlock();
    // First, so that a client that calls again as soon as it hears finds the room.
    serving_.calls.Remove(this);
    this->Finish(Conclude(serving_, method_, status));
  }

  Serving& serving_;
  grpc::CallbackServerContext* const context_;  // Valid until it is finished.

  std::mutex mutex_;
  std::optional<absl::Status> ending_;
  Time write_began_ = kNever;
  Time awaited_since_ = kNever;  // Of a message that the client owes.

 private:
  bool ended() {
    const std::lock_guard lock(mutex_);
    return ending_.has_value();
  }

  // Runs `work` on a thread that may wait, unless the call is gone by then. An error ends the call.
  void PostToLibrary(std::function<absl::Status()> work) {
    serving_.library.Post(Library::Work::kOpen, [weak = self_, work = std::move(work)] {
      const std::shared_ptr<OpenCall> self = weak.lock();
      if (self == nullptr) return;
      if (const absl::Status status = work(); !status.ok()) self->End(status);
    });
  }

  const char* const method_;
  const Credentials credentials_;
  std::string scene_;  // Under the lock, as is the next.
  std::set<std::string> placed_;
  std::shared_ptr<OpenCall> held_by_grpc_;
  std::weak_ptr<OpenCall> self_;
  std::shared_ptr<Job> job_;
};

// A call whose replies come from workers in numbered groups, and are written in order.
template <typename Reactor>
class StreamingCall : public Call<Reactor> {
 public:
  void OnWriteDone(bool ok) override {
    if (!ok) this->OnCancel();
    std::unique_lock lock(this->mutex_);
    this->write_began_ = kNever;
    if (this->ending_) {
      groups_.clear();
      return this->FinishNow(std::move(lock));
    }
    if (++next_message_ == groups_.begin()->second.size()) {
      groups_.erase(next_group_++);
      next_message_ = 0;
      OnGroupWritten();
    }
    WriteNext(std::move(lock));
  }

 protected:
  using Call<Reactor>::Call;

  // Groups are numbered from 1, and none is empty.
  template <typename Message>
  void Write(uint64_t group, const std::vector<Message>& replies) {
    std::vector<grpc::ByteBuffer> messages;
    for (const Message& reply : replies) {
      absl::StatusOr<grpc::ByteBuffer> bytes = ToWire(reply);
      if (!bytes.ok()) return this->End(bytes.status());
      messages.push_back(*std::move(bytes));
    }
    std::unique_lock lock(this->mutex_);
    if (this->ending_) return;
    groups_.emplace(group, std::move(messages));
    if (!this->writing()) WriteNext(std::move(lock));
  }

  // Called under the lock.
  virtual void OnGroupWritten() = 0;

 private:
  void WriteNext(std::unique_lock<std::mutex> lock) {
    const auto group = groups_.find(next_group_);
    if (group == groups_.end()) return;
    const grpc::ByteBuffer* message = &group->second[next_message_];
    this->write_began_ = Clock::now();
    lock.unlock();  // gRPC may write to the socket on this thread.
    this->StartWrite(message);
  }

  std::map<uint64_t, std::vector<grpc::ByteBuffer>> groups_;
  uint64_t next_group_ = 1;
  size_t next_message_ = 0;
};

}  // namespace splatd
