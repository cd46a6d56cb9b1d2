#include "core/hierarchy/plan.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

#include <bit>
#include <cerrno>
#include <optional>

#include "core/byte_size.h"
#include "core/hierarchy/builder.h"
#include "core/hierarchy/families.h"
#include "core/hierarchy/visibility.h"
#include "core/store/page.h"

namespace splatd {
namespace {

// Code, libraries and stacks.
constexpr double kProgramBytes = 28 * kMiB;
// The lists of where each bucket's records lie, for input in random order.
constexpr double kIndexBytesPerSplat = 0.25;
// The rest covers the allocator's waste.
constexpr double kUsableShare = 0.85;

// Larger buckets are slower and look no better.
constexpr double kMinBucket = 4096, kMaxBucket = 128 * 1024;
// Buckets shrink until this many threads fit.
constexpr double kPlannedThreads = 8;
constexpr double kMinReaderBytes = 2 * kMiB;

// These are a little more than captures have.
constexpr double kInnerNodesPerSplat = 0.5, kEntriesPerSplat = 0.45, kSurvivorsPerSplat = 0.07;

std::optional<BuildPlan> TryPlan(double splats, const RecordFormat& format, uint64_t memory,
                                 int threads) {
  const double usable = kUsableShare * (memory - kProgramBytes - splats * kIndexBytesPerSplat);
  const double sh_bytes = format.sh_values() * sizeof(float);

  // Clustering holds a record, up to two more of its families, and two nodes' moments and links.
  // Sorting a chunk of twice the size holds four records.
  const double record_cost = 4 * format.node_bytes() + 208;
  const uint32_t bucket = std::bit_floor(
      static_cast<uint32_t>(Clamp(usable / kPlannedThreads / record_cost, kMinBucket, kMaxBucket)));
  const double worker_cost =
      Max<double>(bucket * record_cost + VisibilityBytes(bucket), 2 * kMinReaderBytes);
  const double reader_bytes = Max(kMinReaderBytes, worker_cost / 4);
  const double workers = Min<double>(threads, std::floor(usable / worker_cost));

  const double batch_cost = Clamp<double>(splats, 1, SplatSource::kMaxBatch) *
                            (sizeof(Splat) + sh_bytes + format.leaf_bytes());
  const double source = SourceMemory(memory);
  const double batches = Min(workers + 1, std::floor((usable - source) / batch_cost));
  if (workers < 1 || batches < 1) return std::nullopt;

  // Each thread has two jobs in flight, as rows and as bytes, with room for entries and slack.
  const double node_cost = 2 * 1.5 * (sizeof(PageRow) + sh_bytes + format.leaf_bytes());
  const double busy = Max(workers * worker_cost, source + batches * batch_cost);
  return BuildPlan{.bucket_records = bucket,
                   .chunk_records = 2 * bucket,
                   .threads = static_cast<int>(workers),
                   .batches = static_cast<size_t>(batches),
                   .job_nodes = static_cast<uint64_t>((worker_cost - reader_bytes) / node_cost),
                   .reader_bytes = static_cast<size_t>(reader_bytes),
                   .spill_memory = static_cast<uint64_t>(usable - busy)};
}

struct Disk {
  dev_t device;
  double free_bytes;
};

absl::StatusOr<Disk> DiskOf(const std::filesystem::path& folder) {
  struct stat about = {};
  struct statvfs disk = {};
  if (stat((folder / "").c_str(), &about) != 0 || statvfs(folder.c_str(), &disk) != 0) {
    const int error = errno;
    return absl::ErrnoToStatus(error, "cannot use the folder " + folder.string());
  }
  return Disk{about.st_dev, static_cast<double>(disk.f_bavail) * disk.f_frsize};
}

absl::Status Require(double bytes, const char* purpose, const std::filesystem::path& folder,
                     const Disk& disk) {
  if (bytes <= disk.free_bytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("the build needs ", FormatByteSize(bytes), " in ", folder.string(), " for ",
                   purpose, ", but only ", FormatByteSize(disk.free_bytes), " is free"));
}

}  // namespace

absl::StatusOr<BuildPlan> PlanBuild(uint64_t splats, const RecordFormat& format,
                                    uint64_t memory_bytes, int threads) {
  if (const auto plan = TryPlan(splats, format, memory_bytes, threads)) return *plan;
  uint64_t enough = 32 * kMiB;
  while (!TryPlan(splats, format, enough, threads)) enough *= 2;
  return absl::InvalidArgumentError(
      absl::StrCat(FormatByteSize(memory_bytes), " of memory is too little to build ", splats,
                   " splats; give --memory ", FormatByteSize(enough)));
}

absl::Status CheckRoom(uint64_t splats, const RecordFormat& format, const BuildPlan& plan,
                       const std::filesystem::path& output_folder,
                       const std::filesystem::path& spill_folder) {
  ASSIGN_OR_RETURN(const Disk output_disk, DiskOf(output_folder));
  ASSIGN_OR_RETURN(const Disk spill_disk, DiskOf(spill_folder));

  const double row = RowBytes(format.page().precision) + ShBytes(format.page()) + sizeof(NodeBound);
  const double scene = splats * (row * (1 + kInnerNodesPerSplat) +
                                 kEntriesPerSplat * (sizeof(Vec3f) + sizeof(NodeBound)));
  const RecordFormat merged = format.Merged(Vec3d{0, 0, 0});
  const double tree = merged.leaf_bytes() + kInnerNodesPerSplat * merged.node_bytes();
  const double records =
      Max<double>(format.leaf_bytes(), tree) + kSurvivorsPerSplat * format.node_bytes();
  const double spill = Max(0.0, splats * records - plan.spill_memory);
  if (output_disk.device != spill_disk.device) {
    RETURN_IF_ERROR(Require(scene, "the scene", output_folder, output_disk));
    return Require(spill, "its spill", spill_folder, spill_disk);
  }
  return Require(spill + scene, "the scene and its spill (which --temp-dir can move)",
                 output_folder, output_disk);
}

}  // namespace splatd
