#include "core/formats/cameras/cameras.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "core/formats/cameras/orbit.h"
#include "core/formats/io/affine.h"
#include "tests/core/formats/import_test.h"

namespace splatd {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class CamerasTest : public ImportTest {
 protected:
  absl::StatusOr<CameraSet> Load(const Files& files) {
    return LoadCameras(WriteFiles(folder_.path(), files));
  }
};

double DistanceFromPose(const Camera& camera) {
  double distance = Length(camera.position - kPose.position) + std::abs(camera.width - 8) +
                    std::abs(camera.height - 6) + std::hypot(camera.fx - 3, camera.fy - 3) +
                    std::hypot(camera.cx - 4, camera.cy - 3);
  for (int i = 0; i < 3; ++i) distance += Length(camera.rotation.rows[i] - kPose.rotation.rows[i]);
  return distance;
}

TEST_F(CamerasTest, OnePoseInEveryFormat) {
  for (const auto& [files, name] : PoseInEveryFormat()) {
    SCOPED_TRACE(files[0].first);
    ASSERT_OK_AND_ASSIGN(const CameraSet set, Load(files));
    ASSERT_EQ(set.cameras.size(), 1);
    EXPECT_LT(DistanceFromPose(set.cameras[0].camera), 1e-12);
    EXPECT_EQ(set.cameras[0].name, name);
    EXPECT_THAT(set.warnings, ElementsAre());
  }
}

TEST_F(CamerasTest, NerfstudiosOwnWorld) {
  // The poses have had X and Y turned; training then moved the original world by 1 and doubled it.
  const std::string poses =
      R"({"w":8,"h":6,"fl_x":3,"applied_transform":[[0,1,0,0],[-1,0,0,0],[0,0,1,0]],"frames":)"
      R"([{"transform_matrix":[[1,0,0,1],[0,0,1,0.5],[0,-1,0,1.5],[0,0,0,1]]}]})";
  EXPECT_THAT(Load({{"transforms.json", poses}})->warnings, ElementsAre(HasSubstr("dataparser")));
  WriteTestFile(folder_ / "dataparser_transforms.json",
                R"({"scale":2,"transform":[[1,0,0,1],[0,1,0,0],[0,0,1,0]]})");
  ASSERT_OK_AND_ASSIGN(const CameraSet set, LoadCameras(folder_.path()));
  EXPECT_LT(DistanceFromPose(set.cameras[0].camera), 1e-12);
}

TEST_F(CamerasTest, NerfstudiosAppliedScaleIsUndone) {
  WriteTestFile(folder_ / "dataparser_transforms.json",
                R"({"scale":20,"transform":[[1,0,0,0.25],[0,1,0,0],[0,0,1,0]]})");
  ASSERT_OK_AND_ASSIGN(
      const CameraSet set,
      Load({{"transforms.json",
             R"({"w":8,"h":6,"fl_x":3,"applied_scale":10,"frames":)"
             R"([{"transform_matrix":[[0,0,-1,0.25],[1,0,0,1],[0,-1,0,1.5]]}]})"}}));
  EXPECT_LT(DistanceFromPose(set.cameras[0].camera), 1e-12);
}

// The frames are upright around the origin once trained. Their file does not say that COLMAP's axes
// were swapped, and the run's record counts that swap or not, by its age.
TEST_F(CamerasTest, NerfstudiosUnstatedSwapIsFound) {
  const Files poses = {{"transforms.json",
                        R"({"w":8,"h":6,"fl_x":3,"frames":)"
                        R"([{"transform_matrix":[[1,0,0,1],[0,0,-1,2],[0,1,0,3]]},)"
                        R"({"transform_matrix":[[1,0,0,-1],[0,0,-1,-2],[0,1,0,-3]]}]})"}};
  const auto position = [&](const char* transform) {
    WriteTestFile(folder_ / "dataparser_transforms.json",
                  absl::StrCat(R"({"scale":1,"transform":)", transform, "}"));
    return Load(poses).value().cameras[0].camera.position;
  };
  constexpr char kOnItsSide[] = "[[0,0,1,0],[1,0,0,0],[0,1,0,0]]";
  EXPECT_EQ(position(kOnItsSide), (Vec3d{3, 1, 2}));
  for (int with_model = 0; with_model < 2; ++with_model) {
    EXPECT_EQ(position("[[1,0,0,0],[0,1,0,0],[0,0,1,0]]"), (Vec3d{1, 2, 3}));
    EXPECT_EQ(position("[[0,1,0,0],[1,0,0,0],[0,0,-1,0]]"), (Vec3d{1, 2, 3}));
    create_directories(folder_ / "colmap/sparse/0");
  }
  EXPECT_EQ(position(kOnItsSide), (Vec3d{-3, 2, 1}));
}

TEST_F(CamerasTest, ColmapFollowsATrainersRecord) {
  ASSERT_OK_AND_ASSIGN(const CameraSet set,
                       Load({{"cameras.txt", "1 PINHOLE 8 6 3 3 4 3\n"},
                             {"images.txt", "1 1 0 0 0 -1 0 0 1 a\n"},
                             {"dataparser_transforms.json",
                              R"({"scale":1,"transform":[[0,0,2,1],[2,0,0,0],[0,2,0,3]]})"}}));
  EXPECT_LT(DistanceFromPose(set.cameras[0].camera), 1e-12);
  EXPECT_TRUE(set.warnings.empty());
}

TEST_F(CamerasTest, BackslashesGiveTheNamesThatSlashesDo) {
  const auto names = [&](const std::string& slash, const std::string& in_json) {
    const auto with = [](const char* text, const std::string& separator) {
      return absl::StrReplaceAll(text, {{"|", separator}});
    };
    std::vector<std::string> all;
    for (const Files& files :
         {Files{{"t", with(R"({"w":8,"h":6,"fl_x":3,"frames":[{"file_path":".|images|a.png",)"
                           R"("transform_matrix":[1,0,0,0,0,1,0,0,0,0,1,0]}]})",
                           in_json)}},
          Files{{"cameras.txt", "1 PINHOLE 8 6 3 3 4 3\n"},
                {"images.txt",
                 with("1 1 0 0 0 0 0 0 1 .|v1.2|b\n2 1 0 0 0 0 0 0 1 v1|c.jpg", slash)}},
          Files{{"i", "[" + InriaView(with("left|d", in_json)) + "]"}}}) {
      const CameraSet set = Load(files).value();
      for (const NamedCamera& view : set.cameras) all.push_back(view.name);
    }
    return all;
  };
  EXPECT_THAT(names("/", "/"), ElementsAre("a", "v1.2_b", "v1_c", "left_d"));
  EXPECT_EQ(names("\\", "\\\\"), names("/", "/"));
}

TEST_F(CamerasTest, EachViewKeepsItsOwnLens) {
  WriteFiles(
      folder_ / "sparse/0",
      {{"cameras.txt", "1 RADIAL 8 6 3 4 3 0 0.1\n2 RADIAL 8 6 3 4 3 0 0\n"},
       {"images.txt", "1 1 0 0 0 0 0 0 1 c\n1 2 -1\n2 1 0 0 0 0 0 0 1 b\n3 1 0 0 0 0 0 0 2 a"}});
  ASSERT_OK_AND_ASSIGN(const CameraSet set, LoadCameras(folder_.path()));
  EXPECT_THAT(set.warnings, ElementsAre());
  EXPECT_EQ(set.cameras[0].name, "a");
  EXPECT_EQ(set.cameras[0].camera.optics, Optics());
  EXPECT_EQ(set.cameras[1].camera.optics, (Optics{LensModel::kOpenCv, {0, 0.1}}));
}

TEST_F(CamerasTest, ASkewedMatrixKeepsItsDirectionOfView) {
  const std::string skewed = absl::StrReplaceAll(InriaView("b"), {{"[0,0,1]", "[0.3,0.5,1]"}});
  ASSERT_OK_AND_ASSIGN(const CameraSet set,
                       Load({{"c", "[" + InriaView("a") + "," + skewed + "]"}}));
  EXPECT_LT(DistanceFromPose(set.cameras[1].camera), 1e-12);
  EXPECT_THAT(set.warnings, ElementsAre(HasSubstr("1 of 2 views are skewed")));
}

TEST_F(CamerasTest, KeywordsInAnyLetterCase) {
  const std::string pose = "[1,0,0,0, 0,1,0,0, 0,0,1,0]}]}";
  EXPECT_OK(Load({{"c", R"({"camera_type":"Perspective ","render_width":8,"render_height":6,)"
                        R"("camera_path":[{"fov":90,"camera_to_world":)" +
                            pose}}));
  ASSERT_OK_AND_ASSIGN(const CameraSet panorama,
                       Load({{"c", R"({"camera_model":"Equirectangular","w":8,"h":6,"fl_x":3,)"
                                   R"("frames":[{"transform_matrix":)" +
                                       pose}}));
  EXPECT_EQ(panorama.cameras[0].camera.optics.model, LensModel::kEquirectangular);
  EXPECT_OK(
      Load({{"cameras.txt", "1 pinhole 8 6 3 3 4 3"}, {"images.txt", "1 1 0 0 0 0 0 0 1 a"}}));
}

TEST_F(CamerasTest, NamesStayInTheFolderAndApart) {
  std::vector<std::string> views, names;
  for (const char* name :
       {"../../up", "/etc/x", "a", "A", "a_2", "a", "", "c:\\\\x\\n\\u0000", "-rf"}) {
    views.push_back(InriaView(name));
  }
  views.push_back(InriaView(std::string(300, 'x')));
  ASSERT_OK_AND_ASSIGN(const CameraSet set, Load({{"c", "[" + absl::StrJoin(views, ",") + "]"}}));
  for (const NamedCamera& view : set.cameras) names.push_back(view.name);
  EXPECT_THAT(names, ElementsAre("_._.._up", "_etc_x", "a", "A_3", "a_2", "a_4", "00006", "c__x__",
                                 "_rf", std::string(200, 'x')));
}

TEST_F(CamerasTest, MistakesAreNamed) {
  const std::tuple<const char*, const char*, const char*> mistakes[] = {
      {"\"fx\":3", "\"fx\":0", "camera 0, 'a': its focal lengths"},
      {"\"fx\":3,", "", "[0].fx is missing"},
      {"\"width\":8", "\"width\":0", "width and height"},
      {"[1,2,3]", "[1,NaN,3]", "not valid JSON"},
      {"[1,2,3]", "[1,2]", "position should be a list of 3"},
      {"\"fx\":3", R"("fx":3,"lens":{"model":"fish"})", "one of pinhole, opencv"},
      {"\"fx\":3", R"("fx":3,"lens":{"model":"eucm","term":[1]})", "term"},
      {"\"fx\":3", R"("fx":3,"lens":{"model":"fov","terms":[1,2]})", "at most these: omega"},
      {"\"fx\":3", R"("fx":3,"lens":{"model":"lidar","beams":[1,0]})", "height should be"},
      {"\"fx\":3", R"("fx":3,"end":{"position":[0,0,0]})", "end.rotation"},
      {"[1,0,0]", "[-1,0,0]", "mirror"},
      {"[1,0,0]", "[0,0,0]", "an axis that is zero"}};
  for (const auto& [from, to, message] : mistakes) {
    EXPECT_THAT(Load({{"c", "[" + absl::StrReplaceAll(InriaView("a"), {{from, to}}) + "]"}}),
                IsRefusedAs(message));
  }
  EXPECT_THAT(Load({{"c", "[]"}}), IsRefusedAs("holds no cameras"));
  EXPECT_THAT(Load({{"c", R"({"camera_type":"vr180","camera_path":[]})"}}), IsRefusedAs("vr180"));
  EXPECT_THAT(Load({{"images.txt", "1 1 0 0 0 0 0 0 4 a"}}), IsRefusedAs("cameras.txt: No such"));
  EXPECT_THAT(Load({{"cameras.txt", "1 PINHOLE 8 6 3 3 4 3"}}), IsRefusedAs("uses camera 4"));
  EXPECT_THAT(Load({{"cameras.txt", "# Cameras\r4 PINHOLE 8 6 3 3 4 3\r"}}),
              IsRefusedAs("CR alone"));
}

Files ViewWith(const std::string& keys) {
  return {
      {"c", "[" + absl::StrReplaceAll(InriaView("a"), {{"\"fx\":3", keys + ",\"fx\":3"}}) + "]"}};
}

TEST_F(CamerasTest, ObjectsAndCutOuts) {
  ASSERT_OK_AND_ASSIGN(const CameraSet set, Load(ViewWith(R"(
      "objects": [{"scene": "ball"},
                  {"scene": "crate", "id": 4294967295, "position": [1, 2, 3], "scale": 0.5,
                   "rotation": [[0, 0, 1], [1, 0, 0], [0, 1, 0]], "cut_outs": [{"size": [1, 1, 2]}]}],
      "cut_outs": [{"position": [4, 5, 6], "rotation": [0, 0, 1, 1, 0, 0, 0, 1, 0],
                    "size": [7, 8, 9], "outside": true}])")));
  const Object crate = {
      "crate", 0xFFFFFFFF, {{1, 2, 3}, kPose.rotation, 0.5}, {{.size = {1, 1, 2}}}};
  EXPECT_TRUE(set.cameras[0].objects == ObjectList({{.scene = "ball"}, crate}));
  EXPECT_THAT(set.cameras[0].cut_outs,
              ElementsAre(CutOut{{4, 5, 6}, kPose.rotation, {7, 8, 9}, true}));
}

TEST_F(CamerasTest, MistakesInObjectsAreNamed) {
  const std::pair<const char*, const char*> mistakes[] = {
      {R"({"id":1})", "[0].objects[1].scene is missing"},
      {R"({"scene":""})", "objects[1].scene is empty"},
      {R"("crate")", "objects[1] is 'crate', but should be an object"},
      {R"({"scene":"a","pos":[0,0,0]})", "unknown key 'pos'"},
      {R"({"scene":"a","id":-1})", "objects[1].id is -1"},
      {R"({"scene":"a","id":4294967296})", "objects[1].id should be at most"},
      {R"({"scene":"a","scale":0})", "camera 0, 'a': objects[1]: scale is 0"},
      {R"({"scene":"a","scale":[1,1,1]})", "objects[1].scale should be a number"},
      {R"({"scene":"a","rotation":[1,0,0,0]})", "objects[1].rotation should be a matrix"},
      {R"({"scene":"a","rotation":[-1,0,0,0,1,0,0,0,1]})", "objects[1]: rotation is mirrored"},
      {R"({"scene":"a","cut_outs":[{}]})", "objects[1].cut_outs[0].size is missing"},
      {R"({"scene":"a","cut_outs":[{"size":[1,0,1]}]})", "objects[1]: cut_outs[0]: size is"}};
  for (const auto& [object, message] : mistakes) {
    EXPECT_THAT(Load(ViewWith(absl::StrCat(R"("objects":[{"scene":"a"},)", object, "]"))),
                IsRefusedAs(message));
  }
  EXPECT_THAT(Load(ViewWith(R"("objects":{"scene":"a"})")), IsRefusedAs("should be a list"));
  const std::vector<std::string> crowd(kMaxObjects + 1, R"({"scene":"a"})");
  EXPECT_THAT(Load(ViewWith("\"objects\":[" + absl::StrJoin(crowd, ",") + "]")),
              IsRefusedAs("4097 objects"));
}

TEST_F(CamerasTest, WhatWouldGiveAnotherPictureIsRefusedOrWarnedOf) {
  const auto load = [&](const std::string& keys, const char* pose = "[1,0,0,0, 0,1,0,0, 0,0,1,0]") {
    return Load({{"c", absl::StrCat(R"({"w":8,"h":6,)", keys, R"(,"frames":[{"transform_matrix":)",
                                    pose, "}]}")}});
  };
  EXPECT_THAT(load(R"("fl_x":3)", "[[1,0,0,0],[0,1,0,0],[0,0,1,0],[1,2,3,1]]"),
              IsRefusedAs("row by row"));
  EXPECT_THAT(load(R"("camera_angle_x":40)"), IsRefusedAs("in radians"));
  EXPECT_THAT(load(R"("fl_x":3,"camera_model":"VR180_L")"), IsRefusedAs("vr180_l"));
  EXPECT_THAT(load(R"("fl_x":3,"distortion_params":[0,0.1])")->cameras[0].camera.optics.terms,
              ElementsAre(0, 0.1));
  EXPECT_OK(load(R"("fl_x":3,"distortion_params":[0.1,0,0,0,0,0,0,0])"));
  EXPECT_THAT(Load({{"c", std::string("\xff\xfe[\0", 4)}}), IsRefusedAs("UTF-16"));
}

TEST_F(CamerasTest, AnImageIsNotTakenForALineOfPoints) {
  WriteFiles(folder_ / "0",
             {{"cameras.txt", "1 PINHOLE 8 6 3 3 4 3"},
              {"images.txt", "1 1 0 0 0 0 0 0 1 my photo 1\n\n2 1 0 0 0 0 0 0 1 my photo 2\n\n"}});
  ASSERT_OK_AND_ASSIGN(const CameraSet set, LoadCameras(folder_.path()));
  EXPECT_EQ(set.cameras.size(), 2);
}

TEST(OrbitTest, CirclesTheBulkUprightAndSeesItWhole) {
  const Boxd bulk = {{10, 20, 30}, {14, 23, 32}};
  for (const Vec3d up : {Vec3d{0, -1, 0}, {0, 0, 1}, {0.6, 0, -0.8}}) {
    const std::vector<NamedCamera> views = Orbit(bulk, up, 8);
    EXPECT_EQ(views[0].camera, ViewOf(bulk, up));
    EXPECT_LT(
        Length(Cross(views[1].camera.position + views[5].camera.position - bulk.center() * 2, up)),
        1e-9);
    for (const NamedCamera& view : views) {
      const Camera& camera = view.camera;
      EXPECT_NEAR(Dot(camera.rotation.Column(0), up), 0, 1e-12);
      EXPECT_LT(Dot(camera.rotation.Column(1), up), -0.9);
      for (int face = 0; face < 6; ++face) {
        Vec3d point = bulk.center();
        point[face / 2] = (face % 2 == 0 ? bulk.min : bulk.max)[face / 2];
        const Vec3d seen = camera.rotation.Transposed() * (point - camera.position);
        EXPECT_LT(std::fabs(camera.fx * seen.x), camera.cx * seen.z) << view.name;
        EXPECT_LT(std::fabs(camera.fy * seen.y), camera.cy * seen.z) << view.name;
      }
    }
  }
  const Camera of_a_point = ViewOf({{1, 1, 1}, {1, 1, 1}}, {0, -1, 0});
  EXPECT_NEAR(Determinant(of_a_point.rotation), 1, 1e-12);
}

TEST(OrbitTest, ASmallSceneIsClearOfTheNearPlaneAndAsLargeInThePicture) {
  const Camera large = ViewOf({{-1, -1, -1}, {1, 1, 1}}, {0, -1, 0});
  const Camera small = ViewOf({{-0.01, -0.01, -0.01}, {0.01, 0.01, 0.01}}, {0, -1, 0});
  EXPECT_GT(Length(small.position), kDefaultNear + 0.01);
  EXPECT_NEAR(0.01 * small.fx / Length(small.position), large.fx / Length(large.position), 1e-6);
}

}  // namespace
}  // namespace splatd
