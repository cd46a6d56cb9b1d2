// Settings of glibc's allocator, for programs that move frames.

#pragma once

#include <malloc.h>

#include "core/byte_size.h"

namespace splatd {

// Frames are megabytes that live for a millisecond. By default each goes back to the kernel and is
// faulted in again, which takes longer than filling it, and several times longer in a virtual
// machine. Keeping what is freed does not raise the peak.
inline void KeepFreedMemory() {
  mallopt(M_MMAP_THRESHOLD, 16 * kMiB);
  mallopt(M_TRIM_THRESHOLD, 256 * kMiB);
  mallopt(M_TOP_PAD, 16 * kMiB);
}

// Hands the kernel all that is free, holes included.
inline void ReturnFreedMemory() { malloc_trim(0); }

// With a heap for each reader thread, the room left by an evicted page would be of no use to the
// others, and each could grow to the size of the whole page cache.
inline void ShareOneHeap() { mallopt(M_ARENA_MAX, 1); }

}  // namespace splatd
