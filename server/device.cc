#include "server/device.h"

#include <absl/strings/str_split.h>

#include <utility>

#include "core/cpu/cpu_device.h"
#include "server/log.h"
#include "server/scheduler/clock.h"

#ifdef SPLATD_HAS_CUDA
#include "cuda/cuda_device.h"
#endif

namespace splatd {
namespace {

#ifndef SPLATD_HAS_CUDA
absl::StatusOr<std::unique_ptr<Device>> MakeCudaDevice(int /*device*/) {
  return absl::FailedPreconditionError("this splatd was built without CUDA");
}
const MemoryNeeds& CudaNeeds() { return CpuNeeds(); }
#endif

absl::StatusOr<std::unique_ptr<Device>> MakeDevice(const v1::Config& config) {
  if (config.backend() != v1::Config::CPU) {
    absl::StatusOr<std::unique_ptr<Device>> cuda = MakeCudaDevice(config.device());
    if (cuda.ok() && CudaNeeds().encoder == nullptr) {
      Log(LogLevel::kWarning, "this splatd was built without nvJPEG, so the CPU encodes JPEG");
    }
    if (cuda.ok() || config.backend() == v1::Config::CUDA) return cuda;
    Log(LogLevel::kWarning, "drawing on the CPU, because ", cuda.status().message());
  }
  return MakeCpuDevice(config.threads().draw());
}

}  // namespace

absl::StatusOr<std::unique_ptr<Renderer>> MakeRenderer(const Settings& settings,
                                                       std::function<void()> wake) {
  ASSIGN_OR_RETURN(std::unique_ptr<Device> device, MakeDevice(settings.config));
  RendererOptions options = {.budgets = settings.budgets, .wake = std::move(wake)};
  if (!IsGpu(device->name())) options.budgets.shared_device_bytes = 0;
  if (const int threads = settings.config.threads().read(); threads > 0) {
    options.reader_threads = threads;
  }
  // A file that is cut short fails by the thousand pages; the metrics count them all.
  options.on_page_error = [quiet_until = kAtOnce](const absl::Status& status) mutable {
    if (Clock::now() < quiet_until) return;
    quiet_until = Clock::now() + std::chrono::seconds(1);
    Log(LogLevel::kError, "gave up on a page: ", status.message());
  };
  return Renderer::Create(std::move(device), options);
}

bool IsGpu(const std::string& device_name) { return device_name.starts_with("cuda"); }

absl::StatusOr<MemoryPlan> ForeseePlan(const Settings& settings) {
  return PlanMemory(settings.budgets,
                    settings.config.backend() == v1::Config::CPU ? CpuNeeds() : CudaNeeds());
}

std::vector<std::string> DescribeMemory(const MemoryPlan& plan, const v1::Limits& limits) {
  std::vector<std::string> lines = absl::StrSplit(Describe(plan), '\n', absl::SkipEmpty());
  lines.emplace_back("context: on a GPU, the driver's own, outside the device budget");
  lines.push_back(absl::StrCat("per session: two frames in host memory, outside its budget; ",
                               FormatByteSize(uint64_t{2} * 3 * plan.live.pixels),
                               " if raw at the largest size, for up to ", limits.sessions(),
                               " sessions"));
  return lines;
}

}  // namespace splatd
