// Piecewise polynomials of degree 7, of which tables of functions are made.
#pragma once

#include <array>
#include <mercer/kernels/chunks/chunk.hpp>

namespace mercer::detail {

inline constexpr int piece_terms = 8;

/// The coefficients of 1, t, t², ...
using Piece = Eigen::Array<double, piece_terms, 1>;

/// Replaces the values at the nodes by the coefficients of their interpolant (Björck and Pereyra): divided
/// differences, then from Newton's form to powers.
template <class Numbers>
void interpolate_piece(const Numbers& nodes, Numbers& values) {
  for (int level = 1; level < piece_terms; ++level) {
    for (int k = piece_terms - 1; k >= level; --k) {
      values[k] = (values[k] - values[k - 1]) / (nodes[k] - nodes[k - level]);
    }
  }
  for (int level = piece_terms - 2; level >= 0; --level) {
    for (int k = level; k < piece_terms - 1; ++k) values[k] -= nodes[level] * values[k + 1];
  }
}

/// pieces[index[i]] at t(i). Whole pieces are loaded and transposed, which is much faster than gathering each
/// coefficient.
template <class Integer>
[[nodiscard]] Chunk<double> evaluate_pieces(const Piece* pieces, const std::array<Integer, chunk_size>& index,
                                            const Chunk<double>& t) {
  Chunk<double> result;
  for (Index start = 0; start < chunk_size; start += piece_terms) {
    Eigen::Matrix<double, piece_terms, piece_terms> block;
    for (Index i = 0; i < piece_terms; ++i) block.col(i) = pieces[index[start + i]];
    block.transposeInPlace();
    Piece sum = block.col(piece_terms - 1);
    for (Index k = piece_terms - 2; k >= 0; --k) sum = sum * t.segment<piece_terms>(start) + block.col(k).array();
    result.segment<piece_terms>(start) = sum;
  }
  return result;
}

}  // namespace mercer::detail
