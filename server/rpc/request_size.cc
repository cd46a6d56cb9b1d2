#include "server/rpc/request_size.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>
#include <grpcpp/support/proto_buffer_reader.h>

#include "server/rpc/request_limits.h"
#include "splatd/v1/render.pb.h"

namespace splatd {
namespace {

namespace pb = google::protobuf;
using WireFormat = pb::internal::WireFormatLite;

// A newer client may send fields that this daemon does not know. The parser keeps them, at up to
// 25 times their size.
constexpr size_t kMostUnknownBytes = 512 << 10;

struct Census {
  size_t views = 0, placements = 0, unknown_bytes = 0;
};

// As the parser decides it: a field of the wrong wire type is unknown too.
bool IsKnown(const pb::FieldDescriptor* field, uint32_t tag) {
  if (field == nullptr) return false;
  const WireFormat::WireType found = WireFormat::GetTagWireType(tag);
  const auto type = static_cast<WireFormat::FieldType>(field->type());
  return found == WireFormat::WireTypeForFieldType(type) ||
         (found == WireFormat::WIRETYPE_LENGTH_DELIMITED && field->is_packable());
}

// Counts up to the input's limit, and returns whether all of that was well formed. No request's
// type contains itself, so this goes only a few levels deep.
bool Count(pb::io::CodedInputStream& input, const pb::Descriptor& type, Census& census) {
  while (input.BytesUntilLimit() > 0) {
    const int start = input.CurrentPosition();
    const uint32_t tag = input.ReadTag();
    const pb::FieldDescriptor* field = type.FindFieldByNumber(WireFormat::GetTagFieldNumber(tag));
    const bool known = IsKnown(field, tag);
    const pb::Descriptor* part = known ? field->message_type() : nullptr;
    if (part == nullptr) {
      if (!WireFormat::SkipField(&input, tag)) return false;
      if (!known) census.unknown_bytes += input.CurrentPosition() - start;
      continue;
    }
    if (field->is_repeated()) {
      ++(part == v1::View::descriptor() ? census.views : census.placements);
    }
    int length = 0;
    if (!input.ReadVarintSizeAsInt(&length) || length > input.BytesUntilLimit()) return false;
    const pb::io::CodedInputStream::Limit outer = input.PushLimit(length);
    if (!Count(input, *part, census)) return false;
    input.PopLimit(outer);
  }
  return true;
}

}  // namespace

absl::Status CheckRequestSize(grpc::ByteBuffer bytes, const pb::Descriptor& type,
                              const v1::Limits& limits) {
  grpc::ProtoBufferReader reader(&bytes);
  pb::io::CodedInputStream input(&reader);
  input.PushLimit(static_cast<int>(bytes.Length()));
  Census census;
  if (!Count(input, type, census)) return NotA(type);
  RETURN_IF_ERROR(CheckViewCount(census.views, limits));
  RETURN_IF_ERROR(CheckPlacementCount(census.placements));
  if (census.unknown_bytes <= kMostUnknownBytes) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the request has ", census.unknown_bytes, " bytes of fields that a ",
                   type.name(), " does not have; the most is ", kMostUnknownBytes));
}

}  // namespace splatd
