// The angle θ between two unit vectors, in a form that is accurate near 0 and π, and tables of functions of it.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <mercer/kernels/chunks/chunk.hpp>
#include <mercer/kernels/chunks/polynomial_pieces.hpp>
#include <numbers>
#include <vector>

namespace mercer::detail {

/// t = cos θ alone would lose half the digits of a small angle.
template <class T>
struct BasicAngles {
  Chunk<T> chord;  ///< The distance from x to the nearer of y and −y: at most √2.
  Chunk<T> sign;   ///< The sign of t.

  /// Between x[0], ..., x[dimension − 1] and y(0), ..., which are numbers or chunks.
  template <class Other>
  [[nodiscard]] static BasicAngles between(const Chunk<T>* x, const Other& y, Index dimension) {
    Chunk<T> minus = Chunk<T>::Zero();
    Chunk<T> plus = Chunk<T>::Zero();
    for (Index axis = 0; axis < dimension; ++axis) {
      minus += (x[axis] - y(axis)).square();
      plus += (x[axis] + y(axis)).square();
    }
    BasicAngles angles{minus.min(plus).sqrt(), plus - minus};
    for (Index i = 0; i < chunk_size; ++i) angles.sign(i) = std::copysign(1.0, angles.sign(i));
    return angles;
  }

  /// 1 − |t|.
  [[nodiscard]] Chunk<T> gap() const { return 0.5 * chord.square(); }
  [[nodiscard]] Chunk<T> cosine() const { return sign * (1 - gap()); }
  [[nodiscard]] Chunk<T> squared_sine() const { return gap() * (2 - gap()); }
};

using Angles = BasicAngles<double>;

/// A function of the angle as polynomials of degree 7 on equal pieces of the chord, for each sign.
template <class T>
class AngleTable {
 public:
  /// Right to rounding for an analytic function that varies no faster than cos(frequency · θ). The error on a piece of
  /// width h is 2 (ωh/4)⁸/8!, with ω ≤ √2 · frequency; θ itself, singular at a chord of 2, needs 64 pieces.
  AngleTable(const std::function<Chunk<T>(const Angles&)>& function, double frequency)
      : count_(4 * static_cast<int>(16 + 4 * frequency)), scale_(count_ / longest) {
    constexpr int together = chunk_size / piece_terms;
    Piece nodes;  // Chebyshev's extreme points, so that the ends of a piece are exact
    for (int k = 0; k < piece_terms; ++k) nodes(k) = (1 - std::cos(std::numbers::pi * k / (piece_terms - 1))) / 2;
    pieces_.reserve(std::size_t{2} * count_);
    for (int first = 0; first < 2 * count_; first += together) {
      Angles angles{{}, Chunk<T>::Constant(first < count_ ? 1 : -1)};
      for (int i = 0; i < chunk_size; ++i) {
        const int piece = first % count_ + i / piece_terms;
        angles.chord(i) = (piece + nodes(i % piece_terms)) / scale_;
      }
      const Chunk<T> values = function(angles);
      for (Index p = 0; p < together; ++p) {
        pieces_.emplace_back(values.template segment<piece_terms>(p * piece_terms));
        interpolate_piece(nodes, pieces_.back());
      }
    }
  }

  [[nodiscard]] Chunk<T> operator()(const Angles& angles) const {
    Chunk<T> position = angles.chord * scale_;
    std::array<int, chunk_size> index{};
    for (Index i = 0; i < chunk_size; ++i) {
      const int piece = std::min(static_cast<int>(position(i)), count_ - 1);
      position(i) -= piece;
      index[i] = piece + static_cast<int>((1 - angles.sign(i)) * (0.5 * count_));
    }
    return evaluate_pieces(pieces_.data(), index, position);
  }

 private:
  static constexpr double longest = 1.4143;  // beyond √2 and any rounding of it

  int count_;  // for each sign
  double scale_;
  std::vector<Piece> pieces_;
};

}  // namespace mercer::detail
