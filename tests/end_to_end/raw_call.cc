#include "tests/end_to_end/raw_call.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>

#include "tests/support/files.h"

namespace splatd {
namespace {

std::shared_ptr<grpc::Channel> OpenChannel(const client::ClientOptions& options) {
  const auto read = [](const std::filesystem::path& path) {
    return path.empty() ? "" : ReadTestFile(path);
  };
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // With a small fixed window, a client that stops reading soon holds the daemon up.
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  return grpc::CreateCustomChannel(
      options.server,
      options.ca_file.empty() ? grpc::InsecureChannelCredentials()
                              : grpc::SslCredentials({read(options.ca_file), read(options.key_file),
                                                      read(options.certificate_file)}),
      arguments);
}

}  // namespace

struct RawCall::State {
  bool Await() {
    void* tag = nullptr;
    bool ok = false;
    return queue.Next(&tag, &ok) && ok;
  }

  grpc::CompletionQueue queue;
  grpc::ClientContext context;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream;
};

RawCall::RawCall(const client::ClientOptions& options, const std::string& method)
    : state_(std::make_unique<State>()) {
  grpc::ClientContext& context = state_->context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::minutes(2));
  if (!options.token.empty()) context.AddMetadata("authorization", "Bearer " + options.token);
  state_->stream =
      grpc::GenericStub(OpenChannel(options)).PrepareCall(&context, method, &state_->queue);
  state_->stream->StartCall(this);
  state_->Await();
}

RawCall::~RawCall() { state_->context.TryCancel(); }

bool RawCall::Write(const std::string& bytes) {
  const grpc::Slice slice(bytes);
  state_->stream->Write(grpc::ByteBuffer(&slice, 1), this);
  return state_->Await();
}

void RawCall::CloseWrites() {
  state_->stream->WritesDone(this);
  state_->Await();
}

std::optional<std::string> RawCall::Read() {
  grpc::ByteBuffer buffer;
  grpc::Slice slice;
  state_->stream->Read(&buffer, this);
  if (!state_->Await() || !buffer.DumpToSingleSlice(&slice).ok()) return std::nullopt;
  return std::string(slice.begin(), slice.end());
}

absl::Status RawCall::Finish() {
  while (Read()) continue;
  grpc::Status status;
  state_->stream->Finish(&status, this);
  state_->Await();
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

absl::StatusOr<std::string> CallOnce(const client::ClientOptions& options,
                                     const std::string& method, const std::string& request) {
  RawCall call(options, method);
  if (call.Write(request)) call.CloseWrites();
  if (std::optional<std::string> reply = call.Read()) return *reply;
  RETURN_IF_ERROR(call.Finish());
  return "";
}

absl::StatusOr<bool> IsServing(const client::ClientOptions& options) {
  ASSIGN_OR_RETURN(const std::string reply, CallOnce(options, "/grpc.health.v1.Health/Check"));
  return reply == "\x08\x01";  // Field 1 is 1.
}

}  // namespace splatd
