// The daemon's log, on standard error: one line for each message, as text or as JSON.

#pragma once

#include <absl/strings/str_cat.h>

#include <string>

namespace splatd {

enum class LogLevel { kDebug, kInfo, kWarning, kError };

// All of these are thread-safe.
void ConfigureLog(LogLevel lowest, bool json);
// `message` may hold any bytes; they are escaped.
void LogLine(LogLevel level, const std::string& message);

template <typename... Parts>
void Log(LogLevel level, const Parts&... parts) {
  LogLine(level, absl::StrCat(parts...));
}

}  // namespace splatd
