#include "server/rpc/services.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>

#include <functional>

#include "server/rpc/edge.h"
#include "server/rpc/replies.h"
#include "server/rpc/requests.h"
#include "splatd/v1/admin.grpc.pb.h"
#include "splatd/v1/render.grpc.pb.h"

namespace splatd {
namespace {

using Stubs = v1::RenderService;
using FitStubs =
    Stubs::WithRawCallbackMethod_Gradient<Stubs::WithRawCallbackMethod_Locate<Stubs::Service>>;
using RenderServiceBase = Stubs::WithCallbackMethod_ListScenes<Stubs::WithRawCallbackMethod_Render<
    Stubs::WithRawCallbackMethod_RenderShared<Stubs::WithRawCallbackMethod_Watch<
        Stubs::WithRawCallbackMethod_Pick<Stubs::WithCallbackMethod_Share<FitStubs>>>>>>;

constexpr uint64_t kLongestLinkSeconds = uint64_t{3653} * 24 * 3600;
// With the longest names, they still fit one message.
constexpr uint32_t kMostScenesInPage = 5000;

class RenderService final : public RenderServiceBase {
 public:
  explicit RenderService(Serving& serving) : serving_(serving) {}

  grpc::ServerUnaryReactor* ListScenes(grpc::CallbackServerContext* context,
                                       const v1::ListScenesRequest* request,
                                       v1::ListScenesResponse* response) override {
    return Answer(context, "ListScenes",
                  request->name().empty() ? Library::Work::kList : Library::Work::kOpen,
                  [=, this](const Settings& settings, const Rights& rights) {
                    ASSIGN_OR_RETURN(const ScenePage page, FindScenes(*request, rights));
                    *response = ScenesReply(page, settings, rights);
                    return absl::OkStatus();
                  });
  }

  grpc::ServerWriteReactor<grpc::ByteBuffer>* Render(grpc::CallbackServerContext* context,
                                                     const grpc::ByteBuffer* request) override {
    return StartRender(serving_, context, request);
  }

  BidiReactor* RenderShared(grpc::CallbackServerContext* context) override {
    return StartRenderShared(serving_, context);
  }

  BidiReactor* Watch(grpc::CallbackServerContext* context) override {
    return StartWatch(serving_, context);
  }

  grpc::ServerUnaryReactor* Pick(grpc::CallbackServerContext* context,
                                 const grpc::ByteBuffer* request,
                                 grpc::ByteBuffer* response) override {
    return StartPick(serving_, context, request, response);
  }

  grpc::ServerUnaryReactor* Share(grpc::CallbackServerContext* context,
                                  const v1::ShareRequest* request,
                                  v1::ShareResponse* response) override {
    return Answer(context, "Share", Library::Work::kOpen,
                  [=, this](const Settings& settings, const Rights& rights) {
                    return MakeLink(settings, rights, *request, response);
                  });
  }

  ReadReactor* Gradient(grpc::CallbackServerContext* context, grpc::ByteBuffer* response) override {
    return StartGradient(serving_, context, response);
  }

  ReadReactor* Locate(grpc::CallbackServerContext* context, grpc::ByteBuffer* response) override {
    return StartLocate(serving_, context, response);
  }

 private:
  // For a call that may wait for the library, which gRPC's threads must not.
  grpc::ServerUnaryReactor* Answer(
      grpc::CallbackServerContext* context, const char* method, Library::Work kind,
      std::function<absl::Status(const Settings&, const Rights&)> body) {
    grpc::ServerUnaryReactor* const reactor = context->DefaultReactor();
    const std::shared_ptr<const Settings> settings = serving_.control.settings();
    const absl::StatusOr<Rights> rights = Authenticate(*context, *settings);
    if (!rights.ok()) {
      reactor->Finish(Conclude(serving_, method, rights.status()));
      return reactor;
    }
    serving_.library.Post(kind, [=, this, body = std::move(body)] {
      reactor->Finish(Conclude(serving_, method,
                               context->IsCancelled() ? absl::CancelledError("the client went away")
                                                      : body(*settings, *rights)));
    });
    return reactor;
  }

  absl::StatusOr<ScenePage> FindScenes(const v1::ListScenesRequest& request,
                                       const Rights& rights) const {
    SceneQuery query = {.prefix = request.prefix(), .most = kMostScenesInPage};
    if (request.page_size() > 0) query.most = std::min(request.page_size(), kMostScenesInPage);
    if (!absl::WebSafeBase64Unescape(request.page_token(), &query.after)) {
      return absl::InvalidArgumentError("page_token is not a next_page_token of this daemon's");
    }
    query.filter = [&rights,
                    part = absl::AsciiStrToLower(request.filter())](const std::string& name) {
      return rights.MaySee(name) && absl::StrContains(absl::AsciiStrToLower(name), part);
    };
    if (request.name().empty()) return serving_.library.List(query);

    const Library::SceneOr scene = serving_.library.Resolve(
        request.name(), [&](const std::string& name) { return query.Matches(name); });
    if (absl::IsNotFound(scene.status())) return ScenePage();
    RETURN_IF_ERROR(scene.status());
    return ScenePage{.scenes = {*scene}};
  }

