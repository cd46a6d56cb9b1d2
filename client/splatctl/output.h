// Printing what a daemon has said.

#pragma once

#include <string>

namespace google::protobuf {
class Message;
}  // namespace google::protobuf

namespace splatd {

// With control characters escaped, so that it cannot steer a terminal.
std::string Printable(const std::string& text);

void PrintWarning(const std::string& text);
void PrintJson(const google::protobuf::Message& message);

}  // namespace splatd
