#include "core/image/npy.h"

#include <absl/strings/str_cat.h>

#include <bit>
#include <string_view>

#include "core/math/vec.h"

namespace splatd {
namespace {

// `type` is NumPy's name for that of the values.
std::string Encode(const char* type, std::span<const std::byte> values, int width, int height,
                   int channels) {
  static_assert(std::endian::native == std::endian::little);
  constexpr std::string_view kMagic("\x93NUMPY\x01\x00", 8);
  constexpr size_t kPrefixBytes = kMagic.size() + 2, kAlignment = 64;

  std::string header =
      absl::StrCat("{'descr': '", type, "', 'fortran_order': False, 'shape': (", height, ", ",
                   width, channels > 1 ? absl::StrCat(", ", channels) : "", "), }");
  header.resize(RoundUp(kPrefixBytes + header.size() + 1, kAlignment) - kPrefixBytes, ' ');
  header.back() = '\n';

  std::string bytes(kMagic);
  bytes += {static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  bytes += header;
  bytes.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  return bytes;
}

}  // namespace

std::string EncodeNpy(std::span<const float> values, int width, int height, int channels) {
  return Encode("<f4", std::as_bytes(values), width, height, channels);
}

std::string EncodeNpy(std::span<const uint32_t> values, int width, int height, int channels) {
  return Encode("<u4", std::as_bytes(values), width, height, channels);
}

}  // namespace splatd
