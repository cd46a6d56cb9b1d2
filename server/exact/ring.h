// One RenderShared call, as the render thread sees it.

#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "server/exact/batch.h"
#include "server/exact/ring_socket.h"
#include "server/exact/running_render.h"
#include "server/exact/slot_layout.h"

namespace splatd {

inline constexpr uint32_t kMaxRingSlots = 64;

struct RingShape {
  MemoryPlace place = MemoryPlace::kHost;
  uint32_t slots = 0;
  uint64_t slot_bytes = 0;  // A multiple of kTensorAlignment.
};

// What a client needs to map its ring.
struct OpenedRing {
  std::string socket, ticket;
  uint64_t bytes = 0;
  std::string gpu_uuid;
};

// A batch that has been drawn.
struct FilledSlot {
  uint64_t number = 0;  // In the call, from 1.
  uint32_t slot = 0;
  uint64_t offset = 0;  // Of the slot in the ring.
  SlotLayout layout;
  std::shared_ptr<const Scene> scene;
  PlacedScenes placed;
  std::vector<uint64_t> splats_in_view = {};  // For each view.
  ViewReport report = {};                     // The whole batch's times, and its first view's tau.
};

// It is called on several threads, so its replies may arrive out of order. It must not wait.
class RingSink {
 public:
  virtual ~RingSink() = default;
  virtual void Send(OpenedRing ring) = 0;
  virtual void OnFetched() = 0;  // The client has the ring's descriptor.
  virtual void Send(FilledSlot filled) = 0;
  virtual void End(const absl::Status& status) = 0;
};

// Owns one client's shared memory, and draws its batches in order, each into a slot. A slot is
// free, then queued until its batch is drawn, and then the client's until that gives it back. The
// ring's own functions are thread-safe.
class Ring final : public Job {
 public:
  // Its first turn takes the memory, and offers it at `socket`.
  Ring(Scheduler& scheduler, RingSocket& socket, const RingShape& shape,
       std::weak_ptr<RingSink> sink);

  // InvalidArgument if no slot is free, or if the batch does not fit one.
  absl::Status Queue(BatchRequest request);
  // InvalidArgument unless the slot is the client's.
  absl::Status GiveBack(uint32_t slot);
  // Ends it, once nothing is queued. Its memory is free again before the sink hears of that.
  void Close();
  // Those that the queued batches show or place.
  std::vector<std::string> SceneNames() const;

  Time ReadyAt(const Renderer& renderer) override;
  absl::StatusOr<Outcome> Run(Renderer& renderer) override;
  bool TaskDone() const override { return render_.TaskDone(); }
  void Release() override;
  void End(const absl::Status& status) override;

 private:
  enum class SlotState { kFree, kQueued, kWithClient };
  struct Queued {
    std::vector<ExactView> views;
    ExactOutput output;
    Time asked;
    FilledSlot result;
  };

  absl::Status Open(Renderer& renderer);
  absl::Status StartBatch(Renderer& renderer);
  void FinishBatch();

  RingSocket& socket_;
  const RingShape shape_;
  const std::weak_ptr<RingSink> sink_;

  mutable std::mutex mutex_;
  std::vector<SlotState> slots_;
  std::deque<Queued> queue_;
  uint64_t batches_ = 0;
  bool closed_ = false;

  // The render thread's own.
  std::unique_ptr<SharedMemory> memory_;
  std::string ticket_;
  RunningRender render_{scheduler()};
  Queued* drawn_ = nullptr;  // The front of the queue, while it is drawn.
  Time began_;
};

}  // namespace splatd
