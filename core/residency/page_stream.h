// Every page that an exact view needs, in page order, through an arena that may hold only a few.

#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "core/math/cut.h"
#include "core/residency/residency.h"

namespace splatd {

// It owns the residency's pins, so only one exists at a time.
class PageStream {
 public:
  enum class State { kWorking, kWaiting, kDone };

  PageStream(Residency& residency, uint32_t scene, const Viewpoint& viewpoint, float tau)
      : residency_(residency), scene_(scene), viewpoint_(viewpoint), tau_(tau) {}
  PageStream(const PageStream&) = delete;
  PageStream& operator=(const PageStream&) = delete;
  ~PageStream() { residency_.SetPins({}); }

  // The slots of the next pages, at most `most`, as far as they are resident. They are the
  // caller's to read until Advance.
  std::vector<uint32_t> TakeResident(size_t most);

  // Adds to the plan what brings the pages after those nearer. `request` runs the request pass; it
  // is called only if the arena is full.
  absl::StatusOr<State> Advance(const std::function<absl::StatusOr<Feedback>()>& request);

 private:
  // Returns false to end the walk.
  bool Walk(uint32_t slot, size_t most, std::vector<uint32_t>& ready);

  Residency& residency_;
  const uint32_t scene_;
  const Viewpoint viewpoint_;
  const float tau_;

  uint32_t next_page_ = 0;  // Those before it have been taken, or are not needed.
  bool done_ = false;
  // What the last walk found past the first page that is not resident, for one headroom's worth.
  std::vector<uint32_t> missing_, keep_;
  uint64_t ahead_bytes_ = 0;
};

}  // namespace splatd
