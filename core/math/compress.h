// Turning a stored page into its arena form, in pieces that any number of threads can share.

#pragma once

#include "core/math/page_view.h"

namespace splatd {

// Does every `threads`-th piece of the work, starting at `thread`. `to` has no finer a precision
// and no higher a degree than the stored page.
SPLATD_HD void CompressPage(const StoredPage& page, const uint32_t* child_slots, PageFormat to,
                            std::byte* out, uint32_t thread, uint32_t threads) {
  const PageShape shape = page.shape();
  const PageLayout layout = ArenaLayout(shape, to);
  const auto words = [out](uint32_t offset) { return reinterpret_cast<Word*>(out + offset); };

  if (thread == 0) *reinterpret_cast<PageHeader*>(out) = page.header();
  for (uint32_t i = thread; i < RoundUp<uint32_t>(shape.children, 4); i += threads) {
    reinterpret_cast<uint32_t*>(out + layout.children)[i] = i < shape.children ? child_slots[i] : 0;
  }
  // Entries, bounds, links and child pages are the same in both forms.
  for (uint32_t i = thread; i < (layout.rows - layout.entries) / sizeof(Word); i += threads) {
    words(layout.entries)[i] = page.At<Word>(page.layout().entries)[i];
  }

  const int values = ShValues(to.sh_degree);
  for (uint32_t node = thread; node < shape.nodes(); node += threads) {
    const uint32_t row = shape.entries + node;
    if (to.precision == page.format().precision) {
      for (uint32_t k = 0; k < RowBytes(to.precision) / sizeof(Word); ++k) {
        words(layout.rows)[k * shape.nodes() + node] = page.RowWords(row)[k];
      }
    } else {
      PackRow(page.RowAt(row), to.precision, words(layout.rows) + node, shape.nodes());
    }

    const auto value = [&](int i) { return i < values ? page.Sh(row, i) : 0.0f; };
    const auto part = [&](int i) {
      return to.precision == Precision::kHalf ? PackHalves(value(2 * i), value(2 * i + 1))
                                              : BitCast<uint32_t>(value(i));
    };
    for (int k = 0; k * sizeof(Word) < ShBytes(to); ++k) {
      words(layout.sh)[k * shape.nodes() + node] = {part(4 * k), part(4 * k + 1), part(4 * k + 2),
                                                    part(4 * k + 3)};
    }
  }
}

}  // namespace splatd
