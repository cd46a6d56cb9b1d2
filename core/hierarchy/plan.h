// How a build spends its memory and its disk.

#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>

#include "core/hierarchy/record.h"
#include "core/status.h"

namespace splatd {

struct BuildPlan {
  // These two shape the scene, so they must not depend on the number of threads.
  uint32_t bucket_records = 0;  // At most this many are clustered together.
  uint32_t chunk_records = 0;   // This many are sorted into buckets at a time.

  int threads = 0;
  size_t batches = 0;         // Of input, in flight.
  uint64_t job_nodes = 0;     // One thread pages a subtree of at most this many nodes.
  size_t reader_bytes = 0;    // Of the families that it keeps at hand meanwhile.
  uint64_t spill_memory = 0;  // What is left over for holding the spill.
};

// InvalidArgument, naming an amount that would do, if `memory_bytes` is too little.
absl::StatusOr<BuildPlan> PlanBuild(uint64_t splats, const RecordFormat& format,
                                    uint64_t memory_bytes, int threads);

// ResourceExhausted, naming the amount needed, unless both folders have room for the build.
absl::Status CheckRoom(uint64_t splats, const RecordFormat& format, const BuildPlan& plan,
                       const std::filesystem::path& output_folder,
                       const std::filesystem::path& spill_folder);

}  // namespace splatd
