// A page as a back end would hold it.

#pragma once

#include <cstddef>
#include <vector>

#include "core/math/compress.h"
#include "core/store/page.h"

namespace splatd {

// Of a page without child pages. The bytes start as ones, so that padding left unwritten shows.
inline std::vector<std::byte> ArenaBytes(const EncodedPage& page, PageFormat from, PageFormat to) {
  constexpr uint32_t kThreads = 3, kNoSlots[kMaxPageChildren] = {};
  std::vector<std::byte> bytes(ArenaLayout(page.ref.shape, to).bytes, std::byte{0xff});
  for (uint32_t thread = 0; thread < kThreads; ++thread) {
    CompressPage(StoredPage(page.bytes.data(), from), kNoSlots, to, bytes.data(), thread, kThreads);
  }
  return bytes;
}

}  // namespace splatd
