// Saves an exact picture of a daemon's first scene, then watches the same view until it is sharp.
//
//   splatd_example HOST:PORT PICTURE.png

#include <fstream>
#include <future>
#include <iostream>

#include "client/library/client.h"
#include "core/image/png.h"

namespace {

using splatd::client::Client;

absl::Status SavePicture(const Client& client, const splatd::v1::Scene& scene, const char* path) {
  splatd::v1::RenderRequest request;
  request.set_scene(scene.name());
  *request.add_views()->mutable_camera() = scene.home();
  return client.Render(request, [&](const splatd::client::RenderedView& view) {
    ASSIGN_OR_RETURN(const std::string png, splatd::EncodePng(view.color.span()));
    std::ofstream file(path, std::ios::binary);
    return file << png << std::flush ? absl::OkStatus() : absl::ErrnoToStatus(errno, path);
  });
}

absl::Status WatchUntilSharp(const Client& client, const splatd::v1::Scene& scene) {
  std::promise<absl::Status> outcome;
  std::once_flag once;
  const auto finish = [&](const absl::Status& status) {
    std::call_once(once, [&] { outcome.set_value(status); });
  };

  splatd::client::WatchCallbacks callbacks;
  callbacks.on_frame = [&](const splatd::client::Frame& frame) {
    std::cout << "frame " << frame.number << ": " << frame.report.splats_in_view() << " splats\n";
    if (frame.report.converged()) finish(absl::OkStatus());
  };
  callbacks.on_error = [&](const absl::Status& status, bool retrying) {
    if (!retrying) finish(status);
  };
  splatd::v1::WatchOptions options;
  options.set_scene(scene.name());
  const auto session = client.Watch(options, callbacks);

  splatd::v1::View view;
  *view.mutable_camera() = scene.home();
  session->Move(view);  // Call this whenever the camera moves.
  return outcome.get_future().get();
}

absl::Status Run(const char* server, const char* path) {
  ASSIGN_OR_RETURN(const Client client, Client::Create({.server = server}));
  ASSIGN_OR_RETURN(const splatd::v1::ListScenesResponse list, client.ListScenes());
  if (list.scenes().empty()) return absl::NotFoundError("the daemon has no scenes");
  RETURN_IF_ERROR(SavePicture(client, list.scenes(0), path));
  return WatchUntilSharp(client, list.scenes(0));
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 3 ? Run(argv[1], argv[2]) : absl::InvalidArgumentError("give HOST:PORT PICTURE.png");
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
