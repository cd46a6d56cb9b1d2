// Between the `budgets` keys and the renderer's Budgets.

#pragma once

#include "core/render/budgets.h"
#include "splatd/v1/config.pb.h"

namespace splatd {

// `budgets` with the keys that are set in `keys` changed. An error begins with the key at fault.
absl::StatusOr<Budgets> ApplyBudgetKeys(Budgets budgets, const v1::Budgets& keys);

// Sets every key, so that applying the result gives the same bytes again.
v1::Budgets ToBudgetKeys(const Budgets& budgets);

}  // namespace splatd
