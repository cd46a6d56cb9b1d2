#include "server/open_calls.h"

#include <algorithm>
#include <utility>

namespace splatd {

absl::Status OpenCalls::Add(CallKind kind, uint32_t limit, std::shared_ptr<OpenCall> call) {
  const std::lock_guard lock(mutex_);
  RETURN_IF_ERROR(refusal_);
  const auto& [sessions, batches, rings] = calls_;
  const bool is_session = kind == CallKind::kSession;
  if ((is_session ? sessions.size() : batches.size() + rings.size()) >= limit) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "this daemon is full: limits.", is_session ? "sessions" : "batches", " is ", limit));
  }
  OpenCall* const key = call.get();
  calls_[static_cast<int>(kind)].emplace(key, std::move(call));
  return absl::OkStatus();
}

void OpenCalls::Remove(OpenCall* call) {
  const std::lock_guard lock(mutex_);
  for (Calls& calls : calls_) calls.erase(call);
  removed_.notify_all();
}

uint32_t OpenCalls::Count(CallKind kind) const {
  const std::lock_guard lock(mutex_);
  return calls_[static_cast<int>(kind)].size();
}

void OpenCalls::Refuse(const absl::Status& status) {
  const std::lock_guard lock(mutex_);
  refusal_ = status;
}

void OpenCalls::EndAll(CallKind kind, const absl::Status& status) {
  for (const auto& [key, call] : Copy(kind)) call->End(status);
}

void OpenCalls::EndIdle(CallKind kind, Time deadline, const absl::Status& status) {
  for (const auto& [key, call] : Copy(kind)) call->EndIfIdle(deadline, status);
}

void OpenCalls::EndBarred(const Settings& settings) {
  for (const CallKind kind : kCallKinds) {
    for (const auto& [key, call] : Copy(kind)) call->EndIfBarred(settings);
  }
}

bool OpenCalls::WaitUntilEmpty(Time deadline) const {
  std::unique_lock lock(mutex_);
  return removed_.wait_until(lock, deadline,
                             [this] { return std::ranges::all_of(calls_, &Calls::empty); });
}

OpenCalls::Calls OpenCalls::Copy(CallKind kind) const {
  const std::lock_guard lock(mutex_);
  return calls_[static_cast<int>(kind)];
}

}  // namespace splatd
