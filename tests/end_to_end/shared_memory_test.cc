// RenderShared.

#include <sys/mman.h>

#include <csignal>

#include "core/byte_size.h"
#include "tests/end_to_end/cards.h"
#include "tests/end_to_end/raw_call.h"
#include "tests/server/ring_peer.h"
#include "tests/support/gpu.h"

namespace splatd {
namespace {

v1::SharedRequest Opening(uint32_t slots, uint64_t slot_bytes,
                          v1::MemoryPlace place = v1::MEMORY_PLACE_HOST) {
  v1::SharedRequest request;
  request.mutable_open()->set_place(place);
  request.mutable_open()->set_slots(slots);
  request.mutable_open()->set_slot_bytes(slot_bytes);
  return request;
}

v1::SharedRequest Step(const v1::RenderRequest& render, const std::vector<uint32_t>& release = {}) {
  v1::SharedRequest request;
  *request.mutable_render() = render;
  request.mutable_release()->Add(release.begin(), release.end());
  return request;
}

// A RenderShared call, made as render.proto says.
class RingCall : public RawCall {
 public:
  explicit RingCall(const client::ClientOptions& options) : RawCall(options, kSharedMethod) {}
  ~RingCall() { close(descriptor_); }

  absl::StatusOr<v1::SharedResponse> Reply() {
    const std::optional<std::string> bytes = Read();
    if (!bytes) RETURN_IF_ERROR(Finish());
    v1::SharedResponse reply;
    if (!bytes || !reply.ParseFromString(*bytes)) return absl::UnknownError("no reply");
    return reply;
  }
  absl::StatusOr<v1::SharedResponse> Ask(const v1::SharedRequest& request) {
    Write(request);
    return Reply();
  }

  // Asks for a ring, and fetches it.
  absl::Status Open(const v1::SharedRequest& request) {
    ASSIGN_OR_RETURN(const v1::SharedResponse reply, Ask(request));
    ring_ = reply.ring();
    descriptor_ = RingPeer(ring_.socket()).Send(ring_.ticket()).Receive();
    return descriptor_ >= 0 ? absl::OkStatus() : absl::UnknownError("no descriptor");
  }
  const v1::Ring& ring() const { return ring_; }

  // All of a ring in host memory, as it is now.
  std::string Bytes() const {
    void* const memory = mmap(nullptr, ring_.bytes(), PROT_READ, MAP_SHARED, descriptor_, 0);
    if (memory == MAP_FAILED) return "it cannot be mapped";
    std::string bytes(static_cast<const char*>(memory), ring_.bytes());
    munmap(memory, ring_.bytes());
    return bytes;
  }

  Tensors TensorsOf(const v1::SharedBatch& batch) const {
    const std::string bytes = Bytes();
    Tensors tensors;
    for (const v1::Tensor& tensor : batch.tensors()) {
      const size_t each = tensor.format() == v1::PIXEL_FORMAT_RGB8    ? 3
                          : tensor.format() == v1::PIXEL_FORMAT_GRAY8 ? 1
                                                                      : 4;
      EXPECT_EQ(tensor.offset() % 256, 0);
      tensors[tensor.channel()] =
          bytes.substr(tensor.offset(), each * batch.views() * batch.height() * batch.width());
    }
    return tensors;
  }

 private:
  v1::Ring ring_;
  int descriptor_ = -1;
};

class SharedRings : public DaemonTest {
 protected:
  // An eighth of the host budget, 16 MiB, is for rings.
  static std::string Config(const std::string& more = "") {
    return CardConfig() + "budgets { host_memory: '128MiB' device_memory: '64MiB' } " + more;
  }
  void StartSharing(const std::string& more = "") {
    Start({"wall"}, Config(more), {"--shared-memory", folder_ / "rings"});
  }
  client::ClientOptions Anyone() const { return {daemon_->address()}; }

