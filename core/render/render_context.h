// What a renderer shares with its live views and exact renders.

#pragma once

#include <cstdint>
#include <deque>
#include <memory>

#include "core/render/backend.h"
#include "core/render/epoch_clock.h"
#include "core/render/image_pool.h"
#include "core/render/renderer.h"
#include "core/residency/page_stream.h"
#include "core/residency/residency.h"

namespace splatd {

ResidencyLimits LimitsOf(const MemoryPlan& plan);

struct RenderContext {
  RenderContext(std::unique_ptr<Backend> device, RendererOptions renderer_options,
                const MemoryPlan& memory);

  absl::StatusOr<const ResidentScene*> Scene(SceneId id) const;
  bool FitsLive(int width, int height) const;

  // Hands what the residency has planned to the back end.
  absl::Status ApplyPlan();
  RequestParams BareRequest() const;
  // Applies the plan and then runs the request pass.
  absl::StatusOr<Feedback> Request();
  // The back end's times since the last call, which it also adds to `total_times`.
  PassTimes TakeTimes();

  const std::unique_ptr<Backend> backend;
  RendererOptions options;
  MemoryPlan plan;
  PageCache cache;
  Residency residency;
  ImagePool images;
  EpochClock epochs;
  PassTimes total_times;
  SceneId next_scene = 1;

  // The exact lane belongs to the render at the front, for one region at a time.
  std::deque<const ExactRender*> exact_queue;
  // Goes up when the lanes are made anew.
  uint64_t generation = 0;
};

}  // namespace splatd
