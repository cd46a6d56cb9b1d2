// Choosing each macroblock's vector. Depth, the two cameras and the objects' placements say where
// its surface was, so there is no wide search. Splats are see-through, so that is only a guess, and
// a short one refines it.

#pragma once

#include "core/video/cavlc.h"
#include "core/video/prediction.h"

namespace splatd::video {

// The vectors of a macroblock's middle, near and far surfaces. An item is one of those.
template <bool kPlain>
struct GuessVectors {
  SPLATD_HD static int Count(const Frame& frame) { return kGuesses * frame.size.macroblocks(); }

  SPLATD_HD static void Run(const Frame& frame, int item) {
    const int index = item / kGuesses;
    const int column = index % frame.size.columns(), row = index / frame.size.columns();
    const auto pixel = [&](int i) {
      return Min(16 * row + 3 + i / 3 * 5, frame.size.height - 1) * frame.stride +
             Min(16 * column + 3 + i % 3 * 5, frame.size.width - 1);
    };
    float depths[9];
    SPLATD_UNROLL
    for (int i = 0; i < 9; ++i) {
      const float depth = frame.depth[pixel(i)];
      depths[i] = depth > 0 ? depth : kInfinity;
    }
    const int rank = item % kGuesses == 0 ? 4 : item % kGuesses == 1 ? 0 : 8;
    float chosen = 0;
    int where = 0;
    SPLATD_UNROLL
    for (int i = 0; i < 9; ++i) {
      int nearer = 0;
      SPLATD_UNROLL
      for (int j = 0; j < 9; ++j) nearer += depths[j] < depths[i] ? 1 : 0;
      if (nearer <= rank && depths[i] > chosen) chosen = depths[i], where = i;
    }
    const uint32_t label = frame.labels != nullptr ? frame.labels[pixel(where)] : 0;
    Motion moved = frame.motion.still();
    if (label != 0) moved = frame.object_motions[label - 1];
    const Vec3f motion =
        frame.motion.At<kPlain>(16.0f * column + 8, 16.0f * row + 8, chosen, moved);
    const auto quarters = [](float pixels) {
      return static_cast<int>(std::floor(4 * Clamp(pixels, -1e4f, 1e4f) + 0.5f));
    };
    frame.guesses[item] = Confine(frame, column, row, quarters(motion.x), quarters(motion.y));
  }
};

// A vector's bits are those of its difference from a prediction, which is the median of three
// neighbours' vectors. So the vector being chosen has a share in four such terms: its own, and
// those of the macroblocks to the right, below, and below left.
struct VectorBits {
  static constexpr int kTerms = 4;

  // The chosen vector, kept between these two, is compared with `other`.
  Vector low, high, other;

  SPLATD_HD static VectorBits Own(Vector predicted) {
    return {{INT16_MIN, INT16_MIN}, {INT16_MAX, INT16_MAX}, predicted};
  }

  // Term 0 to 3 for the macroblock at (column, row). One outside the picture is a constant.
  template <typename VectorAt>
  SPLATD_HD static VectorBits Of(int term, FrameSize size, int column, int row,
                                 VectorAt vector_at) {
    const int x = column + (term == 1 ? 1 : term == 3 ? -1 : 0), y = row + term / 2;
    if (x < 0 || x >= size.columns() || y >= size.rows()) return {};
    const auto predict = [&](int16_t chosen) {
      const auto with_chosen = [&](int i, int j) {
        return i == column && j == row ? Vector{chosen, chosen} : vector_at(i, j);
      };
      return PredictVectors(size, x, y, with_chosen).coded;
    };
    const Vector low = predict(INT16_MIN);
    return term == 0 ? Own(low) : VectorBits{low, predict(INT16_MAX), vector_at(x, y)};
  }

  SPLATD_HD int For(Vector chosen) const {
    // Any vector but the predicted one also costs the chance to skip the macroblock.
    constexpr int kUnskippedBits = 2;
    const int x = Clamp(chosen.x, low.x, high.x) - other.x;
    const int y = Clamp(chosen.y, low.y, high.y) - other.y;
    return SignedCode(x).length + SignedCode(y).length + ((x | y) == 0 ? 0 : kUnskippedBits);
  }
};

// Keeps the best of the vectors that it is shown for one macroblock, by squared error and bits.
// A team has a member for each row, and all of them make the same calls.
template <typename Team>
class VectorChoice {
 public:
  // `term_at(i)` gives each of the VectorBits.
  template <typename TermAt>
  SPLATD_HD VectorChoice(const Frame& frame, int column, int row, TermAt term_at)
      : frame_(frame), column_(column), row_(row), terms_(term_at) {
    // Two thirds of 2^((qp - 12) / 3). Later frames inherit this one's error, so it is below the
    // usual. Past 40, vectors would follow neighbours that are themselves moving on.
    const int qp = Min(frame.rate.likely_qp, 40);
    error_per_bit_ = (qp % 3 == 0 ? 85 : qp % 3 == 1 ? 108 : 135) << qp / 3 >> 11;
  }

  SPLATD_HD Vector best() const { return best_; }

