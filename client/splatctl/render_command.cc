// splatctl render: saves exact pictures, or the film of a tour.

#include <absl/strings/str_format.h>

#include <algorithm>
#include <deque>
#include <functional>
#include <future>
#include <thread>

#include "client/json/message_json.h"
#include "client/splatctl/commands.h"
#include "client/splatctl/daemon_flags.h"
#include "client/splatctl/files.h"
#include "client/splatctl/film.h"
#include "client/splatctl/output.h"
#include "client/splatctl/tour.h"
#include "client/splatctl/view_flags.h"
#include "core/cli/progress_bar.h"
#include "core/formats/cameras/orbit.h"
#include "core/image/npy.h"
#include "core/image/png.h"
#include "core/math/lens.h"
#include "proto/convert.h"

namespace splatd {
namespace {

constexpr std::pair kFilmSize = {1920, 1080};

struct RenderFlags {
  DaemonFlags daemon;
  ViewFlags views = {.encoding = v1::ENCODING_RAW};
  std::filesystem::path output;  // A folder, or the film of a tour.
  int orbit = 0;
  std::filesystem::path tour;
  double fps = 30;
  v1::DepthMode depth_mode = v1::DEPTH_MODE_MEDIAN;
  v1::Display display = v1::DISPLAY_COLOR;
  std::optional<Rect> region;
  bool no_morph = false;
  bool json = false;
};

absl::Status ParseBackground(const std::string& text, v1::Color* color) {
  ASSIGN_OR_RETURN(const std::vector<double> rgb, ParseNumbers(text, ", ", 3, "1,0.5,0"));
  color->set_red(rgb[0]);
  color->set_green(rgb[1]);
  color->set_blue(rgb[2]);
  return absl::OkStatus();
}

absl::Status ParseRegion(const std::string& text, std::optional<Rect>* region) {
  ASSIGN_OR_RETURN(const std::vector<double> n, ParseNumbers(text, ",x ", 4, "0,100,640x360"));
  if (std::ranges::any_of(n, [](double x) { return x != Clamp<double>(std::floor(x), 0, 1e6); })) {
    return absl::InvalidArgumentError("'" + text + "' is not in whole pixels");
  }
  *region = {static_cast<int>(n[0]), static_cast<int>(n[1]), static_cast<int>(n[2]),
             static_cast<int>(n[3])};
  return absl::OkStatus();
}

absl::StatusOr<std::vector<NamedCamera>> ChooseCameras(const RenderFlags& flags,
                                                       const v1::Scene& scene) {
  ASSIGN_OR_RETURN(std::vector<NamedCamera> cameras, flags.views.CamerasOrHome(scene));
  if (flags.orbit == 0) return cameras;
  const Camera& home = cameras.front().camera;
  return Orbit(FromProto(scene.bulk()), FromProto(scene.up()), flags.orbit, home.width,
               home.height);
}

// The views to draw, which need not all be in memory at once.
struct Shots {
  size_t count = 0;
  std::function<NamedCamera(size_t)> at;
};

struct Batch {
  v1::RenderRequest request;
  std::vector<NamedCamera> cameras;
};

// As many shots from `first` on as one call can take. A large view, as with a lidar's beams or with
// objects, counts as several of `most_views`.
Batch NextBatch(const RenderFlags& flags, const v1::Scene& scene, const Shots& shots, size_t first,
                size_t most_views) {
  constexpr size_t kBytesToAView = 512;
  Batch batch = {flags.views.Request(scene)};
  batch.request.set_depth_mode(flags.depth_mode);
  if (flags.region) *batch.request.mutable_region() = ToProto(*flags.region);
  for (size_t i = first, bytes = 0; i < shots.count; ++i) {
    NamedCamera named = shots.at(i);
    v1::View view = flags.views.ViewThrough(named);
    view.set_display(flags.display);
    view.set_morph(!flags.no_morph);
    bytes += std::max(kBytesToAView, view.ByteSizeLong());
    if (i > first && bytes > most_views * kBytesToAView) break;
    *batch.request.add_views() = std::move(view);
    batch.cameras.push_back(std::move(named));
  }
  const auto is_lidar = [](const NamedCamera& named) { return !named.camera.optics.beams.empty(); };
  if (std::ranges::any_of(batch.cameras, is_lidar)) batch.request.add_channels(v1::CHANNEL_RANGE);
  return batch;
}

absl::Status RenderShots(
    const RenderFlags& flags, const client::Client& client, const v1::Scene& scene,
    const Shots& shots, size_t most_views,
    const std::function<absl::Status(const NamedCamera&, client::RenderedView)>& on_view) {
  for (size_t first = 0; first < shots.count;) {
    const Batch batch = NextBatch(flags, scene, shots, first, most_views);
    RETURN_IF_ERROR(client.Render(batch.request, [&](client::RenderedView view) {
      const NamedCamera& named = batch.cameras[view.index];
      return on_view(named, std::move(view));
    }));
    first += batch.cameras.size();
  }
  return absl::OkStatus();
}

// A lidar's returns, row by row, in the scene's axes.
std::string PointsAsPly(const client::RenderedView& view, const Camera& camera) {
  const SceneRays rays(camera);
  const Rect& region = view.region;
  std::vector<Vec3d> points;
  for (int i = 0; i < region.area(); ++i) {
    if (view.range[i] == 0) continue;
    const int x = region.x + i % region.width, y = region.y + i / region.width;
    points.push_back(rays.AtRange(x + 0.5, y + 0.5, view.range[i]));
  }
  std::string ply =
      absl::StrCat("ply\nformat binary_little_endian 1.0\nelement vertex ", points.size(),
                   "\nproperty double x\nproperty double y\nproperty double z\nend_header\n");
  return ply.append(reinterpret_cast<const char*>(points.data()), points.size() * sizeof(Vec3d));
}

absl::Status SaveView(const client::RenderedView& view, const std::filesystem::path& folder,
                      const NamedCamera& named) {
  const std::string& name = named.name;
  const auto save_png = [&](const Image& image, const std::filesystem::path& place) {
    if (image.pixels.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const std::string png, EncodePng(image.span()));
    return ReplaceFile(place / (name + ".png"), png);
  };
  const auto save_npy = [&](const auto& values, const char* place, int channels) {
    if (values.empty()) return absl::OkStatus();
    return ReplaceFile(folder / place / (name + ".npy"),
                       EncodeNpy(values, view.region.width, view.region.height, channels));
  };
  RETURN_IF_ERROR(save_png(view.color, folder));
  RETURN_IF_ERROR(save_png(view.alpha, folder / "alpha"));
  RETURN_IF_ERROR(save_npy(view.depth, "depth", 1));
  RETURN_IF_ERROR(save_npy(view.range, "range", 1));
  RETURN_IF_ERROR(save_npy(view.normals, "normals", 3));
  RETURN_IF_ERROR(save_npy(view.ids, "ids", 1));
  if (named.camera.optics.model != LensModel::kLidar) return absl::OkStatus();
  return ReplaceFile(folder / "points" / (name + ".ply"), PointsAsPly(view, named.camera));
}

// Compressing a picture takes far longer than drawing it, so several are saved at once.
class ViewSaver {
 public:
  ViewSaver(const RenderFlags& flags, size_t total) : flags_(flags), total_(total) {
    progress_.Update("rendering", 0, total_);
  }

