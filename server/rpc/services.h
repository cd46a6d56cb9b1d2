// The daemon's gRPC services, and the calls that they start.

#pragma once

#include <grpcpp/impl/service_type.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/server_callback.h>

#include <memory>

#include "server/serving.h"

namespace splatd {

// Its handlers never wait.
std::unique_ptr<grpc::Service> MakeRenderService(Serving& serving);
// Its handlers wait for the disk and the render thread, on threads of their own.
std::unique_ptr<grpc::Service> MakeAdminService(Serving& serving);

using BidiReactor = grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>;
BidiReactor* StartWatch(Serving& serving, grpc::CallbackServerContext* context);
BidiReactor* StartRenderShared(Serving& serving, grpc::CallbackServerContext* context);

grpc::ServerWriteReactor<grpc::ByteBuffer>* StartRender(Serving& serving,
                                                        grpc::CallbackServerContext* context,
                                                        const grpc::ByteBuffer* request);

grpc::ServerUnaryReactor* StartPick(Serving& serving, grpc::CallbackServerContext* context,
                                    const grpc::ByteBuffer* request, grpc::ByteBuffer* response);

using ReadReactor = grpc::ServerReadReactor<grpc::ByteBuffer>;
ReadReactor* StartGradient(Serving& serving, grpc::CallbackServerContext* context,
                           grpc::ByteBuffer* response);
ReadReactor* StartLocate(Serving& serving, grpc::CallbackServerContext* context,
                         grpc::ByteBuffer* response);

}  // namespace splatd
