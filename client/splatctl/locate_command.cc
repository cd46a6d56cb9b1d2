// splatctl locate: where a photo was taken, or each frame of a folder.

#include <absl/strings/ascii.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <fstream>
#include <iterator>

#include "client/splatctl/camera_json.h"
#include "client/splatctl/commands.h"
#include "client/splatctl/daemon_flags.h"
#include "client/splatctl/files.h"
#include "client/splatctl/output.h"
#include "client/splatctl/view_flags.h"
#include "core/image/photo.h"
#include "core/image/png.h"
#include "proto/convert.h"

namespace splatd {
namespace {

struct LocateFlags {
  DaemonFlags daemon;
  ViewFlags views;
  std::filesystem::path photo, output;
  v1::LocateRequest
      request;  // How wide the first guess is, and whether to refine the focal length.
  bool json = false;
};

// By name, and shorter names first, so that frame 9 comes before frame 10.
absl::StatusOr<std::vector<std::filesystem::path>> FramesIn(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> frames;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string extension = absl::AsciiStrToLower(entry->path().extension().string());
    const bool hidden = entry->path().filename().string().starts_with('.');
    if (!hidden && (extension == ".jpg" || extension == ".jpeg" || extension == ".png")) {
      frames.push_back(entry->path());
    }
  }
  if (error) return absl::UnavailableError(absl::StrCat(folder.string(), ": ", error.message()));
  if (frames.empty()) return absl::NotFoundError(folder.string() + " has no .jpg or .png files");
  std::ranges::sort(frames, {}, [](const std::filesystem::path& path) {
    return std::pair(path.stem().string().size(), path);
  });
  return frames;
}

absl::StatusOr<std::string> ReadPhotoFile(const std::filesystem::path& path) {
  std::error_code error;
  const uintmax_t size = file_size(path, error);
  if (error) return absl::NotFoundError(error.message());
  RETURN_IF_ERROR(CheckPhotoBytes(size));
  std::string bytes(size, 0);
  if (std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes))) return bytes;
  return absl::UnavailableError("it cannot be read");
}

// The camera with the photo's name, with or without an extension; or else the first.
NamedCamera GuessFor(const std::filesystem::path& photo, const std::vector<NamedCamera>& cameras) {
  auto named = std::ranges::find(cameras, photo.stem().string(), &NamedCamera::name);
  if (named == cameras.end()) {
    named = std::ranges::find(cameras, photo.stem(), [](const NamedCamera& each) {
      return std::filesystem::path(each.name).stem();
    });
  }
  return named != cameras.end() ? *named : cameras.front();
}

// The photo on the left, and the view through the camera that was found on the right.
absl::Status SaveBeside(const client::Client& client, const v1::LocateRequest& request,
                        const Camera& found, const std::filesystem::path& path) {
  constexpr int64_t kMostPixels = int64_t{1920} * 1088;
  ASSIGN_OR_RETURN(const Photo photo, DecodePhoto(request.photo(), found, kMostPixels));
  v1::RenderRequest render;
  render.set_scene(request.scene());
  *render.add_views() = request.guess();
  *render.mutable_views(0)->mutable_camera() = ToProto(photo.CameraOf(found));
  Image both = Image::Black(2 * photo.image.width, photo.image.height, 3);
  Paste(photo.image.span(), 0, 0, &both);
  RETURN_IF_ERROR(client.Render(render, [&](const client::RenderedView& view) {
    Paste(view.color.span(), photo.image.width, 0, &both);
    return absl::OkStatus();
  }));
  ASSIGN_OR_RETURN(const std::string png, EncodePng(both.span()));
  return ReplaceFile(path, png);
}

