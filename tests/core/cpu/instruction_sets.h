// Runs a check on each instruction set that the CPU back end can use on this machine.

#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cstdint>

#include "core/cpu/passes.h"

namespace splatd::cpu {

// Highway takes the best that is allowed, and the lowest bit is the best.
void ForEachInstructionSet(auto check) {
  for (int64_t allowed = hwy::SupportedTargets(); allowed != 0; allowed &= allowed - 1) {
    hwy::SetSupportedTargetsForTest(allowed);
    SCOPED_TRACE(VectorInstructions());
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace splatd::cpu