  SPLATD_HD void Try(int x, int y) {
    const Vector vector = Confine(frame_, column_, row_, x, y);
    if (least_cost_ != UINT32_MAX && vector == best_) return;
    const LumaPrediction prediction(frame_, 16 * column_, 16 * row_, vector);
    const Plane source = frame_.source.luma();
    const uint32_t cost = Team::Sum(16, [&](int line) {
      uint32_t sum = line < VectorBits::kTerms ? error_per_bit_ * terms_[line].For(vector) : 0;
      SPLATD_UNROLL
      for (int i = 0; i < 4; ++i) {
        sum +=
            SquaredError(source.quad(4 * column_ + i, 16 * row_ + line), prediction.quad(i, line));
      }
      return sum;
    });
    if (cost >= least_cost_) return;
    least_cost_ = cost;
    best_ = vector;
  }
  SPLATD_HD void Try(Vector vector) { Try(vector.x, vector.y); }

  // Tries the best vector's four neighbours at this distance, and says whether one was better.
  SPLATD_HD bool Step(int quarters) {
    const Vector start = best_;
    for (int axis = 0; axis < 2; ++axis) {
      const Vector from = best_;
      const int x = axis == 0 ? quarters : 0, y = quarters - x;
      for (int sign = -1; sign <= 1 && best_ == from; sign += 2) {
        Try(from.x + sign * x, from.y + sign * y);
      }
    }
    return !(best_ == start);
  }

 private:
  const Frame& frame_;
  const int column_, row_;
  const typename Team::template OneEach<VectorBits, VectorBits::kTerms> terms_;
  uint32_t error_per_bit_ = 0, least_cost_ = UINT32_MAX;
  Vector best_;
};

// Finds each vector to about two pixels. Its neighbours' are being found at the same time, so bits
// are counted from their guesses.
struct SearchVectors {
  static constexpr int kTeam = 16;
  SPLATD_HD static int Count(const Frame& frame) { return frame.size.macroblocks(); }

  template <typename Team>
  SPLATD_HD static void Run(const Frame& frame, int index) {
    const int column = index % frame.size.columns(), row = index / frame.size.columns();
    const auto guess_at = [&](int x, int y) {
      return frame.guesses[kGuesses * frame.IndexOf(x, y)];
    };
    const Vector predicted = PredictVectors(frame.size, column, row, guess_at).coded;
    VectorChoice<Team> choice(frame, column, row, [&](int term) {
      return term == 0 ? VectorBits::Own(predicted) : VectorBits();
    });
    for (int i = 0; i < kGuesses; ++i) choice.Try(frame.guesses[kGuesses * index + i]);
    // A guess is wrong in proportion to its length, so the first steps are about a sixth of that,
    // and at most eight pixels. There are up to two of each size, down to two pixels.
    const int length = Magnitude(choice.best().x) + Magnitude(choice.best().y);
    for (int step = 2 * Min(BitWidth(length / 8), 5) + 1; step >= 6; --step) {
      if (!choice.Step(1 << step / 2)) step &= ~1;
    }
    if (Team::leads()) frame.macroblocks[index].vector = frame.searched[index] = choice.best();
  }
};

// Refines each vector among its neighbours' as they then stand, by the bits of all four terms. They
// take turns, since two that move at once can each follow where the other was: a macroblock's turn
// is never that of a neighbour. One pass in all is 1.2 dB worse on foliage at 10 Mbit/s.
struct SettleVectors {
  static constexpr int kTeam = 16, kTurns = 4;
  SPLATD_HD static int Count(const Frame& frame) {
    return DivideUp(frame.size.columns(), kTurns) * frame.size.rows();
  }

  int turn;

  template <typename Team>
  SPLATD_HD void Run(const Frame& frame, int item) const {
    const int columns = frame.size.columns(), per_row = DivideUp(columns, kTurns);
    const int row = item / per_row, column = item % per_row * kTurns + (turn + 2 * row) % kTurns;
    if (column >= columns) return;
    // The terms reach two macroblocks that do share this turn. Those are taken as they were found.
    const auto vector_at = [&](int x, int y) {
      const int index = frame.IndexOf(x, y);
      return (x + 2 * y) % kTurns == turn ? frame.searched[index] : frame.macroblocks[index].vector;
    };
    VectorChoice<Team> choice(frame, column, row, [&](int term) {
      return VectorBits::Of(term, frame.size, column, row, vector_at);
    });
    const Vector predicted = PredictVectors(frame.size, column, row, vector_at).coded;
    choice.Try(vector_at(column, row));
    choice.Try(predicted);
    choice.Try(vector_at(Min(column + 1, columns - 1), row));
    choice.Try(vector_at(column, Min(row + 1, frame.size.rows() - 1)));
    choice.Try(vector_at(Max(column - 1, 0), row));
    choice.Try(vector_at(column, Max(row - 1, 0)));
    const Vector best = choice.best();
    choice.Try(best.x, predicted.y);
    choice.Try(predicted.x, best.y);
    // Where all that a macroblock shows moves alike, its vector is close already.
    const Vector* const guesses = &frame.guesses[kGuesses * frame.IndexOf(column, row)];
    const int spread =
        Magnitude(guesses[1].x - guesses[2].x) + Magnitude(guesses[1].y - guesses[2].y);
    for (int quarters = spread >= 4 ? 4 : 1; quarters > 0; quarters /= 2) choice.Step(quarters);
    if (Team::leads()) frame.macroblocks[frame.IndexOf(column, row)].vector = choice.best();
  }
};

}  // namespace splatd::video
