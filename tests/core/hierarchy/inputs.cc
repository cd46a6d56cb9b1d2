#include "tests/core/hierarchy/inputs.h"

#include <cmath>
#include <random>
#include <utility>

#include "core/store/page.h"

namespace splatd {

ListSource::ListSource(SplatBatch all, int sh_degree)
    : stated{.count = all.splats.size(), .sh_degree = sh_degree}, all_(std::move(all)) {}

absl::Status ListSource::Read(SplatBatch& batch) {
  const size_t first = next_, values = ShValues(stated.sh_degree);
  next_ = Min(all_.splats.size(), first + 5000);
  batch.splats.assign(all_.splats.begin() + first, all_.splats.begin() + next_);
  batch.sh.assign(all_.sh.begin() + first * values, all_.sh.begin() + next_ * values);
  return first == next_ ? at_end() : absl::OkStatus();
}

Splat Ball(Vec3d position, double size, Vec3f color, float opacity) {
  const float log_size = std::log(size);
  return {position, {{log_size, log_size, log_size}, {}, opacity, color}};
}

SplatBatch Cloud(size_t count, Vec3d center, double side, int sh_degree) {
  std::mt19937 random(count);
  const auto unit = [&] { return std::uniform_real_distribution<float>()(random); };
  const auto cube = [&] { return Vec3f{unit(), unit(), unit()} - Vec3f{0.5f, 0.5f, 0.5f}; };
  SplatBatch cloud;
  for (size_t i = 0; i < count; ++i) {
    Splat splat = Ball(center + cube().As<double>() * side, side / 4 / std::cbrt(count),
                       {unit(), unit(), unit()}, unit());
    splat.gaussian.log_scale += cube() * 3;
    const float angle = unit() * M_PI;
    const Vec3f axis = Normalize(cube()) * std::sin(angle);
    splat.gaussian.rotation = {std::cos(angle), axis.x, axis.y, axis.z};
    cloud.splats.push_back(splat);
    for (int k = 0; k < ShValues(sh_degree); ++k) cloud.sh.push_back(unit() - 0.5f);
  }
  return cloud;
}

SplatBatch Wall(int side, Vec3d center, double width) {
  std::mt19937 random(side);
  const auto jitter = [&] { return std::uniform_real_distribution(-0.3, 0.3)(random); };
  const double pitch = width / side;
  SplatBatch wall;
  for (int row = 0; row < side; ++row) {
    for (int column = 0; column < side; ++column) {
      const Vec3d at = Vec3d{column + jitter(), row + jitter(), jitter()} / side;
      const Vec3d color = {0.5 + 0.4 * std::sin(at.x * 31), 0.5 + 0.4 * std::sin(at.y * 43),
                           0.5 + jitter()};
      wall.splats.push_back(
          Ball(center + (at - Vec3d{0.5, 0.5, 0}) * width, 0.7 * pitch, color.As<float>(), 0.7f));
      wall.splats.back().gaussian.log_scale.z -= 2;
    }
  }
  return wall;
}

SplatBatch PlainWall(int side, Vec3d center, Vec3f color) {
  SplatBatch wall = Wall(side, center);
  for (Splat& splat : wall.splats) splat.gaussian.color = color;
  return wall;
}

SplatBatch Joined(SplatBatch a, const SplatBatch& b) {
  a.splats.insert(a.splats.end(), b.splats.begin(), b.splats.end());
  a.sh.insert(a.sh.end(), b.sh.begin(), b.sh.end());
  return a;
}

absl::StatusOr<BuildReport> BuildFrom(SplatBatch splats, const std::filesystem::path& path,
                                      const BuildOptions& options, int sh_degree) {
  ListSource source(std::move(splats), sh_degree);
  return BuildScene(source, path, options);
}

absl::StatusOr<SplatBatch> ReadLeaves(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const auto file, SceneFile::Open(path));
  const size_t values = ShValues(file->info().format.sh_degree);
  SplatBatch leaves;
  std::vector<PageRef> refs = {file->info().root};
  for (size_t i = 0; i < refs.size(); ++i) {
    ASSIGN_OR_RETURN(const auto bytes, file->ReadPage(refs[i]));
    const Page page = DecodePage(bytes, file->info().format);
    refs.insert(refs.end(), page.children.begin(), page.children.end());
    const size_t first = page.entries + page.inner;
    for (const PageRow& row : std::span(page.rows).subspan(first)) {
      leaves.splats.push_back({page.origin + row.position.As<double>(), row.gaussian});
    }
    leaves.sh.insert(leaves.sh.end(), page.sh.begin() + first * values, page.sh.end());
  }
  return leaves;
}

}  // namespace splatd
