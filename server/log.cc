#include "server/log.h"

#include <absl/strings/str_replace.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <atomic>
#include <nlohmann/json.hpp>

namespace splatd {
namespace {

constexpr std::array kSpdlogLevels = {spdlog::level::debug, spdlog::level::info,
                                      spdlog::level::warn, spdlog::level::err};

std::atomic<LogLevel> lowest_log_level = LogLevel::kInfo;
std::atomic<bool> log_as_json = false;

// It is never destroyed, because gRPC's threads may log while the process exits.
spdlog::logger* MakeLogger(const char* pattern) {
  auto* logger = new spdlog::logger("splatd", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger->set_pattern(pattern, spdlog::pattern_time_type::utc);
  logger->set_level(spdlog::level::debug);
  return logger;
}

}  // namespace

void ConfigureLog(LogLevel lowest, bool json) {
  lowest_log_level = lowest;
  log_as_json = json;
}

void LogLine(LogLevel level, const std::string& message) {
  if (level < lowest_log_level) return;
  static auto* const text = MakeLogger("%Y-%m-%dT%T.%eZ %l: %v");
  static auto* const json = MakeLogger(R"({"time":"%Y-%m-%dT%T.%eZ","level":"%l","message":"%v"})");
  // Text is escaped as JSON is, so that no name can forge a line or drive a terminal.
  const std::string quoted =
      nlohmann::json(message).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  const std::string escaped = quoted.substr(1, quoted.size() - 2);
  if (log_as_json) return json->log(kSpdlogLevels[static_cast<int>(level)], escaped);
  text->log(kSpdlogLevels[static_cast<int>(level)],
            absl::StrReplaceAll(escaped, {{R"(\\)", R"(\\)"}, {R"(\")", R"(")"}}));
}

}  // namespace splatd
