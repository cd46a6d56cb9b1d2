#include "client/library/client.h"

#include <absl/time/clock.h>

#include <algorithm>

#include "client/library/backoff.h"
#include "client/library/connection.h"
#include "splatd/v1/admin.grpc.pb.h"
#include "splatd/v1/render.grpc.pb.h"

namespace splatd::client {
namespace {

using AdminStub = v1::AdminService::Stub;
using RenderStub = v1::RenderService::Stub;

// Of a call that the daemon answers from memory. The others take as long as their work does.
absl::Time QuickDeadline() { return absl::Now() + absl::Seconds(30); }

template <typename Stub, typename Request, typename Response>
absl::StatusOr<Response> Call(const Connection& connection, const CallLimits& limits,
                              grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                           Response*),
                              const Request& request, absl::Time deadline = absl::InfiniteFuture(),
                              const std::string& scene = "") {
  Stub stub(connection.channel());
  Response response;
  const auto context = connection.NewCall(scene, std::min(deadline, limits.deadline));
  const std::stop_callback cancel(limits.stop, [&context] { context->TryCancel(); });
  RETURN_IF_ERROR(connection.Conclude((stub.*method)(context.get(), request, &response)));
  return response;
}

// Paces the tries of one call, for a limited time from the first failure.
class Retries {
 public:
  Retries(absl::Duration limit, const CallLimits& limits,
          absl::Time deadline = absl::InfiniteFuture())
      : limit_(limit), deadline_(std::min(deadline, limits.deadline)), stop_(limits.stop) {}

  // Pauses and returns true if a call that ended so should be made again.
  bool After(const absl::Status& status) {
    if (!IsTransient(status) || stop_.stop_requested()) return false;
    const absl::Time now = absl::Now();
    first_failure_ = std::min(first_failure_, now);
    const absl::Duration left = std::min(first_failure_ + limit_, deadline_) - now;
    absl::SleepFor(std::min(backoff_.Next(), left));
    return left > absl::ZeroDuration();
  }

  void NoteProgress() {
    first_failure_ = absl::InfiniteFuture();
    backoff_.Reset();
  }

 private:
  const absl::Duration limit_;
  const absl::Time deadline_;
  const std::stop_token stop_;
  absl::Time first_failure_ = absl::InfiniteFuture();
  Backoff backoff_;
};

template <typename Try>
auto WithRetries(const Connection& connection, const CallLimits& limits, const Try& call) {
  for (Retries retries(connection.options().retry_for, limits);;) {
    auto result = call();
    if (!retries.After(result.status())) return result;
  }
}

// A call whose request is `first`, and then `data` in pieces, each put in the field that `field`
// gives.
template <typename Response, typename Request, typename Start>
absl::StatusOr<Response> Upload(const Connection& connection, const CallLimits& limits,
                                const std::string& scene, Start start, const Request& first,
                                std::string* (Request::*field)(), const std::string& data) {
  constexpr size_t kPieceBytes = 1 << 20;
  return WithRetries(connection, limits, [&]() -> absl::StatusOr<Response> {
    RenderStub stub(connection.channel());
    Response response;
    const auto context = connection.NewCall(scene, limits.deadline);
    const std::stop_callback cancel(limits.stop, [&context] { context->TryCancel(); });
    const auto writer = (stub.*start)(context.get(), &response);
    Request message = first;
    for (size_t sent = 0; sent == 0 || sent < data.size(); sent += kPieceBytes) {
      (message.*field)()->assign(data, sent, kPieceBytes);
      if (!writer->Write(message)) break;
      message.Clear();
    }
    writer->WritesDone();
    RETURN_IF_ERROR(connection.Conclude(writer->Finish()));
    return response;
  });
}

}  // namespace

absl::StatusOr<Client> Client::Create(ClientOptions options) {
  ASSIGN_OR_RETURN(auto connection, Connection::Open(std::move(options)));
  return Client(std::move(connection));
}

Client Client::Within(CallLimits limits) const {
  Client limited = *this;
  limited.limits_ = std::move(limits);
  return limited;
}

