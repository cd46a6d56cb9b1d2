// Objects, cut-outs, ids and arrays of views, in Render, Pick and Watch.

#include <cmath>

#include "tests/end_to_end/cards.h"
#include "tests/end_to_end/raw_call.h"
#include "tests/support/served_scenes.h"

namespace splatd {
namespace {

using testing::HasSubstr;

class Objects : public DaemonTest {
 protected:
  absl::StatusOr<Tensors> Draw(const v1::RenderRequest& request) const {
    return RenderTensors(Connect(), request);
  }

  // Puts another scene's file in the place of a library's or a config's.
  void Install(const std::string& scene, const std::string& name) const {
    std::filesystem::copy(SceneFilePath(scene), folder_ / "new");
    std::filesystem::rename(folder_ / "new", folder_ / name);
  }
};

template <typename T>
void AppendDoubles(const T& numbers, std::string* array) {
  array->append(reinterpret_cast<const char*>(&numbers), sizeof numbers);
}

v1::PickRequest PickInMiddleRow(const View& view, int x) {
  v1::PickRequest request;
  request.set_scene("wall");
  *request.mutable_view() = ToProto(view);
  request.set_x(x);
  request.set_y(kCardViewSide / 2);
  return request;
}

TEST_F(Objects, IdsDepthAndPickShowEachObjectWhereItWasPlaced) {
  Start({"wall"}, CardConfig());
  Object halved = Card(UINT32_MAX, 0.375);  // Half as far away too, so it looks the same.
  halved.placement.scale = 0.5;
  View view = CardView({Card(7, -0.75), halved});
  view.cut_outs = {{.position = {0, 0, kSquareZ}, .size = {4, 1, 1}}};  // The scene's own square.
  ASSERT_OK_AND_ASSIGN(Tensors got, Draw(CardRequest({view})));

  struct Expected {
    int x;
    uint32_t id;
    double depth;
  };
  for (const auto& [x, id, depth] : {Expected{20, 7, kSquareZ}, Expected{50, 0, kWallZ},
                                     Expected{80, UINT32_MAX, kSquareZ / 2}, Expected{99, 0, 0}}) {
    SCOPED_TRACE(x);
    EXPECT_EQ(MiddleRow<uint32_t>(got[v1::CHANNEL_IDS], x), id);
    EXPECT_NEAR(MiddleRow<float>(got[v1::CHANNEL_DEPTH], x), depth, 0.05);
    ASSERT_OK_AND_ASSIGN(const v1::PickResponse pick, Connect().Pick(PickInMiddleRow(view, x)));
    EXPECT_EQ(pick.id(), id);
    EXPECT_NEAR(pick.point().z(), depth, 0.05);
  }

  v1::RenderRequest ids_alone = CardRequest({view});
  ids_alone.clear_channels();
  ids_alone.add_channels(v1::CHANNEL_IDS);
  EXPECT_TRUE(Draw(ids_alone).value() == (Tensors{{v1::CHANNEL_IDS, got[v1::CHANNEL_IDS]}}));
}

TEST_F(Objects, ASharedListAndArraysEqualViewsThatAreSpelledOut) {
  Start({"wall"}, CardConfig());
  const Object shared = Card(1, -0.75);
  v1::RenderRequest request = CardRequest({CardView(), CardView({Card(2, 0.75)})});
  *request.add_objects() = ToProto(shared);
  std::vector<View> views = {CardView({shared}), CardView({shared, Card(2, 0.75)})};

  v1::ViewArrays& arrays = *request.mutable_arrays();
  *arrays.mutable_view() = ToProto(CardView({Card(3, 0), Card(4, 0)}));
  arrays.mutable_view()->mutable_camera()->clear_pinhole();
  arrays.set_count(3);
  for (int i = 0; i < 3; ++i) {
    std::vector<Object> objects = {shared, Card(3, 0.5 + 0.1 * i), Card(4, -0.3 * i)};
    for (const int j : {1, 2}) {
      Placement& placement = objects[j].placement;
      const double cosine = std::cos(0.3 * i + j), sine = std::sin(0.3 * i + j);
      placement.rotation = {{{cosine, -sine, 0}, {sine, cosine, 0}, {0, 0, 1}}};
      placement.scale = 0.9 - 0.1 * (i + j);
      AppendDoubles(placement.position, arrays.mutable_object_positions());
      AppendDoubles(placement.rotation, arrays.mutable_object_rotations());
      AppendDoubles(placement.scale, arrays.mutable_object_scales());
    }
    Camera& camera = views.emplace_back(CardView(objects)).camera;
    camera = LookAt({0.1 * i, 0.2, 0}, {0, 0, kSquareZ}, {0, -1, 0}, camera.width, camera.height);
    camera.fy += i;
    camera.cx -= i + 1;
    AppendDoubles(camera.position, arrays.mutable_positions());
    AppendDoubles(camera.rotation, arrays.mutable_rotations());
    AppendDoubles(std::array{camera.fx, camera.fy, camera.cx, camera.cy},
                  arrays.mutable_intrinsics());
  }
  EXPECT_TRUE(Draw(request).value() == Draw(CardRequest(views)).value());

  // The numbers of one view stand for all, and an empty array leaves the pattern's.
  for (std::string* array : {arrays.mutable_rotations(), arrays.mutable_object_positions(),
                             arrays.mutable_object_rotations()}) {
    array->resize(array->size() / 3);
  }
  arrays.clear_object_scales();
  std::vector<Object> objects(views[2].objects.begin(), views[2].objects.end());
  for (Object& object : objects) object.placement.scale = 1;
  for (const int i : {2, 3, 4}) {
    views[i].camera.rotation = views[2].camera.rotation;
    views[i].objects = objects;
  }
  EXPECT_TRUE(Draw(request).value() == Draw(CardRequest(views)).value());
}

TEST_F(Objects, ABadObjectOrArrayIsRefusedByName) {
  Start({"wall"}, CardConfig() + "limits { batch_views: 100 }");
  const auto refusal = [&](const std::function<void(v1::RenderRequest&, v1::Object&)>& spoil) {
    v1::RenderRequest request = CardRequest({CardView(), CardView({Card(1, 0), Card(2, 0)})});
    *request.add_objects() = ToProto(Card(3, 0));
    *request.mutable_arrays()->mutable_view() = ToProto(CardView({Card(4, 0)}));
    request.mutable_arrays()->set_count(2);
    spoil(request, *request.mutable_views(1)->mutable_objects(1));
    return Draw(request).status();
  };
  const auto invalid = [](const char* text) { return FailsWith(Code::kInvalidArgument, text); };
  EXPECT_OK(refusal([](auto&, auto&) {}));
  EXPECT_THAT(refusal([](auto&, auto& o) { o.set_scene("crate"); }),
              FailsWith(Code::kNotFound, "no scene named 'crate'"));
  EXPECT_THAT(refusal([](auto&, auto& o) { o.clear_scene(); }),
              invalid("view 1: objects[1].scene: "));
  EXPECT_THAT(refusal([](auto&, auto& o) { o.set_scale(0); }),
              invalid("view 1: objects[1]: scale is 0"));
  EXPECT_THAT(refusal([](auto&, auto& o) { o.set_rotation(0, -1); }),
              invalid("view 1: objects[1]: rotation is mirrored"));
  EXPECT_THAT(refusal([](auto&, auto& o) { o.mutable_cut_outs(0)->add_rotation(1); }),
              invalid("view 1: objects[1]: cut_outs[0]: rotation has 10 numbers"));
  EXPECT_THAT(refusal([](auto& r, auto&) { r.mutable_objects(0)->set_scale(NAN); }),
              invalid("objects[0]: scale is nan"));

  const auto with_arrays = [&](const std::function<void(v1::ViewArrays&)>& spoil) {
    return refusal([&](auto& request, auto&) { spoil(*request.mutable_arrays()); });
  };
  for (const std::string name : {"positions", "rotations", "intrinsics", "object_positions",
                                 "object_rotations", "object_scales"}) {
    const auto too_long = [&](v1::ViewArrays& arrays) {
      v1::ViewArrays::GetReflection()->SetString(
          &arrays, v1::ViewArrays::descriptor()->FindFieldByName(name), std::string(216, '\0'));
    };
    EXPECT_THAT(with_arrays(too_long),
                FailsWith(Code::kInvalidArgument, "arrays." + name + " has 216 bytes"));
  }
  EXPECT_THAT(with_arrays([](auto& a) { a.set_count(0); }), invalid("arrays.count"));
  EXPECT_THAT(with_arrays([](auto& a) { a.set_count(99); }), invalid("limits.batch_views"));
  EXPECT_THAT(with_arrays([](auto& a) { a.set_count(UINT32_MAX); }), invalid("limits.batch_views"));
  EXPECT_THAT(
      with_arrays([](auto& a) { AppendDoubles(std::array{1.0, 0.0}, a.mutable_object_scales()); }),
      invalid("view 3: objects[0]: scale is 0"));
  EXPECT_THAT(with_arrays([](auto& a) {
                a.mutable_view()->clear_objects();
                AppendDoubles(1.0, a.mutable_object_scales());
              }),
              invalid("arrays.view has no objects"));
}

TEST_F(Objects, AListPastALimitIsRefusedByName) {
  Start({"wall"}, CardConfig());
  // Behind the camera, so that they cost little to draw.
  const Object unseen = {.scene = "card", .placement = {.position = {0, 0, -100}}};
  const auto request_with = [&](size_t shared, const std::vector<View>& views) {
    v1::RenderRequest request = CardRequest(views);
    for (size_t i = 0; i < shared; ++i) *request.add_objects() = ToProto(unseen);
    return request;
  };
  const auto invalid = [](const char* text) { return FailsWith(Code::kInvalidArgument, text); };
  EXPECT_OK(Draw(request_with(kMaxObjects, {17, CardView()})));
  EXPECT_THAT(Draw(request_with(kMaxObjects, {CardView(), CardView({unseen})})),
              invalid("view 1: the view has 4097 objects"));
  EXPECT_THAT(Draw(request_with(4000, {17, CardView({unseen})})),
              invalid("72017 objects and cut_outs in all; the most is 65536"));

  View cut = CardView();
  cut.cut_outs.assign(kMaxCutOuts, {.size = {1, 1, 1}});
  v1::RenderRequest request = CardRequest({cut});
  EXPECT_OK(Draw(request));
  *request.add_objects() = ToProto(Card(1, 0));
  EXPECT_THAT(Draw(request), invalid("257 cut_outs"));

  // Arrays count as the views that they would become.
  request = CardRequest({});
  *request.mutable_arrays()->mutable_view() = ToProto(CardView(std::vector(100, unseen)));
  request.mutable_arrays()->set_count(1000);
  request.mutable_arrays()->mutable_object_scales()->resize(sizeof(double) * 100 * 1000);
  EXPECT_THAT(Draw(request), invalid("100000 objects and cut_outs in all"));

  request = CardRequest({CardView()});
  for (int i = 0; i < 1025; ++i) request.add_objects()->set_scene(absl::StrCat(i));
  EXPECT_THAT(Draw(request), invalid("1025 different scenes"));
}

TEST_F(Objects, ARequestThatWouldSwellIsRefusedUnparsed) {
  Start({"wall"}, "", {"--shared-memory", folder_ / "rings"});
  const auto repeat = [](const std::string& bytes) {
    std::string all;
    for (int i = 0; i < 2'000'000; ++i) all += bytes;
    return all;
  };
  // Field `number`, holding these 2^21 to 2^28 bytes.
  const auto field = [](int number, const std::string& bytes) {
    std::string head = {static_cast<char>(number << 3 | 2)};
    for (int i = 0; i < 4; ++i) {
      head += static_cast<char>((bytes.size() >> 7 * i & 127) | (i < 3) << 7);
    }
    return head + bytes;
  };
  const auto refusal = [&](const char* method, const std::string& request) {
    return CallOnce({daemon_->address()}, method, request).status();
  };
  ASSERT_OK(Connect().Pick({}));
  [[maybe_unused]] const int64_t before = daemon_->resident_bytes();

  using std::string_literals::operator""s;
  for (const auto& [part, text] : {std::pair("\x4a\0"s, "2000000 objects and cut_outs in all"),
                                   std::pair("\x52\0"s, "2000000 objects and cut_outs in all"),
                                   std::pair("\x7a\0"s, "4000000 bytes of fields that a"),
                                   std::pair("\x48\0"s, "4000000 bytes of fields that a")}) {
    // Empty objects, empty cut-outs, a field that View lacks, and `objects` as numbers.
    const std::string request = field(2, repeat(part));
    for (const char* method : {kRenderMethod, kWatchMethod, kPickMethod}) {
      EXPECT_THAT(refusal(method, request), FailsWith(Code::kInvalidArgument, text)) << method;
    }
    EXPECT_THAT(refusal(kSharedMethod, field(3, request)), FailsWith(Code::kInvalidArgument, text));
  }
#ifndef __SANITIZE_ADDRESS__  // It holds on to freed memory.
  EXPECT_LT(daemon_->resident_bytes() - before, 64 << 20);
#endif
  EXPECT_THAT(refusal(kPickMethod, "\x12\x7f"), FailsWith(Code::kInvalidArgument, "not a Pick"));
  EXPECT_OK(refusal(kPickMethod, "\x7a\x03new"));  // As from a newer client.
}

TEST_F(Objects, TheReportNamesThePlacedScenesAndWhyNothingShows) {
  Install("wall", "card.gsh");
  Start({"wall"}, "scenes { path: 'card.gsh' }");
  const auto report = [&](const View& view) {
    return RenderOne(RequestFor({ToProto(view)}, "wall")).value().report;
  };
  EXPECT_EQ(report(CardView()).settings().objects_hash(), "");
  const std::string hash = report(CardView({Card(1, 0)})).settings().objects_hash();
  EXPECT_EQ(report(CardView({Card(2, 1)})).settings().objects_hash(), hash);

  View view = CardView({Card(1, 0)});
  view.cut_outs = {{.size = {100, 100, 100}}};
  EXPECT_EQ(report(view).empty_reason(), "");
  view.objects = {Card(1, 50)};
  EXPECT_THAT(report(view).empty_reason(),
              testing::AllOf(HasSubstr("cut-outs"), HasSubstr("no object is in view")));

  Install("hamlet", "card.gsh");
  ASSERT_OK(Connect().Reload());
  EXPECT_NE(report(CardView({Card(1, 0)})).settings().objects_hash(), hash);
}

// A Watch call whose frames have ids.
class IdWatcher {
 public:
  explicit IdWatcher(const client::ClientOptions& options) : call_(options, kWatchMethod) {
    v1::WatchRequest request;
    *request.mutable_options() = Lossless("wall");
    request.mutable_options()->add_channels(v1::CHANNEL_IDS);
    call_.Write(request);
  }