std::string LocationJson(const std::string& name, const Camera& camera,
                         const v1::LocateResponse& found) {
  nlohmann::ordered_json view = CameraJson(name, camera);
  view["converged"] = found.converged();
  if (!found.converged()) view["failure"] = found.failure();
  view["residual"] = found.residual();
  view["agreement"] = found.agreement();
  view["position_sigma"] = found.position_sigma();
  view["rotation_sigma"] = found.rotation_sigma();
  if (found.focal_sigma() > 0) view["focal_sigma"] = found.focal_sigma();
  return view.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string LocationText(const std::string& name, const Camera& camera,
                         const v1::LocateResponse& found) {
  if (!found.converged()) return Printable(absl::StrCat(name, " was not found: ", found.failure()));
  const Vec3d at = camera.position, ahead = camera.rotation.Column(2);
  return absl::StrFormat(
      "%s is at %.8g, %.8g, %.8g (± %.2g), facing %.4f, %.4f, %.4f (± %.2g°)%s; residual %.3f",
      Printable(name), at.x, at.y, at.z, found.position_sigma(), ahead.x, ahead.y, ahead.z,
      found.rotation_sigma(),
      found.focal_sigma() > 0 ? absl::StrFormat(", with fx %.6g", camera.fx) : "",
      found.residual());
}

// Takes each photo's guess from the last that was found.
class Follower {
 public:
  Follower(const LocateFlags& flags, client::Client client, const std::string& scene,
           const NamedCamera& guess)
      : flags_(flags), client_(std::move(client)), request_(flags.request) {
    request_.set_scene(scene);
    *request_.mutable_guess() = flags.views.ViewThrough(guess);
  }

  // Returns the line to print.
  absl::StatusOr<std::string> Locate(const std::filesystem::path& path) {
    ASSIGN_OR_RETURN(*request_.mutable_photo(), ReadPhotoFile(path));
    ASSIGN_OR_RETURN(const v1::LocateResponse found, client_.Locate(request_));
    ASSIGN_OR_RETURN(const Camera camera, FromProto(found.camera()));
    const std::string name = path.stem().string();
    if (!flags_.output.empty()) {
      RETURN_IF_ERROR(SaveBeside(client_, request_, camera, flags_.output / (name + "_found.png")));
    }
    if (found.converged()) {
      *request_.mutable_guess()->mutable_camera() = found.camera();
      request_.clear_degrees();
      request_.clear_distance();
      request_.clear_any_heading();
    } else {
      ++lost_;
    }
    return (flags_.json ? LocationJson : LocationText)(name, camera, found);
  }

  int lost() const { return lost_; }

 private:
  const LocateFlags& flags_;
  const client::Client client_;
  v1::LocateRequest request_;
  int lost_ = 0;
};

absl::Status RunLocate(const LocateFlags& flags) {
  std::error_code reported_when_read;
  const bool folder = is_directory(flags.photo, reported_when_read);
  std::vector<std::filesystem::path> photos = {flags.photo};
  if (folder) {
    ASSIGN_OR_RETURN(photos, FramesIn(flags.photo));
  }
  ASSIGN_OR_RETURN(const std::vector<NamedCamera> cameras, flags.views.ReadCameras());
  ASSIGN_OR_RETURN(const client::Client client, flags.daemon.Connect());
  ASSIGN_OR_RETURN(const v1::Scene scene, FindScene(client, flags.views.scene));

  Follower follower(flags, client, scene.name(), GuessFor(photos.front(), cameras));
  for (size_t i = 0; i < photos.size(); ++i) {
    const absl::StatusOr<std::string> line = follower.Locate(photos[i]);
    if (!line.ok()) return Annotate(line.status(), photos[i].string());
    // A folder's lines make a cameras.json.
    const bool list = folder && flags.json;
    absl::PrintF("%s%s%s\n", list && i == 0 ? "[" : "", *line,
                 !list                   ? ""
                 : i + 1 < photos.size() ? ","
                                         : "]");
    std::fflush(stdout);
  }
  if (follower.lost() == 0) return absl::OkStatus();
  return absl::NotFoundError(
      folder ? absl::StrCat(follower.lost(), " of the ", photos.size(), " frames did not converge")
             : "the photo's pose did not converge");
}

}  // namespace

Action DeclareLocate(Flags flags) {
  const auto values = std::make_shared<LocateFlags>();
  v1::LocateRequest* const request = &values->request;
  const auto number = [request](void (v1::LocateRequest::*set)(double)) {
    return [request, set](const std::string& text) {
      double value = 0;
      if (!absl::SimpleAtod(text, &value)) {
        return absl::InvalidArgumentError(absl::StrCat("'", text, "' is not a number"));
      }
      (request->*set)(value);
      return absl::OkStatus();
    };
  };
  flags.Text("--photo", &values->photo, "A JPEG or PNG, or a folder of frames to follow")
      .ValueName("FILE|DIR")
      .Required();
  flags
      .Text("--cameras", &values->views.cameras_file,
            "The guess: the camera with the photo's name, or else the first")
      .ValueName("FILE")
      .Required();
  flags.Text("--scene", &values->views.scene, "Needed only if the daemon has several")
      .ValueName("NAME");
  flags
      .Custom("--degrees", number(&v1::LocateRequest::set_degrees),
              "How far the guess may be turned")
      .ValueName("NUMBER")
      .Default("15");
  flags
      .Custom("--distance", number(&v1::LocateRequest::set_distance),
              "How far away it may be; 15% of the way to what it sees if not given")
      .ValueName("NUMBER");
  flags.Switch(
      "--any-heading", [request] { request->set_any_heading(true); },
      "It may face any way about the scene's up axis");
  flags.Switch(
      "--refine-focal", [request] { request->set_refine_focal(true); },
      "Find the focal length too");
  flags
      .Text("-o,--output", &values->output,
            "Save each photo beside the view that was found, as NAME_found.png")
      .ValueName("DIR");
  flags.Switch("--json", &values->json, "Print the camera as in a cameras.json");
  values->daemon.Declare(flags);
  return [values] { return RunLocate(*values); };
}

}  // namespace splatd
