#include "cuda/cuda_workspace.h"

#include <utility>

#include "cuda/runtime.h"
#include "cuda/workspace_passes.h"

namespace splatd::cuda {
namespace {

class CudaWorkspace final : public Workspace {
 public:
  CudaWorkspace(std::span<std::byte> memory, const WorkspaceMailbox& mailbox, Stream stream)
      : Workspace(memory, mailbox), stream_(std::move(stream)) {}

  // The driver has taken its own copy of memory that is not pinned by the time that it returns.
  absl::Status Write(std::span<const std::byte> from, void* to) override {
    return Check(
        cudaMemcpyAsync(to, from.data(), from.size(), cudaMemcpyHostToDevice, stream_.get()),
        "filling the workspace");
  }

  absl::Status StartAlign(const AlignParams& params, int views) override {
    Align(stream_.get(), params, mailbox().alignments.first(views), mailbox().tiles.data());
    return Check(cudaGetLastError(), "aligning a photo");
  }

  absl::Status StartBackward(int bands, std::span<BodySums> bodies) override {
    constexpr char kDoing[] = "summing gradients";
    RETURN_IF_ERROR(
        Check(cudaMemsetAsync(bodies.data(), 0, bodies.size_bytes(), stream_.get()), kDoing));
    Backward(stream_.get(), mailbox().bands.first(bands));
    RETURN_IF_ERROR(Check(cudaGetLastError(), kDoing));
    return Check(cudaMemcpyAsync(mailbox().bodies.data(), bodies.data(), bodies.size_bytes(),
                                 cudaMemcpyDeviceToHost, stream_.get()),
                 kDoing);
  }

  bool done() override { return cudaStreamQuery(stream_.get()) != cudaErrorNotReady; }
  absl::Status Finish() override {
    return Check(cudaStreamSynchronize(stream_.get()), "summing over pixels");
  }

 private:
  const Stream stream_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Workspace>> MakeWorkspace(std::span<std::byte> memory,
                                                         const WorkspaceMailbox& mailbox) {
  ASSIGN_OR_RETURN(Stream stream, MakeStream(Priority::kUrgent));
  return std::make_unique<CudaWorkspace>(memory, mailbox, std::move(stream));
}

}  // namespace splatd::cuda
