#include "client/splatctl/output.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_format.h>

#include <cstdio>

#include "client/json/message_json.h"

namespace splatd {

std::string Printable(const std::string& text) {
  std::string printable;
  for (const char c : text) {
    printable += absl::ascii_iscntrl(c) ? absl::StrFormat("\\x%02x", c) : std::string(1, c);
  }
  return printable;
}

void PrintWarning(const std::string& text) {
  absl::FPrintF(stderr, "splatctl: warning: %s\n", Printable(text));
}

void PrintJson(const google::protobuf::Message& message) {
  absl::PrintF("%s\n", MessageToJson(message));
}

}  // namespace splatd
