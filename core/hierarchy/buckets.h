// Cutting spilled records by space into buckets that fit in memory.

#pragma once

#include <absl/functional/function_ref.h>

#include <vector>

#include "core/hierarchy/plan.h"
#include "core/hierarchy/spill.h"
#include "core/math/vec.h"

namespace splatd {

// A distribution sort in place, by a k-d tree over sampled quantiles. No bucket is empty or larger
// than plan.bucket_records, even if all the positions are equal. Borders lie elsewhere at each
// `level`, so that what one level kept apart can meet in the next. Calls `advance` with numbers of
// records that add up to all of them.
absl::StatusOr<std::vector<RecordArray>> SortIntoBuckets(const RecordArray& records,
                                                         const BuildPlan& plan, int level,
                                                         absl::FunctionRef<void(uint64_t)> advance);

// A box around most of the records, without floaters and sky.
absl::StatusOr<Boxd> FindBulk(const RecordArray& records);

}  // namespace splatd