  void Move(const View& view) {
    v1::WatchRequest request;
    *request.mutable_view() = ToProto(view);
    call_.Write(request);
  }

  // The ids of the next converged frame, or the error that comes first.
  absl::StatusOr<std::string> Converged() {
    std::string ids;
    for (v1::WatchResponse message; !message.report().converged();) {
      if (message.has_report()) ids.clear();
      const std::optional<std::string> bytes = call_.Read();
      if (!bytes) return call_.Finish();
      EXPECT_TRUE(message.ParseFromString(*bytes));
      for (const v1::Tile& tile : message.tiles()) {
        EXPECT_EQ(tile.image().format(), v1::PIXEL_FORMAT_UINT32);
        ids += tile.image().data();
      }
      v1::WatchRequest ack;
      ack.set_ack_frame_number(message.frame_number());
      if (message.has_report()) call_.Write(ack);
    }
    return ids;
  }

 private:
  RawCall call_;
};

TEST_F(Objects, ASessionFollowsItsObjectsAndTheirScenes) {
  Install("wall", "card.gsh");
  Start({"wall"}, "scenes { path: 'card.gsh' }");
  IdWatcher watcher({daemon_->address()});
  for (const double x : {-0.75, 0.75}) {  // The camera stands still.
    watcher.Move(CardView({Card(7, x)}));
    ASSERT_OK_AND_ASSIGN(const std::string ids, watcher.Converged());
    EXPECT_EQ(MiddleRow<uint32_t>(ids, 20), x < 0 ? 7 : 0);
    EXPECT_EQ(MiddleRow<uint32_t>(ids, 80), x < 0 ? 0 : 7);
  }

  Install("hamlet", "card.gsh");  // It has no square.
  ASSERT_OK(Connect().Reload());
  EXPECT_EQ(MiddleRow<uint32_t>(watcher.Converged().value(), 80), 0);

  ASSERT_OK(Connect().UnloadScene("card"));
  EXPECT_THAT(watcher.Converged(), FailsWith(Code::kNotFound, "no scene named 'card'"));
}

TEST_F(Objects, ABatchFinishesWithAPlacedSceneThatIsUnloaded) {
  Start({"wall"}, CardConfig());
  View view = CardView({Card(7, 0.75)});
  view.camera = Resized(view.camera, 1000, 1000);
  // Far more than is drawn ahead of a client that is not reading.
  const v1::RenderRequest request = CardRequest({12, view});
  RawCall call({daemon_->address()}, kRenderMethod);
  call.Write(request);
  call.CloseWrites();
  ASSERT_TRUE(call.Read());
  ASSERT_OK(Connect().UnloadScene("card"));
  EXPECT_OK(call.Finish());
  EXPECT_THAT(Draw(request), FailsWith(Code::kNotFound, "no scene named 'card'"));
}

TEST_F(Objects, ALibrarysSceneOpensToBePlacedAndStaysOpenWhileItIs) {
  std::filesystem::create_directory(folder_ / "props");
  Install("wall", "props/card.gsh");
  Install("wall", "props/other.gsh");
  Start({"wall"}, "library { paths: 'props' idle_seconds: 0 }");
  IdWatcher watcher({daemon_->address()});
  watcher.Move(CardView({Card(7, 0.75)}));
  EXPECT_EQ(MiddleRow<uint32_t>(watcher.Converged().value(), 80), 7);

  Object other = Card(8, -0.75);
  other.scene = "other";
  EXPECT_EQ(Connect().Pick(PickInMiddleRow(CardView({Card(7, 0), other}), 20)).value().id(), 8);
  ASSERT_TRUE(Eventually([&] { return Stats().library().closed() > 0; }));
  EXPECT_EQ(Stats().library().closed(), 1);

  watcher.Move(CardView());
  EXPECT_OK(watcher.Converged());
  EXPECT_TRUE(Eventually([&] { return Stats().library().closed() == 2; }));
  other.scene = "absent";
  watcher.Move(CardView({other}));
  EXPECT_THAT(watcher.Converged(), FailsWith(Code::kNotFound, "no scene named 'absent'"));
}

TEST_F(Objects, ATokenPlacesOnlyScenesThatItMaySee) {
  const std::string admin = "secret-of-the-admin", viewer = "secret-of-the-viewer";
  WriteTestFile(folder_ / "admin", admin);
  WriteTestFile(folder_ / "viewer", viewer);
  WriteTestFile(folder_ / "key", "key-that-signs-links");
  const auto config = [](const std::string& scenes) {
    return CardConfig() + "auth { tokens { file: 'admin' admin: true } tokens { file: 'viewer' " +
           "scenes: [" + scenes + "] } link_key_file: 'key' }";
  };
  Start({"wall"}, config("'wall', 'card'"));
  const View view = CardView({Card(7, 0.75)});
  IdWatcher placer({daemon_->address(), viewer}), former({daemon_->address(), viewer});
  for (IdWatcher* watcher : {&placer, &former}) {
    watcher->Move(view);
    ASSERT_OK(watcher->Converged());
  }
  former.Move(CardView());
  ASSERT_OK(former.Converged());
  RawCall batch({daemon_->address(), viewer}, kRenderMethod);
  batch.Write(CardRequest({1000, view}));
  ASSERT_TRUE(batch.Read());

  WriteConfig(config("'wall'"));
  ASSERT_OK(Connect({.token = admin}).Reload());
  const auto hidden = FailsWith(Code::kNotFound, "there is no scene named 'card'");
  EXPECT_THAT(placer.Converged(), hidden);
  EXPECT_THAT(batch.Finish(), hidden);
  former.Move(CardView());
  EXPECT_OK(former.Converged());
  former.Move(view);
  EXPECT_THAT(former.Converged(), hidden);

  const client::Client client = Connect({.token = viewer});
  EXPECT_THAT(client.Pick(PickInMiddleRow(view, 0)), hidden);
  v1::RenderRequest shared = CardRequest({CardView()}), arrays = shared;
  *shared.add_objects() = ToProto(view.objects[0]);
  *arrays.mutable_arrays()->mutable_view() = ToProto(view);
  arrays.mutable_arrays()->set_count(1);
  for (const v1::RenderRequest& request : {CardRequest({view}), shared, arrays}) {
    EXPECT_THAT(RenderTensors(client, request), hidden);
  }

  // Arrays are no way around what a link may not do.
  v1::ShareRequest share;
  share.set_scene("wall");
  share.set_seconds(1000);
  const client::Client guest =
      Connect({.token = Connect({.token = admin}).Share(share).value().token()});
  EXPECT_THAT(RenderTensors(guest, arrays), hidden);
  arrays.mutable_arrays()->mutable_view()->set_display(v1::DISPLAY_DEPTH);
  EXPECT_THAT(RenderTensors(guest, arrays), FailsWith(Code::kPermissionDenied, "DISPLAY_COLOR"));
}

}  // namespace
}  // namespace splatd
