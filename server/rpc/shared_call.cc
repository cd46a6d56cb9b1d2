// RenderShared: batches and released slots in, the names of filled slots out.

#include "server/rpc/call.h"
#include "server/rpc/replies.h"
#include "server/rpc/request_size.h"
#include "server/rpc/requests.h"
#include "server/rpc/services.h"

namespace splatd {
namespace {

// One is drawn while the next is parsed and waits. Later ones stay unread, in their compact form.
constexpr uint64_t kMostUndrawnBatches = 2;
// A client that keeps to the protocol is never owed more: its ring, and a batch for each slot.
constexpr uint64_t kMostUnwrittenReplies = 1 + kMaxRingSlots;

class SharedCall final : public StreamingCall<BidiReactor>, public RingSink {
 public:
  SharedCall(Serving& serving, grpc::CallbackServerContext* context)
      : StreamingCall("RenderShared", serving, context) {}

  absl::Status Begin(const std::shared_ptr<SharedCall>& self) {
    const std::shared_ptr<const Settings> settings = serving_.control.settings();
    ASSIGN_OR_RETURN(const Rights rights, Authenticate(*settings));
    if (rights.link_expires) return absl::PermissionDeniedError("a link cannot share memory");
    if (serving_.ring_socket == nullptr) {
      return absl::FailedPreconditionError(
          "this daemon shares no memory; start it with --shared-memory SOCKET, or set "
          "shared_memory.socket");
    }
    sink_ = self;
    awaited_since_ = Clock::now();  // Until the client has fetched its ring.
    RETURN_IF_ERROR(Open(CallKind::kRing, settings->config.limits().batches()));
    Update([] {});
    return absl::OkStatus();
  }

  void OnReadDone(bool ok) override {
    if (!ok) return Update([this] { input_ = Input::kClosed; });
    if (const absl::Status status = Receive(); !status.ok()) End(status);
  }

  void Send(OpenedRing ring) override { Write(1, std::vector{RingReply(ring)}); }

  void OnFetched() override {
    const std::lock_guard lock(mutex_);
    awaited_since_ = kNever;
  }

  void Send(FilledSlot filled) override {
    serving_.metrics.OnSlot(filled);
    Write(1 + filled.number, std::vector{SlotReply(filled, *serving_.scheduler)});
    Update([this] { --undrawn_; });
  }

  void End(const absl::Status& status) override { StreamingCall::End(status); }

 private:
  enum class Input {
    kWaiting,  // For the client to catch up, before the next message is read.
    kReading,  // Or dealing with what was read.
    kClosed,
  };

  void OnGroupWritten() override {
    --unwritten_;
    Advance();
  }

  // Those of batches that are under way. An idle ring needs none.
  std::vector<std::string> ScenesInUse() override {
    const std::lock_guard lock(mutex_);
    return ring_ != nullptr ? ring_->SceneNames() : std::vector<std::string>();
  }

  // Makes a change under the lock, and does whatever has become possible.
  void Update(const std::function<void()>& change) {
    std::unique_lock lock(mutex_);
    change();
    if (ring_ == nullptr && input_ == Input::kClosed) {
      lock.unlock();
      return End(absl::OkStatus());
    }
    Advance();
  }

  // Needs the lock.
  void Advance() {
    if (ending_) return;
    if (input_ == Input::kClosed && unwritten_ == 0) ring_->Close();
    if (input_ == Input::kWaiting && undrawn_ < kMostUndrawnBatches &&
        unwritten_ <= kMostUnwrittenReplies) {
      input_ = Input::kReading;
      StartRead(&request_);
    }
  }

  // While a scene opens, nothing more is read.
  absl::Status Receive() {
    const std::shared_ptr<const Settings> settings = serving_.control.settings();
    ASSIGN_OR_RETURN(const Rights rights, Authenticate(*settings));
    ASSIGN_OR_RETURN(const auto request,
                     ReadRequest<v1::SharedRequest>(request_, settings->config.limits()));
    if (request->has_open() != (ring_ == nullptr)) {
      return absl::InvalidArgumentError("`open` must be in the first message, and only there");
    }
    if (request->has_open()) RETURN_IF_ERROR(OpenRing(request->open()));
    for (const uint32_t slot : request->release()) RETURN_IF_ERROR(ring_->GiveBack(slot));
    if (!request->has_render()) return ReadNext();

    const std::shared_ptr<const v1::RenderRequest> render(request, &request->render());
    if (render->encoding() != v1::ENCODING_UNSPECIFIED && render->encoding() != v1::ENCODING_RAW) {
      return absl::InvalidArgumentError("encoding: a slot holds only raw pictures");
    }
    return PrepareBatch(render, rights, settings, [this](BatchRequest batch) {
      Update([this] {
        ++undrawn_;
        ++unwritten_;
      });
      RETURN_IF_ERROR(ring_->Queue(std::move(batch)));
      return ReadNext();
    });
  }

  absl::Status OpenRing(const v1::RingRequest& request) {
    ASSIGN_OR_RETURN(const RingShape shape, ParseRingShape(request));
    const auto ring =
        std::make_shared<Ring>(*serving_.scheduler, *serving_.ring_socket, shape, sink_);
    Update([&] {
      ring_ = ring;
      ++unwritten_;
    });
    Schedule(ring);
    return absl::OkStatus();
  }

  absl::Status ReadNext() {
    Update([this] { input_ = Input::kWaiting; });
    return absl::OkStatus();
  }

  std::weak_ptr<RingSink> sink_;
  grpc::ByteBuffer request_;

  // Under the lock. But only the one read at a time sets `ring_`, so that read may use it without.
  std::shared_ptr<Ring> ring_;
  Input input_ = Input::kWaiting;
  uint64_t undrawn_ = 0;
  uint64_t unwritten_ = 0;  // Replies that the client is owed, drawn or not.
};

}  // namespace

BidiReactor* StartRenderShared(Serving& serving, grpc::CallbackServerContext* context) {
  return SharedCall::Start<SharedCall>(serving, context);
}

}  // namespace splatd
