// What Gradient and Locate are asked, and what they answer. docs/locating.md explains both.

#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/view/view.h"

namespace splatd {

// A view, and a loss's derivatives by its pixels, row by row. An empty channel stands for zeros.
// Colour and alpha go from 0 to 1.
struct GradientView {
  View view;
  std::vector<float> color;  // RGB.
  std::vector<float> alpha, depth, range;
};

// The loss's derivatives by a pose, in the scene's axes.
struct PoseGradient {
  Vec3d position = {0, 0, 0};
  // By a rotation vector w, in radians, that turns it about its own position: R becomes exp(w) R.
  Vec3d rotation = {0, 0, 0};
  double scale = 0;  // Of an object.

  bool operator==(const PoseGradient&) const = default;
};

struct ViewGradient {
  PoseGradient camera;  // With a rolling shutter, its end moves along with it.
  std::vector<PoseGradient> objects;

  bool operator==(const ViewGradient&) const = default;
};

// Roughly where a photo was taken, and how far off that may be.
struct Guess {
  // Its camera has the photo's lens and shape. Its near and far planes, objects and cut-outs hold
  // too; the rest is not used.
  View view;
  std::optional<double> degrees;   // By default 15, or with any heading 5.
  std::optional<double> distance;  // By default 15% of the distance to what the guess sees.
  // If set, the camera may face any way about this axis, and `distance` is at right angles to it.
  std::optional<Vec3d> any_heading_about;
  bool refine_focal = false;
};

struct Location {
  Camera camera;  // The best that was found, whether or not it converged.
  bool converged = false;
  std::string failure;  // Why it did not, for people.
  // The root mean square of the colour difference, from 0 to 1, with outliers weighted down.
  double residual = 0;
  double agreement = 0;  // The share of the view's edges that the photo has too.
  double support = 0;    // The same for the edges that fix the pose in its weakest direction.
  // Of the position and then the rotation, as in PoseGradient, row by row.
  std::array<double, 36> covariance = {};
  // Standard deviations: in scene units, in degrees, and as a share of the focal length.
  double position_sigma = 0, rotation_sigma = 0, focal_sigma = 0;
  double gain = 1;  // The photo's contrast over the scene's.
  int starts = 0, views_drawn = 0;
};

}  // namespace splatd
