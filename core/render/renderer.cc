#include "core/render/renderer.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <utility>

#include "core/render/exact_render.h"
#include "core/render/live_view.h"
#include "core/store/page.h"

namespace splatd {

absl::StatusOr<std::unique_ptr<Renderer>> Renderer::Create(std::unique_ptr<Device> device,
                                                           const RendererOptions& options) {
  ASSIGN_OR_RETURN(const MemoryPlan plan, PlanMemory(options.budgets, device->needs()));
  RETURN_IF_ERROR(device->Reserve(plan));
  return std::unique_ptr<Renderer>(new Renderer(std::move(device), options, plan));
}

Renderer::Renderer(std::unique_ptr<Device> device, const RendererOptions& options,
                   const MemoryPlan& plan)
    : budgets_(options.budgets),
      device_(std::move(device)),
      lanes_(std::make_unique<LanePool>(*device_, options.wake)) {
  lanes_->Reset(plan);
  pager_ = std::make_unique<Pager>(*device_, *lanes_, options);
}

Renderer::~Renderer() = default;

absl::StatusOr<SceneId> Renderer::AddScene(std::shared_ptr<const SceneFile> file,
                                           std::vector<std::byte> root_page) {
  const PageFormat stored = file->info().format;
  RETURN_IF_ERROR(Annotate(CheckPage(root_page, file->info().root, stored), file->name()));
  const PageFormat format = Within(stored, budgets_.precision, budgets_.max_sh_degree);
  return pager_->AddScene(
      {std::move(file), format, std::make_shared<std::vector<std::byte>>(std::move(root_page))});
}

void Renderer::RemoveScene(SceneId scene) { pager_->RemoveScene(scene); }

std::unique_ptr<LiveView> Renderer::OpenLive(SceneId scene) {
  return MakeLiveView(*pager_, *lanes_, scene);
}

bool Renderer::FitsLive(int width, int height, bool with_depth) const {
  return Atlas::Around({0, 0, width, height}).Fits(plan().live.room(with_depth));
}

absl::StatusOr<std::unique_ptr<ExactRender>> Renderer::StartExact(SceneId scene,
                                                                  std::vector<ExactView> views,
                                                                  DepthMode depth, bool /*ids*/) {
  RETURN_IF_ERROR(pager_->FindScene(scene).status());
  for (const auto& [view, rect] : views) {
    RETURN_IF_ERROR(ValidateView(view));
    const Camera& camera = view.camera;
    if (rect.x < 0 || rect.y < 0 || rect.width < 1 || rect.height < 1 ||
        rect.width > camera.width - rect.x || rect.height > camera.height - rect.y) {
      return absl::InvalidArgumentError(
          absl::StrFormat("the rectangle %dx%d at (%d, %d) is empty or not within the %dx%d image",
                          rect.width, rect.height, rect.x, rect.y, camera.width, camera.height));
    }
  }
  return MakeExactRender(*pager_, *lanes_, scene, std::move(views), depth);
}

absl::Status Renderer::SetBudgets(const Budgets& budgets) {
  if (budgets == budgets_) return absl::OkStatus();
  ASSIGN_OR_RETURN(const MemoryPlan wanted, PlanMemory(budgets, device_->needs()));
  const MemoryPlan before = plan();
  lanes_->Revoke();
  absl::Status status = pager_->ShrinkTo(wanted);
  if (status.ok()) status = Adopt(wanted);
  if (status.ok()) {
    budgets_ = budgets;
  } else if (const absl::Status restored = Adopt(before); !restored.ok()) {
    return DeviceLostError(absl::StrCat("cannot restore the old budgets: ", restored.message()));
  }
  return status;
}

absl::Status Renderer::Adopt(const MemoryPlan& plan) {
  RETURN_IF_ERROR(device_->Reserve(plan));
  lanes_->Reset(plan);
  return pager_->AdoptPlan();
}

const MemoryPlan& Renderer::plan() const { return lanes_->plan(); }

RendererStats Renderer::stats() const {
  return {pager_->stats(), device_->allocated_bytes(), {}, lanes_->total_times()};
}

std::string Renderer::device_name() const { return device_->name(); }

}  // namespace splatd