  absl::Status Add(const NamedCamera& named, client::RenderedView view) {
    const std::string& name = named.name;
    RETURN_IF_ERROR(WaitUntilLeft(std::clamp(std::thread::hardware_concurrency(), 1u, 8u)));
    if (!view.report.empty_reason().empty() && ++empty_views_ <= kEmptyViewsNamed) {
      progress_.Clear();
      PrintWarning(absl::StrCat(name, " is empty: ", Printable(view.report.empty_reason())));
    }
    // The report's own object, with the name put in front.
    const std::string json =
        absl::StrCat("{\"name\":", JsonString(name), ",", MessageToJson(view.report).substr(1));
    saving_.push_back(
        {json, std::async(std::launch::async, SaveView, std::move(view), flags_.output, named)});
    return absl::OkStatus();
  }

  absl::Status Finish() {
    RETURN_IF_ERROR(WaitUntilLeft(0));
    if (empty_views_ > kEmptyViewsNamed) {
      progress_.Clear();
      PrintWarning(absl::StrCat(empty_views_, " of the ", total_, " views are empty"));
    }
    return absl::OkStatus();
  }

 private:
  static constexpr size_t kEmptyViewsNamed = 3;

  absl::Status WaitUntilLeft(size_t count) {
    while (saving_.size() > count) {
      Saving oldest = std::move(saving_.front());
      saving_.pop_front();
      RETURN_IF_ERROR(oldest.status.get());
      if (flags_.json) {
        progress_.Clear();
        absl::PrintF("%s\n", oldest.json);
      }
      progress_.Update("rendering", ++saved_, total_);
    }
    return absl::OkStatus();
  }

  struct Saving {
    std::string json;
    std::future<absl::Status> status;
  };

