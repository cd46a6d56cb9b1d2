#include "client/viewer/bridge.h"

#include <absl/strings/str_format.h>
#include <absl/strings/str_split.h>
#include <absl/time/clock.h>

#include <utility>

#include "client/json/message_json.h"
#include "client/viewer/surface_point.h"
#include "core/image/png.h"

namespace splatd::viewer {
namespace {

struct CallAllowance {
  int under_way;  // For each page.
  absl::Duration time;
};
// By CallKind. A heartbeat lists one scene, so a daemon that takes this long is not answering.
constexpr CallAllowance kAllowances[kCallKinds] = {
    {3, absl::Seconds(3)}, {6, absl::Minutes(1)}, {3, absl::Minutes(5)}};

constexpr size_t kMostTokenBytes = 1024;  // As the daemon has it.
constexpr int kMostDepthViews = 32;
constexpr uint64_t kMostScreenshotPixels = 7680 * 4320;

std::string ErrorMessage(const std::string& call, const std::string& tag,
                         const absl::Status& status, bool retrying = false) {
  return absl::StrFormat("error%s {\"call\":%s,\"code\":\"%s\",\"message\":%s,\"retrying\":%s}\n",
                         tag, JsonString(call), absl::StatusCodeToString(status.code()),
                         JsonString(std::string(status.message())), retrying ? "true" : "false");
}

std::string FrameMessage(const std::string& tag, v1::WatchResponse frame) {
  std::string image;
  if (frame.has_image()) frame.mutable_image()->mutable_data()->swap(image);
  return absl::StrCat("frame", tag, " ", MessageToJson(frame), "\n", image);
}

}  // namespace

Bridge::Bridge(client::ClientOptions daemon, Owners owners, Send send, Spawn spawn)
    : daemon_(std::move(daemon)),
      owners_(owners),
      send_(std::move(send)),
      spawn_(std::move(spawn)) {}

void Bridge::Receive(const std::string& message) {
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(message, absl::MaxSplits(' ', 1));
  const auto& [head, argument] = parts;
  const size_t tag = std::min(head.find('#'), head.size());
  const Message parsed = {head.substr(0, tag), head.substr(tag), argument};
  const absl::Status status = Dispatch(parsed);
  if (!status.ok()) send_(ErrorMessage(parsed.word, parsed.tag, status));
}

absl::Status Bridge::Dispatch(const Message& message) {
  const std::string& word = message.word;
  if (word == "token") return UseToken(message.argument);
  if (word == "hello") RETURN_IF_ERROR(UseToken(message.argument));
  if (!client_) return why_no_client_;
  if (word == "hello" || word == "list") return List(message);
  if (word == "watch") return Watch(message);
  if (word == "pick" || word == "point") return Pick(message);
  if (word == "depth") return Depth(message);
  if (word == "render") return Render(message);
  if (word != "share" && word != "home") {
    return absl::UnimplementedError(
        "the calls are token, hello, list, watch, pick, point, depth, render, share and home");
  }
  if (!IsOwner()) {
    return absl::PermissionDeniedError(
        "a shared viewer passes this on only with the page's own token, and never with "
        "--allow-unauthenticated");
  }
  return word == "share" ? Share(message) : SetHome(message);
}

bool Bridge::IsOwner() const {
  return owners_ == Owners::kEveryPage || (owners_ == Owners::kPagesWithTokens && !token_.empty());
}

absl::Status Bridge::UseToken(const std::string& token) {
  if (client_ && token == token_) return absl::OkStatus();
  // Nothing that the last token began outlasts it.
  std::exchange(stop_, {}).request_stop();
  session_.reset();
  client_.reset();
  if (token.size() > kMostTokenBytes) {
    return why_no_client_ = absl::UnauthenticatedError(
               absl::StrCat("a token has at most ", kMostTokenBytes, " characters"));
  }
  client::ClientOptions options = daemon_;
  if (!token.empty()) options.token = token;
  options.retry_for = absl::ZeroDuration();  // The page says what is wrong, and asks again.
  absl::StatusOr<client::Client> client = client::Client::Create(std::move(options));
  if (!client.ok()) return why_no_client_ = absl::UnauthenticatedError(client.status().message());
  client_ = *std::move(client);
  token_ = token;
  return absl::OkStatus();
}

absl::Status Bridge::List(const Message& message) {
  const bool all = message.word == "hello";
  v1::ListScenesRequest request;
  if (!all) RETURN_IF_ERROR(JsonToMessage(message.argument, &request));
  const auto list = [all, request,
                     owner = IsOwner()](const client::Client& client) -> absl::StatusOr<Answer> {
    ASSIGN_OR_RETURN(v1::ListScenesResponse scenes,
                     all ? client.ListScenes() : client.ListScenePage(request));
    v1::Rights& rights = *scenes.mutable_rights();
    rights.set_admin(owner && rights.admin());
    rights.set_share(owner && rights.share());
    return Answer{"scenes", MessageToJson(scenes)};
  };
  // Many scenes of a library can take a while to read.
  return Start(request.page_size() == 1 ? CallKind::kHeartbeat : CallKind::kQuery, message, list);
}

absl::Status Bridge::Watch(const Message& message) {
  v1::WatchRequest request;
  RETURN_IF_ERROR(JsonToMessage(message.argument, &request));
  if (request.has_options()) {
    client::WatchCallbacks callbacks = {.manual_acknowledge = true};
    callbacks.on_message = [send = send_, tag = message.tag](v1::WatchResponse frame) {
      send(FrameMessage(tag, std::move(frame)));
    };
    callbacks.on_error = [send = send_, tag = message.tag](const absl::Status& status,
                                                           bool retrying) {
      send(ErrorMessage("watch", tag, status, retrying));
    };
    session_.reset();  // First, so that a page never holds two of the daemon's sessions.
    session_ = client_->Watch(request.options(), std::move(callbacks));
  }
  if (session_ == nullptr) return absl::FailedPreconditionError("send options first");
  if (request.has_view()) session_->Move(request.view(), request.pose_number());
  session_->Acknowledge(request.ack_frame_number());
  return absl::OkStatus();
}

absl::Status Bridge::Pick(const Message& message) {
  v1::PickRequest request;
  RETURN_IF_ERROR(JsonToMessage(message.argument, &request));
  return Start(
      CallKind::kQuery, message,
      [request, word = message.word](const client::Client& client) -> absl::StatusOr<Answer> {
        ASSIGN_OR_RETURN(const v1::PickResponse response,
                         word == "pick" ? client.Pick(request) : PickSurface(client, request));
        return Answer{word, MessageToJson(response)};
      });
}

absl::Status Bridge::Depth(const Message& message) {
  v1::RenderRequest request;
  RETURN_IF_ERROR(JsonToMessage(message.argument, &request));
  if (request.views_size() > kMostDepthViews || request.has_arrays() ||
      request.region().width() != 1 || request.region().height() != 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("depth is of a region of one pixel, in up to ", kMostDepthViews, " views"));
  }
  request.clear_channels();
  request.add_channels(v1::CHANNEL_DEPTH);
  return Start(CallKind::kQuery, message,
               [request](const client::Client& client) -> absl::StatusOr<Answer> {
                 Answer answer = {"depth", "{}"};
                 RETURN_IF_ERROR(client.Render(request, [&](const client::RenderedView& view) {
                   answer.image.append(reinterpret_cast<const char*>(view.depth.data()),
                                       view.depth.size() * sizeof(float));
                   return absl::OkStatus();
                 }));
                 return answer;
               });
}

