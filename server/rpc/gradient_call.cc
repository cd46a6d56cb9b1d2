// Gradient: views and derivatives by their pixels in, derivatives by poses out.

#include "core/fit/gradient.h"
#include "server/rpc/fit_call.h"

namespace splatd {
namespace {

constexpr uint64_t kMaxDerivativeBytes = 128 * kMiB;
constexpr size_t kMaxGradientPoses = 65536;  // Their derivatives just fit one message.

// Where a view keeps a channel's derivatives. Null for a channel that has none.
std::vector<float> GradientView::* DerivativesOf(Channel channel) {
  switch (channel) {
    case Channel::kColor:
      return &GradientView::color;
    case Channel::kAlpha:
      return &GradientView::alpha;
    case Channel::kDepth:
      return &GradientView::depth;
    case Channel::kRange:
      return &GradientView::range;
    default:
      return nullptr;
  }
}

size_t ValuesIn(const View& view, Channel channel) {
  return static_cast<size_t>(view.camera.width) * view.camera.height *
         (channel == Channel::kColor ? 3 : 1);
}

class GradientCall final : public FitCall<v1::GradientRequest, GradientFit> {
 public:
  GradientCall(Serving& serving, grpc::CallbackServerContext* context)
      : FitCall("Gradient", "derivatives", serving, context) {}

  void OnResult(const std::vector<ViewGradient>& gradients) override {
    const auto add = [](const PoseGradient& pose, google::protobuf::RepeatedField<double>* to) {
      for (const Vec3d& part : {pose.position, pose.rotation}) {
        for (int axis = 0; axis < 3; ++axis) to->Add(part[axis]);
      }
    };
    v1::GradientResponse response;
    for (const ViewGradient& view : gradients) {
      add(view.camera, response.mutable_cameras());
      for (const PoseGradient& object : view.objects) {
        add(object, response.mutable_objects());
        response.add_objects(object.scale);
      }
    }
    Reply(response);
  }

 private:
  const std::string& InputOf(const v1::GradientRequest& message) const override {
    return message.derivatives();
  }

  absl::Status Prepare(const std::shared_ptr<const v1::GradientRequest>& first) override {
    if (first->render().has_region()) {
      return absl::InvalidArgumentError("render has a region, but a gradient is of whole views");
    }
    return PrepareBatch(std::shared_ptr<const v1::RenderRequest>(first, &first->render()), rights_,
                        settings_, [this](BatchRequest batch) { return Admit(std::move(batch)); });
  }

  absl::Status Admit(BatchRequest batch) {
    output_ = batch.output;
    if (!std::ranges::all_of(output_.channels, DerivativesOf)) {
      return absl::InvalidArgumentError("a gradient's channels are colour, alpha, depth and range");
    }
    uint64_t bytes = 0, poses = 0;
    for (ExactView& exact : batch.views) {
      poses += 1 + exact.view.objects.size();
      for (const Channel channel : output_.channels) {
        bytes += ValuesIn(exact.view, channel) * sizeof(float);
      }
      views_.push_back({std::move(exact.view)});
    }
    if (poses > kMaxGradientPoses) {
      return absl::InvalidArgumentError(
          absl::StrCat("the request has ", poses,
                       " cameras and objects in all its views; the most is ", kMaxGradientPoses));
    }
    const uint64_t most =
        std::min(kMaxDerivativeBytes, serving_.scheduler->stats().plan.result_bytes);
    if (bytes > most) {
      return absl::InvalidArgumentError(absl::StrCat(
          "the derivatives would take ", FormatByteSize(bytes), ", and this daemon takes ",
          FormatByteSize(most), " in one call; send fewer or smaller views"));
    }
    // Each view gets a list of objects of its own.
    AskForRoom(bytes + poses * (sizeof(Object) + sizeof(PoseGradient)), std::move(batch.scene),
               std::move(batch.placed));
    return absl::OkStatus();
  }

  Buffers Allocate() override {
    Buffers buffers;
    for (GradientView& view : views_) {
      for (const Channel channel : output_.channels) {
        std::vector<float>& values = view.*DerivativesOf(channel);
        values.resize(ValuesIn(view.view, channel));
        buffers.push_back(std::as_writable_bytes(std::span(values)));
      }
    }
    return buffers;
  }

  absl::StatusOr<MakeWork> Digest() override {
    for (size_t i = 0; i < views_.size(); ++i) {
      RETURN_IF_ERROR(
          Annotate(ValidateDerivatives(views_[i]), absl::StrCat("the derivatives of view ", i)));
    }
    return [views = std::move(views_), depth = output_.depth_mode](Renderer& renderer,
                                                                   SceneId scene) mutable {
      return std::make_unique<GradientFit>(renderer, scene, std::move(views), depth);
    };
  }

  ExactOutput output_;
  std::vector<GradientView> views_;
};

}  // namespace

ReadReactor* StartGradient(Serving& serving, grpc::CallbackServerContext* context,
                           grpc::ByteBuffer* response) {
  return GradientCall::Start<GradientCall>(serving, context, response);
}

}  // namespace splatd
