#include "core/cpu/cpu_device.h"

#include <tbb/task_arena.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "core/cpu/cpu_workspace.h"
#include "core/cpu/mapping.h"
#include "core/cpu/passes.h"
#include "core/render/carver.h"
#include "core/render/memory_file.h"
#include "core/video/cpu_encoder.h"

namespace splatd::cpu {
namespace {

// All the memory of a plan but the arena's.
struct Scratch {
  struct OfLane {
    std::span<Slot> slots;
    LaneMemory memory;
    SortBuffers sort;
  };

  std::span<Heat> heat;
  std::vector<std::span<uint8_t>> images;
  std::vector<OfLane> lanes;
  std::span<std::byte> video, references, workspace;
  WorkspaceMailbox workspace_mailbox;
};

LaneMemory CarveLane(Carver& memory, const LaneSize& size) {
  const size_t bins = size.pixels / kBinPixels;
  return {.footprints = memory.Take<Footprint>(size.splats),
          .keys = memory.Take<uint32_t>(size.splats),
          .boxes = memory.Take<BinBox>(size.splats),
          .surfaces = memory.Take<Surface>(size.splats),
          .splat_labels = memory.Take<uint32_t>(size.splats),
          .runs = memory.Take<Run>(size.pages),
          .order = memory.Take<uint32_t>(size.splats),
          .states = memory.Take<BinState>(bins),
          .depth_states = memory.Take<float>(size.depth_pixels()),
          .pixels = memory.Take<uint32_t>(size.pixels),
          .depths = memory.Take<float>(size.depth_pixels()),
          .opaque_depths = memory.Take<float>(bins),
          .closing_depths = memory.Take<float>(bins),
          .labels = memory.Take<uint32_t>(size.depth_pixels())};
}

Scratch CarveScratch(Carver& memory, const MemoryPlan& plan) {
  Scratch scratch = {.heat = memory.Take<Heat>(plan.slots)};
  for (int i = 0; i < plan.images; ++i) {
    scratch.images.push_back(memory.Take<uint8_t>(size_t{3} * plan.live.pixels));
  }
  // A task is over before the next starts, so the lanes share the buffers that no task keeps.
  const uint32_t length = std::max(plan.live.sort_length(), plan.exact.sort_length());
  const SortBuffers sort = {memory.Take<uint64_t>(length), memory.Take<uint64_t>(length)};
  for (int i = 0; i < plan.lanes(); ++i) {
    scratch.lanes.push_back({memory.Take<Slot>(plan.slots), CarveLane(memory, plan.lane(i)), sort});
  }
  if (plan.reference_bytes > 0) {
    scratch.video = memory.Take<std::byte>(video::ScratchBytes(plan.live.video_macroblocks()));
    scratch.references = memory.Take<std::byte>(plan.reference_bytes);
  }
  scratch.workspace = memory.Take<std::byte>(plan.workspace_bytes);
  scratch.workspace_mailbox = WorkspaceMailbox::Carve(memory);
  return scratch;
}

Bytes ScratchBytes(const MemoryPlan& plan) {
  Carver measure;
  CarveScratch(measure, plan);
  return {.device = measure.bytes()};
}

// Runs passes on the back end's threads, and times them.
class PassRunner {
 public:
  explicit PassRunner(int threads) : threads_(threads > 0 ? threads : tbb::task_arena::automatic) {}

  template <typename Work>
  void operator()(Pass pass, Work work) {
    const auto start = std::chrono::steady_clock::now();
    threads_.execute(work);
    times_[pass] +=
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }

  int threads() const { return threads_.max_concurrency(); }
  tbb::task_arena& arena() { return threads_; }
  PassTimes TakeTimes() { return std::exchange(times_, {}); }

 private:
  tbb::task_arena threads_;
  PassTimes times_;
};

// Every pass already uses all the threads, so a task runs to its end within Start.
class CpuLane final : public Lane {
 public:
  CpuLane(PassRunner& run, std::byte* arena, Scratch& scratch, int index, const LaneSize& size)
      : run_(run), scratch_(scratch), own_(scratch.lanes[index]), size_(size), table_{arena} {}

