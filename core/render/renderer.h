// The renderer as the daemon sees it: scenes in, live frames and exact pictures out.

#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "core/render/budgets.h"
#include "core/render/changed_tiles.h"
#include "core/render/device_lost.h"
#include "core/render/passes.h"
#include "core/render/shared_memory.h"
#include "core/residency/residency_stats.h"
#include "core/status.h"
#include "core/store/scene_file.h"
#include "core/video/annex_b.h"
#include "core/view/view.h"

namespace splatd {

class CullerPool;
class Device;
class LanePool;
class Pager;
class WorkspaceQueue;

// Never reused.
using SceneId = uint32_t;

enum class TileOutput {
  kNone,     // The pixels stay on the device.
  kChanged,  // Those that differ from the last tiles returned; all, after a change of size.
  kAll,
};

struct VideoOptions {
  double bytes = 0;  // What frames may take on average. It may be infinite.
  int finest_qp = video::kFinestQp;
  bool key = false;  // Makes this a key frame, even if it need not be one.
};

struct LiveOptions {
  TileOutput tiles = TileOutput::kChanged;
  bool occlusion = true;  // Neither load nor keep pages that are hidden.
  bool prefetch = true;   // Load along the camera's motion.
  // In place of tiles, once ReserveVideo has made room for the view's size.
  std::optional<VideoOptions> video;
  DepthMode depth = DepthMode::kNone;
  bool ids = false;  // For Renderer::FitsLive they count as a depth.
};

struct LiveFrame {
  ChangedTiles tiles;
  std::optional<video::CodedFrame> video;
  PixelVector<float> depth;  // These two are as in Picture.
  PixelVector<uint32_t> ids;
  uint64_t splats_in_view = 0;  // Without those of pages that were culled.
  float tau_reached = 0;        // Nothing visible is coarser. The view's own tau, if all is well.
  // Drawing this view again would change nothing: all that it needs, and that can be had, is there.
  bool converged = false;
  uint32_t pages_in_view = 0;                   // Resident and drawn from.
  uint32_t pages_missing = 0;                   // Needed, but not resident.
  uint32_t pages_failed = 0;                    // Those of them that could not be read.
  bool culled = false, second_attempt = false;  // See core/render/occlusion.h.
  double draw_ms = 0;                           // Wall time.
  PassTimes passes;
};

// One client's moving camera. It draws at once from what is resident, and asks for the rest.
// It has one frame in flight at a time; those of other views run beside it.
class LiveView {
 public:
  enum class Progress {
    kDrawing,  // Call Continue again.
    kDropped,  // The frame did not fit its lane, or the budgets changed. Start another.
    kDone,     // Call TakeFrame.
  };

  virtual ~LiveView() = default;

  // Whether there is a lane and an image buffer for a frame of this many samples now. If not, there
  // will be when another view's frame is done, or when RendererOptions::wake is called.
  virtual bool CanStart(int width, int height) const = 0;
  // InvalidArgument for a bad view or one that is not Renderer::FitsLive; NotFound once its scene
  // or an object's is removed; ResourceExhausted if it sees more objects than a lane holds;
  // FailedPrecondition unless CanStart.
  virtual absl::Status Start(const View& view, const LiveOptions& options) = 0;
  // Whether Continue would return without waiting for the device.
  virtual bool task_done() const = 0;
  virtual absl::StatusOr<Progress> Continue() = 0;
  virtual LiveFrame TakeFrame() = 0;
  // All of those, for a caller that has nothing else to do.
  absl::StatusOr<LiveFrame> Draw(const View& view, const LiveOptions& options);

  // Holds room for a video stream of this size until EndVideo, if there is any. A stream starts
  // with a key frame, as it does again after a change of size or of budgets.
  virtual bool ReserveVideo(int width, int height) = 0;
  virtual void EndVideo() = 0;

  // Whether to draw an unconverged view again now. If not, its pages are still being read, and
  // RendererOptions::wake will be called.
  virtual bool CanRefine() const = 0;

  // Whether a converged view went without pages, for a failed read or for lack of room, that it
  // might get now. After Retry its frames ask for them, until it converges again.
  virtual bool MayImprove() const = 0;
  virtual void Retry() = 0;
};

// A rectangle of a view, whose pixels depend on nothing but the scene and the request.
struct ExactView {
  View view;
  Rect rect;
  // If set, the pixels go there, in SharedMemory, and its ExactPicture has none. That holds for all
  // the views of an ExactRender or for none.
  std::optional<Planes> into = {};
};

struct ExactPicture : Picture {
  // Each splat in a view is counted in just one rectangle, so a view's rectangles add up to it.
  uint64_t splats_in_view = 0;
  // Views that share a frame share its time equally.
  double draw_ms = 0;
  PassTimes passes;
};

// Draws some exact views in order, as many to a frame as fit.
class ExactRender {
 public:
  enum class Progress {
    kWorking,
    kDrawing,  // A task is on the device. The next step waits for it, unless task_done().
    kWaiting,  // For the disk or for a lane: step again after RendererOptions::wake.
    kDone,
  };

