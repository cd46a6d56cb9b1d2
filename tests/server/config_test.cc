#include <absl/strings/str_split.h>
#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>

#include <map>

#include "server/config/budget_keys.h"
#include "server/config/settings.h"
#include "tests/support/files.h"
#include "tests/support/status.h"

namespace splatd {
namespace {

namespace pb = google::protobuf;
using Code = absl::StatusCode;

class ConfigTest : public testing::Test {
 protected:
  ConfigTest() {
    std::filesystem::create_directories(folder_ / "tokens");
    std::filesystem::create_directories(folder_ / "scenes");
    WriteTestFile(folder_ / "tokens/admin", "secret-of-the-admin\n");
    WriteTestFile(folder_ / "tokens/viewer", "\xef\xbb\xbfsecret-of-the-viewer\r\n");
    WriteTestFile(folder_ / "tokens/key", "key-that-signs-links\n");
    WriteTestFile(folder_ / "tokens/short", "hunter2");
  }

  absl::StatusOr<Settings> Load(const std::string& text, const v1::Config& flags = {}) {
    WriteTestFile(folder_ / "c.txtpb", text);
    return LoadSettings({folder_ / "c.txtpb", flags});
  }

  TempDir folder_;
};

TEST_F(ConfigTest, FlagsWinOverTheFileAndTheFileOverTheDefaults) {
  v1::Config flags;
  flags.mutable_budgets()->set_device_memory("1GiB");
  flags.add_scenes()->set_path("b.gsh");
  ASSERT_OK_AND_ASSIGN(const Settings settings,
                       Load("\xef\xbb\xbf# As Notepad saves it.\r\nscenes { path: 'a.gsh' }\r\n"
                            "budgets { device_memory: '3GiB' host_memory: '0.5 gib' }\r\n",
                            flags));
  EXPECT_EQ(settings.budgets, (Budgets{.device_bytes = kGiB, .host_bytes = 512 * kMiB}));
  EXPECT_EQ(settings.config.scenes(0).path(), folder_ / "a.gsh");
  EXPECT_EQ(settings.config.scenes(1).name(), "b");
  EXPECT_TRUE(settings.listen.loopback);
}

TEST_F(ConfigTest, AnyLineEndEndsAComment) {
  for (const std::string end : {"\n", "\r\n", "\r"}) {
    EXPECT_EQ(Load("# A comment" + end + "default_tau: 3").value().config.default_tau(), 3);
    EXPECT_THAT(Load("# A comment" + end + "default_tau: x"),
                FailsWith(Code::kInvalidArgument, "c.txtpb:2:"));
  }
}

TEST_F(ConfigTest, SizesMayBeWrittenAsKubernetesHasThem) {
  ASSERT_OK_AND_ASSIGN(const Settings settings,
                       Load("budgets { device_memory: '4Gi' host_memory: '4G'\n"
                            "upload_per_frame: '1.5Mi' move_per_frame: '900k' }"));
  EXPECT_EQ(settings.budgets.device_bytes, 4 * kGiB);
  EXPECT_EQ(settings.budgets.host_bytes, 4'000'000'000);
  EXPECT_EQ(settings.budgets.upload_bytes_per_frame, 1536 * kKiB);
  EXPECT_EQ(settings.budgets.move_bytes_per_frame, 900'000);
}

TEST_F(ConfigTest, MemoryIsSharedOnlyWithASocketAndThenAnEighthByDefault) {
  const auto shares = [&](const std::string& text) {
    const Budgets budgets =
        Load("budgets { device_memory: '4GiB' host_memory: '1GiB' }" + text).value().budgets;
    return std::pair(budgets.shared_device_bytes / kMiB, budgets.shared_host_bytes / kMiB);
  };
  using testing::Pair;
  EXPECT_THAT(shares("shared_memory { host_memory: '9MiB' }"), Pair(0, 0));
  EXPECT_THAT(shares("shared_memory { socket: 's' }"), Pair(512, 128));
  EXPECT_THAT(shares("shared_memory { socket: 's' } backend: CPU"), Pair(0, 128));
  EXPECT_THAT(shares("shared_memory { socket: 's' device_memory: '0B' host_memory: '9MiB' }"),
              Pair(0, 9));
}

TEST_F(ConfigTest, TheSocketsPathIsMadeAbsoluteAndMustFitAnAddress) {
  EXPECT_EQ(Load("shared_memory { socket: 's' }").value().config.shared_memory().socket(),
            folder_ / "s");
  v1::Config flags;
  flags.mutable_shared_memory()->set_socket("s");
  EXPECT_EQ(Load("", flags).value().config.shared_memory().socket(),
            std::filesystem::current_path() / "s");
  EXPECT_THAT(Load("shared_memory {\n socket: '/" + std::string(107, 's') + "' }"),
              FailsWith(Code::kInvalidArgument, "c.txtpb:2: shared_memory.socket: "));
}

TEST_F(ConfigTest, AHostBudgetAboveTheRamGetsAWarning) {
  EXPECT_EQ(HostBudgetWarning({.host_bytes = 8 * kGiB}, 8 * kGiB), std::nullopt);
  EXPECT_THAT(HostBudgetWarning({.host_bytes = 9 * kGiB}, 8 * kGiB),
              testing::Optional(testing::HasSubstr("is 9GiB, but there is only 8GiB")));
}

TEST_F(ConfigTest, AMistakeIsNamedByLineAndKey) {
  for (const auto& [text, message] : std::initializer_list<std::pair<const char*, const char*>>{
           {"\nbudgets { devise_memory: '1GiB' }", "c.txtpb:2: budgets { devise_memory"},
           {"budgets {\n\n device_memory: 1GiB }", "c.txtpb:3: device_memory: 1GiB"},
           {"budgets { device_memory: '1Gi' host_memory:4Gi}",
            "quotes, as in host_memory: \"4Gi\""},
           {"budgets {\n host_memory: 4096 }", "a size needs quotes around a number and a unit"},
           {"scenes { path: 'a'\n axes: 'XYZ' }", "c.txtpb:2: scenes[0].axes: 'XYZ' does not"},
           {"scenes { path: 'a'\n up: 'w' }", "c.txtpb:2: scenes[0].up: 'w' is not a direction"},
           {"scenes { path: 'a'\n home { position: 1 } }", "c.txtpb:2: scenes[0].home: needs"},
           {"scenes { path: 'a'\n home { position: [1,2,3] look_at: [1,2,3] } }",
            "c.txtpb:2: scenes[0].home.look_at: "},
           {"scenes { path: 'a' home { position: [1,2,3] look_at: [0,0,0]\n fov: 180 } }",
            "c.txtpb:2: scenes[0].home.fov: 180"},
           {"budgets {\n host_memory: '512' }", "c.txtpb:2: budgets.host_memory: '512' is not a"},
           {"\nbudgets {\n device_memory: '1KiB' }", "c.txtpb:3: budgets.device_memory: "},
           {"budgets { device_memory: '1GiB'\n host_memory: '1MiB' }",
            "c.txtpb:2: budgets.host_memory: "},
           {"budgets { device_memory: '64MiB'\n live_pixels: 8000000 }",
            "c.txtpb:2: budgets.live_pixels: "},
           {"budgets {\n max_sh_degree: 4 }", "c.txtpb:2: budgets.max_sh_degree: 4"},
           {"shared_memory {\n host_memory: '512' }",
            "c.txtpb:2: shared_memory.host_memory: '512'"},
           {"shared_memory { socket: 's'\n host_memory: '2GiB' }",
            "c.txtpb:2: shared_memory.host_memory: 2GiB leaves too little"},
           {"shared_memory { socket: 's'\n device_memory: '2047MiB' }",
            "c.txtpb:2: shared_memory.device_memory: "},
           {"limits {\n image_side: 0 }", "c.txtpb:2: limits.image_side: 0 is not from 1"},
           {"default_tau: nan", "c.txtpb:1: default_tau: nan"},
           {"log { level: 9 }", "c.txtpb:1: log.level"},
           {"listen: '50051'", "c.txtpb:1: listen: '50051' is not HOST:PORT"},
           {"metrics: 'localhost:70000'", "c.txtpb:1: metrics:"},
           {"scenes { path: 'a/x.gsh' }\nscenes { path: 'b/x.gsh' }", "c.txtpb:2: scenes[1].name"},
           {"scenes { path: 'x' name: 'a\\nb' }", "c.txtpb:1: scenes[0].name: 'a\\nb' cannot"},
           {"scenes { path: 'x' name: '\\xff' }", "cannot name a scene"},
           {"\nscene_folders: 'nowhere'", "c.txtpb:2: scene_folders[0]"},
           {"\ntls { key_file: 'k' }", "c.txtpb:2: tls.certificate_file"},
           {"tls {\n certificate_file: 'tokens' }", "c.txtpb:2: tls.certificate_file: cannot read"},
           {"auth {\n tokens { file: 'tokens/short' } }", "c.txtpb:2: auth.tokens[0].file"},
           {"auth {\n link_key_file: 'tokens/key' }", "c.txtpb:2: auth.link_key_file: links need"},
           {"auth { tokens { file: 'tokens/admin' }\n link_key_file: 'tokens/short' }",
            "c.txtpb:2: auth.link_key_file: "},
           {"auth { tokens { file: 'tokens/admin' } link_key_file: 'tokens/admin' }",
            "a token has the same secret"},
           {"auth { admin_common_names: 'me' }", "c.txtpb:1: auth.admin_common_names"},
       }) {
    EXPECT_THAT(Load(text).status().ToString(), testing::HasSubstr(message));
  }
  EXPECT_THAT(Load(std::string("\xff\xfel\0", 4)).status().ToString(),
              testing::HasSubstr("UTF-16"));
  EXPECT_THAT(
      Load("auth { tokens { token: 'pasted' } }").status().ToString(),
      testing::AllOf(testing::HasSubstr("token:"), testing::Not(testing::HasSubstr("pasted"))));
}

TEST_F(ConfigTest, AMistakeInAFlagIsNotBlamedOnTheFile) {
  v1::Config flags;
  flags.mutable_budgets()->set_host_memory("lots");
  EXPECT_THAT(std::string(Load("budgets { host_memory: '1GiB' }", flags).status().message()),
              testing::StartsWith("budgets.host_memory: 'lots'"));
}

TEST_F(ConfigTest, ListeningBeyondLoopbackTakesAuthenticationOrASetting) {
  for (const std::string host : {"0.0.0.0", "[::]", "192.0.2.1", "127.example.com"}) {
    const std::string listen = "listen: '" + host + ":1' ";
    EXPECT_THAT(Load(listen), FailsWith(Code::kInvalidArgument, "allow_unauthenticated"));
    EXPECT_OK(Load(listen + "auth { allow_unauthenticated: true }"));
    EXPECT_OK(Load(listen + "auth { tokens { file: 'tokens/admin' } }"));
  }
  for (const std::string host : {"127.0.0.2", "[::1]", "localhost"}) {
    EXPECT_OK(Load("listen: '" + host + ":1'"));
  }
}

TEST_F(ConfigTest, TokensGiveTheirOwnRights) {
  ASSERT_OK_AND_ASSIGN(const Settings settings,
                       Load("auth { tokens { file: 'tokens/admin' admin: true }"
                            "       tokens { file: 'tokens/viewer' scenes: 'a' } }"));
  const Authenticator& authenticator = settings.authenticator;
  EXPECT_TRUE(authenticator.Check({"Bearer secret-of-the-admin"}).value().admin);
  const Rights viewer = authenticator.Check({"bearer secret-of-the-viewer"}).value();
  EXPECT_FALSE(viewer.admin);
  EXPECT_TRUE(viewer.MaySee("a"));
  EXPECT_FALSE(viewer.MaySee("b"));
  for (const char* wrong : {"", "Bearer ", "secret-of-the-admin", "Bearer secret-of-the-admi",
                            "Bearer secret-of-the-adminsecret-of-the-admin"}) {
    EXPECT_THAT(authenticator.Check({.authorization = wrong, .from_loopback = true}),
                FailsWith(Code::kUnauthenticated, "token"));
  }
}

TEST_F(ConfigTest, ATrailingStarIsAPrefixUnlessASceneHasThatName) {
  ASSERT_OK_AND_ASSIGN(
      const Settings settings,
      Load("scenes { path: 'b*.gsh' }"
           "auth { tokens { file: 'tokens/viewer' scenes: ['acme/*', 'b*', 'c*d'] } }"));
  const Rights rights = settings.authenticator.Check({"Bearer secret-of-the-viewer"}).value();
  for (const char* name : {"acme/hall", "acme/2/hall", "b*", "c*d"}) {
    EXPECT_TRUE(rights.MaySee(name)) << name;
  }
  for (const char* name : {"acme", "acmex/hall", "x/acme/hall", "barn", "cd", "c*de"}) {
    EXPECT_FALSE(rights.MaySee(name)) << name;
  }
}

TEST_F(ConfigTest, ALinkSeesOneSceneUntilItExpiresOrTheKeyChanges) {
  const std::string config = "auth { tokens { file: 'tokens/admin' } link_key_file: 'tokens/key' }";
  ASSERT_OK_AND_ASSIGN(const std::string token,
                       Load(config).value().authenticator.SignLink("acme/*", 1000));
  // As `openssl dgst -sha256 -hmac key-that-signs-links` has it.
  EXPECT_EQ(token, "link.YWNtZS8q.1000.JJ_orRQQip-mBWPe9a9XgRCDfM1dch8sxhwf7_U-UQ4");
  Authenticator other_daemon = Load(config).value().authenticator;
  const auto check = [&](const std::string& text, int64_t now) {
    return other_daemon.Check({"Bearer " + text}, absl::FromUnixSeconds(now));
  };

  ASSERT_OK_AND_ASSIGN(const Rights rights, check(token, 999));
  EXPECT_TRUE(rights.MaySee("acme/*"));
  EXPECT_FALSE(rights.MaySee("acme/hall"));
  EXPECT_FALSE(rights.admin || rights.share);
  EXPECT_THAT(check(token, 1000), FailsWith(Code::kUnauthenticated, "the link has expired"));

  for (size_t i = 0; i < token.size(); ++i) {
    std::string altered = token;
    altered[i] ^= 1;
    for (const std::string& wrong : {altered, token.substr(0, i), token + token[i]}) {
      EXPECT_EQ(check(wrong, 0).status().code(), Code::kUnauthenticated) << wrong;
    }
  }
  WriteTestFile(folder_ / "tokens/key", "another-key-for-links");
  for (const std::string& text :
       {config, std::string("auth { tokens { file: 'tokens/admin' } }")}) {
    other_daemon = Load(text).value().authenticator;
    EXPECT_THAT(check(token, 999), FailsWith(Code::kUnauthenticated, "withdrawn"));
  }
}

TEST_F(ConfigTest, WithoutAuthenticationOnlyThisMachineAdministers) {
  ASSERT_OK_AND_ASSIGN(const Settings settings, Load(""));
  EXPECT_TRUE(settings.authenticator.Check({.from_loopback = true}).value().admin);
  EXPECT_FALSE(settings.authenticator.Check({.from_loopback = false}).value().admin);
}

TEST_F(ConfigTest, BudgetsSurviveTheirKeys) {
  const Budgets budgets = {kGiB + 1, 1536 * kMiB,         1234567, kMiB, 100000, 200, 3, 2,
                           5,        Precision::kCompact, 1};
  EXPECT_EQ(ApplyBudgetKeys({}, ToBudgetKeys(budgets)).value(), budgets);
}

TEST_F(ConfigTest, TheExamplesAreValid) {
  for (const char* name : {"laptop", "one-gpu", "fleet"}) {
    EXPECT_OK(Load(ReadTestFile(absl::StrCat("configs/", name, ".txtpb"))));
  }
}

// Each key, with its default as the reference page writes it.
void ListKeys(const pb::Message& message, const std::string& prefix,
              std::map<std::string, std::string>* keys) {
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const pb::FieldDescriptor* field = message.GetDescriptor()->field(i);
    const std::string key = absl::StrCat(prefix, field->name());
    std::string value;
    if (field->message_type() == nullptr) {
      if (!field->is_repeated()) {
        pb::TextFormat::PrintFieldValueToString(message, field, -1, &value);
      }
      (*keys)[key] = value.empty() || value == "\"\"" ? "" : "`" + value + "`";
    } else {
      ListKeys(field->is_repeated()
                   ? *pb::MessageFactory::generated_factory()->GetPrototype(field->message_type())
                   : message.GetReflection()->GetMessage(message, field),
               key + ".", keys);
    }
  }
}

TEST(ConfigReference, ListsEveryKeyWithItsDefault) {
  std::map<std::string, std::string> schema, page;
  ListKeys(DefaultConfig(), "", &schema);
  const std::string text = ReadTestFile("docs/configuration.md");
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::vector<absl::string_view> cells = absl::StrSplit(line, '|');
    if (!absl::StartsWith(line, "| `") || !absl::ascii_islower(line[3])) continue;
    page[std::string(cells[1].substr(2, cells[1].size() - 4))] =
        std::string(absl::StripAsciiWhitespace(cells[2]));
  }
  EXPECT_THAT(page, testing::ContainerEq(schema));
}

}  // namespace
}  // namespace splatd
