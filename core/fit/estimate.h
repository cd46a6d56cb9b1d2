// One belief about a photo's camera, and the Gauss-Newton steps that improve it.

#pragma once

#include <span>

#include "core/render/align.h"
#include "core/view/fitting.h"

namespace splatd {

// The rotation about a vector, by its length in radians.
Mat3d RotationBy(Vec3d turn);
// The rotation that is nearest to a matrix whose digits were rounded.
Mat3d NearestRotation(const Mat3d& rounded);

// What a step may change, and how boldly.
struct StepRule {
  // Levenberg's, as a share of how well a turn is known. It holds back what a coarse view hardly
  // shows, such as a shift that a turn makes up for.
  double damping = 0;
  bool focal = false;
};

class Estimate {
 public:
  // `pose` is the camera's midway through the picture.
  explicit Estimate(const Pose& pose) : pose_(pose) {}

  // `camera`, moved here, and with the focal length that is believed.
  Camera Placed(Camera camera) const;

  // Notes that `camera`, which Placed gave, is drawn into `planes`.
  void Draw(const Camera& camera, const Planes& planes);
  // What the align pass needs to compare that drawing with the photo.
  Alignment ToAlign() const;
  // Takes the pass's sums, and steps. The first sums of all only set the exposure.
  void Improve(std::span<const AlignSums<float>> tiles, const StepRule& rule);
  // Fills in how good the last sums were, and the uncertainty that they leave.
  void Report(std::span<const AlignSums<float>> tiles, const StepRule& rule,
              Location& location) const;

  const Pose& pose() const { return pose_; }
  double distance() const { return distance_; }  // To what it sees; 0 if that is nothing.
  double agreement() const { return agreement_; }
  double edges() const { return edges_; }  // How many pixels that was judged by.
  double score() const { return score_; }  // Agreement, less for a view with little to go by.
  // In pixels of the drawing: the last step, the way since it was drawn, and the way to another.
  double last_step() const { return last_step_; }
  double drift() const { return PixelsTo(drawn_pose_); }
  double PixelsTo(const Pose& other) const;
  // How many pixels the picture moves by when the camera turns by a radian.
  double pixels_per_radian() const;

 private:
  void MatchExposure(const AlignSums<double>& sums);

  Pose pose_;
  double zoom_ = 1;
  double gain_ = 1;
  Vec3d offset_ = {0, 0, 0};
  double tolerance_ = kInfinity;
  double distance_ = 0;
  double agreement_ = 0, edges_ = 0, score_ = 0, last_step_ = kInfinity;

  Lens<float> lens_;
  Planes planes_;
  Pose drawn_pose_;
  double drawn_zoom_ = 1, drawn_pixels_ = 0;
};

}  // namespace splatd
