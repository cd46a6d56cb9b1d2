#include "core/render/video_stream.h"

#include <algorithm>

namespace splatd {
namespace {

// The same thing in an earlier list: at the same place in it, or else by its id.
const Object* FindEarlier(const Object& object, size_t place, const ObjectList& earlier) {
  const auto same = [&](const Object& other) {
    return other.id == object.id && other.scene_id == object.scene_id;
  };
  if (place < earlier.size() && same(earlier[place])) return &earlier[place];
  const Object* const found = std::ranges::find_if(earlier, same);
  return found != earlier.end() ? found : nullptr;
}

}  // namespace

void ReferencePool::Reset(uint64_t bytes) {
  bytes_ = bytes;
  taken_.clear();
}

std::optional<uint64_t> ReferencePool::Take(const void* owner, uint64_t bytes) {
  uint64_t offset = 0;
  for (const auto& [start, room] : taken_) {
    if (offset + bytes <= start) break;
    offset = start + room.bytes;
  }
  if (offset + bytes > bytes_) return std::nullopt;
  taken_[offset] = {owner, bytes};
  return offset;
}

bool ReferencePool::Has(const void* owner, uint64_t offset) const {
  const auto found = taken_.find(offset);
  return found != taken_.end() && found->second.owner == owner;
}

void ReferencePool::GiveBack(const void* owner) {
  std::erase_if(taken_, [owner](const auto& entry) { return entry.second.owner == owner; });
}

bool VideoStream::Reserve(video::FrameSize size) {
  if (Holds(size)) return true;
  End();
  size_ = size;
  if (size.encodable()) offset_ = pool_.Take(this, size.reference_bytes());
  return offset_.has_value();
}

void VideoStream::End() {
  if (offset_) pool_.GiveBack(this);
  offset_.reset();
  number_ = 0;
}

bool VideoStream::Holds(video::FrameSize size) const {
  return offset_ && size == size_ && pool_.Has(this, *offset_);
}

VideoStep VideoStream::Next(const View& view, std::span<const Object* const> objects,
                            const VideoOptions& options) {
  if (options.key) number_ = 0;
  next_ = view;
  motions_.clear();
  if (number_ > 0) FindMotions(objects);
  return {{.size = size_,
           .number = number_,
           .key_number = key_frames_,
           .rate = rate_.Plan(number_ == 0, options.bytes, options.finest_qp),
           .motion = {(number_ == 0 ? view : last_).camera, view.camera}},
          *offset_,
          motions_};
}

void VideoStream::FindMotions(std::span<const Object* const> objects) {
  const Pose before = Midway(last_.camera), now = Midway(next_.camera);
  bool any_moved = false;
  for (const Object* const object : objects) {
    const Object* const earlier =
        FindEarlier(*object, object - next_.objects.begin(), last_.objects);
    const Placement &is = object->placement,
                    &was = (earlier != nullptr ? earlier : object)->placement;
    any_moved |= is != was;
    // If the camera were carried back with the object, the object would stand still.
    const Mat3d back = was.rotation * is.rotation.Inverse() * (was.scale / is.scale);
    motions_.push_back(Motion::Between(
        before, {was.position + back * (now.position - is.position), back * now.rotation}));
  }
  if (!any_moved) motions_.clear();
}

void VideoStream::OnEncoded(const video::CodedFrame& frame) {
  ++number_;
  if (frame.key) ++key_frames_;
  last_ = next_;
  rate_.OnEncoded(frame.result);
}

}  // namespace splatd
