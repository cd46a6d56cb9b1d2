// Reading a request without letting it take much memory. An empty view or object is two bytes on
// the wire and over a hundred once parsed, so they are counted first.

#pragma once

#include <google/protobuf/descriptor.h>
#include <grpcpp/support/byte_buffer.h>

#include <memory>
#include <utility>

#include "server/rpc/wire.h"
#include "splatd/v1/config.pb.h"

namespace splatd {

// InvalidArgument, naming the limit, if a message of this type has more views, objects, cut-outs or
// unknown fields than any request may.
absl::Status CheckRequestSize(grpc::ByteBuffer bytes, const google::protobuf::Descriptor& type,
                              const v1::Limits& limits);

template <typename Request>
absl::StatusOr<std::shared_ptr<const Request>> ReadRequest(const grpc::ByteBuffer& bytes,
                                                           const v1::Limits& limits) {
  RETURN_IF_ERROR(CheckRequestSize(bytes, *Request::descriptor(), limits));
  ASSIGN_OR_RETURN(Request request, FromWire<Request>(bytes));
  return std::make_shared<const Request>(std::move(request));
}

}  // namespace splatd
