#include "tests/core/store/small_scene.h"

#include <cstring>
#include <utility>

#include "core/store/scene_writer.h"
#include "tests/support/files.h"
#include "tests/support/status.h"

namespace splatd {
namespace {

class MemoryFile final : public File {
 public:
  MemoryFile(std::string bytes, std::function<absl::Status()> before_read)
      : bytes_(std::move(bytes)), before_read_(std::move(before_read)) {}

  uint64_t size() const override { return bytes_.size(); }
  absl::Status Read(uint64_t offset, std::span<std::byte> out) const override {
    RETURN_IF_ERROR(before_read_());
    if (offset + out.size() > size()) return absl::OutOfRangeError("read past the end");
    if (!out.empty()) std::memcpy(out.data(), bytes_.data() + offset, out.size());
    return absl::OkStatus();
  }

 private:
  std::string bytes_;
  std::function<absl::Status()> before_read_;
};

}  // namespace

Page SamplePage(int sh_degree) {
  const auto gaussian = [](float x) {
    return Gaussian{{x, -1, -2.5}, {}, 0.75f + x / 8, {0.25, x, -0.5}};
  };
  Page page = {.origin = {1e7, 2, 3},
               .parent_origin = {1e7 + 8, 2, 3},
               .entries = 1,
               .inner = 2,
               .rows = {{{-8, 0, 0}, gaussian(1), 4, 8},
                        {{1, 0, 0}, gaussian(0), 2, 3, 0},
                        {{-1, 0, 0}, gaussian(-1), 1, 5, 0, 0},
                        {{1, 2, 0}, gaussian(-2), 0, 0, 1},
                        {{1, 0, -2}, gaussian(-3), 0, 0, 1}},
               .children = {EncodePage({.origin = {1e7 - 4, 2, 3}, .rows = {{}}}, {}).ref}};
  for (int i = 0; i < 5 * ShValues(sh_degree); ++i) page.sh.push_back((i - 100) / 64.0f);
  return page;
}

absl::StatusOr<SceneInfo> WriteSmallScene(const std::filesystem::path& path) {
  SceneInfo info = {.splats = kSmallSceneChildren,
                    .dropped = 5,
                    .nodes = 2 * kSmallSceneChildren,
                    .antialiased = true,
                    .up = {0, 0, 1},
                    .bounds = {{0, 0, 0}, {kSmallSceneChildren, 1, 1}},
                    .bulk = {{1, 0, 0}, {2, 1, 1}}};
  ASSIGN_OR_RETURN(const auto writer, SceneWriter::Create(path));
  Page root = {.inner = kSmallSceneChildren};
  uint64_t end = SceneWriter::kFirstPageOffset;
  const auto write = [&](const Page& page, PageRef& ref) {
    const EncodedPage encoded = EncodePage(page, info.format);
    ref = encoded.ref;
    ref.offset = std::exchange(end, end + encoded.bytes.size());
    return writer->Write(ref.offset, encoded.bytes);
  };
  for (uint8_t i = 0; i < kSmallSceneChildren; ++i) {
    const Vec3f place = {static_cast<float>(i), 0, 0};
    root.rows.push_back({.position = place, .error = 1, .radius = 1, .child_page = i});
    RETURN_IF_ERROR(write({.entries = 1, .rows = {root.rows[i], {.position = place, .parent = 0}}},
                          root.children.emplace_back()));
  }
  RETURN_IF_ERROR(write(root, info.root));
  return writer->Commit(info);
}

std::string SmallSceneBytes() {
  const TempDir dir;
  EXPECT_OK(WriteSmallScene(dir / "small.gsh"));
  return ReadTestFile(dir / "small.gsh");
}

absl::StatusOr<std::shared_ptr<const SceneFile>> OpenBytes(
    std::string bytes, std::function<absl::Status()> before_read) {
  return SceneFile::Open(std::make_unique<MemoryFile>(std::move(bytes), std::move(before_read)),
                         "memory.gsh");
}

}  // namespace splatd
