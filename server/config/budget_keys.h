// Between the `budgets` keys and the renderer's Budgets.

#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/render/budgets.h"
#include "splatd/v1/config.pb.h"

namespace splatd {

// `budgets` with the keys that are set in `keys` changed. An error begins with the key at fault.
// The result keeps nothing for shared memory, whose parts may follow from the new budgets.
absl::StatusOr<Budgets> ApplyBudgetKeys(Budgets budgets, const v1::Budgets& keys);

// `budgets` with the parts that `keys` keep for shared memory. Errors are as above.
absl::StatusOr<Budgets> ApplySharedKeys(Budgets budgets, const v1::SharedMemory& keys, bool on_gpu);

// Sets every key, so that applying the result gives the same bytes again.
v1::Budgets ToBudgetKeys(const Budgets& budgets);

// The machine's RAM, or this process's container's limit if that is lower.
uint64_t MachineMemory();

// A warning if the host budget is more than `ram`.
std::optional<std::string> HostBudgetWarning(const Budgets& budgets,
                                             uint64_t ram = MachineMemory());

}  // namespace splatd
