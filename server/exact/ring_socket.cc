#include "server/exact/ring_socket.h"

#include <absl/cleanup/cleanup.h>
#include <poll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <utility>
#include <vector>

namespace splatd {
namespace {

constexpr int kSocketType = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;
constexpr auto kPauseAfterFailure = std::chrono::milliseconds(50);

const sockaddr* AsAny(const sockaddr_un& address) {
  return reinterpret_cast<const sockaddr*>(&address);
}

// Whether there is a socket at `address` on which nothing listens.
bool IsAbandoned(const sockaddr_un& address) {
  struct stat file = {};
  if (lstat(address.sun_path, &file) != 0 || !S_ISSOCK(file.st_mode)) return false;
  const int probe = socket(AF_UNIX, kSocketType, 0);
  const bool refused = connect(probe, AsAny(address), sizeof address) != 0 && errno == ECONNREFUSED;
  close(probe);
  return refused;
}

bool SendDescriptor(int connection, int descriptor) {
  char byte = 0;
  iovec data = {&byte, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof descriptor)] = {};
  msghdr message = {
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  cmsghdr* const header = CMSG_FIRSTHDR(&message);
  header->cmsg_len = CMSG_LEN(sizeof descriptor);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(header), &descriptor, sizeof descriptor);
  return sendmsg(connection, &message, MSG_NOSIGNAL) == 1;
}

}  // namespace

absl::StatusOr<std::unique_ptr<RingSocket>> RingSocket::Listen(const std::string& path) {
  const auto failure = [&](const char* why) {
    return absl::UnavailableError(absl::StrCat("cannot listen on ", path, ": ", why));
  };
  sockaddr_un address = {.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) return failure("the path is too long for a socket");
  path.copy(address.sun_path, path.size());
  if (IsAbandoned(address)) unlink(path.c_str());

  const int listening = socket(AF_UNIX, kSocketType, 0);
  if (listening < 0) return failure(strerror(errno));
  absl::Cleanup close_socket = [listening] { close(listening); };
  if (bind(listening, AsAny(address), sizeof address) != 0) {
    return failure(errno == EADDRINUSE ? "a file or another daemon's socket is there"
                   : errno == ENOENT   ? "its folder does not exist"
                                       : strerror(errno));
  }
  if (listen(listening, SOMAXCONN) != 0 || chmod(path.c_str(), DEFFILEMODE) != 0) {
    return failure(strerror(errno));
  }
  std::move(close_socket).Cancel();
  return std::unique_ptr<RingSocket>(new RingSocket(path, listening));
}

RingSocket::RingSocket(std::string path, int listening)
    : path_(std::move(path)),
      listening_(listening),
      thread_([this](const std::stop_token& stop) { Serve(stop); }) {}

RingSocket::~RingSocket() {
  unlink(path_.c_str());
  thread_.request_stop();
  shutdown(listening_, SHUT_RDWR);  // Ends the thread's poll.
  thread_.join();
  close(listening_);
}

absl::StatusOr<std::string> RingSocket::Offer(int descriptor, std::function<void()> on_fetched) {
  std::string ticket(kTicketBytes, '\0');
  if (getentropy(ticket.data(), ticket.size()) != 0) {
    return absl::ErrnoToStatus(errno, "cannot make a ticket");
  }
  const std::lock_guard lock(mutex_);
  offers_.emplace(ticket, Offered{descriptor, std::move(on_fetched)});
  return ticket;
}

void RingSocket::Withdraw(const std::string& ticket) {
  const std::lock_guard lock(mutex_);
  offers_.erase(ticket);
}

void RingSocket::Serve(const std::stop_token& stop) {
  std::vector<Peer> peers;  // Oldest first.
  while (!stop.stop_requested()) {
    std::vector<pollfd> polls = {{.fd = listening_, .events = POLLIN}};
    for (const Peer& peer : peers) polls.push_back({.fd = peer.connection, .events = POLLIN});
    poll(polls.data(), polls.size(), /*timeout=*/-1);

    const int connection = accept4(listening_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (connection >= 0) {
      peers.push_back({connection});
    } else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
      // The connection is still in the backlog, so without a pause this thread would spin.
      std::this_thread::sleep_for(kPauseAfterFailure);
    }
    for (auto peer = peers.begin(); peer != peers.end();) {
      if (Attend(*peer) && peers.size() <= kMostWaitingPeers) {
        ++peer;
      } else {
        close(peer->connection);
        peer = peers.erase(peer);
      }
    }
  }
  for (const Peer& peer : peers) close(peer.connection);
}

bool RingSocket::Attend(Peer& peer) {
  char bytes[kTicketBytes];
  const ssize_t count = recv(peer.connection, bytes, kTicketBytes - peer.ticket.size(), 0);
  if (count <= 0) return count < 0 && (errno == EAGAIN || errno == EINTR);
  peer.ticket.append(bytes, count);
  if (peer.ticket.size() < kTicketBytes) return true;
  Redeem(peer);
  return false;
}

void RingSocket::Redeem(const Peer& peer) {
  std::unique_lock lock(mutex_);
  const auto offer = offers_.extract(peer.ticket);
  // Under the lock, or the descriptor could be closed meanwhile, and its number be another file's.
  if (offer.empty() || !SendDescriptor(peer.connection, offer.mapped().descriptor)) return;
  lock.unlock();
  offer.mapped().on_fetched();
}

}  // namespace splatd
