#include "core/cpu/cpu_backend.h"

#include <tbb/task_arena.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <utility>

#include "core/cpu/mapping.h"
#include "core/cpu/passes.h"
#include "core/render/carver.h"

namespace splatd::cpu {
namespace {

struct Scratch {
  std::span<Slot> slots;
  std::span<Heat> heat;
  Lane live, exact;
  SortBuffers sort;
  std::array<std::span<uint8_t>, kImageBuffers> images;
};

Lane CarveLane(Carver& memory, const LaneSize& size, bool with_depth) {
  const size_t bins = size.pixels / BinState::kPixels, depths = with_depth ? size.pixels : 0;
  return {.footprints = memory.Take<Footprint>(size.splats),
          .keys = memory.Take<uint32_t>(size.splats),
          .boxes = memory.Take<BinBox>(size.splats),
          .runs = memory.Take<Run>(size.pages),
          .order = memory.Take<uint32_t>(size.splats),
          .states = memory.Take<BinState>(bins),
          .depth_states = memory.Take<float>(depths),
          .pixels = memory.Take<uint32_t>(size.pixels),
          .depths = memory.Take<float>(depths),
          .opaque_depths = memory.Take<float>(bins)};
}

Scratch CarveScratch(Carver& memory, const MemoryPlan& plan) {
  Scratch scratch = {
      .slots = memory.Take<Slot>(plan.slots),
      .heat = memory.Take<Heat>(plan.slots),
      .live = CarveLane(memory, plan.live, false),
      .exact = CarveLane(memory, plan.exact, true),
      .sort = {memory.Take<uint64_t>(plan.sort_items()), memory.Take<uint64_t>(plan.sort_items())}};
  for (auto& image : scratch.images) image = memory.Take<uint8_t>(size_t{3} * plan.live.pixels);
  return scratch;
}

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(int threads) : threads_(threads > 0 ? threads : tbb::task_arena::automatic) {}

  std::string name() const override {
    return absl::StrCat("cpu (", VectorInstructions(), ", ", threads_.max_concurrency(),
                        " threads)");
  }
  bool asynchronous() const override { return false; }
  bool has_encoder() const override { return false; }
  bool encoder_ready() const override { return false; }
  uint64_t allocated_bytes() const override { return arena_.size() + scratch_memory_.size(); }

  absl::Status Reserve(const MemoryPlan& plan) override {
    Carver measure;
    CarveScratch(measure, plan);
    if (measure.bytes() > plan.scratch_bytes) {
      return absl::InternalError("scratch exceeds its plan");
    }
    scratch_memory_.Release();
    RETURN_IF_ERROR(scratch_memory_.Resize(measure.bytes()));
    RETURN_IF_ERROR(arena_.Resize(plan.arena_bytes));
    Carver memory(scratch_memory_.data());
    scratch_ = CarveScratch(memory, plan);
    table_ = {.arena = arena_.data()};
    plan_ = plan;
    return absl::OkStatus();
  }

