// The C++ client of splatd. splatd/v1/render.proto and admin.proto describe each call's fields.

#pragma once

#include <absl/time/time.h>

#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <utility>

#include "client/library/assembly.h"
#include "client/library/client_options.h"
#include "client/library/watch_session.h"
#include "core/status.h"
#include "splatd/v1/admin.pb.h"
#include "splatd/v1/render.pb.h"

namespace splatd::client {

// When a call gives up.
struct CallLimits {
  std::stop_token stop;                          // It then ends with Cancelled.
  absl::Time deadline = absl::InfiniteFuture();  // It then ends with DeadlineExceeded.
};

// Thread-safe. Copies share one connection, which is made at the first call, and again when it is
// lost or the daemon turns a call away.
class Client {
 public:
  static absl::StatusOr<Client> Create(ClientOptions options = {});

  // A copy whose calls, but for Watch, all have these limits.
  Client Within(CallLimits limits) const;

  // Every scene that the request matches, from as many pages as that takes.
  absl::StatusOr<v1::ListScenesResponse> ListScenes() const { return ListScenes({}); }
  absl::StatusOr<v1::ListScenesResponse> ListScenes(v1::ListScenesRequest request) const;
  // One page of them.
  absl::StatusOr<v1::ListScenesResponse> ListScenePage(const v1::ListScenesRequest& request) const;

  // Hands over each view, once and in order, as it is finished. If the daemon is lost, it carries
  // on from the first unfinished view. An error from `on_view` cancels the call and is returned.
  absl::Status Render(const v1::RenderRequest& request,
                      const std::function<absl::Status(RenderedView)>& on_view,
                      absl::Time deadline = absl::InfiniteFuture()) const;

  // One Render call, with nothing decoded and no second try.
  absl::Status RenderMessages(const v1::RenderRequest& request,
                              const std::function<absl::Status(v1::RenderResponse)>& on_message,
                              absl::Time deadline = absl::InfiniteFuture()) const;

  absl::StatusOr<v1::PickResponse> Pick(const v1::PickRequest& request) const;

  // These two take a request of any size, and send it in as many messages as that needs.
  absl::StatusOr<v1::GradientResponse> Gradient(v1::GradientRequest request) const;
  absl::StatusOr<v1::LocateResponse> Locate(v1::LocateRequest request) const;

  // The token of a link. It is tried only once.
  absl::StatusOr<v1::ShareResponse> Share(const v1::ShareRequest& request) const;

  // The session may outlive the client.
  std::unique_ptr<WatchSession> Watch(v1::WatchOptions options, WatchCallbacks callbacks) const;

  // These need admin rights, and are tried only once.
  absl::StatusOr<v1::GetStatsResponse> GetStats() const;
  absl::StatusOr<v1::BudgetsResponse> GetBudgets() const;
  absl::StatusOr<v1::BudgetsResponse> SetBudgets(const v1::Budgets& changes) const;
  absl::StatusOr<v1::Scene> LoadScene(const std::string& path, const std::string& name = "") const;
  absl::Status UnloadScene(const std::string& name) const;
  absl::StatusOr<v1::Scene> SetHome(const v1::SetHomeRequest& request) const;
  absl::StatusOr<v1::ReloadResponse> Reload() const;

 private:
  explicit Client(std::shared_ptr<const Connection> connection)
      : connection_(std::move(connection)) {}

  std::shared_ptr<const Connection> connection_;
  CallLimits limits_;
};

}  // namespace splatd::client
