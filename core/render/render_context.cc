#include "core/render/render_context.h"

#include <utility>

namespace splatd {

ResidencyLimits LimitsOf(const MemoryPlan& plan) {
  return {plan.arena_bytes, plan.slots, plan.upload_bytes, plan.move_bytes};
}

RenderContext::RenderContext(std::unique_ptr<Backend> device, RendererOptions renderer_options,
                             const MemoryPlan& memory)
    : backend(std::move(device)),
      options(std::move(renderer_options)),
      plan(memory),
      cache(plan.host_cache_bytes, options.reader_threads, options.wake),
      residency(LimitsOf(plan), cache, options.on_page_error, options.may_allocate),
      images(*backend, options.wake) {}

absl::StatusOr<const ResidentScene*> RenderContext::Scene(SceneId id) const {
  const ResidentScene* const scene = residency.FindScene(id);
  if (scene == nullptr) return absl::NotFoundError("the scene has been unloaded");
  return scene;
}

bool RenderContext::FitsLive(int width, int height) const {
  return width <= kMaxBinsPerSide * kBinWidth && height <= kMaxBinsPerSide * kBinHeight &&
         int64_t{RoundUp(width, kBinWidth)} * RoundUp(height, kBinHeight) <= plan.live.pixels;
}

absl::Status RenderContext::ApplyPlan() {
  Plan next = residency.TakePlan();
  return next.empty() ? absl::OkStatus() : backend->Apply(std::move(next), epochs.now());
}

RequestParams RenderContext::BareRequest() const {
  return {.epoch = epochs.now(),
          .arena_units = static_cast<uint32_t>(plan.arena_bytes / kArenaUnit)};
}

absl::StatusOr<Feedback> RenderContext::Request() {
  RETURN_IF_ERROR(ApplyPlan());
  return backend->Request(BareRequest());
}

PassTimes RenderContext::TakeTimes() {
  const PassTimes times = backend->TakeTimes();
  total_times += times;
  return times;
}

}  // namespace splatd
