// Assertions on absl::Status and absl::StatusOr.

#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <utility>

#include "core/status.h"

namespace splatd {

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Matches a failure with this code whose message contains this text.
MATCHER_P2(FailsWith, code, text, "") {
  const absl::Status status = StatusOf(arg);
  *result_listener << status.ToString();
  return status.code() == code && std::string(status.message()).find(text) != std::string::npos;
}

}  // namespace splatd

#define ASSERT_OK(expression) ASSERT_EQ(::splatd::StatusOf(expression), absl::OkStatus())
#define EXPECT_OK(expression) EXPECT_EQ(::splatd::StatusOf(expression), absl::OkStatus())

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define ASSERT_OK_AND_ASSIGN(target, expression)        \
  auto SPLATD_CONCAT(result_, __LINE__) = (expression); \
  ASSERT_OK(SPLATD_CONCAT(result_, __LINE__));          \
  target = *std::move(SPLATD_CONCAT(result_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)
