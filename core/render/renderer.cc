#include "core/render/renderer.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/render/culler.h"
#include "core/render/exact_render.h"
#include "core/render/live_view.h"
#include "core/render/side_by_side.h"
#include "core/render/workspace_queue.h"
#include "core/store/page.h"

namespace splatd {
namespace {

// Counts itself in `used` for as long as it lasts.
class CountedMemory final : public SharedMemory {
 public:
  CountedMemory(std::unique_ptr<SharedMemory> memory, uint64_t& used)
      : memory_(std::move(memory)), used_(used) {
    used_ += memory_->bytes();
  }
  CountedMemory(const CountedMemory&) = delete;
  CountedMemory& operator=(const CountedMemory&) = delete;
  ~CountedMemory() override { used_ -= memory_->bytes(); }

  int descriptor() const override { return memory_->descriptor(); }
  uint64_t bytes() const override { return memory_->bytes(); }
  std::string gpu_uuid() const override { return memory_->gpu_uuid(); }
  std::byte* address() const override { return memory_->address(); }

 private:
  const std::unique_ptr<SharedMemory> memory_;
  uint64_t& used_;
};

absl::Status CheckExactView(const ExactView& exact) {
  RETURN_IF_ERROR(ValidateView(exact.view));
  const Camera& camera = exact.view.camera;
  const Rect& rect = exact.rect;
  if (rect.x < 0 || rect.y < 0 || rect.width < 1 || rect.height < 1 ||
      rect.width > camera.width - rect.x || rect.height > camera.height - rect.y) {
    return absl::InvalidArgumentError(
        absl::StrFormat("the rectangle %dx%d at (%d, %d) is empty or not within the %dx%d image",
                        rect.width, rect.height, rect.x, rect.y, camera.width, camera.height));
  }
  return absl::OkStatus();
}

}  // namespace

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
      lanes_(std::make_unique<LanePool>(*device_, options.wake)),
      workspace_queue_(std::make_unique<WorkspaceQueue>(*device_, options.wake)),
      cullers_(std::make_unique<CullerPool>(options.culling)) {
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
  return MakeLiveView(*pager_, *lanes_, scene, cullers_->when());
}

bool Renderer::FitsLive(int width, int height, bool with_depth) const {
  return Atlas::Around({0, 0, width, height}).Fits(plan().live.room(with_depth));
}

absl::StatusOr<std::unique_ptr<ExactRender>> Renderer::StartExact(SceneId scene,
                                                                  std::vector<ExactView> views,
                                                                  DepthMode depth, bool ids) {
  RETURN_IF_ERROR(pager_->FindScene(scene).status());
  for (const ExactView& view : views) RETURN_IF_ERROR(CheckExactView(view));
  // Views that are read back are bound by their copies, and gain nothing from more lanes. The first
  // lane is left to live views.
  const bool delivered = !views.empty() && views.front().into.has_value();
  const size_t count = delivered ? std::min<size_t>(views.size(), 1 + plan().spare_lanes) : 1;
  const auto start_of = [&](size_t part) {
    return std::make_move_iterator(views.begin() + views.size() * part / count);
  };
  std::vector<std::unique_ptr<ExactRender>> parts(count);
  for (size_t i = 0; i < count; ++i) {
    parts[i] = MakeExactRender(*pager_, *lanes_, *cullers_, scene, {start_of(i), start_of(i + 1)},
                               depth, ids);
  }
  return SideBySide(std::move(parts));
}

absl::StatusOr<std::unique_ptr<SharedMemory>> Renderer::Share(MemoryPlace place, uint64_t bytes) {
  const bool host = place == MemoryPlace::kHost;
  uint64_t& used = host ? shared_.host : shared_.device;
  const uint64_t all = host ? budgets_.shared_host_bytes : budgets_.shared_device_bytes;
  const uint64_t granule = SharedGranule(place), left = (all - used) / granule * granule;
  if (bytes > left) {
    return absl::ResourceExhaustedError(
        absl::StrFormat("%s of shared %s memory was asked for, and %s of the %s for that is free",
                        FormatByteSize(bytes), host ? "host" : "device", FormatByteSize(left),
                        FormatByteSize(all)));
  }
  ASSIGN_OR_RETURN(std::unique_ptr<SharedMemory> memory,
                   device_->Share(place, RoundUp(bytes, granule)));
  return std::make_unique<CountedMemory>(std::move(memory), used);
}

absl::Status Renderer::SetBudgets(const Budgets& budgets) {
  if (budgets == budgets_) return absl::OkStatus();
  if (budgets.shared_device_bytes < shared_.device || budgets.shared_host_bytes < shared_.host) {
    return absl::FailedPreconditionError(absl::StrFormat(
        "clients hold %s of shared memory on the device and %s on the host, which is more than "
        "the new budgets leave for it",
        FormatByteSize(shared_.device), FormatByteSize(shared_.host)));
  }
  // Scratch starts lean again, and what frames still need is back after their next step.
  ASSIGN_OR_RETURN(const MemoryPlan wanted, PlanMemory(budgets, device_->needs()));
  RETURN_IF_ERROR(Replan(wanted));
  budgets_ = budgets;
  lanes_->scratch() = {};
  return absl::OkStatus();
}

absl::Status Renderer::FitScratch(std::chrono::steady_clock::time_point now) {
  ScratchGovernor& scratch = lanes_->scratch();
  if (!plan().follows_use()) return absl::OkStatus();
  ScratchGovernor next = scratch;
  if (next.Update(now)) {
    // Where the operator's other limits leave no room for more, the lanes stay as they are.
    const absl::StatusOr<MemoryPlan> wanted = PlanMemory(budgets_, device_->needs(), next.held());
    if (wanted.ok() && (wanted->live != plan().live || wanted->exact != plan().exact)) {
      if (!lanes_->ImagesAreFree()) return absl::OkStatus();
      scratch = next;
      return Replan(*wanted);
    }
  }
  scratch = next;
  return absl::OkStatus();
}

absl::Status Renderer::Replan(const MemoryPlan& wanted) {
  const MemoryPlan before = plan();
  lanes_->Revoke();
  workspace_queue_->Revoke();
  absl::Status status = pager_->ShrinkTo(wanted);
  if (status.ok()) status = Adopt(wanted);
  if (status.ok()) return status;
  if (const absl::Status restored = Adopt(before); !restored.ok()) {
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
  return {pager_->stats(), device_->allocated_bytes() + shared_.device, shared_,
          lanes_->total_times()};
}

std::string Renderer::device_name() const { return device_->name(); }

}  // namespace splatd
