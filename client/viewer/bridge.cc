#include "client/viewer/bridge.h"

#include <absl/strings/str_format.h>
#include <absl/strings/str_split.h>
#include <absl/time/clock.h>

#include <utility>

#include "client/json/message_json.h"
#include "core/image/png.h"

namespace splatd::viewer {
namespace {

constexpr int kMostCallsUnderWay = 3;
constexpr uint64_t kMostScreenshotPixels = 7680 * 4320;
constexpr absl::Duration kScreenshotTime = absl::Minutes(5);

std::string PageMessage(const char* word, const google::protobuf::Message& message,
                        const std::string& image = "") {
  return absl::StrCat(word, " ", MessageToJson(message), "\n", image);
}

std::string ErrorMessage(const std::string& call, const absl::Status& status,
                         bool retrying = false) {
  return absl::StrFormat("error {\"call\":%s,\"code\":\"%s\",\"message\":%s,\"retrying\":%s}\n",
                         JsonString(call), absl::StatusCodeToString(status.code()),
                         JsonString(std::string(status.message())), retrying ? "true" : "false");
}

std::string FrameMessage(v1::WatchResponse frame) {
  std::string image;
  if (frame.has_image()) frame.mutable_image()->mutable_data()->swap(image);
  return PageMessage("frame", frame, image);
}

}  // namespace

Bridge::Bridge(client::ClientOptions daemon, Send send, Spawn spawn)
    : daemon_(std::move(daemon)), send_(std::move(send)), spawn_(std::move(spawn)) {}

void Bridge::Receive(const std::string& message) {
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(message, absl::MaxSplits(' ', 1));
  const absl::Status status = Dispatch(parts.first, parts.second);
  if (!status.ok()) send_(ErrorMessage(parts.first, status));
}

absl::Status Bridge::Dispatch(const std::string& word, const std::string& argument) {
  if (word == "hello") return Hello(argument);
  if (!client_) return absl::FailedPreconditionError("say hello first");
  if (word == "watch") return Watch(argument);
  if (word == "pick") return Pick(argument);
  if (word == "render") return Render(argument);
  return absl::UnimplementedError("the calls are hello, watch, pick and render");
}

absl::Status Bridge::Hello(const std::string& token) {
  if (!client_ || token != token_) {
    client::ClientOptions options = daemon_;
    if (!token.empty()) options.token = token;
    options.retry_for = absl::ZeroDuration();  // The page says what is wrong, and asks again.
    absl::StatusOr<client::Client> client = client::Client::Create(std::move(options));
    if (!client.ok()) return absl::UnauthenticatedError(client.status().message());
    session_.reset();
    client_ = *std::move(client);
    token_ = token;
  }
  return Start("hello", [](const client::Client& client) -> absl::StatusOr<std::string> {
    ASSIGN_OR_RETURN(const v1::ListScenesResponse list, client.ListScenes());
    return PageMessage("scenes", list);
  });
}

absl::Status Bridge::Watch(const std::string& json) {
  v1::WatchRequest request;
  RETURN_IF_ERROR(JsonToMessage(json, &request));
  if (request.has_options()) {
    client::WatchCallbacks callbacks = {.manual_acknowledge = true};
    callbacks.on_message = [send = send_](v1::WatchResponse frame) {
      send(FrameMessage(std::move(frame)));
    };
    callbacks.on_error = [send = send_](const absl::Status& status, bool retrying) {
      send(ErrorMessage("watch", status, retrying));
    };
    session_.reset();  // First, so that a page never holds two of the daemon's sessions.
    session_ = client_->Watch(request.options(), std::move(callbacks));
  }
  if (session_ == nullptr) return absl::FailedPreconditionError("send options first");
  if (request.has_view()) session_->Move(request.view(), request.pose_number());
  session_->Acknowledge(request.ack_frame_number());
  return absl::OkStatus();
}

absl::Status Bridge::Pick(const std::string& json) {
  v1::PickRequest request;
  RETURN_IF_ERROR(JsonToMessage(json, &request));
  return Start("pick", [request](const client::Client& client) -> absl::StatusOr<std::string> {
    ASSIGN_OR_RETURN(const v1::PickResponse response, client.Pick(request));
    return PageMessage("pick", response);
  });
}

absl::Status Bridge::Render(const std::string& json) {
  v1::RenderRequest request;
  RETURN_IF_ERROR(JsonToMessage(json, &request));
  if (request.views_size() != 1 || !request.channels().empty() ||
      uint64_t{request.views(0).camera().width()} * request.views(0).camera().height() >
          kMostScreenshotPixels) {
    return absl::InvalidArgumentError("a screenshot is one view in colour, of up to 7680x4320");
  }
  return Start("render", [request](const client::Client& client) -> absl::StatusOr<std::string> {
    std::string message;
    const auto encode = [&message](const client::RenderedView& view) {
      ASSIGN_OR_RETURN(const std::string png, EncodePng(view.color.span()));
      message = PageMessage("render", view.report, png);
      return absl::OkStatus();
    };
    RETURN_IF_ERROR(client.Render(request, encode, absl::Now() + kScreenshotTime));
    return message;
  });
}

absl::Status Bridge::Start(const std::string& word, Call call) {
  if (*calls_under_way_ >= kMostCallsUnderWay) {
    return absl::ResourceExhaustedError("earlier calls are still under way");
  }
  ++*calls_under_way_;
  spawn_([word, call = std::move(call), client = *client_, send = send_, calls = calls_under_way_] {
    absl::StatusOr<std::string> reply = call(client);
    --*calls;
    send(reply.ok() ? *std::move(reply) : ErrorMessage(word, reply.status()));
  });
  return absl::OkStatus();
}

}  // namespace splatd::viewer
