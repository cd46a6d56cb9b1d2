// Guesses where a camera is heading.

#pragma once

#include <deque>
#include <optional>

#include "core/math/camera.h"

namespace splatd {

class MotionPredictor {
 public:
  // Takes the camera of the next frame, and returns it some frames on, if it moves or turns
  // steadily. One that trembles or has just jumped is heading nowhere.
  std::optional<Camera> Predict(const Camera& camera);

 private:
  std::deque<Camera> recent_;
};

}  // namespace splatd