absl::StatusOr<v1::ListScenesResponse> Client::ListScenes(v1::ListScenesRequest request) const {
  v1::ListScenesResponse all;
  do {
    ASSIGN_OR_RETURN(const v1::ListScenesResponse page, ListScenePage(request));
    all.MergeFrom(page);
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  all.clear_next_page_token();
  return all;
}

absl::StatusOr<v1::ListScenesResponse> Client::ListScenePage(
    const v1::ListScenesRequest& request) const {
  return WithRetries(*connection_, limits_, [&] {
    return Call(*connection_, limits_, &RenderStub::ListScenes, request, QuickDeadline(),
                request.name());
  });
}

absl::StatusOr<v1::PickResponse> Client::Pick(const v1::PickRequest& request) const {
  return WithRetries(*connection_, limits_, [&] {
    return Call(*connection_, limits_, &RenderStub::Pick, request, absl::InfiniteFuture(),
                request.scene());
  });
}

absl::Status Client::RenderMessages(
    const v1::RenderRequest& request,
    const std::function<absl::Status(v1::RenderResponse)>& on_message, absl::Time deadline) const {
  const auto context = connection_->NewCall(request.scene(), std::min(deadline, limits_.deadline));
  const std::stop_callback cancel(limits_.stop, [&context] { context->TryCancel(); });
  const auto reader = RenderStub(connection_->channel()).Render(context.get(), request);
  absl::Status status;
  for (v1::RenderResponse message; status.ok() && reader->Read(&message);) {
    status = on_message(std::exchange(message, {}));
  }
  if (!status.ok()) context->TryCancel();
  status.Update(connection_->Conclude(reader->Finish()));
  return status;
}

absl::Status Client::Render(const v1::RenderRequest& request,
                            const std::function<absl::Status(RenderedView)>& on_view,
                            absl::Time deadline) const {
  Retries retries(connection_->options().retry_for, limits_, deadline);
  v1::RenderRequest rest = request;
  const int64_t total = int64_t{request.views_size()} + request.arrays().count();
  int finished = 0;
  int repeats = 0;  // Another try has all of `arrays` again, so its first views may be finished.
  std::string content_hash;
  RenderedView view;
  const auto add = [&](const v1::RenderResponse& message) {
    if (repeats > 0) {
      repeats -= message.has_report();
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(Assemble(message, &view));
    if (!message.has_report()) return absl::OkStatus();
    if (finished == total) return absl::DataLossError("splatd sent too many views");
    if (finished == 0) content_hash = view.report.settings().content_hash();
    if (content_hash != view.report.settings().content_hash()) {
      return absl::AbortedError("the scene was replaced in the middle of the batch");
    }
    retries.NoteProgress();
    view.index = finished++;
    return on_view(std::exchange(view, {}));
  };

  while (true) {
    absl::Status own_error;  // Which no second try would cure.
    absl::Status status = RenderMessages(
        rest, [&](const v1::RenderResponse& message) { return own_error = add(message); },
        deadline);
    if (!own_error.ok()) return own_error;
    if (finished > 0 && finished == total) return absl::OkStatus();
    if (status.ok()) return absl::DataLossError("splatd sent too few views");
    if (!retries.After(status)) return status;
    view = {};
    const int left_out = std::min(finished, request.views_size());
    rest.mutable_views()->Assign(request.views().begin() + left_out, request.views().end());
    repeats = finished - left_out;
  }
}

absl::StatusOr<v1::GradientResponse> Client::Gradient(v1::GradientRequest request) const {
  const std::string derivatives = std::exchange(*request.mutable_derivatives(), {});
  return Upload<v1::GradientResponse>(*connection_, limits_, request.render().scene(),
                                      &RenderStub::Gradient, request,
                                      &v1::GradientRequest::mutable_derivatives, derivatives);
}

absl::StatusOr<v1::LocateResponse> Client::Locate(v1::LocateRequest request) const {
  const std::string photo = std::exchange(*request.mutable_photo(), {});
  request.set_photo_bytes(std::min<size_t>(photo.size(), UINT32_MAX));
  return Upload<v1::LocateResponse>(*connection_, limits_, request.scene(), &RenderStub::Locate,
                                    request, &v1::LocateRequest::mutable_photo, photo);
}

absl::StatusOr<v1::ShareResponse> Client::Share(const v1::ShareRequest& request) const {
  return Call(*connection_, limits_, &RenderStub::Share, request, QuickDeadline(), request.scene());
}

std::unique_ptr<WatchSession> Client::Watch(v1::WatchOptions options,
                                            WatchCallbacks callbacks) const {
  return WatchSession::Open(connection_, std::move(options), std::move(callbacks));
}

absl::StatusOr<v1::GetStatsResponse> Client::GetStats() const {
  return Call(*connection_, limits_, &AdminStub::GetStats, v1::GetStatsRequest(), QuickDeadline());
}

absl::StatusOr<v1::BudgetsResponse> Client::GetBudgets() const {
  return Call(*connection_, limits_, &AdminStub::GetBudgets, v1::GetBudgetsRequest(),
              QuickDeadline());
}

absl::StatusOr<v1::BudgetsResponse> Client::SetBudgets(const v1::Budgets& changes) const {
  v1::SetBudgetsRequest request;
  *request.mutable_budgets() = changes;
  return Call(*connection_, limits_, &AdminStub::SetBudgets, request);
}

absl::StatusOr<v1::Scene> Client::LoadScene(const std::string& path,
                                            const std::string& name) const {
  v1::LoadSceneRequest request;
  request.set_path(path);
  request.set_name(name);
  ASSIGN_OR_RETURN(const auto response,
                   Call(*connection_, limits_, &AdminStub::LoadScene, request));
  return response.scene();
}

absl::Status Client::UnloadScene(const std::string& name) const {
  v1::UnloadSceneRequest request;
  request.set_name(name);
  return Call(*connection_, limits_, &AdminStub::UnloadScene, request).status();
}

absl::StatusOr<v1::Scene> Client::SetHome(const v1::SetHomeRequest& request) const {
  ASSIGN_OR_RETURN(const auto response, Call(*connection_, limits_, &AdminStub::SetHome, request,
                                             absl::InfiniteFuture(), request.scene()));
  return response.scene();
}

absl::StatusOr<v1::ReloadResponse> Client::Reload() const {
  return Call(*connection_, limits_, &AdminStub::Reload, v1::ReloadRequest());
}

}  // namespace splatd::client
