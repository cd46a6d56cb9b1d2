// One frame's encoding: what it is asked, what its passes leave for each other, and its result.
//
// The stream is H.264's Constrained Baseline, with one slice to a frame. A key frame is all
// Intra_16x16 macroblocks. Any other is all P_L0_16x16 and P_Skip, from the frame before it.
// Section numbers in this folder are those of ITU-T H.264.

#pragma once

#include <cstddef>
#include <cstdint>

#include "core/math/lens.h"
#include "core/math/motion.h"
#include "core/video/plane.h"

namespace splatd::video {

#ifdef SPLATD_NO_VIDEO
inline constexpr bool kBuilt = false;
#else
inline constexpr bool kBuilt = true;  // If not, there is neither an encoder nor a decoder.
#endif

// The quantiser doubles its step with every 6. Below this range, levels outgrow Baseline's codes.
inline constexpr int kFinestQp = 16, kCoarsestQp = 51;

// The deblocking filter is as strong as the standard has it for a quantiser this much coarser.
// Splats are soft, and see-through ones leave blocks that move apart. It must be even.
inline constexpr int kDeblockOffset = 4;

struct FrameSize {
  int width = 0, height = 0;  // In pixels.

  bool operator==(const FrameSize&) const = default;
  // In macroblocks, which are 16 pixels square.
  SPLATD_HD constexpr int columns() const { return DivideUp(width, 16); }
  SPLATD_HD constexpr int rows() const { return DivideUp(height, 16); }
  SPLATD_HD constexpr int macroblocks() const { return columns() * rows(); }

  // Within level 5.2, and the sides that hardware decoders take.
  constexpr bool encodable() const { return Max(width, height) <= 4096 && macroblocks() <= 36864; }
  // What a stream keeps from one frame to the next.
  constexpr size_t reference_bytes() const { return size_t{384} * macroblocks(); }
};

// The encoder counts the coefficients that each quantiser would keep, and takes the finest that
// fits. So a frame's size follows its own content, and not only that of the frames before it.
struct RateTarget {
  uint32_t coefficients = UINT32_MAX;  // The most to keep, of luma.
  int finest_qp = kFinestQp, coarsest_qp = kCoarsestQp;
  int likely_qp = 30;  // Weighs a vector's bits against its error, before the quantiser is known.
};

// The last frame's camera and this one's. It is all that the encoder knows of either.
class CameraMotion {
 public:
  CameraMotion() = default;
  CameraMotion(const Camera& before, const Camera& now)
      : before_(before), now_(now), still_(Motion::Between(Midway(before), Midway(now))) {
    // The encoder has no table of beams, so for a lidar it guesses that nothing has moved.
    known_ = before.optics.beams.empty() && now.optics.beams.empty();
  }

  SPLATD_HD bool plain() const { return before_.plain() && now_.plain(); }
  // Of the scene itself.
  SPLATD_HD const Motion& still() const { return still_; }

  // Where the surface at `depth` behind the point (x, y) was, in pixels from that point. The depth
  // may be infinite.
  template <bool kPlain>
  SPLATD_HD Vec3f At(float x, float y, float depth, const Motion& motion) const {
    if constexpr (kPlain) {
      const Vec3f seen = motion.turn * now_.axes().Direction(x, y) + motion.shift / depth;
      if (!(seen.z > 0)) return {0, 0, 0};
      const ImagePoint<float> was = before_.axes().Project(seen);
      return {was.x - x, was.y - y, 0};
    } else {
      return ThroughLenses(x, y, depth, motion);
    }
  }

 private:
  SPLATD_HD Vec3f ThroughLenses(float x, float y, float depth, const Motion& motion) const {
    if (!known_) return {0, 0, 0};
    constexpr float kFarEnough = 1e9f;
    const auto [was, its_depth] =
        before_.Sight(motion.turn * now_.RayAt(x, y).At(Min(depth, kFarEnough)) + motion.shift);
    if (!(its_depth > 0 && std::fabs(was.x) + std::fabs(was.y) < kInfinity)) return {0, 0, 0};
    return {was.x - x, was.y - y, 0};
  }

  bool known_ = false;
  Lens<float> before_, now_;
  Motion still_;
};

struct FrameRequest {
  FrameSize size;
  // Frames since the last key frame, so 0 for one. Key frames in a row differ in `key_number`.
  uint32_t number = 0, key_number = 0;
  RateTarget rate;

  // The picture, where the encoder runs. Its planes have `stride` pixels to a row.
  const uint32_t* rgba = nullptr;
  const float* depth = nullptr;  // As in Picture. Unused in a key frame.
  int stride = 0;
  CameraMotion motion;
  // If objects have moved: for each pixel 0, or the place of its object's motion, from 1.
  const uint32_t* labels = nullptr;
  const Motion* object_motions = nullptr;