  static v1::RenderRequest Cards(double x) {
    return CardRequest({CardView({Card(1, x)}), CardView(), CardView({Card(2, -x)})});
  }
};

TEST_F(SharedRings, SlotsHoldWhatRenderGivesAndAreAnsweredInOrder) {
  StartSharing();
  std::vector<v1::RenderRequest> requests = {Cards(0.75), Cards(0.5), Cards(0.25), Cards(0)};
  *requests[1].mutable_region() = ToProto(Rect{61, 43, 33, 7});
  requests[1].mutable_views(1)->mutable_camera()->set_width(120);
  requests[2].mutable_channels()->Truncate(1);
  *requests[3].mutable_arrays()->mutable_view() = ToProto(CardView({Card(3, 0.5)}));
  requests[3].mutable_arrays()->set_count(2);

  RingCall call(Anyone());
  ASSERT_OK(call.Open(Opening(4, kMiB + 1)));
  for (const v1::RenderRequest& request : requests) call.Write(Step(request));
  std::vector<v1::SharedBatch> batches(requests.size());
  for (v1::SharedBatch& batch : batches) batch = call.Reply().value().batch();
  EXPECT_EQ(Stats().exact_views(), 14);

  // One slot is used again, and the client's others stay as they are.
  requests[2] = Cards(0.6);
  batches[2] = call.Ask(Step(requests[2], {batches[2].slot()})).value().batch();
  for (size_t i = 0; i < requests.size(); ++i) {
    EXPECT_TRUE(call.TensorsOf(batches[i]) == RenderTensors(Connect(), requests[i]).value()) << i;
  }

  const v1::ViewReport last = RenderOne(RequestFor({requests[0].views(2)}, "wall")).value().report;
  EXPECT_EQ(batches[0].splats_in_view(2), last.splats_in_view());
  EXPECT_EQ(batches[0].settings().DebugString(), last.settings().DebugString());
  EXPECT_GT(batches[0].timing().draw_ms(), 0);
}

TEST_F(SharedRings, NoClientSeesAnothersPictures) {
  StartSharing();
  const auto is_blank = [](const RingCall& call) {
    return call.Bytes() == std::string(call.ring().bytes(), '\0');
  };
  RingCall first(Anyone()), beside(Anyone()), after(Anyone());
  ASSERT_OK(first.Open(Opening(1, kMiB)));
  ASSERT_OK(beside.Open(Opening(1, kMiB)));
  ASSERT_OK(first.Ask(Step(Cards(0))));
  EXPECT_FALSE(is_blank(first));
  EXPECT_TRUE(is_blank(beside));
  EXPECT_EQ(RingPeer(first.ring().socket()).Send(first.ring().ticket()).Receive(), -1);

  first.CloseWrites();
  ASSERT_OK(first.Finish());
  ASSERT_OK(after.Open(Opening(1, kMiB)));
  EXPECT_TRUE(is_blank(after));
}

TEST_F(SharedRings, ACallThatEndsInAnyWayGivesItsRingBack) {
  StartSharing();
  const v1::SharedRequest all = Opening(2, 8 * kMiB);
  RingCall polite(Anyone());
  ASSERT_OK(polite.Open(all));
  EXPECT_EQ(Stats().shared().host().budget_bytes(), 16 * kMiB);
  EXPECT_TRUE(Eventually([&] { return Stats().shared().host().used_bytes() == 16 * kMiB; }));
  EXPECT_THAT(RingCall(Anyone()).Ask(Opening(1, 1)),
              FailsWith(Code::kResourceExhausted, "shared_memory.host_memory"));

  // What it asked for before it closed its side is still answered.
  for (int i = 0; i < 2; ++i) polite.Write(Step(Cards(0)));
  polite.CloseWrites();
  for (int i = 0; i < 2; ++i) EXPECT_EQ(polite.Reply().value().batch().views(), 3);
  ASSERT_OK(polite.Finish());

  RingCall mistaken(Anyone());
  ASSERT_OK_AND_ASSIGN(const v1::SharedResponse unfetched, mistaken.Ask(all));
  ASSERT_FALSE(mistaken.Ask(all).ok());
  {
    RingCall vanishing(Anyone());
    ASSERT_OK(vanishing.Open(all));
    EXPECT_EQ(RingPeer(unfetched.ring().socket()).Send(unfetched.ring().ticket()).Receive(), -1);
    vanishing.Write(Step(CardRequest({50, CardView({Card(1, 0)})})));
  }
  EXPECT_TRUE(Eventually([&] {
    const v1::GetStatsResponse stats = Stats();
    return stats.shared().rings() + stats.shared().host().used_bytes() + stats.pages().pinned() ==
           0;
  }));
}

TEST_F(SharedRings, AMistakeEndsTheCallWithItsCause) {
  StartSharing("limits { batch_views: 8 }");
  const auto invalid = [](const char* text) { return FailsWith(Code::kInvalidArgument, text); };
  const auto first = [&](const v1::SharedRequest& request) {
    return RingCall(Anyone()).Ask(request);
  };
  EXPECT_THAT(first(Step(Cards(0))), invalid("`open` must be in the first message"));
  EXPECT_THAT(first(Opening(0, 1)), invalid("open.slots is 0"));
  EXPECT_THAT(first(Opening(65, 1)), invalid("open.slots is 65"));
  EXPECT_THAT(first(Opening(1, 0)), invalid("open.slot_bytes is 0"));
  EXPECT_THAT(first(Opening(2, uint64_t{1} << 63)), invalid("open.slot_bytes"));
  EXPECT_THAT(first(Opening(1, 1, static_cast<v1::MemoryPlace>(2))), invalid("open.place"));

  // The ring has one slot, which the client holds and releases.
  const auto later = [&](const std::function<void(v1::SharedRequest&, v1::RenderRequest&)>& spoil) {
    RingCall call(Anyone());
    v1::SharedRequest request = Opening(1, 512 * kKiB);
    *request.mutable_render() = Cards(0);
    EXPECT_OK(call.Open(request));
    request = Step(Cards(0), {call.Reply().value().batch().slot()});
    spoil(request, *request.mutable_render());
    return call.Ask(request).status();
  };
  EXPECT_OK(later([](auto&, auto& r) { r.clear_encoding(); }));
  EXPECT_THAT(later([](auto& s, auto&) { s.mutable_open(); }), invalid("only there"));
  EXPECT_THAT(later([](auto& s, auto&) { s.clear_release(); }), invalid("slots is free"));
  EXPECT_THAT(later([](auto& s, auto&) { s.add_release(0); }), invalid("release names slot 0"));
  EXPECT_THAT(later([](auto& s, auto&) { s.add_release(1); }), invalid("release names slot 1"));
  EXPECT_THAT(later([](auto&, auto& r) { r.set_encoding(v1::ENCODING_PNG); }), invalid("encoding"));
  EXPECT_THAT(later([](auto&, auto& r) { r.add_channels(v1::CHANNEL_NORMALS); }),
              invalid("normals"));
  EXPECT_THAT(later([](auto&, auto& r) { r.mutable_views(2)->mutable_camera()->set_height(99); }),
              invalid("view 2 is 100x99"));
  EXPECT_THAT(later([](auto&, auto& r) { r = CardRequest({4, CardView()}); }),
              invalid("slot_bytes is 524288"));
  EXPECT_THAT(later([](auto&, auto& r) { r = CardRequest({9, CardView()}); }),
              invalid("limits.batch_views"));
  EXPECT_THAT(later([&](auto&, auto&) { EXPECT_OK(Connect().UnloadScene("card")); }),
              FailsWith(Code::kNotFound, "no scene named 'card'"));
}

TEST_F(SharedRings, NothingIsSharedWithoutASocketAndNoDeviceMemoryWithoutAGpu) {
  Start({"wall"});
  EXPECT_THAT(RingCall(Anyone()).Ask(Opening(1, 1)),
              FailsWith(Code::kFailedPrecondition, "--shared-memory"));
  EXPECT_EQ(Connect().GetBudgets().value().plan().shared_host_bytes(), 0);
  EXPECT_THAT(TestDaemon::Start({"--shared-memory", folder_ / "nowhere/rings"}).status(),
              FailsWith(Code::kFailedPrecondition, "its folder does not exist"));

  StartSharing();
  EXPECT_EQ(Stats().shared().device().budget_bytes(), GpuRequired() ? 8 * kMiB : 0);
  RingCall call(Anyone());
  const absl::Status opened = call.Open(Opening(2, kMiB, v1::MEMORY_PLACE_DEVICE));
  if (!GpuRequired()) {
    EXPECT_THAT(opened, FailsWith(Code::kFailedPrecondition, "shared_memory.device_memory"));
    return;
  }
  ASSERT_OK(opened);
  EXPECT_EQ(call.ring().gpu_uuid().size(), 16);
  EXPECT_GT(call.Ask(Step(Cards(0))).value().batch().splats_in_view(2), 1000);
  EXPECT_EQ(Stats().shared().device().used_bytes(), call.ring().bytes());
}

TEST_F(SharedRings, ARingOutlastsTheIdleTimeoutUnlessItWasNeverFetched) {
  StartSharing("timeouts { idle_seconds: 0 }");
  RingCall paused(Anyone());
  ASSERT_OK(paused.Open(Opening(2, kMiB)));
  ASSERT_OK(paused.Ask(Step(Cards(0))));
  RingCall unfetched(Anyone()), silent(Anyone());  // Their waits are the shorter.
  ASSERT_OK(unfetched.Ask(Opening(1, kMiB)));

  WriteConfig(Config("timeouts { idle_seconds: 0.5 }"));
  ASSERT_OK(Connect().Reload());
  for (RingCall* call : {&unfetched, &silent}) {
    EXPECT_THAT(call->Finish(), FailsWith(Code::kDeadlineExceeded, "fetched its ring"));
  }
  WriteConfig(Config("timeouts { idle_seconds: 0 }"));
  ASSERT_OK(Connect().Reload());
  EXPECT_OK(paused.Ask(Step(Cards(0))));
}

TEST_F(SharedRings, TheShareFollowsTheBudgetButNotBelowWhatRingsHold) {
  StartSharing();
  RingCall call(Anyone());
  ASSERT_OK(call.Open(Opening(2, 4 * kMiB)));
  const auto set_host_memory = [&](const char* size) {
    v1::Budgets budgets;
    budgets.set_host_memory(size);
    return Connect().SetBudgets(budgets);
  };
  EXPECT_EQ(set_host_memory("64MiB").value().plan().shared_host_bytes(), 8 * kMiB);
  EXPECT_THAT(set_host_memory("56MiB"), FailsWith(Code::kFailedPrecondition, "shared"));
  WriteConfig(Config("shared_memory { host_memory: '7MiB' }"));
  EXPECT_THAT(Connect().Reload(), FailsWith(Code::kFailedPrecondition, "shared"));

  WriteConfig(Config("shared_memory { host_memory: '9MiB' }"));
  ASSERT_OK(Connect().Reload());
  EXPECT_EQ(set_host_memory("256MiB").value().plan().shared_host_bytes(), 9 * kMiB);
  const v1::SharedBatch batch = call.Ask(Step(Cards(0.5))).value().batch();
  EXPECT_TRUE(call.TensorsOf(batch) == RenderTensors(Connect(), Cards(0.5)).value());
}

TEST_F(SharedRings, ARingCountsAsABatchAndDoesNotHoldUpAStop) {
  StartSharing("limits { batches: 1 } timeouts { drain_seconds: 1000 }");
  RingCall call(Anyone());
  ASSERT_OK(call.Open(Opening(1, kMiB)));
  EXPECT_EQ(Stats().batches(), 1);
  const auto full = FailsWith(Code::kResourceExhausted, "limits.batches");
  EXPECT_THAT(RingCall(Anyone()).Ask(Opening(1, 1)), full);
  EXPECT_THAT(RenderTensors(Connect(), Cards(0)), full);

  daemon_->Signal(SIGTERM);
  EXPECT_EQ(call.Finish().code(), Code::kUnavailable);
  EXPECT_EQ(daemon_->Wait(), 0);
  EXPECT_FALSE(std::filesystem::exists(folder_ / "rings"));
  daemon_.reset();
}

TEST_F(SharedRings, ARingNeedsATokenForEachSceneAndALinkGetsNone) {
  const std::string admin = "secret-of-the-admin", viewer = "secret-of-the-viewer";
  WriteTestFile(folder_ / "admin", admin);
  WriteTestFile(folder_ / "viewer", viewer);
  WriteTestFile(folder_ / "key", "key-that-signs-links");
  StartSharing(
      "auth { tokens { file: 'admin' admin: true } tokens { file: 'viewer' scenes: 'wall' } "
      "link_key_file: 'key' }");
  RingCall placer({daemon_->address(), viewer}), idler({daemon_->address(), viewer});
  ASSERT_OK(placer.Open(Opening(2, kMiB)));
  ASSERT_OK(idler.Open(Opening(1, kMiB)));
  EXPECT_OK(placer.Ask(Step(CardRequest({CardView()}))));
  EXPECT_THAT(placer.Ask(Step(Cards(0))), FailsWith(Code::kNotFound, "no scene named 'card'"));

  WriteTestFile(folder_ / "viewer", "a-new-secret-of-the-viewer");
  ASSERT_OK(Connect({.token = admin}).Reload());
  EXPECT_THAT(idler.Finish(), FailsWith(Code::kUnauthenticated, "token"));

  v1::ShareRequest share;
  share.set_scene("wall");
  share.set_seconds(1000);
  const std::string link = Connect({.token = admin}).Share(share).value().token();
  EXPECT_THAT(RingCall({daemon_->address(), link}).Ask(Opening(1, 1)),
              FailsWith(Code::kPermissionDenied, "a link"));
}

}  // namespace
}  // namespace splatd
