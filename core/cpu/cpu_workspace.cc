#include "core/cpu/cpu_workspace.h"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <atomic>

namespace splatd::cpu {
namespace {

struct Atomics {
  static void Add(int64_t& sum, int64_t value) { std::atomic_ref(sum) += value; }
  static void Raise(uint64_t& most, uint64_t value) {
    const std::atomic_ref shared(most);
    uint64_t seen = shared;
    while (seen < value && !shared.compare_exchange_weak(seen, value)) {
    }
  }
};

AlignSums<float> AlignTile(const AlignParams& params, const Alignment& view, const Rect& tile) {
  AlignSums<float> sums;
  for (int y = tile.y; y < tile.bottom(); ++y) {
    for (int x = tile.x; x < tile.right(); ++x) AlignPixel(params, view, x, y, sums);
  }
  return sums;
}

class CpuWorkspace final : public Workspace {
 public:
  CpuWorkspace(tbb::task_arena& threads, std::span<std::byte> memory,
               const WorkspaceMailbox& mailbox)
      : Workspace(memory, mailbox), threads_(threads) {}

  absl::Status Write(std::span<const std::byte> from, void* to) override {
    std::ranges::copy(from, static_cast<std::byte*>(to));
    return absl::OkStatus();
  }

  absl::Status StartAlign(const AlignParams& params, int views) override {
    const int tiles = params.tiles();
    InParallel(views * tiles, [&](int i) {
      mailbox().tiles[i] =
          AlignTile(params, mailbox().alignments[i / tiles], params.Tile(i % tiles));
    });
    return absl::OkStatus();
  }

  absl::Status StartBackward(int bands, std::span<BodySums> bodies) override {
    std::ranges::fill(bodies, BodySums());
    for (const BackwardBand& band : mailbox().bands.first(bands)) {
      for (const bool measuring : {true, false}) {
        InParallel(band.runs(), [&](int run) { BackwardRun<Atomics>(band, run, measuring); });
      }
    }
    std::ranges::copy(bodies, mailbox().bodies.begin());
    return absl::OkStatus();
  }

  bool done() override { return true; }
  absl::Status Finish() override { return absl::OkStatus(); }

 private:
  template <typename Work>
  void InParallel(int count, Work work) {
    threads_.execute([&] { tbb::parallel_for(0, count, work); });
  }

  tbb::task_arena& threads_;
};

}  // namespace

std::unique_ptr<Workspace> MakeWorkspace(tbb::task_arena& threads, std::span<std::byte> memory,
                                         const WorkspaceMailbox& mailbox) {
  return std::make_unique<CpuWorkspace>(threads, memory, mailbox);
}

}  // namespace splatd::cpu
