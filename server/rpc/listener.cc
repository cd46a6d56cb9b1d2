#include "server/rpc/listener.h"

#include <google/protobuf/stubs/logging.h>
#include <grpc/support/log.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/support/server_interceptor.h>

#include <string_view>
#include <utility>

#include "server/log.h"
#include "server/rpc/edge.h"
#include "server/rpc/services.h"
#include "server/rpc/tls_credentials.h"

namespace splatd {
namespace {

namespace hooks = grpc::experimental;

constexpr int kIdleConnectionMs = 5 * 60 * 1000;
constexpr int kMinClientPingMs = 5000;

// Our own services check their callers. This does it for reflection, whose code is gRPC's.
class ReflectionGuard final : public hooks::ServerInterceptorFactoryInterface {
 public:
  explicit ReflectionGuard(Serving& serving) : serving_(serving) {}

  hooks::Interceptor* CreateServerInterceptor(hooks::ServerRpcInfo* call) override {
    const bool guarded = call->method() != nullptr &&
                         std::string_view(call->method()).starts_with("/grpc.reflection.");
    return guarded ? new Check(serving_, *call->server_context()) : nullptr;
  }

 private:
  class Check final : public hooks::Interceptor {
   public:
    Check(Serving& serving, grpc::ServerContextBase& context)
        : serving_(serving), context_(context) {}

    void Intercept(hooks::InterceptorBatchMethods* batch) override {
      if (batch->QueryInterceptionHookPoint(
              hooks::InterceptionHookPoints::POST_RECV_INITIAL_METADATA)) {
        if (const auto rights = Authenticate(context_, *serving_.control.settings());
            !rights.ok()) {
          const grpc::Status refusal = Conclude(serving_, "Reflection", rights.status());
          grpc_call_cancel_with_status(context_.c_call(), GRPC_STATUS_UNAUTHENTICATED,
                                       refusal.error_message().c_str(), nullptr);
        }
      }
      batch->Proceed();
    }

   private:
    Serving& serving_;
    grpc::ServerContextBase& context_;
  };

  Serving& serving_;
};

void SetConnectionOptions(const v1::Timeouts& timeouts, grpc::ServerBuilder& builder) {
  const int keepalive_ms = timeouts.keepalive_seconds() * 1e3;
  // Otherwise a second daemon would share the port without a word.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, keepalive_ms);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, keepalive_ms);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             kMinClientPingMs);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, kIdleConnectionMs);
}

void LogForGrpc(gpr_log_func_args* entry) {
  Log(entry->severity == GPR_LOG_SEVERITY_ERROR ? LogLevel::kWarning : LogLevel::kDebug,
      "gRPC: ", entry->message);
}

// A caller's malformed request must not be able to fill the log, or break its format.
void LogForProtobuf(google::protobuf::LogLevel level, const char* /*file*/, int /*line*/,
                    const std::string& message) {
  Log(level == google::protobuf::LOGLEVEL_FATAL ? LogLevel::kError : LogLevel::kDebug,
      "Protobuf: ", message);
}

}  // namespace

Listener::Listener() = default;
Listener::~Listener() = default;

absl::StatusOr<std::unique_ptr<Listener>> Listener::Start(Serving& serving) {
  // Never undone: after a write has had to wait, shutting gRPC down can take ten seconds.
  grpc_init();
  gpr_set_log_function(LogForGrpc);
  google::protobuf::SetLogHandler(LogForProtobuf);
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();

  const std::shared_ptr<const Settings> settings = serving.control.settings();
  std::unique_ptr<Listener> listener(new Listener);
  listener->address_ = settings->listen;
  listener->services_.push_back(MakeRenderService(serving));
  listener->services_.push_back(MakeAdminService(serving));

  grpc::ServerBuilder builder;
  listener->credentials_ =
      settings->tls ? MakeTlsCredentials(serving.control) : grpc::InsecureServerCredentials();
  builder.AddListeningPort(settings->listen.ToString(), listener->credentials_,
                           &listener->address_.port);
  SetConnectionOptions(settings->config.timeouts(), builder);
  for (const auto& service : listener->services_) builder.RegisterService(service.get());
  std::vector<std::unique_ptr<hooks::ServerInterceptorFactoryInterface>> interceptors;
  interceptors.push_back(std::make_unique<ReflectionGuard>(serving));
  builder.experimental().SetInterceptorCreators(std::move(interceptors));

  listener->server_ = builder.BuildAndStart();
  if (listener->server_ == nullptr) {
    return absl::UnavailableError(absl::StrCat(
        "cannot listen on ", settings->listen.ToString(), ": the port is taken, ",
        settings->tls ? "the TLS key is too weak, " : "", "or the host is not this one"));
  }
  for (const char* name : {"splatd.v1.RenderService", "splatd.v1.AdminService"}) {
    listener->server_->GetHealthCheckService()->SetServingStatus(name, true);
  }
  return listener;
}

void Listener::FailHealth() { server_->GetHealthCheckService()->Shutdown(); }

void Listener::Stop(Time deadline) {
  server_->Shutdown(std::chrono::system_clock::now() + (deadline - Clock::now()));
}

}  // namespace splatd
