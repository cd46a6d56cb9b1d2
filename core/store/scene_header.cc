#include "core/store/scene_header.h"

#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/store/page.h"

namespace splatd {
namespace {

static_assert(std::endian::native == std::endian::little, "scene files are little-endian");

// As in PNG, the line ends and the high bit show up a transfer that mangles text.
constexpr std::array<char, 8> kMagic = {'\x89', 'G', 'S', 'H', '\r', '\n', '\x1a', '\n'};
constexpr uint32_t kVersion = 1;

struct Header {
  std::array<char, 8> magic;
  uint32_t version;
  uint8_t precision, sh_degree, antialiased, unused;
  uint64_t bytes, splats, dropped, nodes;
  Vec3d up;
  Boxd bounds, bulk;
  PageRef root;
  uint64_t checksum;  // Of all before it.

  uint64_t Checksum() const { return XXH3_64bits(this, offsetof(Header, checksum)); }
};
static_assert(sizeof(Header) == kSceneHeaderBytes);

}  // namespace

std::array<std::byte, kSceneHeaderBytes> EncodeSceneHeader(const SceneInfo& info) {
  Header header = {.magic = kMagic,
                   .version = kVersion,
                   .precision = static_cast<uint8_t>(info.format.precision),
                   .sh_degree = info.format.sh_degree,
                   .antialiased = info.antialiased,
                   .bytes = info.bytes,
                   .splats = info.splats,
                   .dropped = info.dropped,
                   .nodes = info.nodes,
                   .up = info.up,
                   .bounds = info.bounds,
                   .bulk = info.bulk,
                   .root = info.root};
  header.checksum = header.Checksum();
  return std::bit_cast<std::array<std::byte, kSceneHeaderBytes>>(header);
}

absl::StatusOr<SceneInfo> DecodeSceneHeader(std::span<const std::byte> bytes) {
  if (bytes.empty()) return absl::DataLossError("the file is empty");
  if (std::memcmp(bytes.data(), kMagic.data(), std::min(bytes.size(), kMagic.size())) != 0) {
    return absl::InvalidArgumentError("not a .gsh scene; make one with `splatctl build`");
  }
  if (bytes.size() < kSceneHeaderBytes) {
    return absl::DataLossError("the file is cut short inside its header");
  }
  Header header;
  std::memcpy(&header, bytes.data(), sizeof(header));
  if (header.version != kVersion) {
    return absl::InvalidArgumentError(absl::StrCat("the file is version ", header.version,
                                                   " of the format and this program reads version ",
                                                   kVersion, "; use a newer splatd"));
  }
  if (header.checksum != header.Checksum() || header.precision > 1 ||
      header.sh_degree > kMaxShDegree) {
    return absl::DataLossError("the file's header is corrupt");
  }
  RETURN_IF_ERROR(CheckPageRef(header.root));
  return SceneInfo{.splats = header.splats,
                   .dropped = header.dropped,
                   .nodes = header.nodes,
                   .format = {static_cast<Precision>(header.precision), header.sh_degree},
                   .antialiased = header.antialiased != 0,
                   .up = header.up,
                   .bounds = header.bounds,
                   .bulk = header.bulk,
                   .root = header.root,
                   .bytes = header.bytes};
}

}  // namespace splatd
