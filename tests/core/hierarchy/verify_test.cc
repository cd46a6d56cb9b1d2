#include "core/hierarchy/verify.h"

#include <functional>

#include "core/store/page.h"
#include "core/store/scene_writer.h"
#include "tests/support/files.h"
#include "tests/support/status.h"

namespace splatd {
namespace {

// A root with one leaf beside it in its page, and one inner node whose two leaves are in another.
struct TwoPages {
  static constexpr PageRow kNode = {.position = {1, 0, 0}, .error = 1, .radius = 2};

  Page top = {.inner = 2, .rows = {{.error = 2, .radius = 4}, kNode, {.parent = 0}}};
  Page bottom = {
      .origin = {1, 0, 0},
      .entries = 1,
      .rows = {kNode, {.position = {0, 1, 0}, .parent = 0}, {.position = {0, -1, 0}, .parent = 0}}};
  SceneInfo info = {.splats = 3, .nodes = 5, .bounds = {{0, -1, 0}, {1, 1, 0}}};
  std::function<void(PageBounds&)> change_bottom = [](PageBounds&) {};

  TwoPages() {
    top.rows[1].parent = 0;
    top.rows[1].child_page = 0;
    info.bulk = info.bounds;
  }

  absl::Status Write(const std::filesystem::path& path) {
    ASSIGN_OR_RETURN(const auto writer, SceneWriter::Create(path));
    EncodedPage child = EncodePage(bottom, info.format);
    child.ref.offset = SceneWriter::kFirstPageOffset;
    change_bottom(child.ref.bounds);
    top.children = {child.ref};
    EncodedPage root = EncodePage(top, info.format);
    root.ref.offset = child.ref.offset + child.bytes.size();
    info.root = root.ref;
    RETURN_IF_ERROR(writer->Write(child.ref.offset, child.bytes));
    RETURN_IF_ERROR(writer->Write(root.ref.offset, root.bytes));
    return writer->Commit(info).status();
  }
};

absl::StatusOr<SceneCensus> VerifyPath(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const auto file, SceneFile::Open(path));
  return VerifyScene(*file);
}

TEST(VerifyTest, CountsASoundScene) {
  const TempDir dir;
  ASSERT_OK(TwoPages().Write(dir / "a.gsh"));
  ASSERT_OK_AND_ASSIGN(const SceneCensus census, VerifyPath(dir / "a.gsh"));
  EXPECT_THAT(census, testing::FieldsAre(2, 1, 2, 3, testing::Gt(0), 2));
}

TEST(VerifyTest, NamesEachFaultThatChecksumsCannotShow) {
  const std::pair<const char*, void (*)(TwoPages&)> faults[] = {
      {"no less error", [](TwoPages& s) { s.top.rows[0].error = 1; }},
      {"parent's sphere", [](TwoPages& s) { s.top.rows[0].radius = 2.9f; }},
      {"parent's sphere", [](TwoPages& s) { s.bottom.origin.z = 2; }},
      {"no children", [](TwoPages& s) { s.top.rows[1].child_page = kSamePage; }},
      {"no parent", [](TwoPages& s) { s.bottom.rows[2].parent = kNoParent; }},
      {"two pages", [](TwoPages& s) { s.top.rows[2].parent = 1; }},
      {"differs", [](TwoPages& s) { s.bottom.rows[0].error = 0.5f; }},
      {"differs", [](TwoPages& s) { s.bottom.rows[0].radius = 1.5f; }},
      {"child page's bounds", [](TwoPages& s) { s.top.rows[1].gaussian.log_scale.x = 1; }},
      {"parent origin", [](TwoPages& s) { s.bottom.parent_origin.z = 0.1; }},
      {"out of range", [](TwoPages& s) { s.bottom.rows[1].gaussian.opacity = -1; }},
      {"page's bounds",
       [](TwoPages& s) { s.change_bottom = [](auto& b) { b.centers.max.y = 0; }; }},
      {"page's bounds", [](TwoPages& s) { s.change_bottom = [](auto& b) { b.max_error /= 2; }; }},
      {"page's bounds", [](TwoPages& s) { s.change_bottom = [](auto& b) { b.max_scale /= 2; }; }},
      {"scene's bounds", [](TwoPages& s) { s.info.bounds.max.y = 0.5; }},
      {"counts 4 splats", [](TwoPages& s) { s.info.splats = 4; }},
  };
  const TempDir dir;
  for (const auto& [message, spoil] : faults) {
    TwoPages scene;
    spoil(scene);
    ASSERT_OK(scene.Write(dir / "a.gsh"));
    EXPECT_THAT(VerifyPath(dir / "a.gsh"), FailsWith(absl::StatusCode::kDataLoss, message));
  }
}

TEST(VerifyTest, FindsAnyChangedByteOfAPage) {
  const TempDir dir;
  ASSERT_OK(TwoPages().Write(dir / "a.gsh"));
  const std::string sound = ReadTestFile(dir / "a.gsh");
  for (size_t i = SceneWriter::kFirstPageOffset; i < sound.size(); i += 7) {
    std::string bytes = sound;
    bytes[i] ^= 1;
    WriteTestFile(dir / "b.gsh", bytes);
    ASSERT_THAT(VerifyPath(dir / "b.gsh"), FailsWith(absl::StatusCode::kDataLoss, "checksum"));
  }
}

}  // namespace
}  // namespace splatd