  absl::Status MakeLink(const Settings& settings, const Rights& rights,
                        const v1::ShareRequest& request, v1::ShareResponse* response) const {
    if (settings.authenticator.makes_links() && !rights.share) {
      return absl::PermissionDeniedError(
          "making a link needs an administrator's token, or one with auth.tokens.share");
    }
    if (request.seconds() == 0 || request.seconds() > kLongestLinkSeconds) {
      return absl::InvalidArgumentError(absl::StrCat("seconds is ", request.seconds(),
                                                     "; a link lasts from 1 second to 10 years"));
    }
    ASSIGN_OR_RETURN(const auto scene,
                     serving_.library.Resolve(request.scene(), VisibleTo(rights)));
    response->set_expires(absl::ToUnixSeconds(absl::Now()) + request.seconds());
    ASSIGN_OR_RETURN(*response->mutable_token(),
                     settings.authenticator.SignLink(scene->name, response->expires()));
    return absl::OkStatus();
  }

  Serving& serving_;
};

class AdminService final : public v1::AdminService::Service {
 public:
  explicit AdminService(Serving& serving) : serving_(serving) {}

  grpc::Status GetStats(grpc::ServerContext* context, const v1::GetStatsRequest* /*request*/,
                        v1::GetStatsResponse* response) override {
    return Handle(*context, "GetStats", [&] {
      *response = StatsReply(serving_);
      return absl::OkStatus();
    });
  }

  grpc::Status GetBudgets(grpc::ServerContext* context, const v1::GetBudgetsRequest* /*request*/,
                          v1::BudgetsResponse* response) override {
    return Handle(*context, "GetBudgets", [&] {
      *response = BudgetsReply(serving_.scheduler->stats());
      return absl::OkStatus();
    });
  }

  grpc::Status SetBudgets(grpc::ServerContext* context, const v1::SetBudgetsRequest* request,
                          v1::BudgetsResponse* response) override {
    return Handle(*context, "SetBudgets", [&] {
      RETURN_IF_ERROR(serving_.control.SetBudgets(request->budgets()));
      *response = BudgetsReply(serving_.scheduler->stats());
      return absl::OkStatus();
    });
  }

  grpc::Status LoadScene(grpc::ServerContext* context, const v1::LoadSceneRequest* request,
                         v1::LoadSceneResponse* response) override {
    return Handle(*context, "LoadScene", [&] {
      ASSIGN_OR_RETURN(const auto scene,
                       serving_.control.LoadScene(request->path(), request->name()));
      *response->mutable_scene() = SceneReply(*scene, serving_.control.settings()->config);
      return absl::OkStatus();
    });
  }

  grpc::Status UnloadScene(grpc::ServerContext* context, const v1::UnloadSceneRequest* request,
                           v1::UnloadSceneResponse* /*response*/) override {
    return Handle(*context, "UnloadScene",
                  [&] { return serving_.control.UnloadScene(request->name()); });
  }

  grpc::Status SetHome(grpc::ServerContext* context, const v1::SetHomeRequest* request,
                       v1::SetHomeResponse* response) override {
    return Handle(*context, "SetHome", [&] {
      ASSIGN_OR_RETURN(const Framing framing, ParseFraming(*request));
      ASSIGN_OR_RETURN(const auto scene, serving_.control.SetHome(request->scene(), framing));
      *response->mutable_scene() = SceneReply(*scene, serving_.control.settings()->config);
      return absl::OkStatus();
    });
  }

  grpc::Status Reload(grpc::ServerContext* context, const v1::ReloadRequest* /*request*/,
                      v1::ReloadResponse* response) override {
    return Handle(*context, "Reload", [&] {
      ASSIGN_OR_RETURN(const std::vector<std::string> warnings, serving_.control.ReloadSettings());
      response->mutable_warnings()->Add(warnings.begin(), warnings.end());
      const auto [failures, dropped] = serving_.control.SyncScenes();
      serving_.library.AwaitScan();
      response->mutable_warnings()->Add(dropped.begin(), dropped.end());
      response->mutable_warnings()->Add(failures.begin(), failures.end());
      response->set_scenes_failed(failures.size());
      return absl::OkStatus();
    });
  }

 private:
  absl::Status CheckAdmin(const grpc::ServerContext& context) const {
    const std::shared_ptr<const Settings> settings = serving_.control.settings();
    ASSIGN_OR_RETURN(const Rights rights, Authenticate(context, *settings));
    if (rights.admin) return absl::OkStatus();
    return absl::PermissionDeniedError(
        settings->authenticator.required()
            ? "this call needs an administrator's token or certificate"
            : "without authentication, only the daemon's own machine may administer it");
  }

  grpc::Status Handle(const grpc::ServerContext& context, const char* method,
                      const std::function<absl::Status()>& body) const {
    const absl::Status allowed = CheckAdmin(context);
    return Conclude(serving_, method, allowed.ok() ? body() : allowed);
  }

  Serving& serving_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeRenderService(Serving& serving) {
  return std::make_unique<RenderService>(serving);
}

std::unique_ptr<grpc::Service> MakeAdminService(Serving& serving) {
  return std::make_unique<AdminService>(serving);
}

}  // namespace splatd