  // Destroying it before it is done gives up its pages at once.
  virtual ~ExactRender() = default;

  // Does a bounded amount of work. Anything else may be drawn between two steps.
  virtual absl::StatusOr<Progress> Step() = 0;
  virtual bool task_done() const = 0;

  // The pictures that have been finished since the last call, in order.
  virtual std::vector<ExactPicture> TakePictures() = 0;
};

struct RendererStats {
  ResidencyStats residency;
  uint64_t device_bytes = 0;  // Allocated now.
  Bytes shared;               // In use.
  PassTimes passes;           // Since the start.
};

// When frames leave out what an earlier one found hidden. It changes no pixel.
enum class Culling { kWhereItPays, kNever, kAlways };

struct RendererOptions {
  Budgets budgets;
  Culling culling = Culling::kWhereItPays;
  int reader_threads = 4;
  // They help the render thread to find the pages of a batch's views.
  int walker_threads = Clamp<int>(std::thread::hardware_concurrency() / 2 - 1, 1, 7);
  // Called on any thread when something that was waited for has happened: a page was read, or a
  // lane, an image buffer or pinned pages came free. It must not call the renderer.
  std::function<void()> wake = [] {};
  // Called on the render thread when a page has failed its last retry.
  std::function<void(const absl::Status&)> on_page_error = [](const absl::Status&) {};
  // For tests: asked before a page is given room in the arena, which it is denied on false.
  std::function<bool()> may_allocate = [] { return true; };
};

// It, its LiveViews and its ExactRenders belong to one thread, which they never make wait for the
// disk. They, and every TileImage and SharedMemory, must be destroyed before it. After any error
// from them but one that IsDeviceLost, it is as good as before.
class Renderer {
 public:
  static absl::StatusOr<std::unique_ptr<Renderer>> Create(std::unique_ptr<Device> device,
                                                          const RendererOptions& options);
  ~Renderer();

  // `root_page` is what file->ReadPage(file->info().root) returned, on a thread that may wait.
  absl::StatusOr<SceneId> AddScene(std::shared_ptr<const SceneFile> file,
                                   std::vector<std::byte> root_page);
  void RemoveScene(SceneId scene);

  std::unique_ptr<LiveView> OpenLive(SceneId scene);
  // Whether a live frame can have this many samples.
  bool FitsLive(int width, int height, bool with_depth = false) const;

  absl::StatusOr<std::unique_ptr<ExactRender>> StartExact(SceneId scene,
                                                          std::vector<ExactView> views,
                                                          DepthMode depth, bool ids = false);

  // ResourceExhausted if that much is not left of the budgets' share for it. The CPU back end has
  // no device memory to share.
  absl::StatusOr<std::unique_ptr<SharedMemory>> Share(MemoryPlace place, uint64_t bytes);

  WorkspaceQueue& workspace_queue() { return *workspace_queue_; }

  // Takes effect before it returns, keeping the most valuable pages. It waits for every TileImage
  // to be destroyed. Frames in flight are drawn again. If it fails, the old budgets stay. It is
  // FailedPrecondition to leave less shared memory than is in use.
  absl::Status SetBudgets(const Budgets& budgets);
  // In a tight budget, this fits the lanes to what frames have lately needed, as SetBudgets would.
  // Call it between steps. It is quick unless a change is due, and puts that off while there is a
  // TileImage; LiveView::CanStart is false meanwhile if more room is needed.
  absl::Status FitScratch(std::chrono::steady_clock::time_point now);

  const Budgets& budgets() const { return budgets_; }
  const MemoryPlan& plan() const;
  RendererStats stats() const;
  // Such as "cuda (NVIDIA H100 80GB HBM3)" or "cpu (AVX2, 16 threads)".
  std::string device_name() const;

 private:
  Renderer(std::unique_ptr<Device> device, const RendererOptions& options, const MemoryPlan& plan);
  absl::Status Replan(const MemoryPlan& wanted);
  absl::Status Adopt(const MemoryPlan& plan);

  Budgets budgets_;
  Bytes shared_;  // In use.
  const std::unique_ptr<Device> device_;
  const std::unique_ptr<LanePool> lanes_;
  const std::unique_ptr<WorkspaceQueue> workspace_queue_;
  std::unique_ptr<Pager> pager_;
  const std::unique_ptr<CullerPool> cullers_;
};

}  // namespace splatd
