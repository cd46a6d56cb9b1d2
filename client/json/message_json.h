// Protobuf messages as JSON that scripts can do sums with.

#pragma once

#include <string>

#include "core/status.h"

namespace google::protobuf {
class Message;
}  // namespace google::protobuf

namespace splatd {

// Protobuf's own mapping on one line, with the schema's field names and with zeros written out,
// except that 64-bit integers are numbers, not strings.
std::string MessageToJson(const google::protobuf::Message& message);

// In quotes. Bytes that are not UTF-8 are replaced.
std::string JsonString(const std::string& text);

absl::Status JsonToMessage(const std::string& json, google::protobuf::Message* message);

}  // namespace splatd
