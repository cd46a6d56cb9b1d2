#include "server/exact/ring_socket.h"

#include <sys/mman.h>

#include <atomic>
#include <deque>

#include "tests/server/ring_peer.h"
#include "tests/support/process.h"
#include "tests/support/status.h"

namespace splatd {
namespace {

class RingSocketTest : public testing::Test {
 protected:
  ~RingSocketTest() override {
    socket_.reset();
    for (const int file : files_) close(file);
  }

  // Offers a file that is told from others by its size.
  std::string OfferFile(off_t size) {
    files_.push_back(memfd_create("test", MFD_CLOEXEC));
    EXPECT_EQ(ftruncate(files_.back(), size), 0);
    return socket_->Offer(files_.back(), [this] { ++fetched_; }).value();
  }

  // The size of the file that comes back, or -1.
  static off_t SizeReceived(const RingPeer& peer) {
    const int file = peer.Receive();
    if (file < 0) return -1;
    const off_t size = lseek(file, 0, SEEK_END);
    close(file);
    return size;
  }
  off_t Fetch(const std::string& ticket) const {
    return SizeReceived(RingPeer(path_).Send(ticket));
  }

  TempDir folder_;
  const std::string path_ = folder_ / "rings";
  std::vector<int> files_;
  std::atomic<int> fetched_ = 0;
  std::unique_ptr<RingSocket> socket_ = RingSocket::Listen(path_).value();
};

TEST_F(RingSocketTest, ATicketGetsItsOwnDescriptorOnce) {
  const std::string first = OfferFile(1), second = OfferFile(2), withdrawn = OfferFile(3);
  socket_->Withdraw(withdrawn);
  std::string wrong = first;
  wrong.back() ^= 1;
  EXPECT_EQ(Fetch(wrong), -1);
  EXPECT_EQ(Fetch(withdrawn), -1);
  EXPECT_EQ(Fetch(second), 2);
  EXPECT_EQ(Fetch(first), 1);
  EXPECT_EQ(Fetch(first), -1);
  EXPECT_EQ(fetched_, 2);
}

TEST_F(RingSocketTest, PeersThatSendLittleOrNothingHoldUpNobody) {
  std::deque<RingPeer> silent;
  for (size_t i = 0; i <= RingSocket::kMostWaitingPeers; ++i) silent.emplace_back(path_);
  EXPECT_EQ(silent.front().Receive(), -1);  // The oldest is dropped.

  const std::string ticket = OfferFile(1);
  RingPeer slow(path_);
  slow.Send(ticket.substr(0, 5));
  EXPECT_EQ(Fetch(OfferFile(2)), 2);
  EXPECT_EQ(SizeReceived(slow.Send(ticket.substr(5))), 1);
}

TEST_F(RingSocketTest, ItReplacesOnlyASocketThatWasAbandoned) {
  const auto taken = FailsWith(absl::StatusCode::kUnavailable, "another daemon's socket");
  EXPECT_THAT(RingSocket::Listen(path_).status(), taken);
  EXPECT_EQ(Fetch(OfferFile(1)), 1);

  WriteTestFile(folder_ / "notes", "keep me");
  EXPECT_THAT(RingSocket::Listen(folder_ / "notes").status(), taken);
  EXPECT_EQ(ReadTestFile(folder_ / "notes"), "keep me");

  // A second name for the socket outlasts it, as the only name does when a daemon is killed.
  std::filesystem::create_hard_link(path_, folder_ / "left");
  socket_.reset();
  EXPECT_FALSE(std::filesystem::exists(path_));
  EXPECT_OK(RingSocket::Listen(folder_ / "left"));
}

}  // namespace
}  // namespace splatd
