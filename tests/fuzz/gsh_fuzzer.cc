// Fuzzes the reader of scene files. An input is a byte for the scene's format and then one page, or
// else a file's header. Checksums are made right, as anyone who crafts a file can make them.

#include <xxhash.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <vector>

#include "core/math/compress.h"
#include "core/math/projection.h"
#include "core/store/compact_page.h"
#include "core/store/scene_header.h"

namespace splatd {
namespace {

PageFormat FormatIn(uint8_t byte) {
  return {static_cast<Precision>(byte / 4 % 3), static_cast<uint8_t>(byte % 4)};
}

// Takes the page as far as its footprints, with every node in the cut that can be.
void Project(std::span<const std::byte> page, const PageRef& ref, PageFormat stored,
             PageFormat resident) {
  const PageShape shape = ArenaShape(ref, stored, resident);
  std::vector<std::byte> arena(ArenaLayout(shape, resident).bytes);
  constexpr uint32_t kNoSlots[kMaxPageChildren] = {};
  CompressPage(page.data(), stored, shape, resident, kNoSlots, arena.data());

  const DrawParams draw = {.lens = Lens<float>(LookAt({0, 0, -9}, {0, 0, 0}, {0, -1, 0}, 64, 64)),
                           .region = {0, 0, 64, 64},
                           .near = 0.01f,
                           .far = 1e9f,
                           .format = resident,
                           .filter_variance = 0.3f};
  const PageProjector projector(draw, arena.data(), 0);
  std::vector<float> openness(shape.parents());
  for (uint32_t row = 0; row < shape.parents(); ++row) openness[row] = projector.OpennessOf(row);
  for (uint32_t row = shape.entries; row < shape.rows(); ++row) {
    Projected splat;
    projector.Project(row, projector.Share(row, openness.data(), ~0U), splat);
  }
}

void ReadPage(PageFormat stored, std::span<const std::byte> page) {
  PageRef ref = {.bounds = {.centers = {{0, 0, 0}, {1, 1, 1}}, .max_error = 1},
                 .checksum = XXH3_64bits(page.data(), page.size()),
                 .pages = 1,
                 .bytes = static_cast<uint32_t>(page.size()),
                 .shape = reinterpret_cast<const PageHeader*>(page.data())->shape};
  if (page.size() < WidthsOffset(ref.shape)) return;
  for (const PageRef& child : ChildPages(page)) ref.pages += child.pages;
  if (!CheckPage(page, ref, stored).ok()) return;
  DecodePage(page, stored);
  for (const Precision finest : {Precision::kCompact, Precision::kHalf}) {
    Project(page, ref, stored, Within(stored, finest, page.size() / 16 % 4));
  }
}

void ReadHeader(std::vector<std::byte> header) {
  const size_t fields = header.size() - sizeof(uint64_t);
  const uint64_t checksum = XXH3_64bits(header.data(), fields);
  std::memcpy(&header[fields], &checksum, sizeof(checksum));
  if (const absl::StatusOr<SceneInfo> info = DecodeSceneHeader(header); info.ok()) {
    info->ContentHash();
  }
}

void WriteSeeds(const std::filesystem::path& corpus) {
  for (uint8_t first = 0; first < 12; ++first) {
    const auto save = [&](const char* kind, std::span<const std::byte> bytes) {
      std::ofstream file(corpus / absl::StrCat(kind, first), std::ios::binary);
      file.put(static_cast<char>(first));
      file.write(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    };
    const PageFormat format = FormatIn(first);
    Page page = {.entries = 2, .inner = 3};
    for (int i = 0; i < 20; ++i) {
      const float x = i / 16.0f;
      page.rows.push_back({{x, 1 - x, first % 2 * 1e-5f},
                           {{-x, -1, -2}, {}, 0.5, {x, 0, 1}},
                           1,
                           1,
                           static_cast<uint16_t>(i / 4)});
      page.sh.insert(page.sh.end(), ShValues(format.sh_degree), x / 4);
    }
    page.children = {EncodePage({.rows = {{}}}, {}).ref};
    SnapToLattice(page);
    const EncodedPage encoded = EncodePage(page, format);
    save("page", encoded.bytes);
    save("header", EncodeSceneHeader({.format = format, .root = encoded.ref}));
  }
}

}  // namespace
}  // namespace splatd

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  const std::filesystem::path last = (*argv)[*argc - 1];
  if (std::filesystem::is_directory(last)) splatd::WriteSeeds(last);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size <= sizeof(splatd::PageHeader)) return -1;
  const auto* const first = reinterpret_cast<const std::byte*>(data);
  const std::vector<std::byte> bytes(first + 1, first + size);  // Aligned, as a read page is.
  splatd::ReadHeader(bytes);
  splatd::ReadPage(splatd::FormatIn(data[0]), bytes);
  return 0;
}
