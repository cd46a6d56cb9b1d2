// A TCP relay on loopback that makes a link far and slow.

#include <utility>  // Before Asio, which needs it and does not say so.

#include <algorithm>
#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <cstdio>
#include <deque>
#include <memory>
#include <string>

#include "core/cli/flags.h"
#include "server/scheduler/clock.h"

namespace splatd {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using Error = boost::system::error_code;

struct Link {
  double round_trip_ms = 100;
  double megabits_per_second = 15;
};

// One direction of a connection. Its queue is a router's that is far too deep: it takes seconds of
// data without a sign, so a sender that does not pace itself sees its latency grow.
class Pipe : public std::enable_shared_from_this<Pipe> {
 public:
  Pipe(std::shared_ptr<tcp::socket> from, std::shared_ptr<tcp::socket> to, const Link& link)
      : from_(std::move(from)), to_(std::move(to)), link_(link), timer_(to_->get_executor()) {}

  void Read() {
    reading_ = queue_.size() < kMaxPackets;
    if (!reading_) return;
    from_->async_read_some(asio::buffer(buffer_),
                           [self = shared_from_this()](Error error, size_t size) {
                             self->Enqueue(error ? 0 : size);
                             if (!error) self->Read();
                           });
  }

 private:
  static constexpr size_t kMaxPackets = 4096;

  struct Packet {
    Clock::time_point due;
    std::string bytes;  // Empty for the end of the stream.
  };

  void Enqueue(size_t size) {
    busy_until_ =
        std::max(busy_until_, Clock::now()) + FromSeconds(8e-6 * size / link_.megabits_per_second);
    queue_.push_back(
        {busy_until_ + FromSeconds(link_.round_trip_ms / 2e3), {buffer_.data(), size}});
    if (queue_.size() == 1) WaitForFront();
  }

  void WaitForFront() {
    timer_.expires_at(queue_.front().due);
    timer_.async_wait([self = shared_from_this()](Error) { self->WriteFront(); });
  }

  void WriteFront() {
    Error ignored;
    if (queue_.front().bytes.empty()) {
      ignored = to_->shutdown(tcp::socket::shutdown_send, ignored);
      return;
    }
    asio::async_write(*to_, asio::buffer(queue_.front().bytes),
                      [self = shared_from_this()](Error error, size_t) {
                        if (error) return self->from_->close();
                        self->queue_.pop_front();
                        if (!self->queue_.empty()) self->WaitForFront();
                        if (!self->reading_) self->Read();
                      });
  }

  const std::shared_ptr<tcp::socket> from_, to_;
  const Link link_;
  asio::steady_timer timer_;
  std::array<char, 4096> buffer_;
  std::deque<Packet> queue_;
  Clock::time_point busy_until_;
  bool reading_ = false;
};

void Accept(tcp::acceptor& acceptor, const tcp::endpoint& target, const Link& link) {
  acceptor.async_accept([&](Error error, tcp::socket accepted) {
    const auto client = std::make_shared<tcp::socket>(std::move(accepted));
    const auto server = std::make_shared<tcp::socket>(acceptor.get_executor());
    if (!error) error = server->connect(target, error);
    if (!error) {
      for (const auto& [from, to] : {std::pair(client, server), std::pair(server, client)}) {
        to->set_option(tcp::no_delay(true));
        std::make_shared<Pipe>(from, to, link)->Read();
      }
    }
    Accept(acceptor, target, link);
  });
}

int Main(int argc, char** argv) {
  Link link;
  uint32_t port = 0;
  double seconds = 60;
  CommandLine line("slow_link", "Relays a free loopback port, which it prints, to another");
  Flags flags = line.flags();
  flags.Number("PORT", &port, "The loopback port to relay to", 1, 65535).Required();
  flags.Number("--round-trip-ms", &link.round_trip_ms, "Delay, both ways together", 0, 1e5);
  flags.Number("--mbps", &link.megabits_per_second, "Rate, each way", 0.01, 1e6);
  flags.Number("--seconds", &seconds, "When to exit", 0, 1e6);
  if (const std::optional<int> exit = line.Parse(argc, argv)) return *exit;

  asio::io_context io;
  const asio::ip::address loopback = asio::ip::address_v4::loopback();
  tcp::acceptor acceptor(io, {loopback, 0});
  const tcp::endpoint target(loopback, port);
  std::printf("127.0.0.1:%d\n", acceptor.local_endpoint().port());
  std::fflush(stdout);
  Accept(acceptor, target, link);
  io.run_for(FromSeconds(seconds));
  return 0;
}

}  // namespace
}  // namespace splatd

int main(int argc, char** argv) { return splatd::Main(argc, argv); }
