// Messages as bytes. Calls that stream take them so, to serialize replies side by side on the
// workers rather than one at a time in gRPC, and to tell a malformed request from the last one.

#pragma once

#include <google/protobuf/descriptor.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/support/byte_buffer.h>

#include "core/status.h"

namespace splatd {

// What a client hears of a malformed request.
inline absl::Status NotA(const google::protobuf::Descriptor& type) {
  return absl::InvalidArgumentError(
      absl::StrCat("the request is not a ", type.name(), ", with text in UTF-8"));
}

template <typename Message>
absl::StatusOr<Message> FromWire(grpc::ByteBuffer bytes) {
  Message message;
  if (grpc::SerializationTraits<Message>::Deserialize(&bytes, &message).ok()) return message;
  return NotA(*Message::descriptor());
}

template <typename Message>
absl::StatusOr<grpc::ByteBuffer> ToWire(const Message& message) {
  grpc::ByteBuffer bytes;
  bool own_buffer = false;
  if (grpc::SerializationTraits<Message>::Serialize(message, &bytes, &own_buffer).ok()) {
    return bytes;
  }
  return absl::InternalError("cannot serialize a reply");
}

}  // namespace splatd
