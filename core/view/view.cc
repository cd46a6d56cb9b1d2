#include "core/view/view.h"
#include "core/math/lens.h"

#include <absl/strings/str_format.h>

#include <cmath>

namespace splatd {
namespace {

// Cameras in text files are often rounded to a few digits.
constexpr double kRotationTolerance = 0.01;
// Past these, fp32 on the device would overflow or lose whole pixels.
constexpr double kMinFocal = 1e-3, kMaxFocal = 1e8, kMaxPrincipal = 1e6, kMaxPosition = 1e15;
constexpr double kMaxTerm = 1e6, kClosestBeams = 1e-3;
constexpr double kMaxTurn = kPi / 2;  // During one picture.
constexpr double kMinScale = 1e-6, kMaxScale = 1e6;

bool IsOrthonormal(const Mat3d& m) {
  const Mat3d product = m * m.Transposed();
  for (int i = 0; i < 3; ++i) {
    const Vec3d off = product.rows[i] - Mat3d().rows[i];
    if (!(Dot(off, off) <= kRotationTolerance * kRotationTolerance)) return false;
  }
  return true;
}

bool IsRotation(const Mat3d& m) { return IsOrthonormal(m) && m.Determinant() > 0; }

template <typename... Args>
absl::Status Invalid(const absl::FormatSpec<Args...>& format, const Args&... args) {
  return absl::InvalidArgumentError(absl::StrFormat(format, args...));
}

absl::Status ValidateBeams(const std::vector<float>& beams) {
  if (beams.empty() || beams.size() > kMaxBeams) {
    return Invalid("the lidar has %d beams; it must have from 1 to %d", beams.size(), kMaxBeams);
  }
  for (size_t i = 0; i < beams.size(); ++i) {
    if (!(std::fabs(beams[i]) <= 90)) {
      return Invalid("beams[%d] is %g; an elevation is from -90 to 90 degrees", i, beams[i]);
    }
    if (i > 0 && !(beams[i] < beams[i - 1] - kClosestBeams)) {
      return Invalid("beams[%d] is %g, after %g; list the beams from the highest down, each once",
                     i, beams[i], beams[i - 1]);
    }
  }
  return absl::OkStatus();
}

absl::Status ValidateTerms(const Optics& optics) {
  const LensModelInfo& model = InfoOf(optics.model);
  if (optics.terms.size() > model.terms) {
    return Invalid("the lens has %d terms, but %s takes %s", optics.terms.size(), model.name,
                   model.terms == 0 ? "none" : absl::StrCat("at most these: ", model.term_names));
  }
  for (size_t i = 0; i < optics.terms.size(); ++i) {
    if (std::fabs(optics.terms[i]) <= kMaxTerm) continue;
    return Invalid("the lens's terms[%d] is %g; it must be finite, and within %g of 0", i,
                   optics.terms[i], kMaxTerm);
  }
  const double first = optics.term(0);
  if (optics.model == LensModel::kEucm && !(first >= 0 && first <= 1 && optics.term(1) > 0)) {
    return Invalid("the lens's terms are alpha=%g, beta=%g; alpha is from 0 to 1, and beta above 0",
                   first, optics.term(1));
  }
  if (optics.model == LensModel::kFov && !(std::fabs(first) < 3)) {
    return Invalid("the lens's terms[0], omega, is %g; it is in radians, and under 3", first);
  }
  if (!(optics.field_of_view >= 0 && optics.field_of_view <= 360)) {
    return Invalid("the lens's field_of_view is %g; it is from 0 to 360 degrees",
                   optics.field_of_view);
  }
  if (optics.field_of_view != 0 && model.terms == 0) {
    return Invalid("%s takes no field_of_view; its focal lengths say what it sees", model.name);
  }
  return absl::OkStatus();
}

absl::Status ValidateEnd(const Camera& c) {
  if (!(Length(c.end->position) <= kMaxPosition) || !IsRotation(c.end->rotation)) {
    return Invalid(
        "the camera's end must have a position within %g of the origin, and a rotation that is "
        "orthonormal and not a reflection",
        kMaxPosition);
  }
  if (const double turn = Turn::Of(c).angle; turn > kMaxTurn) {
    return Invalid("the camera's end is turned by %.0f degrees from its start; the most is %.0f",
                   turn * 180 / kPi, kMaxTurn * 180 / kPi);
  }
  return absl::OkStatus();
}

absl::Status ValidateCamera(const Camera& c) {
  if (c.width < 1 || c.height < 1 || c.width > kMaxImageSide || c.height > kMaxImageSide) {
    return Invalid("the camera's size is %dx%d; width and height must be from 1 to %d", c.width,
                   c.height, kMaxImageSide);
  }
  if (!(c.fx >= kMinFocal && c.fx <= kMaxFocal && c.fy >= kMinFocal && c.fy <= kMaxFocal)) {
    return Invalid("the camera's focal length is fx=%g, fy=%g; both must be from %g to %g pixels",
                   c.fx, c.fy, kMinFocal, kMaxFocal);
  }
  if (!(std::fabs(c.cx) <= kMaxPrincipal && std::fabs(c.cy) <= kMaxPrincipal)) {
    return Invalid("the camera's principal point is cx=%g, cy=%g; both must be within %g pixels",
                   c.cx, c.cy, kMaxPrincipal);
  }
  if (!(Length(c.position) <= kMaxPosition)) {
    return Invalid("the camera's position is (%g, %g, %g); it must be within %g of the origin",
                   c.position.x, c.position.y, c.position.z, kMaxPosition);
  }
  if (!IsRotation(c.rotation)) {
    return Invalid("the camera's rotation must be finite, orthonormal and not a reflection");
  }
  if (c.end) RETURN_IF_ERROR(ValidateEnd(c));
  return ValidateOptics(c);
}

absl::Status ValidateSamples(const View& view) {
  if (view.samples < 1 || view.samples > kMaxSamples) {
    return Invalid("samples is %d; it must be from 1 to %d", view.samples, kMaxSamples);
  }
  if (view.samples > 1 && view.camera.optics.model == LensModel::kLidar) {
    return Invalid("samples is %d, but a lidar has one ray for each pixel", view.samples);
  }
  if (Max(view.camera.width, view.camera.height) * view.samples > kMaxImageSide) {
    return Invalid("samples is %d for a size of %dx%d; a side may have at most %d in all",
                   view.samples, view.camera.width, view.camera.height, kMaxImageSide);
  }
  return absl::OkStatus();
}

// Of an object or a cut-out.
absl::Status ValidatePose(Vec3d position, const Mat3d& rotation) {
  if (!(Dot(position, position) <= kMaxPosition * kMaxPosition)) {
    return Invalid("position is (%g, %g, %g); it must be within %g of the origin", position.x,
                   position.y, position.z, kMaxPosition);
  }
  if (!IsOrthonormal(rotation)) return Invalid("rotation must be finite and orthonormal");
  if (rotation.Determinant() > 0) return absl::OkStatus();
  return Invalid("rotation is mirrored: its determinant is -1");
}

absl::Status ValidateCutOuts(const std::vector<CutOut>& cut_outs) {
  for (size_t i = 0; i < cut_outs.size(); ++i) {
    const auto& [position, rotation, size, outside] = cut_outs[i];
    absl::Status status = ValidatePose(position, rotation);
    if (!(IsFinite(size) && -MaxComponent(-size) >= kMinScale && Length(size) <= kMaxPosition)) {
      status = Invalid("size is (%g, %g, %g); each side must be from %g to %g", size.x, size.y,
                       size.z, kMinScale, kMaxPosition);
    }
    if (!status.ok()) return Annotate(status, absl::StrCat("cut_outs[", i, "]"));
  }
  return absl::OkStatus();
}

absl::Status ValidateObject(const Object& object) {
  const auto& [position, rotation, scale] = object.placement;
  if (!(scale >= kMinScale && scale <= kMaxScale)) {
    return Invalid("scale is %g; it must be from %g to %g", scale, kMinScale, kMaxScale);
  }
  RETURN_IF_ERROR(ValidatePose(position, rotation));
  return ValidateCutOuts(object.cut_outs);
}

absl::Status ValidateObjects(const View& view) {
  if (view.objects.size() > kMaxObjects) {
    return Invalid("the view has %d objects; the most is %d", view.objects.size(), kMaxObjects);
  }
  size_t cut_outs = view.cut_outs.size();
  for (size_t i = 0; i < view.objects.size(); ++i) {
    cut_outs += view.objects[i].cut_outs.size();
    const absl::Status status = ValidateObject(view.objects[i]);
    if (!status.ok()) return Annotate(status, absl::StrCat("objects[", i, "]"));
  }
  if (cut_outs > kMaxCutOuts) {
    return Invalid("the view has %d cut_outs, with those of its objects; the most is %d", cut_outs,
                   kMaxCutOuts);
  }
  return ValidateCutOuts(view.cut_outs);
}

}  // namespace

absl::Status ValidateOptics(const Camera& camera) {
  const Optics& optics = camera.optics;
  RETURN_IF_ERROR(ValidateTerms(optics));
  if (optics.model == LensModel::kLidar) return ValidateBeams(optics.beams);
  if (!optics.beams.empty()) return Invalid("the lens has beams, which only a lidar takes");
  if (const Lens<float> lens(camera);
      lens.kind() == Lens<float>::Kind::kRadial && !(lens.radial().edge() * lens.focal() >= 1e-3)) {
    return Invalid("the lens's terms and field_of_view leave it nothing to see");
  }
  return absl::OkStatus();
}

absl::Status ValidateView(const View& view) {
  RETURN_IF_ERROR(ValidateCamera(view.camera));
  RETURN_IF_ERROR(ValidateSamples(view));
  if (!(view.tau >= 0 && view.tau < kInfinity)) {
    return Invalid("tau is %g; it must be 0, for full detail, or a positive number", view.tau);
  }
  if (!(view.near >= kMinDepth && view.far > view.near && view.near < kMaxDepth)) {
    return Invalid("near is %g and far is %g; near must be at least %g, and far beyond it",
                   view.near, view.far, kMinDepth);
  }
  for (int i = 0; i < 3; ++i) {
    if (view.background[i] >= 0 && view.background[i] <= 1) continue;
    return Invalid("the background colour has %g; each part goes from 0 to 1", view.background[i]);
  }
  return ValidateObjects(view);
}

}  // namespace splatd
