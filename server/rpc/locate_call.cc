// Locate: a photo and a guess in, a camera out.

#include "core/fit/locate.h"
#include "proto/convert.h"
#include "server/rpc/fit_call.h"
#include "server/rpc/request_limits.h"
#include "server/rpc/request_views.h"

namespace splatd {
namespace {

class LocateCall final : public FitCall<v1::LocateRequest, LocateFit> {
 public:
  LocateCall(Serving& serving, grpc::CallbackServerContext* context)
      : FitCall("Locate", "photo", serving, context) {}

  void OnResult(const Location& location) override {
    v1::LocateResponse response;
    *response.mutable_camera() = ToProto(location.camera);
    response.set_converged(location.converged);
    response.set_failure(location.failure);
    response.set_residual(location.residual);
    response.set_agreement(location.agreement);
    response.mutable_covariance()->Add(location.covariance.begin(), location.covariance.end());
    response.set_position_sigma(location.position_sigma);
    response.set_rotation_sigma(location.rotation_sigma);
    response.set_focal_sigma(location.focal_sigma);
    response.set_gain(location.gain);
    response.set_starts(location.starts);
    Reply(response);
  }

 private:
  const std::string& InputOf(const v1::LocateRequest& message) const override {
    return message.photo();
  }

  absl::Status Prepare(const std::shared_ptr<const v1::LocateRequest>& first) override {
    file_bytes_ = first->photo_bytes() != 0 ? first->photo_bytes() : first->photo().size();
    if (file_bytes_ == 0) return absl::InvalidArgumentError("photo: it is empty");
    RETURN_IF_ERROR(Annotate(CheckPhotoBytes(file_bytes_), "photo"));
    if (!first->guess().has_camera()) {
      return absl::InvalidArgumentError("guess has no camera; it must give the photo's lens");
    }
    ASSIGN_OR_RETURN(const std::set<std::string> names, CheckLimits(first->guess()));
    return UseScene(rights_, first->scene(), [=, this](const std::shared_ptr<const Scene>& scene) {
      return PlaceScenes(rights_, names, [=, this](PlacedScenes placed) {
        RETURN_IF_ERROR(ParseGuess(*first, *scene, placed));
        AskForRoom(file_bytes_ + kLocateBytes, scene, std::move(placed));
        return absl::OkStatus();
      });
    });
  }

  absl::Status ParseGuess(const v1::LocateRequest& request, const Scene& scene,
                          const PlacedScenes& placed) {
    // A photo is drawn much smaller than it is, so the limit on an image's side is not for it.
    v1::Config config = settings_->config;
    config.mutable_limits()->set_image_side(kMaxImageSide);
    absl::StatusOr<View> view = ParseView(request.guess(), {scene.DefaultView(), placed, config});
    if (!view.ok()) return Annotate(view.status(), "guess");
    guess_ = {.view = *std::move(view), .refine_focal = request.refine_focal()};
    if (request.has_degrees()) guess_.degrees = request.degrees();
    if (request.has_distance()) guess_.distance = request.distance();
    if (request.any_heading()) guess_.any_heading_about = scene.up;
    return ValidateGuess(guess_);
  }

  Buffers Allocate() override {
    file_.resize(file_bytes_);
    return {std::as_writable_bytes(std::span(file_))};
  }

  absl::StatusOr<MakeWork> Digest() override {
    ASSIGN_OR_RETURN(Pyramid photo, DecodePyramid(std::exchange(file_, {}), guess_.view.camera));
    return [photo = std::move(photo), guess = std::move(guess_)](Renderer& renderer,
                                                                 SceneId scene) mutable {
      return std::make_unique<LocateFit>(renderer, scene, std::move(photo), std::move(guess));
    };
  }

  Guess guess_;
  size_t file_bytes_ = 0;
  std::string file_;
};

}  // namespace

ReadReactor* StartLocate(Serving& serving, grpc::CallbackServerContext* context,
                         grpc::ByteBuffer* response) {
  return LocateCall::Start<LocateCall>(serving, context, response);
}

}  // namespace splatd
