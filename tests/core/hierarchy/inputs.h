// Inputs for the builder's tests, and a way to read its output back.

#pragma once

#include <filesystem>
#include <functional>
#include <vector>

#include "core/hierarchy/builder.h"

namespace splatd {

// The least memory that builds these inputs. Its buckets hold 4,096 splats.
inline constexpr uint64_t kLittleMemory = 56 * kMiB;

class ListSource : public SplatSource {
 public:
  explicit ListSource(SplatBatch all, int sh_degree = 0);

  const SourceInfo& info() const override { return stated; }
  absl::Status Read(SplatBatch& batch) override;

  SourceInfo stated;
  std::function<absl::Status()> at_end = absl::OkStatus;

 private:
  SplatBatch all_;
  size_t next_ = 0;
};

Splat Ball(Vec3d position, double size, Vec3f color = {0.8f, 0.5f, 0.2f}, float opacity = 0.9f);

// Splats of every shape, colour and opacity, in a cube.
SplatBatch Cloud(size_t count, Vec3d center = {0, 0, 0}, double side = 2, int sh_degree = 0);

// A patterned square of `side` by `side` overlapping splats, in the plane z = center.z.
SplatBatch Wall(int side, Vec3d center = {0, 0, 0}, double width = 2);

// A Wall of one colour.
SplatBatch PlainWall(int side, Vec3d center, Vec3f color);

SplatBatch Joined(SplatBatch a, const SplatBatch& b);

absl::StatusOr<BuildReport> BuildFrom(SplatBatch splats, const std::filesystem::path& path,
                                      const BuildOptions& options = {}, int sh_degree = 0);

// A scene's leaves, in the order of its pages.
absl::StatusOr<SplatBatch> ReadLeaves(const std::filesystem::path& path);

}  // namespace splatd
