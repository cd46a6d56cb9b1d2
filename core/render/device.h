// What a back end provides: a device with the arena, lanes that draw, and perhaps an encoder. They
// run passes and decide nothing. Only the render thread calls them, except as said below.

#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/render/budgets.h"
#include "core/render/device_lost.h"
#include "core/render/task.h"
#include "core/residency/transfer.h"
#include "core/status.h"

namespace splatd {

class Workspace;

// Scratch memory and a copy of the page table, for one task at a time. Lanes run side by side.
class Lane {
 public:
  virtual ~Lane() = default;

  // The task runs after every transfer that the device has been given so far.
  virtual absl::Status Start(const Task& task) = 0;
  // Whether the task is over, so that it reads the arena no more and Finish would not wait.
  virtual bool done() = 0;
  // Comes once after each Start that succeeded.
  virtual absl::StatusOr<TaskResult> Finish() = 0;
};

// Some rows of the RGB image in one of the device's image buffers.
struct ImageRows {
  int image, width, top, rows;
};

// Encodes images where they lie. Any threads may call it at once.
class JpegEncoder {
 public:
  virtual ~JpegEncoder() = default;

  // False while it is starting, and for good if that failed.
  virtual bool ready() const = 0;
  // As 4:2:0 if `subsample`, and else as 4:4:4. It waits until the encoder has started.
  virtual absl::StatusOr<std::string> Encode(const ImageRows& rows, int quality,
                                             bool subsample) = 0;
};

class Device {
 public:
  virtual ~Device() = default;

  virtual std::string name() const = 0;
  // Whether Lane::Start returns before the task is done.
  virtual bool asynchronous() const = 0;
  virtual const MemoryNeeds& needs() const = 0;
  virtual uint64_t allocated_bytes() const = 0;

  // Makes the lanes and the encoder anew for `plan`, with empty tables, and resizes the arena.
  // Whether or not it succeeds, the arena keeps the bytes that lie within both sizes. No task may
  // be running.
  virtual absl::Status Reserve(const MemoryPlan& plan) = 0;

  // The compress, compact and reorder passes. If `beside`, the caller is spared the copying of the
  // pages where that is possible, and a failure may then be reported by a later call.
  virtual absl::Status Apply(Transfer transfer, bool beside) = 0;

  // `bytes` is a multiple of SharedGranule(place). It outlasts any Reserve.
  virtual absl::StatusOr<std::unique_ptr<SharedMemory>> Share(MemoryPlace place,
                                                              uint64_t bytes) = 0;

  // These last until the next Reserve. The encoder is null unless the plan has one.
  virtual Lane& lane(int index) = 0;
  virtual JpegEncoder* encoder() = 0;
  virtual Workspace& workspace() = 0;

  // Any thread may call this, for an image buffer that no task is writing.
  virtual absl::StatusOr<std::vector<uint8_t>> ReadImage(const ImageRows& rows) = 0;
};

}  // namespace splatd
