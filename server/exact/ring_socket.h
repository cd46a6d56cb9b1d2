// The Unix socket over which clients fetch the descriptors of their rings.

#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "core/status.h"

namespace splatd {

// A peer connects and sends a ticket. If that is on offer, one byte goes back with its descriptor.
// Either way the connection is then closed. Nothing else is ever read from a peer, and descriptors
// that it sends are never received. Thread-safe.
class RingSocket {
 public:
  static constexpr size_t kTicketBytes = 32;
  // Past this many peers that have yet to send a whole ticket, the oldest is dropped.
  static constexpr size_t kMostWaitingPeers = 64;

  // It takes the place of a socket that a dead daemon has left at `path`, but of nothing else.
  // Anyone who can reach `path` may connect, since only a ticket gets anything.
  static absl::StatusOr<std::unique_ptr<RingSocket>> Listen(const std::string& path);
  // Removes the socket.
  ~RingSocket();

  const std::string& path() const { return path_; }

  // Returns a random ticket that works once. `descriptor` must stay open until Withdraw.
  // `on_fetched` is called on the socket's thread, once the descriptor has been sent.
  absl::StatusOr<std::string> Offer(int descriptor, std::function<void()> on_fetched);
  void Withdraw(const std::string& ticket);

 private:
  struct Offered {
    int descriptor;
    std::function<void()> on_fetched;
  };
  struct Peer {
    int connection;
    std::string ticket = {};  // What has come of it so far.
  };

  RingSocket(std::string path, int listening);

  void Serve(const std::stop_token& stop);
  // Reads what the peer has sent, without waiting. Returns whether more is to come.
  bool Attend(Peer& peer);
  void Redeem(const Peer& peer);

  const std::string path_;
  const int listening_;
  std::mutex mutex_;
  std::map<std::string, Offered> offers_;  // By ticket.
  std::jthread thread_;
};

}  // namespace splatd
