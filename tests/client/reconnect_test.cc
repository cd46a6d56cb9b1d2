// The client library against a daemon that fails on cue.

#include <grpcpp/server_builder.h>

#include <atomic>
#include <future>
#include <set>

#include "client/library/backoff.h"
#include "client/library/client.h"
#include "client/library/connection.h"
#include "splatd/v1/render.grpc.pb.h"
#include "tests/support/status.h"

namespace splatd::client {
namespace {

using testing::ElementsAre;
using WatchStream = grpc::ServerReaderWriter<v1::WatchResponse, v1::WatchRequest>;
using RenderStream = grpc::ServerWriter<v1::RenderResponse>;

grpc::Status Failure(grpc::StatusCode code) { return {code, "on cue"}; }

void SendFrame(WatchStream& stream, uint64_t frame_number, uint64_t pose_number) {
  v1::WatchResponse message;
  message.set_frame_number(frame_number);
  message.set_pose_number(pose_number);
  message.set_width(1);
  message.set_height(1);
  message.mutable_report();
  stream.Write(message);
}

// A view is known by its tau, which comes back in its report.
void SendView(RenderStream& stream, const v1::View& view, const char* hash = "same") {
  v1::RenderResponse message;
  message.mutable_region()->set_width(1);
  message.mutable_region()->set_height(1);
  message.mutable_report()->mutable_settings()->set_tau(view.tau());
  message.mutable_report()->mutable_settings()->set_content_hash(hash);
  stream.Write(message);
}

class ReconnectTest : public testing::Test, public v1::RenderService::Service {
 protected:
  void SetUp() override {
    int port = 0;
    server_ = grpc::ServerBuilder()
                  .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
                  .RegisterService(this)
                  .BuildAndStart();
    options_ = {.server = absl::StrCat("127.0.0.1:", port), .retry_for = absl::Minutes(1)};
  }
  void TearDown() override { server_->Shutdown(); }

  grpc::Status Watch(grpc::ServerContext* context, WatchStream* stream) override {
    const auto scene = context->client_metadata().find("splatd-scene");
    if (scene != context->client_metadata().end()) {
      routed_scene_.assign(scene->second.begin(), scene->second.end());
    }
    return watch_(calls_++, *stream);
  }
  grpc::Status Render(grpc::ServerContext* /*context*/, const v1::RenderRequest* request,
                      RenderStream* stream) override {
    return render_(calls_++, *request, *stream);
  }

  // Asks for views of tau 0, 1 and 2.
  absl::Status RenderThree() {
    v1::RenderRequest request;
    for (int i = 0; i < 3; ++i) request.add_views()->set_tau(i);
    return RenderByTau(request);
  }
  absl::Status RenderByTau(const v1::RenderRequest& request) {
    return Client::Create(options_)->Render(request, [this](const RenderedView& view) {
      EXPECT_EQ(view.index, view.report.settings().tau());
      views_.push_back(view.index);
      return absl::OkStatus();
    });
  }