  // The stream's reference frame, of `size.reference_bytes()`, aligned to 16. It is replaced.
  std::byte* reference = nullptr;

  SPLATD_HD bool key() const { return number == 0; }
};

struct FrameResult {
  int qp = 0;
  uint32_t coefficients = 0;  // At that quantiser, as RateTarget counts them.
  uint32_t bits = 0;          // Of the slice.
};

// From a macroblock to its prediction in the reference frame, in quarters of a pixel.
struct alignas(4) Vector {
  int16_t x = 0, y = 0;

  SPLATD_HD constexpr bool operator==(Vector b) const { return x == b.x && y == b.y; }
};

// A macroblock's residual blocks: 16 of luma, in fours that each make an 8x8 square (6.4.3); four
// each of Cb and Cr, without their DC; the DC of Cb and Cr; and in a key frame that of luma.
inline constexpr int kChromaBlocks = 16, kChromaDcBlocks = 24, kLumaDcBlock = 26, kBlocks = 27;

// Where a luma block is in its macroblock, in blocks, and the reverse.
SPLATD_HD constexpr int BlockX(int block) { return (block & 1) | (block >> 1 & 2); }
SPLATD_HD constexpr int BlockY(int block) { return BlockX(block >> 1); }
SPLATD_HD constexpr int BlockAt(int x, int y) {
  return (x & 1) | (y & 1) << 1 | (x & 2) << 1 | (y & 2) << 2;
}

// By their numbers in table 7-11.
enum class IntraMode : uint8_t { kVertical, kHorizontal, kDc };

struct alignas(16) Macroblock {
  uint8_t counts[kBlocks];  // Of each block's levels that are not zero.
  IntraMode intra_mode;
  Vector vector;

  // Whether any of the four blocks from `first` on has a level.
  SPLATD_HD bool AnyOfFour(int first) const {
    return (counts[first] | counts[first + 1] | counts[first + 2] | counts[first + 3]) != 0;
  }
};

// All of a residual block's CAVLC code but its first word, which depends on the blocks beside it.
// The bound on its length keeps a macroblock to about the 3,200 bits that A.3.1 allows.
struct alignas(16) BlockCode {
  static constexpr int kMostBits = 112;

  uint64_t low = 0;        // The last 64 bits.
  uint64_t high : 48 = 0;  // Those before them.
  uint64_t length : 8 = 0;
  uint64_t trailing_ones : 8 = 0;
};

// A macroblock's bits are measured and written in this many parts, each by a thread.
inline constexpr int kParts = 8;

struct alignas(16) PartLengths {
  uint16_t bits[kParts];
};

// Where a macroblock's bits go.
struct Placement {
  uint32_t first_bit = 0;
  uint32_t skipped_before = 0;  // Since the last that was coded.
};

inline constexpr int kGuesses = 3;

// Pixels that the interpolated reference reaches past the picture's edges.
inline constexpr int kBorder = 32;

struct Tally {
  // How many of the sampled coefficients each quantiser is the coarsest to keep.
  uint32_t coefficients[kCoarsestQp + 1];
  FrameResult result;
};

// A request, with the scratch memory for it. All of the passes take this and nothing else.
struct Frame : FrameRequest {
  Planes source;
  Planes kept;     // The reference frame, before and after.
  Planes rebuilt;  // As a decoder has it before deblocking.
  Quad* interpolated = nullptr;
  Vector* guesses = nullptr;   // kGuesses for each macroblock.
  Vector* searched = nullptr;  // One for each.
  Macroblock* macroblocks = nullptr;
  BlockCode* codes = nullptr;  // kBlocks for each.
  PartLengths* lengths = nullptr;
  Placement* placements = nullptr;
  uint32_t* slice = nullptr;  // Its first bit is the top one of the first word.
  Tally* tally = nullptr;

  SPLATD_HD int qp() const { return tally->result.qp; }
  SPLATD_HD int IndexOf(int column, int row) const { return row * size.columns() + column; }

  // The reference's luma, half a pixel further right if `phase` has bit 0, and down if bit 1.
  SPLATD_HD Plane Interpolated(int phase) const {
    const int columns = (kept.width + 2 * kBorder) / 4, height = kept.height + 2 * kBorder;
    return {interpolated + phase * columns * height, columns, height};
  }
};

// The most that a slice takes, in whole words.
size_t MostSliceBytes(int macroblocks);

// Scratch memory that is enough for any size of up to this many macroblocks.
size_t ScratchBytes(int macroblocks);

// `scratch` is aligned to 16.
Frame LayOut(const FrameRequest& request, std::byte* scratch);

}  // namespace splatd::video
