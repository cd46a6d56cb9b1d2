// Render and Pick: each is one batch.

#include "core/home/empty_view.h"
#include "server/rpc/call.h"
#include "server/rpc/replies.h"
#include "server/rpc/request_size.h"
#include "server/rpc/services.h"

namespace splatd {
namespace {

using RenderReactor = grpc::ServerWriteReactor<grpc::ByteBuffer>;

class RenderCall final : public StreamingCall<RenderReactor>, public BatchSink {
 public:
  RenderCall(Serving& serving, grpc::CallbackServerContext* context)
      : StreamingCall("Render", serving, context) {}

  absl::Status Begin(const std::shared_ptr<RenderCall>& self, const grpc::ByteBuffer* bytes) {
    const std::shared_ptr<const Settings> settings = serving_.control.settings();
    const v1::Limits& limits = settings->config.limits();
    ASSIGN_OR_RETURN(const Rights rights, Authenticate(*settings));
    ASSIGN_OR_RETURN(const auto request, ReadRequest<v1::RenderRequest>(*bytes, limits));
    RETURN_IF_ERROR(Open(CallKind::kBatch, limits.batches()));
    return PrepareBatch(
        request, rights, settings, [this, sink = std::weak_ptr(self)](BatchRequest batch) {
          render_settings_ = SettingsReply(*batch.scene, batch.placed, *serving_.scheduler);
          views_ = batch.views;
          bulk_ = batch.scene->info.bulk;
          batch_ = std::make_shared<Batch>(*serving_.scheduler, serving_.results, std::move(batch),
                                           sink);
          Schedule(batch_);
          return absl::OkStatus();
        });
  }

  void Send(EncodedStrip strip) override {
    serving_.metrics.OnStrip(strip);
    const uint64_t number = strip.number;
    std::vector<v1::RenderResponse> replies;
    replies.push_back(StripReply(std::move(strip), render_settings_));
    if (v1::RenderResponse& last = replies.back();
        last.has_report() && last.report().splats_in_view() == 0) {
      last.mutable_report()->set_empty_reason(WhyEmpty(views_[last.view_index()].view, bulk_));
    }
    Write(number, replies);
  }

  void End(const absl::Status& status) override { StreamingCall::End(status); }

 private:
  void OnGroupWritten() override { batch_->OnWritten(); }

  v1::RenderSettings render_settings_;
  std::vector<ExactView> views_;
  Boxd bulk_;
  std::shared_ptr<Batch> batch_;
};

class PickCall final : public Call<grpc::ServerUnaryReactor>, public BatchSink {
 public:
  PickCall(Serving& serving, grpc::CallbackServerContext* context)
      : Call("Pick", serving, context) {}

  absl::Status Begin(const std::shared_ptr<PickCall>& self, const grpc::ByteBuffer* bytes,
                     grpc::ByteBuffer* response) {
    const std::shared_ptr<const Settings> settings = serving_.control.settings();
    const v1::Limits& limits = settings->config.limits();
    ASSIGN_OR_RETURN(const Rights rights, Authenticate(*settings));
    ASSIGN_OR_RETURN(const auto request, ReadRequest<v1::PickRequest>(*bytes, limits));
    RETURN_IF_ERROR(Open(CallKind::kBatch, limits.batches()));
    response_ = response;
    return PrepareBatch(request, rights, settings,
                        [this, sink = std::weak_ptr(self)](BatchRequest batch) {
                          camera_ = batch.views.front().view.camera;
                          Schedule(std::make_shared<Batch>(*serving_.scheduler, serving_.results,
                                                           std::move(batch), sink));
                          return absl::OkStatus();
                        });
  }

  void Send(EncodedStrip strip) override {
    const absl::StatusOr<grpc::ByteBuffer> reply = ToWire(PickReply(strip, camera_));
    {
      const std::lock_guard lock(mutex_);
      if (!ending_ && reply.ok()) *response_ = *reply;
    }
    End(reply.status());
  }

  void End(const absl::Status& status) override { Call::End(status); }

 private:
  Camera camera_;
  grpc::ByteBuffer* response_ = nullptr;  // Valid until it is finished.
};

}  // namespace

RenderReactor* StartRender(Serving& serving, grpc::CallbackServerContext* context,
                           const grpc::ByteBuffer* request) {
  return RenderCall::Start<RenderCall>(serving, context, request);
}

grpc::ServerUnaryReactor* StartPick(Serving& serving, grpc::CallbackServerContext* context,
                                    const grpc::ByteBuffer* request, grpc::ByteBuffer* response) {
  return PickCall::Start<PickCall>(serving, context, request, response);
}

}  // namespace splatd
