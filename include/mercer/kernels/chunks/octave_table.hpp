// A fast table of a function that is smooth on a logarithmic scale.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <mercer/kernels/chunks/chunk.hpp>
#include <mercer/kernels/chunks/polynomial_pieces.hpp>
#include <numbers>
#include <vector>

namespace mercer::detail {

/// A polynomial of degree 7 on each sixteenth of each octave, found from the exponent and the top bits of the argument.
/// For a function whose only singularity is at 0, the error falls 66-fold with each degree, to below rounding.
template <class T>
class OctaveTable {
 public:
  static constexpr int first_octave = -64;
  static constexpr T smallest = 0x1p-64;

  /// Tabulates a decreasing function from `smallest` until it has fallen below `floor`.
  template <class Function>
  OctaveTable(const Function& function, T floor) {
    static const std::vector<Piece> cardinals = cardinal_pieces();
    bool fallen = false;
    for (int octave = first_octave; octave < 1000 && !fallen; ++octave) {
      // Differences from the middle sample are small, and so are their rounding errors in the sums.
      std::array<T, samples> values{};
      for (int m = 0; m < samples; ++m) values[m] = function(std::ldexp(1.5 + node(m, samples) / 2, octave));
      const T middle = values[samples / 2];
      for (int p = 0; p < pieces; ++p) {
        Piece piece = Piece::Zero();
        for (int m = 0; m < samples; ++m) piece += (values[m] - middle) * cardinals[p * samples + m];
        piece(0) += middle;
        pieces_.push_back(piece);
      }
      fallen = values[0] < floor;
      largest_ = std::nextafter(std::ldexp(1.0, octave + 1), 0);
    }
  }

  /// Arguments outside the table are moved to its ends.
  [[nodiscard]] Chunk<T> operator()(const Chunk<T>& x) const {
    constexpr int shift = 52 - piece_bits;
    constexpr std::uint64_t first = std::bit_cast<std::uint64_t>(smallest) >> shift;
    constexpr auto one = std::bit_cast<std::uint64_t>(1.0);
    Chunk<T> t = x.max(smallest).min(largest_);
    std::array<std::uint64_t, chunk_size> index{};
    for (Index i = 0; i < chunk_size; ++i) {
      const auto bits = std::bit_cast<std::uint64_t>(t(i));
      index[i] = (bits >> shift) - first;
      t(i) = std::bit_cast<T>((bits << (12 + piece_bits) >> 12) | one) - 1.5;
    }
    return evaluate_pieces(pieces_.data(), index, t);
  }

 private:
  static constexpr int piece_bits = 4;
  static constexpr int pieces = 1 << piece_bits;
  static constexpr int samples = 21;  // Chebyshev points that determine a whole octave to rounding

  static T node(int m, int count) { return std::cos(std::numbers::pi * (m + 0.5) / count); }

  /// For each piece and sample, the Lagrange polynomial of that sample, interpolated on that piece.
  static std::vector<Piece> cardinal_pieces() {
    std::array<T, samples> nodes{};
    for (int m = 0; m < samples; ++m) nodes[m] = node(m, samples);
    std::array<long double, piece_terms> t{};
    for (int k = 0; k < piece_terms; ++k) t[k] = node(k, piece_terms) / 2;
    std::vector<Piece> result(std::size_t{pieces} * samples);
    for (int i = 0; i < pieces * samples; ++i) {
      const int p = i / samples;
      const int m = i % samples;
      std::array<long double, piece_terms> c{};
      for (int k = 0; k < piece_terms; ++k) {
        const long double x = 2 * (p + 0.5L + t[k]) / pieces - 1;
        c[k] = 1;
        for (int n = 0; n < samples; ++n) c[k] *= n == m ? 1 : (x - nodes[n]) / (nodes[m] - nodes[n]);
      }
      interpolate_piece(t, c);
      for (int k = 0; k < piece_terms; ++k) result[i](k) = static_cast<T>(c[k]);
    }
    return result;
  }

  std::vector<Piece> pieces_;  // in t from −½ to ½
  T largest_ = 0;
};

}  // namespace mercer::detail