  absl::Status Start(const Task& task) override {
    LaneMemory& lane = own_.memory;
    result_ = {};
    UpdateTable(task);
    const bool drawn =
        task.culling && task.listing != Listing::kKeep ? DrawCulled(task) : Draw(task);
    if (task.blend && !drawn) return absl::OkStatus();

    if (task.read_closing_depths) {
      result_.closing_depths.assign(lane.closing_depths.begin(),
                                    lane.closing_depths.begin() + task.atlas.bins());
    }
    result_.rgba = lane.pixels.data();
    result_.depths = lane.depths.data();
    result_.labels = lane.labels.data();
    if (task.blend && task.blend->last_slab && task.resolves()) {
      run_(Pass::kBlend, [&] { Resolve(lane, task); });
    }
    if (!task.deliveries.empty()) run_(Pass::kTiles, [&] { Deliver(lane, task); });
    if (task.image >= 0) {
      run_(Pass::kTiles,
           [&] { PackTiles(lane, task, scratch_.images[task.image].data(), result_); });
    }
    if (task.video) run_(Pass::kVideo, [&] { EncodeVideo(task); });
    if (task.request) {
      run_(Pass::kRequest,
           [&] { result_.feedback = Request(table_, task, lane.opaque_depths.data()); });
    }
    return absl::OkStatus();
  }

  bool done() override { return true; }

  absl::StatusOr<TaskResult> Finish() override {
    result_.passes = run_.TakeTimes();
    return std::move(result_);
  }

 private:
  void UpdateTable(const Task& task) {
    table_.slots = own_.slots.first(task.slots.value_or(table_.slots.size()));
    table_.heat = scratch_.heat.first(table_.slots.size());
    WriteSlots(task.writes, task.epoch, table_);
  }

  std::vector<Item> ItemsOf(const Task& task) {
    std::vector<Item> items(task.items.begin(), task.items.end());
    for (const Item& item : items) table_.heat[item.slot].Use(task.epoch, 0);
    if (task.listing == Listing::kSelect) {
      run_(Pass::kSelect, [&] { items = Select(table_, task); });
    }
    return items;
  }

  // These two return whether the slab has been blended to its end.
  bool Draw(const Task& task) {
    LaneMemory& lane = own_.memory;
    if (task.listing != Listing::kKeep) {
      const std::vector<Item> items = ItemsOf(task);
      lane.limits.clear();
      run_(Pass::kProject, [&] { Project(table_, task, items, lane); });
    }
    result_.totals = lane.totals;
    result_.splats_in_view = lane.splats_in_view;
    return task.blend && lane.totals.Fits(size_) && BlendRound(task);
  }

  bool DrawCulled(const Task& task) {
    LaneMemory& lane = own_.memory;
    const std::vector<Item> items = ItemsOf(task);
    const auto attempt = [&](bool cull_pages) {
      run_(Pass::kProject, [&] {
        Project(table_, task, cull_pages ? CullPages(table_, task, items, lane) : items, lane);
      });
      if (!result_.second_attempt) result_.splats_in_view = lane.splats_in_view;
      // Further rounds report the same.
      lane.splats_in_view = result_.splats_in_view;
      lane.totals.pages = items.size();
      result_.totals = {std::max(result_.totals.splats, lane.totals.splats), items.size()};
      return result_.totals.Fits(size_) && BlendRound(task);
    };

    const auto& [closing_depths, motion, still] = *task.culling;
    lane.limits.resize(task.atlas.bins());
    for (int bin = 0; bin < task.atlas.bins(); ++bin) {
      lane.limits[bin] =
          GuessLimit(bin, task.atlas, task.draws.front(), closing_depths.data(), motion, still);
    }
    const bool drawn = attempt(task.MayCullPages());
    if (!result_.totals.Fits(size_)) return false;
    // A first attempt has one round. If that is too few, every bin is drawn again.
    for (int bin = 0; bin < task.atlas.bins(); ++bin) {
      lane.limits[bin] =
          drawn ? SecondLimit(lane.limits[bin], lane.closing_depths[bin]) : kInfinity;
    }
    result_.second_attempt = std::ranges::count(lane.limits, kInfinity) > 0;
    return !result_.second_attempt || attempt(true);
  }

