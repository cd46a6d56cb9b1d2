#include "core/render/side_by_side.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace splatd {
namespace {

// The scheduler lets a job go on for as long as it has a task on the device. So after this many
// steps the parts run dry, and others get their turn.
constexpr int kStepsInTurn = 32;

class Together final : public ExactRender {
 public:
  explicit Together(std::vector<std::unique_ptr<ExactRender>> renders) {
    for (auto& render : renders) parts_.push_back({std::move(render)});
  }

  absl::StatusOr<Progress> Step() override {
    const bool may_start = steps_ < kStepsInTurn;
    for (Part& part : parts_) {
      if (part.progress == Progress::kDrawing && part.render->task_done()) {
        ASSIGN_OR_RETURN(part.progress, part.render->Step());
      }
      if (part.progress == Progress::kDrawing || part.progress == Progress::kDone) continue;
      if (may_start) {
        ++steps_;
        ASSIGN_OR_RETURN(part.progress, part.render->Step());
      } else {
        part.progress = Progress::kWorking;  // What it was waiting for may have come.
      }
    }
    if (Any(Progress::kDrawing)) return Progress::kDrawing;
    steps_ = 0;
    if (Any(Progress::kWorking)) return Progress::kWorking;
    return Any(Progress::kWaiting) ? Progress::kWaiting : Progress::kDone;
  }

  bool task_done() const override {
    const auto done = [](const Part& part) {
      return part.progress == Progress::kDrawing && part.render->task_done();
    };
    return !Any(Progress::kDrawing) || std::ranges::any_of(parts_, done) ||
           (steps_ < kStepsInTurn && Any(Progress::kWorking));
  }

  std::vector<ExactPicture> TakePictures() override {
    std::vector<ExactPicture> pictures;
    for (const Part& part : parts_) {
      std::ranges::move(part.render->TakePictures(), std::back_inserter(pictures));
      if (part.progress != Progress::kDone) break;
    }
    return pictures;
  }

 private:
  struct Part {
    std::unique_ptr<ExactRender> render;
    Progress progress = Progress::kWorking;
  };

  bool Any(Progress progress) const {
    return std::ranges::count(parts_, progress, &Part::progress) > 0;
  }

  std::vector<Part> parts_;
  int steps_ = 0;  // That may have started a task, since none was last on the device.
};

}  // namespace

std::unique_ptr<ExactRender> SideBySide(std::vector<std::unique_ptr<ExactRender>> parts) {
  if (parts.size() == 1) return std::move(parts.front());
  return std::make_unique<Together>(std::move(parts));
}

}  // namespace splatd
