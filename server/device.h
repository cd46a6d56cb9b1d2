// The back end that the config asks for.

#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/render/renderer.h"
#include "server/config/settings.h"

namespace splatd {

// Under AUTO, a GPU that cannot be used is logged, and the CPU takes its place.
absl::StatusOr<std::unique_ptr<Renderer>> MakeRenderer(const Settings& settings,
                                                       std::function<void()> wake);

// Of Renderer::device_name.
bool IsGpu(const std::string& device_name);

// The plan that MakeRenderer would make where there is a GPU, without touching one.
absl::StatusOr<MemoryPlan> ForeseePlan(const Settings& settings);

// Lines for people: the renderer's plan, and what lies outside the budgets.
std::vector<std::string> DescribeMemory(const MemoryPlan& plan, const v1::Limits& limits);

}  // namespace splatd
