#include "client/viewer/gateway.h"

#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http.hpp>
#include <boost/beast/websocket.hpp>
#include <deque>

#include "client/viewer/bridge.h"
#include "client/viewer/origins.h"
#include "client/viewer/page_files.h"
#include "core/byte_size.h"
#include "core/cli/address.h"

namespace splatd::viewer {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
namespace websocket = beast::websocket;
using asio::ip::tcp;
using HttpRequest = http::request<http::empty_body>;

constexpr int kMostSockets = 400;  // Each page holds another to the daemon, of the usual 1024.
// Each screenshot under way takes up to 200 MiB.
constexpr int kHeartbeatThreads = 4, kQueryThreads = 8, kScreenshotThreads = 2;
constexpr size_t kMostMessageBytes = 256 * kKiB;  // The page's objects.js keeps within this.
// Only a page that acknowledges frames without reading them gets this far behind.
constexpr size_t kMostUnsentBytes = 128 * kMiB;
constexpr std::chrono::seconds kQuietTime(30);

class Visitor;

// Outlives every socket.
struct Site {
  const GatewayOptions& options;
  Owners owners = Owners::kNone;
  int sockets = 0;
  std::vector<std::weak_ptr<Visitor>> pages;  // Those that have, or had, a bridge.
  asio::io_context io{1};
  asio::thread_pool calls[kCallKinds] = {asio::thread_pool(kHeartbeatThreads),
                                         asio::thread_pool(kQueryThreads),
                                         asio::thread_pool(kScreenshotThreads)};
};

std::string SecurityPolicy(const std::vector<std::string>& embedders) {
  return absl::StrCat("default-src 'self'; frame-ancestors ",
                      embedders.empty() ? "'none'" : absl::StrJoin(embedders, " "));
}

// One browser connection, which carries either one file or a WebSocket. Its methods all run on the
// thread of Site::io, and it lives for as long as an operation on it is under way.
class Visitor : public std::enable_shared_from_this<Visitor> {
 public:
  Visitor(Site& site, tcp::socket socket) : site_(site), socket_(std::move(socket)) {
    ++site_.sockets;
  }
  ~Visitor() { --site_.sockets; }

  void Start() {
    stream().expires_after(kQuietTime);
    http::async_read(stream(), buffer_, request_, Then(&Visitor::Route));
  }

  void Close() {
    bridge_.reset();
    stream().close();
  }

 private:
  using Handler = std::function<void(beast::error_code, size_t)>;

  beast::tcp_stream& stream() { return socket_.next_layer(); }

  // Goes on with `next` if the operation succeeds.
  Handler Then(void (Visitor::*next)()) {
    return [self = shared_from_this(), next](beast::error_code error, size_t /*bytes*/) {
      ((*self).*(error ? &Visitor::Close : next))();
    };
  }

  void Route() {
    const absl::Status allowed = CheckOrigin(std::string(request_[http::field::host]),
                                             std::string(request_[http::field::origin]),
                                             site_.options.origins, site_.options.embedders);
    if (!allowed.ok()) return Reply(http::status::forbidden, std::string(allowed.message()));
    if (request_.target() == "/watch") return Upgrade();
    if (request_.method() != http::verb::get && request_.method() != http::verb::head) {
      return Reply(http::status::method_not_allowed, "Only GET and HEAD are served.");
    }
    const std::optional<PageFile> file = FindPageFile(std::string(request_.target()));
    if (!file) return Reply(http::status::not_found, "There is no such page.");
    // A page of another origin may import a module only with this.
    if (request_.count(http::field::origin) > 0) {
      response_.set(http::field::access_control_allow_origin, request_[http::field::origin]);
    }
    Reply(http::status::ok, file->content, file->content_type);
  }

  void Reply(http::status status, std::string_view body, const char* type = "text/plain") {
    response_.result(status);
    response_.keep_alive(false);
    response_.set(http::field::content_type, type);
    response_.set(http::field::cache_control, "no-cache");
    response_.set("X-Content-Type-Options", "nosniff");
    response_.set("Content-Security-Policy", SecurityPolicy(site_.options.embedders));
    response_.set(http::field::vary, "Origin");
    response_.content_length(body.size());
    if (request_.method() != http::verb::head) response_.body() = body;
    http::async_write(stream(), response_, Then(&Visitor::Close));
  }

  void Upgrade() {
    stream().expires_never();
    socket_.set_option(websocket::stream_base::timeout{
        .handshake_timeout = kQuietTime, .idle_timeout = kQuietTime, .keep_alive_pings = true});
    socket_.read_message_max(kMostMessageBytes);
    socket_.binary(true);
    socket_.auto_fragment(false);
    socket_.async_accept(
        request_, [open = Then(&Visitor::OpenBridge)](beast::error_code error) { open(error, 0); });
  }

