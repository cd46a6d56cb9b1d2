#include "core/hierarchy/families.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/hierarchy/specks.h"
#include "core/hierarchy/visibility.h"

namespace splatd {
namespace {

// A merge whose error is within this factor of its parent's is dissolved, and its children become
// the parent's. It would be drawn over too short a range of distances to earn its bytes.
constexpr float kDissolveRatio = 1.86f;

// Families keep their positions in fp32 if that moves no node by more than the first share of its
// own size, or else the second of a typical one's: captures are full of dust too small to show.
constexpr double kMostRoundingOfOwn = 0x1p-9, kMostRoundingOfTypical = 0x1p-14;

// Contrast and cost see only base colours. Where colour changes with the view, neighbours
// differ by more than those show, so this many times its variance counts as contrast.
constexpr float kShineContrast = 1.7f;

constexpr size_t kLineBytes = 8 << 10;

}  // namespace

Branch FamilyWriter::InputBranch(uint32_t node) const {
  return stride_ == format_.node_bytes() ? format_.GetBranch(Input(node)) : Branch{};
}

bool FamilyWriter::IsLeaf(uint32_t node) const {
  return node < forest_.inputs() && InputBranch(node).children() == 0;
}

Moments FamilyWriter::InputMoments(const Splat& splat) const {
  Moments moments = MomentsOf(splat);
  // Without SH, a colour below black is black from every side.
  if (format_.sh_values() == 0) moments.color = Max(moments.color, {0, 0, 0});
  return moments;
}

// The variance of an input's colour over all directions, as a mean over RGB and at most 1.
float FamilyWriter::ShineOf(uint32_t node) const {
  ShArray sh;
  format_.GetSh(Input(node), sh.data());
  const float squares =
      std::inner_product(sh.begin(), sh.begin() + format_.sh_values(), sh.begin(), 0.0f);
  return Min(1.0f, squares * (kShC0 * kShC0 / 3));
}

void FamilyWriter::MeasureInputs() {
  MeasureVisibility(forest_.moments);
  if (format_.sh_values() == 0) return;
  for (uint32_t node = 0; node < forest_.inputs(); ++node) {
    forest_.moments[node].contrast += kShineContrast * ShineOf(node);
  }
}

void FamilyWriter::WidenSpecks() {
  if (source_.antialiased) return;
  for (const auto [node, gap] : FindSpecks(forest_.moments, forest_.roots)) {
    if (!IsLeaf(node)) continue;
    forest_.moments[node] =
        InputMoments(AsDot(format_.GetSplat(Input(node)), gap, source_.filter_variance));
    forest_.errors[node] = gap;
  }
}

size_t FamilyWriter::CollectChildren(uint32_t node,
                                     std::span<uint32_t, kMaxChildren> children) const {
  const uint32_t inputs = forest_.inputs();
  children[0] = node;
  size_t count = 1;
  while (count < kMaxChildren) {
    uint32_t* coarsest = nullptr;
    float error = forest_.errors[node] / kDissolveRatio;
    for (uint32_t& child : children.first(count)) {
      if (child < inputs || forest_.errors[child] < error) continue;
      coarsest = &child;
      error = forest_.errors[child];
    }
    if (coarsest == nullptr) break;
    const auto [a, b] = forest_.merges[*coarsest - inputs];
    *coarsest = a;
    children[count++] = b;
  }
  return count;
}

// Between the bucket and the scene's origin, and round, so that input in fp32 stays exact.
std::optional<Vec3d> FamilyWriter::ChooseOrigin() const {
  const uint32_t count = inputs_.size() / stride_;
  const auto log_size = [&](uint32_t i) {
    return MaxComponent(format_.GetSplat(Input(i)).gaussian.log_scale);
  };
  Boxd box;
  double typical = 0;
  for (uint32_t i = 0; i < count; ++i) {
    box.Add(RecordFormat::GetPosition(Input(i)));
    typical += log_size(i) / count;
  }
  const double step = std::exp2(std::ilogb(Max(MaxComponent(box.size()), 1e-30)) - 4);
  Vec3d origin = Min(box.max, Max(box.min, {0, 0, 0}));
  for (int axis = 0; axis < 3; ++axis) origin[axis] = std::trunc(origin[axis] / step) * step;

  const double harmless = kMostRoundingOfTypical * std::exp(typical);
  for (uint32_t i = 0; i < count; ++i) {
    const Vec3d offset = RecordFormat::GetPosition(Input(i)) - origin;
    const double moved = MaxComponent(Abs(offset - offset.As<float>().As<double>()));
    if (moved > harmless && moved > kMostRoundingOfOwn * std::exp(log_size(i))) return std::nullopt;
  }
  return origin;
}

// Writes the node's record but for its Branch, and the families beneath it. Also returns its SH.
Branch FamilyWriter::WriteNode(uint32_t node, const RecordFormat& format, std::byte* record,
                               ShArray& sh) {
  if (node < forest_.inputs()) {
    format.PutCopy(Input(node), record);
    format.GetSh(record, sh.data());
    return InputBranch(node);
  }
  std::array<uint32_t, kMaxChildren> buffer;
  const std::span children(buffer.data(), CollectChildren(node, buffer));
  const auto leaves = std::ranges::partition(children, [&](uint32_t i) { return !IsLeaf(i); });
  const Moments& moments = forest_.moments[node];

  Branch branch = {.error = forest_.errors[node], .weight = moments.weight};
  branch.block = block_;
  branch.offset = families_.size();
  branch.descendants = children.size();
  branch.inner = children.size() - leaves.size();
  branch.leaves = leaves.size();
  families_.resize(families_.size() + merged_.FamilyBytes(branch));

  std::byte* next = &families_[branch.offset];
  std::fill_n(sh.begin(), format_.sh_values(), 0);
  for (const uint32_t child : children) {
    ShArray child_sh;
    const Branch beneath = WriteNode(child, merged_, next, child_sh);
    if (beneath.children() > 0) merged_.Put(beneath, next);
    next += beneath.children() > 0 ? merged_.node_bytes() : merged_.leaf_bytes();
    branch.descendants += beneath.descendants;
    const float share = forest_.moments[child].shown / moments.shown;
    for (int i = 0; i < format_.sh_values(); ++i) sh[i] += share * child_sh[i];
  }
  format.Put(SplatOf(moments), sh.data(), record);
  return branch;
}

absl::Status FamilyWriter::Store(RecordArray bucket) {
  RecordArray place = std::move(bucket).AsBytes();
  const size_t reused = Min<size_t>(place.size(), families_.size());
  RETURN_IF_ERROR(place.Overwrite(0, std::span(families_).first(reused)));
  const uint32_t rest = spill_.NewBlock();
  RETURN_IF_ERROR(spill_.Fill(rest, std::span(families_).subspan(reused)));
  place.AppendBlock(rest);
  tree_[block_] = {merged_, std::move(place)};
  return absl::OkStatus();
}

absl::StatusOr<std::span<const std::byte>> FamilyWriter::Reduce(RecordArray bucket,
                                                                size_t survivors, uint32_t block) {
  const size_t count = bucket.size();
  stride_ = bucket.stride();
  inputs_.resize(count * stride_);
  RETURN_IF_ERROR(bucket.Read(0, inputs_));

  forest_.moments.clear();
  forest_.errors.clear();
  forest_.moments.reserve(2 * count);
  for (uint32_t i = 0; i < count; ++i) {
    const Branch branch = InputBranch(i);
    Moments& moments = forest_.moments.emplace_back(InputMoments(format_.GetSplat(Input(i))));
    if (branch.children() > 0) moments.weight = branch.weight;
    forest_.errors.push_back(branch.error);
  }
  clusterer_.Cluster(forest_, survivors, [this] {
    WidenSpecks();
    MeasureInputs();
  });

  // WriteNode keeps pointers into it, so it must not move as it grows.
  families_.clear();
  families_.reserve(2 * count * format_.node_bytes());
  survivors_.resize(forest_.roots.size() * format_.node_bytes());
  block_ = block;
  merged_ = format_.Merged(ChooseOrigin());
  for (size_t i = 0; i < forest_.roots.size(); ++i) {
    std::byte* const record = &survivors_[i * format_.node_bytes()];
    ShArray sh;
    format_.Put(WriteNode(forest_.roots[i], format_, record, sh), record);
  }
  RETURN_IF_ERROR(Store(std::move(bucket)));
  return survivors_;
}

FamilyReader::FamilyReader(const RecordFormat& format, const Tree& tree, size_t cache_bytes)
    : format_(format),
      tree_(tree),
      line_room_(kLineBytes + kMaxChildren * format.node_bytes()),
      tags_(cache_bytes / line_room_, ~uint64_t{0}) {}

absl::StatusOr<const std::byte*> FamilyReader::Read(const Branch& parent) {
  lines_.resize(tags_.size() * line_room_);
  const uint64_t line = parent.offset / kLineBytes, start = line * kLineBytes;
  const uint64_t tag = uint64_t{parent.block} << 32 | line;
  const size_t place = (parent.block * uint64_t{40503} + line) % tags_.size();
  std::byte* const bytes = &lines_[place * line_room_];
  if (tags_[place] != tag) {
    const RecordArray& block = tree_[parent.block].bytes;
    RETURN_IF_ERROR(block.Read(start, {bytes, Min(line_room_, block.size() - start)}));
    tags_[place] = tag;
  }
  return bytes + (parent.offset - start);
}

}  // namespace splatd