  // Returns whether it was the last.
  bool BlendRound(const Task& task) {
    LaneMemory& lane = own_.memory;
    const BlendStep step = *task.blend;
    if (step.round == 0) run_(Pass::kSort, [&] { SortByDepth(lane, task.atlas, own_.sort); });
    const uint64_t total = lane.pairs_before.back(), first = uint64_t{step.round} * size_.pairs;
    const uint64_t last = std::min(total, first + size_.pairs);
    std::span<const uint64_t> pairs;
    run_(Pass::kBin, [&] { pairs = Bin(lane, task.atlas, first, last, own_.sort); });
    run_(Pass::kBlend, [&] {
      Blend(lane, task, pairs, step.first_slab && step.round == 0, step.last_slab && last == total);
    });
    result_.more_rounds = last < total;
    return !result_.more_rounds;
  }

  void EncodeVideo(const Task& task) {
    if constexpr (video::kBuilt) {
      result_.video = video::EncodeOnCpu(
          task.VideoRequest(own_.memory.CanvasFor(task), scratch_.references.data()),
          scratch_.video.data());
    }
  }

  PassRunner& run_;
  Scratch& scratch_;
  Scratch::OfLane& own_;
  const LaneSize size_;
  Table table_;
  TaskResult result_;
};

class CpuDevice final : public Device {
 public:
  explicit CpuDevice(int threads) : run_(threads) {}

  std::string name() const override {
    return absl::StrCat("cpu (", VectorInstructions(), ", ", run_.threads(), " threads)");
  }
  bool asynchronous() const override { return false; }
  const MemoryNeeds& needs() const override { return CpuNeeds(); }
  uint64_t allocated_bytes() const override { return arena_.size() + scratch_memory_.size(); }

  absl::Status Reserve(const MemoryPlan& plan) override {
    lanes_.clear();
    scratch_memory_.Release();
    RETURN_IF_ERROR(arena_.Resize(plan.arena_bytes));
    RETURN_IF_ERROR(scratch_memory_.Resize(ScratchBytes(plan).device));
    Carver memory(scratch_memory_.data());
    scratch_ = CarveScratch(memory, plan);
    workspace_ = MakeWorkspace(run_.arena(), scratch_.workspace, scratch_.workspace_mailbox);
    for (int i = 0; i < plan.lanes(); ++i) {
      lanes_.push_back(std::make_unique<CpuLane>(run_, arena_.data(), scratch_, i, plan.lane(i)));
    }
    return absl::OkStatus();
  }

  absl::Status Apply(Transfer transfer, bool /*beside*/) override {
    run_(Pass::kCompress, [&] { Compress(transfer.uploads, arena_.data()); });
    run_(Pass::kCompact, [&] { MovePages(transfer.compactions, arena_.data()); });
    run_(Pass::kReorder, [&] { MovePages(transfer.reorderings, arena_.data()); });
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<SharedMemory>> Share(MemoryPlace place, uint64_t bytes) override {
    if (place == MemoryPlace::kHost) return MakeMemoryFile(bytes);
    return absl::FailedPreconditionError("the CPU back end shares only host memory");
  }

  Lane& lane(int index) override { return *lanes_[index]; }
  JpegEncoder* encoder() override { return nullptr; }
  Workspace& workspace() override { return *workspace_; }

  absl::StatusOr<std::vector<uint8_t>> ReadImage(const ImageRows& rows) override {
    const size_t pitch = size_t{3} * rows.width;
    const auto bytes = scratch_.images[rows.image].subspan(pitch * rows.top, pitch * rows.rows);
    return std::vector<uint8_t>(bytes.begin(), bytes.end());
  }

 private:
  PassRunner run_;
  Mapping arena_, scratch_memory_;
  Scratch scratch_;
  std::vector<std::unique_ptr<CpuLane>> lanes_;
  std::unique_ptr<Workspace> workspace_;
};

}  // namespace
}  // namespace splatd::cpu

namespace splatd {

std::unique_ptr<Device> MakeCpuDevice(int threads) {
  return std::make_unique<cpu::CpuDevice>(threads);
}

const MemoryNeeds& CpuNeeds() {
  static constexpr MemoryNeeds kNeeds = {.scratch = cpu::ScratchBytes};
  return kNeeds;
}

}  // namespace splatd