  void OpenBridge() {
    const auto send = [&io = site_.io, weak = weak_from_this()](std::string message) {
      asio::post(io, [weak, message = std::move(message)]() mutable {
        if (const auto self = weak.lock()) self->Enqueue(std::move(message));
      });
    };
    const auto spawn = [&calls = site_.calls](CallKind kind, std::function<void()> task) {
      asio::post(calls[static_cast<int>(kind)], std::move(task));
    };
    bridge_.emplace(site_.options.daemon, site_.owners, send, spawn);
    std::erase_if(site_.pages, [](const auto& page) { return page.expired(); });
    site_.pages.push_back(weak_from_this());
    Read();
  }

  void Read() {
    buffer_.clear();
    socket_.async_read(buffer_, Then(&Visitor::OnRead));
  }

  void OnRead() {
    if (!bridge_) return;
    bridge_->Receive(beast::buffers_to_string(buffer_.data()));
    Read();
  }

  void Enqueue(std::string message) {
    if (!bridge_ || unsent_bytes_ > kMostUnsentBytes) return Close();
    unsent_bytes_ += message.size();
    unsent_.push_back(std::move(message));
    if (unsent_.size() == 1) Write();
  }

  void Write() { socket_.async_write(asio::buffer(unsent_.front()), Then(&Visitor::OnWritten)); }

  void OnWritten() {
    unsent_bytes_ -= unsent_.front().size();
    unsent_.pop_front();
    if (!unsent_.empty()) Write();
  }

  Site& site_;
  websocket::stream<beast::tcp_stream, /*deflateSupported=*/false> socket_;
  beast::flat_buffer buffer_;
  HttpRequest request_;
  http::response<http::string_body> response_;
  std::deque<std::string> unsent_;  // The first is being written.
  size_t unsent_bytes_ = 0;
  std::optional<Bridge> bridge_;
};

void AcceptVisitors(Site& site, tcp::acceptor& acceptor) {
  acceptor.async_accept([&](beast::error_code error, tcp::socket socket) {
    if (!error) error = socket.set_option(tcp::no_delay(true), error);
    if (!error && site.sockets < kMostSockets) {
      std::make_shared<Visitor>(site, std::move(socket))->Start();
    }
    AcceptVisitors(site, acceptor);
  });
}

absl::StatusOr<tcp::endpoint> ResolveListen(asio::io_context& io, const std::string& text) {
  ASSIGN_OR_RETURN(const Address address, ParseAddress(text));
  const std::string host(absl::StripSuffix(absl::StripPrefix(address.host, "["), "]"));
  return tcp::resolver(io).resolve(host, absl::StrCat(address.port)).begin()->endpoint();
}

// A gateway must not open to others a daemon that trusts this machine, or lend them its own rights.
absl::Status CheckDaemonAsksForTokens(const client::ClientOptions& daemon) {
  ASSIGN_OR_RETURN(const client::Client client, client::Client::Create(daemon));
  absl::Status status = client.ListScenes().status();
  if (absl::IsUnauthenticated(status)) return absl::OkStatus();
  if (!status.ok()) return status;
  return absl::FailedPreconditionError(
      "other machines could see the scenes without a token; give the daemon tokens and the viewer "
      "none, or pass --allow-unauthenticated");
}

std::string PageUrl(const tcp::endpoint& endpoint) {
  const asio::ip::address address = endpoint.address();
  const std::string host = address.is_unspecified() ? "localhost"
                           : address.is_v6()        ? "[" + address.to_string() + "]"
                                                    : address.to_string();
  return absl::StrCat("http://", host, ":", endpoint.port(), "/");
}

}  // namespace

absl::Status RunGateway(const GatewayOptions& options,
                        const std::function<void(const std::string& url)>& on_listening) try {
  RETURN_IF_ERROR(client::Client::Create(options.daemon).status());
  Site site = {options};
  ASSIGN_OR_RETURN(const tcp::endpoint endpoint, ResolveListen(site.io, options.listen));
  const bool shared =
      !endpoint.address().is_loopback() || !options.origins.empty() || !options.embedders.empty();
  if (!shared) {
    site.owners = Owners::kEveryPage;
  } else if (!options.allow_unauthenticated) {
    RETURN_IF_ERROR(CheckDaemonAsksForTokens(options.daemon));
    site.owners = Owners::kPagesWithTokens;
  }

  tcp::acceptor acceptor(site.io, endpoint);
  asio::signal_set signals(site.io, SIGINT, SIGTERM);
  signals.async_wait([&site](beast::error_code /*error*/, int /*signal*/) { site.io.stop(); });
  AcceptVisitors(site, acceptor);
  on_listening(PageUrl(acceptor.local_endpoint()));
  site.io.run();
  // Cancels their calls, or the threads of those would be waited for.
  for (const std::weak_ptr<Visitor>& page : site.pages) {
    if (const auto visitor = page.lock()) visitor->Close();
  }
  return absl::OkStatus();
} catch (const boost::system::system_error& error) {
  return absl::UnavailableError(
      absl::StrCat("cannot listen on ", options.listen, ": ", error.code().message()));
}

}  // namespace splatd::viewer