absl::Status Bridge::Render(const Message& message) {
  v1::RenderRequest request;
  RETURN_IF_ERROR(JsonToMessage(message.argument, &request));
  if (request.views_size() != 1 || request.has_arrays() || !request.channels().empty() ||
      uint64_t{request.views(0).camera().width()} * request.views(0).camera().height() >
          kMostScreenshotPixels) {
    return absl::InvalidArgumentError("a screenshot is one view in colour, of up to 7680x4320");
  }
  return Start(CallKind::kScreenshot, message,
               [request](const client::Client& client) -> absl::StatusOr<Answer> {
                 Answer answer = {"render"};
                 RETURN_IF_ERROR(client.Render(request, [&](const client::RenderedView& view) {
                   answer.json = MessageToJson(view.report);
                   ASSIGN_OR_RETURN(answer.image, EncodePng(view.color.span()));
                   return absl::OkStatus();
                 }));
                 return answer;
               });
}

absl::Status Bridge::Share(const Message& message) {
  v1::ShareRequest request;
  RETURN_IF_ERROR(JsonToMessage(message.argument, &request));
  return Start(CallKind::kQuery, message,
               [request](const client::Client& client) -> absl::StatusOr<Answer> {
                 ASSIGN_OR_RETURN(const v1::ShareResponse response, client.Share(request));
                 return Answer{"share", MessageToJson(response)};
               });
}

absl::Status Bridge::SetHome(const Message& message) {
  v1::SetHomeRequest request;
  RETURN_IF_ERROR(JsonToMessage(message.argument, &request));
  return Start(CallKind::kQuery, message,
               [request](const client::Client& client) -> absl::StatusOr<Answer> {
                 ASSIGN_OR_RETURN(const v1::Scene scene, client.SetHome(request));
                 return Answer{"home", MessageToJson(scene)};
               });
}

absl::Status Bridge::Start(CallKind kind, const Message& message, Call call) {
  const int index = static_cast<int>(kind);
  if (!client_) return why_no_client_;
  if ((*calls_under_way_)[index] >= kAllowances[index].under_way) {
    // Not ResourceExhausted, which means that the daemon is full.
    return absl::AbortedError("earlier calls are still under way");
  }
  ++(*calls_under_way_)[index];
  const client::Client client =
      client_->Within({stop_.get_token(), absl::Now() + kAllowances[index].time});
  spawn_(kind, [index, client, word = message.word, tag = message.tag, call = std::move(call),
                send = send_, calls = calls_under_way_] {
    const absl::StatusOr<Answer> answer = call(client);
    --(*calls)[index];
    send(answer.ok() ? absl::StrCat(answer->word, tag, " ", answer->json, "\n", answer->image)
                     : ErrorMessage(word, tag, answer.status()));
  });
  return absl::OkStatus();
}

}  // namespace splatd::viewer
