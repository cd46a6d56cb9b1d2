#include "core/render/renderer.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <utility>

#include "core/render/exact_render.h"
#include "core/render/live_view.h"
#include "core/render/render_context.h"
#include "core/residency/policy.h"
#include "core/store/page.h"

namespace splatd {
namespace {

// Loads every root that is not resident, evicting whatever it takes.
absl::Status LoadRoots(RenderContext& context) {
  Residency& residency = context.residency;
  for (const auto& [id, scene] : residency.scenes()) {
    while (!residency.table()[scene.root].resident) {
      ASSIGN_OR_RETURN(const Residency::Load load, residency.LoadPage(scene.root));
      if (load == Residency::Load::kNoRoom) {
        ASSIGN_OR_RETURN(const Feedback feedback, context.Request());
        if (!Evictor(residency, feedback).EvictOne(kWorthLimit) &&
            residency.LoadPage(scene.root).value_or(load) == load) {
          return absl::ResourceExhaustedError(
              "the arena has no room for another scene; raise the device memory budget");
        }
      }
      RETURN_IF_ERROR(context.ApplyPlan());
    }
  }
  return absl::OkStatus();
}

// Brings the pages within `plan`'s arena and table, then lays the back end's memory out anew.
absl::Status Replan(RenderContext& context, const MemoryPlan& plan) {
  Residency& residency = context.residency;
  residency.SetPins({});
  ++context.generation;

  ResidencyLimits smaller = residency.limits();
  smaller.arena_bytes = std::min(smaller.arena_bytes, plan.arena_bytes);
  residency.SetLimits(smaller);
  for (bool done = false; !done;) {
    ASSIGN_OR_RETURN(const Feedback feedback, context.Request());
    ASSIGN_OR_RETURN(done, Shrink(residency, feedback));
  }
  // Resident pages name their children's slots, so slots cannot be renumbered beneath them.
  if (residency.table().size() > plan.slots) residency.Clear();
  return context.ApplyPlan();
}

absl::Status Adopt(RenderContext& context, const MemoryPlan& plan) {
  RETURN_IF_ERROR(context.backend->Reserve(plan));
  context.plan = plan;
  context.cache.SetCapacity(plan.host_cache_bytes);
  context.residency.SetLimits(LimitsOf(plan));
  context.residency.RewriteTable();
  RETURN_IF_ERROR(context.ApplyPlan());
  return LoadRoots(context);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Renderer>> Renderer::Create(std::unique_ptr<Backend> backend,
                                                           RendererOptions options) {
  ASSIGN_OR_RETURN(const MemoryPlan plan, PlanMemory(options.budgets, backend->has_encoder()));
  RETURN_IF_ERROR(backend->Reserve(plan));
  return std::unique_ptr<Renderer>(
      new Renderer(std::make_unique<RenderContext>(std::move(backend), std::move(options), plan)));
}

Renderer::Renderer(std::unique_ptr<RenderContext> context) : context_(std::move(context)) {}
Renderer::~Renderer() = default;

absl::StatusOr<SceneId> Renderer::AddScene(std::shared_ptr<const SceneFile> file,
                                           std::vector<std::byte> root_page) {
  const PageFormat stored = file->info().format;
  RETURN_IF_ERROR(Annotate(CheckPage(root_page, file->info().root, stored), file->name()));
  if (context_->residency.table().used() >= plan().slots) {
    return absl::ResourceExhaustedError("the page table is full; raise the device memory budget");
  }
  const PageFormat format = {std::min(stored.precision, budgets().precision),
                             std::min<uint8_t>(stored.sh_degree, budgets().max_sh_degree)};
  const SceneId id = context_->next_scene++;
  context_->residency.AddScene(
      id,
      {std::move(file), format, std::make_shared<std::vector<std::byte>>(std::move(root_page))});
  if (absl::Status status = LoadRoots(*context_); !status.ok()) {
    RemoveScene(id);
    return status;
  }
  return id;
}

void Renderer::RemoveScene(SceneId scene) { context_->residency.RemoveScene(scene); }

std::unique_ptr<LiveView> Renderer::OpenLive(SceneId scene) {
  return MakeLiveView(*context_, scene);
}

bool Renderer::FitsLive(int width, int height) const { return context_->FitsLive(width, height); }

bool Renderer::CanPackTiles() const { return context_->images.FindFree().has_value(); }

absl::StatusOr<std::unique_ptr<ExactRender>> Renderer::StartExact(SceneId scene, const View& view,
                                                                  Rect rect, DepthMode depth) {
  RETURN_IF_ERROR(context_->Scene(scene).status());
  RETURN_IF_ERROR(ValidateView(view));
  const Camera& camera = view.camera;
  if (rect.x < 0 || rect.y < 0 || rect.width < 1 || rect.height < 1 ||
      rect.width > camera.width - rect.x || rect.height > camera.height - rect.y) {
    return absl::InvalidArgumentError(
        absl::StrFormat("the rectangle %dx%d at (%d, %d) is empty or not within the %dx%d image",
                        rect.width, rect.height, rect.x, rect.y, camera.width, camera.height));
  }
  return MakeExactRender(*context_, scene, view, rect, depth);
}

absl::Status Renderer::SetBudgets(const Budgets& budgets) {
  if (budgets == this->budgets()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const MemoryPlan wanted, PlanMemory(budgets, context_->backend->has_encoder()));
  context_->images.WaitUntilAllReturned();
  const MemoryPlan before = plan();
  absl::Status status = Replan(*context_, wanted);
  if (status.ok()) status = Adopt(*context_, wanted);
  if (status.ok()) {
    context_->options.budgets = budgets;
  } else if (const absl::Status restored = Adopt(*context_, before); !restored.ok()) {
    return absl::InternalError(
        absl::StrCat("cannot restore the old budgets: ", restored.message()));
  }
  return status;
}

const Budgets& Renderer::budgets() const { return context_->options.budgets; }
const MemoryPlan& Renderer::plan() const { return context_->plan; }

RendererStats Renderer::stats() const {
  return {context_->residency.stats(), context_->backend->allocated_bytes(), context_->total_times};
}

std::string Renderer::device_name() const { return context_->backend->name(); }

}  // namespace splatd