  const RenderFlags& flags_;
  const size_t total_;
  size_t saved_ = 0, empty_views_ = 0;
  std::deque<Saving> saving_;
  ProgressBar progress_;
};

absl::Status SaveViews(const RenderFlags& flags, const client::Client& client,
                       const v1::Scene& scene, std::span<const NamedCamera> cameras,
                       size_t batch_size) {
  ViewSaver saver(flags, cameras.size());
  const Shots shots = {cameras.size(), [cameras](size_t i) { return cameras[i]; }};
  absl::Status status = RenderShots(flags, client, scene, shots, batch_size,
                                    std::bind_front(&ViewSaver::Add, &saver));
  status.Update(saver.Finish());
  return status;
}

absl::StatusOr<Tour> ReadTour(const RenderFlags& flags, const v1::Scene& scene) {
  if (flags.views.channels != std::vector{v1::CHANNEL_COLOR}) {
    return absl::InvalidArgumentError("a film is in colour alone: drop --channels");
  }
  ViewFlags views = flags.views;
  views.cameras_file = flags.tour;
  views.fit = true;
  if (views.width == 0) std::tie(views.width, views.height) = kFilmSize;
  ASSIGN_OR_RETURN(const std::vector<NamedCamera> keyframes, views.ReadCameras());
  if (keyframes.size() < 2) {
    return absl::InvalidArgumentError(flags.tour.string() + ": a tour needs two keyframes or more");
  }
  return Tour(keyframes, FromProto(scene.up()), scene.near_plane());
}

absl::Status SaveFilm(const RenderFlags& flags, const client::Client& client,
                      const v1::Scene& scene, size_t batch_size) {
  ASSIGN_OR_RETURN(const Tour tour, ReadTour(flags, scene));
  const Camera first = tour.At(0).camera;
  ASSIGN_OR_RETURN(const std::unique_ptr<Film> film,
                   Film::Start(flags.output, first.width, first.height, flags.fps));
  const size_t frames = std::llround(tour.seconds() * flags.fps) + 1;
  ProgressBar progress;
  const Shots shots = {frames, [&](size_t i) { return tour.At(i / flags.fps); }};
  size_t done = 0;
  const auto add = [&](const NamedCamera&, const client::RenderedView& view) {
    progress.Update("rendering", ++done, frames);
    return film->Add(view.color);
  };
  RETURN_IF_ERROR(RenderShots(flags, client, scene, shots, batch_size, add));
  RETURN_IF_ERROR(film->Finish());
  progress.Clear();
  absl::PrintF("Saved %d frames in %s\n", frames, flags.output.string());
  return absl::OkStatus();
}

absl::Status RunRender(const RenderFlags& flags) {
  ASSIGN_OR_RETURN(const client::Client client, flags.daemon.Connect());
  v1::ListScenesResponse list;
  ASSIGN_OR_RETURN(const v1::Scene scene, FindScene(client, flags.views.scene, &list));
  constexpr uint32_t kViewsPerMessage = 5'000;  // Well inside gRPC's 4 MiB.
  const size_t batch_size = std::clamp(list.max_batch_views(), 1u, kViewsPerMessage);
  if (!flags.tour.empty()) return SaveFilm(flags, client, scene, batch_size);
  ASSIGN_OR_RETURN(const std::vector<NamedCamera> cameras, ChooseCameras(flags, scene));
  RETURN_IF_ERROR(SaveViews(flags, client, scene, cameras, batch_size));
  if (!flags.json) {
    absl::PrintF("Saved %d view%s in %s\n", cameras.size(), cameras.size() == 1 ? "" : "s",
                 flags.output.string());
  }
  return absl::OkStatus();
}

}  // namespace

Action DeclareRender(Flags flags) {
  const auto values = std::make_shared<RenderFlags>();
  flags.Text("-o,--output", &values->output, "The folder to save in, or a tour's film")
      .ValueName("PATH")
      .Required();
  const Flag cameras = values->views.Declare(flags);
  const Flag orbit = flags
                         .Number("--orbit", &values->orbit,
                                 "Views around the scene, not its home view", 1, 100'000)
                         .Excludes(cameras);
  const Flag tour =
      flags.Text("--tour", &values->tour, "Film a flight through these keyframes, with ffmpeg")
          .ValueName("FILE")
          .Excludes(cameras)
          .Excludes(orbit);
  flags.Number("--fps", &values->fps, "Frames a second of the film", 1, 240).Needs(tour);
  flags.Choice("--depth-mode", &values->depth_mode, "Which depth a pixel has",
               {{"median", v1::DEPTH_MODE_MEDIAN},
                {"center", v1::DEPTH_MODE_CENTER},
                {"expected", v1::DEPTH_MODE_EXPECTED}});
  flags.Choice(
      "--display", &values->display, "What colour shows",
      {{"color", v1::DISPLAY_COLOR}, {"depth", v1::DISPLAY_DEPTH}, {"detail", v1::DISPLAY_DETAIL}});
  const auto set_background = [view = &values->views.view](const std::string& text) {
    return ParseBackground(text, view->mutable_background());
  };
  flags.Custom("--background", set_background, "Each from 0 to 1").ValueName("R,G,B");
  const auto set_region = [region = &values->region](const std::string& text) {
    return ParseRegion(text, region);
  };
  flags.Custom("--region", set_region, "Only this part of each view")
      .ValueName("X,Y,WxH")
      .Excludes(tour);
  flags.Switch("--no-morph", &values->no_morph, "Do not blend between levels of detail");
  flags.Switch("--json", &values->json, "Print a line of JSON for each view").Excludes(tour);
  values->daemon.Declare(flags);
  return [values] { return RunRender(*values); };
}

}  // namespace splatd
