#include "server/config/budget_keys.h"

#include <unistd.h>

#include <fstream>
#include <string>

#include "core/cpu/cpu_device.h"

namespace splatd {
namespace {

static_assert(static_cast<Precision>(v1::Budgets::HALF) == Precision::kHalf &&
              static_cast<Precision>(v1::Budgets::FULL) == Precision::kFull &&
              static_cast<Precision>(v1::Budgets::COMPACT) == Precision::kCompact);

// By default, one part in this many of each budget.
constexpr uint64_t kSharedParts = 8;

absl::Status ApplySize(const char* key, bool is_set, const std::string& text, uint64_t* bytes) {
  if (!is_set) return absl::OkStatus();
  const absl::StatusOr<uint64_t> size = ParseByteSize(text);
  if (size.ok()) *bytes = *size;
  return Annotate(size.status(), key);
}

std::string ExactSize(uint64_t bytes) {
  std::string rounded = FormatByteSize(bytes);
  return ParseByteSize(rounded).value_or(0) == bytes ? rounded : absl::StrCat(bytes, "B");
}

// Puts the keys into the defaults one by one. The culprit is the last to break what worked.
absl::Status CheckPlan(const Budgets& budgets) {
  const auto check = [](const Budgets& b) { return PlanMemory(b, CpuNeeds()).status(); };
  absl::Status status = check(budgets);
  if (status.ok()) return status;

  Budgets trial;
  const char* culprit = "";
  const auto put = [&](const char* key, auto Budgets::* field) {
    const bool worked = check(trial).ok();
    trial.*field = budgets.*field;
    if (worked) culprit = key;
  };
  put("device_memory", &Budgets::device_bytes);
  put("host_memory", &Budgets::host_bytes);
  put("upload_per_frame", &Budgets::upload_bytes_per_frame);
  put("move_per_frame", &Budgets::move_bytes_per_frame);
  put("splats_per_frame", &Budgets::splats_per_frame);
  put("pairs_per_round", &Budgets::pairs_per_round);
  put("live_pixels", &Budgets::live_pixels);
  put("live_lanes", &Budgets::live_lanes);
  put("video_streams", &Budgets::video_streams);
  return Annotate(status, absl::StrCat("budgets.", culprit));
}

}  // namespace

absl::StatusOr<Budgets> ApplyBudgetKeys(Budgets budgets, const v1::Budgets& keys) {
  budgets.shared_device_bytes = budgets.shared_host_bytes = 0;
  RETURN_IF_ERROR(ApplySize("budgets.device_memory", keys.has_device_memory(), keys.device_memory(),
                            &budgets.device_bytes));
  RETURN_IF_ERROR(ApplySize("budgets.host_memory", keys.has_host_memory(), keys.host_memory(),
                            &budgets.host_bytes));
  RETURN_IF_ERROR(ApplySize("budgets.upload_per_frame", keys.has_upload_per_frame(),
                            keys.upload_per_frame(), &budgets.upload_bytes_per_frame));
  RETURN_IF_ERROR(ApplySize("budgets.move_per_frame", keys.has_move_per_frame(),
                            keys.move_per_frame(), &budgets.move_bytes_per_frame));
  if (keys.has_splats_per_frame()) budgets.splats_per_frame = keys.splats_per_frame();
  if (keys.has_pairs_per_round()) budgets.pairs_per_round = keys.pairs_per_round();
  if (keys.has_live_pixels()) budgets.live_pixels = keys.live_pixels();
  if (keys.has_live_lanes()) budgets.live_lanes = keys.live_lanes();
  if (keys.has_video_streams()) budgets.video_streams = keys.video_streams();

  if (!v1::Budgets::Precision_IsValid(keys.precision())) {
    return absl::InvalidArgumentError("budgets.precision: must be COMPACT, HALF or FULL");
  }
  if (keys.has_precision()) budgets.precision = static_cast<Precision>(keys.precision());
  if (keys.max_sh_degree() > kMaxShDegree) {
    return absl::InvalidArgumentError(absl::StrCat("budgets.max_sh_degree: ", keys.max_sh_degree(),
                                                   " is not from 0 to ", kMaxShDegree));
  }
  if (keys.has_max_sh_degree()) budgets.max_sh_degree = keys.max_sh_degree();
  RETURN_IF_ERROR(CheckPlan(budgets));
  return budgets;
}

absl::StatusOr<Budgets> ApplySharedKeys(Budgets budgets, const v1::SharedMemory& keys,
                                        bool on_gpu) {
  budgets.shared_device_bytes = budgets.shared_host_bytes = 0;
  const auto keep = [&](const char* key, const std::string& text, bool usable, uint64_t whole,
                        uint64_t& part) {
    uint64_t bytes = whole / kSharedParts;
    RETURN_IF_ERROR(ApplySize(key, !text.empty(), text, &bytes));
    if (keys.socket().empty() || !usable) return absl::OkStatus();
    part = bytes;
    if (part < whole && PlanMemory(budgets, CpuNeeds()).ok()) return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrCat(key, ": ", FormatByteSize(part), " leaves too little of the budget of ",
                     FormatByteSize(whole), " that it is part of; lower it, or raise the budget"));
  };
  RETURN_IF_ERROR(keep("shared_memory.device_memory", keys.device_memory(), on_gpu,
                       budgets.device_bytes, budgets.shared_device_bytes));
  RETURN_IF_ERROR(keep("shared_memory.host_memory", keys.host_memory(), /*usable=*/true,
                       budgets.host_bytes, budgets.shared_host_bytes));
  return budgets;
}

v1::Budgets ToBudgetKeys(const Budgets& budgets) {
  v1::Budgets keys;
  keys.set_device_memory(ExactSize(budgets.device_bytes));
  keys.set_host_memory(ExactSize(budgets.host_bytes));
  keys.set_upload_per_frame(ExactSize(budgets.upload_bytes_per_frame));
  keys.set_move_per_frame(ExactSize(budgets.move_bytes_per_frame));
  keys.set_splats_per_frame(budgets.splats_per_frame);
  keys.set_pairs_per_round(budgets.pairs_per_round);
  keys.set_live_pixels(budgets.live_pixels);
  keys.set_live_lanes(budgets.live_lanes);
  keys.set_video_streams(budgets.video_streams);
  keys.set_precision(static_cast<v1::Budgets::Precision>(budgets.precision));
  keys.set_max_sh_degree(budgets.max_sh_degree);
  return keys;
}

uint64_t MachineMemory() {
  const auto ram = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  uint64_t limit = 0;  // The file says "max" where there is none.
  return std::ifstream("/sys/fs/cgroup/memory.max") >> limit ? Min(ram, limit) : ram;
}

std::optional<std::string> HostBudgetWarning(const Budgets& budgets, uint64_t ram) {
  if (budgets.host_bytes <= ram) return std::nullopt;
  return absl::StrCat("budgets.host_memory is ", FormatByteSize(budgets.host_bytes),
                      ", but there is only ", FormatByteSize(ram),
                      " of RAM here; splatd will swap or be killed as its cache fills");
}

}  // namespace splatd
