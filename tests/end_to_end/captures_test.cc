// Real captures, from their own files to pictures, by the commands that a user types.

#include "core/image/png.h"
#include "tests/end_to_end/fixture.h"
#include "tests/support/pictures.h"

namespace splatd {
namespace {

class Captures : public DaemonTest {
 protected:
  static void Splatctl(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), ProgramPath("splatctl"));
    Process splatctl(arguments);
    ASSERT_EQ(splatctl.Wait(), 0) << splatctl.errors();
  }

  // Leaves a daemon running that has only 48 MiB.
  void ExpectReferencePictures(const std::string& scene, std::vector<std::string> inputs) {
    inputs.insert(inputs.begin(), {"build", "-o", folder_ / "scene.gsh"});
    Splatctl(inputs);
    for (const std::string budget : {"512MiB", "48MiB"}) {
      Start({}, "scenes { path: 'scene.gsh' }", {"--device-memory", budget});
      Splatctl({"render", "--server", daemon_->address(), "--cameras",
                TestData("views/" + scene + ".json"), "--size", "640x360", "--detail", "full", "-o",
                folder_ / budget});
    }

    int compared = 0;
    for (const auto& entry : std::filesystem::directory_iterator(TestData("reference/" + scene))) {
      const std::filesystem::path name = entry.path().filename();
      ASSERT_OK_AND_ASSIGN(const Image reference, DecodePng(ReadTestFile(entry.path())));
      ASSERT_OK_AND_ASSIGN(const Image roomy, DecodePng(ReadTestFile(folder_ / "512MiB" / name)));
      ASSERT_OK_AND_ASSIGN(const Image tight, DecodePng(ReadTestFile(folder_ / "48MiB" / name)));
      EXPECT_GE(Psnr(roomy.span(), reference.span()), 45) << name;
      EXPECT_TRUE(tight == roomy) << name;
      ++compared;
    }
    EXPECT_GT(compared, 0);
  }
};

TEST_F(Captures, PlaybotMatchesInriasPictures) {
  SKIP_WITHOUT_TEST_DATA();
  ExpectReferencePictures("playbot", {TestData("scenes/playbot/lod-meta.json")});
}

TEST_F(Captures, CampsiteMatchesInriasPicturesWithAFractionOfItResident) {
  SKIP_WITHOUT_TEST_DATA();
  std::vector<std::string> parts;
  for (const auto& entry : std::filesystem::directory_iterator(TestData("scenes/campsite"))) {
    if (entry.is_directory()) parts.push_back(entry.path() / "meta.json");
  }
  std::ranges::sort(parts);
  ExpectReferencePictures("campsite", parts);

  const v1::GetStatsResponse stats = Stats();
  EXPECT_LT(3 * stats.memory().arena().budget_bytes(),
            std::filesystem::file_size(folder_ / "scene.gsh"));
  const v1::PageStats& pages = stats.pages();
  EXPECT_THAT((std::vector{pages.loaded(), pages.compressed(), pages.evicted(), pages.moved(),
                           pages.reordered()}),
              testing::Each(testing::Gt(0)));
}

}  // namespace
}  // namespace splatd