  std::function<grpc::Status(int call, WatchStream&)> watch_;
  std::function<grpc::Status(int call, const v1::RenderRequest&, RenderStream&)> render_;
  std::atomic<int> calls_ = 0;
  std::string routed_scene_;
  std::vector<int> views_;
  ClientOptions options_;
  std::unique_ptr<grpc::Server> server_;
};

TEST_F(ReconnectTest, ANewWatchCallIsToldEverythingAndCountsItsOwnFrames) {
  watch_ = [](int call, WatchStream& stream) {
    if (call == 1) return Failure(grpc::RESOURCE_EXHAUSTED);
    v1::WatchRequest request;
    EXPECT_TRUE(stream.Read(&request));
    EXPECT_EQ(request.options().scene(), "é 1");
    EXPECT_EQ(request.ack_frame_number(), 0);
    while (call == 0 && !request.has_view() && stream.Read(&request)) {
    }
    EXPECT_EQ(request.view().tau(), 3);
    SendFrame(stream, 1, request.pose_number());
    EXPECT_TRUE(stream.Read(&request));
    EXPECT_EQ(request.ack_frame_number(), 1);
    return Failure(call == 0 ? grpc::UNAVAILABLE : grpc::NOT_FOUND);
  };

  std::vector<std::string> events;
  std::promise<void> over;
  WatchCallbacks callbacks;
  callbacks.on_frame = [&](const Frame& frame) {
    events.push_back(absl::StrCat("frame ", frame.number, " of pose ", frame.pose_number));
  };
  callbacks.on_error = [&](const absl::Status& status, bool retrying) {
    events.push_back(absl::StatusCodeToString(status.code()));
    if (!retrying) over.set_value();
  };
  v1::WatchOptions options;
  options.set_scene("é 1");
  const auto session = Client::Create(options_)->Watch(options, callbacks);
  v1::View view;
  view.set_tau(3);
  session->Move(view, 7);
  over.get_future().wait();
  EXPECT_THAT(events, ElementsAre("frame 1 of pose 7", "UNAVAILABLE", "RESOURCE_EXHAUSTED",
                                  "frame 2 of pose 7", "NOT_FOUND"));
  EXPECT_EQ(routed_scene_, "%C3%A9%201");
}

TEST_F(ReconnectTest, ABatchCarriesOnFromItsFirstUnfinishedView) {
  render_ = [](int call, const v1::RenderRequest& request, RenderStream& stream) {
    EXPECT_EQ(request.views_size(), 3 - call);
    SendView(stream, request.views(0));
    return Failure(grpc::UNAVAILABLE);
  };
  EXPECT_OK(RenderThree());
  EXPECT_THAT(views_, ElementsAre(0, 1, 2));
}

TEST_F(ReconnectTest, ViewsFromArraysAreHandedOverOnceToo) {
  render_ = [](int call, const v1::RenderRequest& request, RenderStream& stream) {
    EXPECT_EQ(request.views_size(), call == 0 ? 1 : 0);
    for (const v1::View& view : request.views()) SendView(stream, view);
    v1::View view;
    for (int tau = 1; tau <= call + 1; ++tau) {
      view.set_tau(tau);
      SendView(stream, view);
    }
    return Failure(grpc::UNAVAILABLE);
  };
  v1::RenderRequest request;
  request.add_views()->set_tau(0);
  request.mutable_arrays()->set_count(3);
  EXPECT_OK(RenderByTau(request));
  EXPECT_THAT(views_, ElementsAre(0, 1, 2, 3));
}

TEST_F(ReconnectTest, ABatchNeverMixesTwoScenes) {
  render_ = [](int call, const v1::RenderRequest& request, RenderStream& stream) {
    SendView(stream, request.views(0), call == 0 ? "old" : "new");
    return Failure(grpc::UNAVAILABLE);
  };
  EXPECT_THAT(RenderThree(), FailsWith(absl::StatusCode::kAborted, "replaced"));
  EXPECT_THAT(views_, ElementsAre(0));
}

TEST_F(ReconnectTest, OnlyPassingTroubleIsTriedAgainAndNotForEver) {
  render_ = [](int call, const v1::RenderRequest& /*request*/, RenderStream& /*stream*/) {
    if (call == 0) return grpc::Status::OK;
    return Failure(call == 1 ? grpc::INVALID_ARGUMENT : grpc::RESOURCE_EXHAUSTED);
  };
  EXPECT_THAT(RenderThree(), FailsWith(absl::StatusCode::kDataLoss, "too few"));
  EXPECT_THAT(RenderThree(), FailsWith(absl::StatusCode::kInvalidArgument, "on cue"));
  EXPECT_EQ(calls_, 2);
  options_.retry_for = absl::Milliseconds(200);
  EXPECT_THAT(RenderThree(), FailsWith(absl::StatusCode::kResourceExhausted, "on cue"));
  EXPECT_GT(calls_, 3);
}

TEST(TargetTest, KnowsThisMachineInEachOfItsSpellings) {
  for (const char* target :
       {"localhost", "LocalHost.:1", "a.localhost:1", "127.0.0.1:1", "127.8.9.1", "0.0.0.0:1",
        "[::1]:1", "[::]:1", "[::ffff:127.0.0.1]:1", "dns:///localhost:1", "dns:localhost:1",
        "ipv4:127.0.0.1:1", "ipv6:[::1]:1", "unix:/run/splatd", "unix-abstract:splatd"}) {
    EXPECT_TRUE(IsLocalTarget(target)) << target;
  }
  for (const char* target : {"", "example.com:1", "notlocalhost:1", "127.0.0.1.example.com:1",
                             "192.0.2.1:1", "[2001:db8::1]:1", "dns://127.0.0.1/example.com:1"}) {
    EXPECT_FALSE(IsLocalTarget(target)) << target;
  }
}

TEST(BackoffTest, GrowsToASecondWithJitter) {
  Backoff backoff;
  EXPECT_LE(backoff.Next(), absl::Milliseconds(100));
  for (int i = 0; i < 3; ++i) backoff.Next();
  std::set<absl::Duration> pauses;
  for (int i = 0; i < 20; ++i) pauses.insert(backoff.Next());
  EXPECT_GT(pauses.size(), 10);
  EXPECT_GE(*pauses.begin(), absl::Milliseconds(250));
  EXPECT_LE(*pauses.rbegin(), absl::Seconds(1));
  backoff.Reset();
  EXPECT_LE(backoff.Next(), absl::Milliseconds(100));
}

}  // namespace
}  // namespace splatd::client
