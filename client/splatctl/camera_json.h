// Writing a camera as a view of a cameras.json.

#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "core/math/camera.h"

namespace splatd {

nlohmann::ordered_json CameraJson(const std::string& name, const Camera& camera);

}  // namespace splatd