  absl::Status Apply(Plan plan, uint32_t epoch) override {
    Timed(Pass::kCompress, [&] { Compress(plan.uploads, table_.arena); });
    Timed(Pass::kCompact, [&] { MovePages(plan.compactions, table_.arena); });
    Timed(Pass::kReorder, [&] { MovePages(plan.reorderings, table_.arena); });
    table_.slots = scratch_.slots.first(plan.slots);
    table_.heat = scratch_.heat.first(plan.slots);
    for (const SlotWrite& write : plan.writes) {
      table_.slots[write.slot] = write.value;
      if (write.fresh) table_.heat[write.slot] = {.epoch = epoch};
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Feedback> Request(const RequestParams& request) override {
    Feedback feedback;
    Timed(Pass::kRequest, [&] { feedback = cpu::Request(table_, request, {}, nullptr); });
    return feedback;
  }

  absl::Status StartLive(const LiveJob& job) override {
    Lane& lane = scratch_.live;
    lane.totals = {};
    std::vector<uint32_t> slots;
    Timed(Pass::kSelect, [&] { slots = Select(table_, job.draw); });
    Timed(Pass::kProject, [&] { cpu::Project(table_, job.draw, slots, lane); });
    live_result_ = {.totals = lane.totals};
    if (!lane.totals.Fits(plan_.live)) return absl::OkStatus();

    for (BlendStep step; !BlendRound(lane, job.draw, step);) ++step.round;
    if (job.image >= 0) {
      Timed(Pass::kTiles,
            [&] { PackTiles(lane, job, scratch_.images[job.image].data(), live_result_); });
    }
    Timed(Pass::kRequest, [&] {
      live_result_.feedback =
          cpu::Request(table_, job.request, job.draw, lane.opaque_depths.data());
    });
    return absl::OkStatus();
  }

  absl::StatusOr<LiveResult> FinishLive() override { return std::move(live_result_); }

  absl::StatusOr<ListTotals> Project(const DrawParams& draw, std::span<const uint32_t> slots,
                                     bool restart, uint32_t epoch) override {
    if (restart) scratch_.exact.totals = {};
    for (const uint32_t slot : slots) table_.heat[slot].Use(epoch, 0);
    Timed(Pass::kProject, [&] { cpu::Project(table_, draw, slots, scratch_.exact); });
    return scratch_.exact.totals;
  }

  absl::StatusOr<bool> Blend(const DrawParams& draw, BlendStep step) override {
    return BlendRound(scratch_.exact, draw, step);
  }

  absl::Status ReadPixels(const DrawParams& draw, Picture& picture) override {
    const Lane& lane = scratch_.exact;
    const auto [common, from, to] = OverlapOf(draw, picture.rect);
    for (size_t y = 0; y < static_cast<size_t>(common.height); ++y) {
      const size_t source = from + y * draw.stride(), target = to + y * picture.rect.width;
      std::memcpy(&picture.rgba[target * 4], &lane.pixels[source], size_t{4} * common.width);
      if (!picture.depth.empty()) {
        std::copy_n(&lane.depths[source], common.width, &picture.depth[target]);
      }
    }
    return absl::OkStatus();
  }

  PassTimes TakeTimes() override { return std::exchange(times_, {}); }

  absl::StatusOr<std::vector<uint8_t>> ReadImage(const ImageRows& rows) override {
    const size_t pitch = size_t{3} * rows.width;
    const auto bytes = scratch_.images[rows.image].subspan(pitch * rows.top, pitch * rows.rows);
    return std::vector<uint8_t>(bytes.begin(), bytes.end());
  }

  absl::StatusOr<std::string> EncodeImage(const ImageRows& /*rows*/, int /*quality*/,
                                          bool /*subsample*/) override {
    return absl::FailedPreconditionError("the CPU back end has no encoder of its own");
  }

 private:
  bool BlendRound(Lane& lane, const DrawParams& draw, BlendStep step) {
    if (step.round == 0) Timed(Pass::kSort, [&] { SortByDepth(lane, scratch_.sort); });
    const uint64_t total = lane.pairs_before.back(), first = uint64_t{step.round} * plan_.pairs;
    const uint64_t last = std::min(total, first + plan_.pairs);
    std::span<const uint64_t> pairs;
    Timed(Pass::kBin, [&] { pairs = Bin(lane, draw, first, last, scratch_.sort); });
    Timed(Pass::kBlend, [&] {
      cpu::Blend(lane, draw, pairs, step.first_slab && step.round == 0,
                 step.last_slab && last == total);
    });
    return last == total;
  }

  template <typename Work>
  void Timed(Pass pass, Work work) {
    const auto start = std::chrono::steady_clock::now();
    threads_.execute(work);
    times_[pass] +=
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }

  tbb::task_arena threads_;
  MemoryPlan plan_;
  Mapping arena_, scratch_memory_;
  Scratch scratch_;
  Table table_;
  LiveResult live_result_;
  PassTimes times_;
};

}  // namespace
}  // namespace splatd::cpu

namespace splatd {

std::unique_ptr<Backend> MakeCpuBackend(int threads) {
  return std::make_unique<cpu::CpuBackend>(threads);
}

}  // namespace splatd
