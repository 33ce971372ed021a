// Weighted sums of the derivatives of a Gram matrix by its kernel's parameters, tile by tile on all threads.
#pragma once

#include <algorithm>
#include <functional>
#include <mercer/core/parallel.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/kernels/gram.hpp>
#include <mercer/selection/objective.hpp>
#include <span>

namespace mercer {

/// Adds Σ_ij W_ij ∂(a_i b_j k)/∂log θ to `gradient`.
template <class Scalar>
void add_gram_gradient(const Trial<Scalar>& trial, const Rows<Scalar>& a, const Rows<Scalar>& b,
                       const ConstMatrixRef<Scalar>& W, Eigen::VectorXd& gradient) {
  const auto add = [&](const Rows<Scalar>& rows, const Rows<Scalar>& columns, const ConstMatrixRef<Scalar>& part,
                       double* sum) {
    for (const auto& [j, right] : columns) {
      for (const auto& [i, left] : rows) {
        trial.kernel->add_gradient(left, right, part.block(i, j, left.size(), right.size()), trial.smoothness,
                                   std::span<double>(sum, gradient.size()));
      }
    }
  };
  const Index down = block_count(a.size(), tile_size);
  const Index tiles = down * block_count(b.size(), tile_size);
  if (tiles <= 1) return add(a, b, W, gradient.data());
  Eigen::MatrixXd sums = Eigen::MatrixXd::Zero(gradient.size(), tiles);
  parallel_for(tiles, 2 * gram_work(*trial.kernel, a, b), [&](Index tile) {
    const Index i = tile % down * tile_size;
    const Index j = tile / down * tile_size;
    const Rows<Scalar> rows = a.segment(i, tile_size);
    const Rows<Scalar> columns = b.segment(j, tile_size);
    add(rows, columns, W.block(i, j, rows.size(), columns.size()), sums.col(tile).data());
  });
  gradient += sums.rowwise().sum();
}
MERCER_PRECOMPILE(add_gram_gradient);

/// Writes the block of a symmetric matrix that starts at (row, column), with row ≥ column. Called from several threads.
template <class Scalar>
using WeightSource = std::type_identity_t<std::function<void(Index row, Index column, MatrixRef<Scalar>)>>;

/// The same sum for the Gram matrix of one set, and symmetric weights that need never be stored.
template <class Scalar>
void add_symmetric_gradient(const Trial<Scalar>& trial, const Rows<Scalar>& rows, const WeightSource<Scalar>& weights,
                            Eigen::VectorXd& gradient) {
  constexpr Index width = 64;
  const Index n = rows.size();
  Eigen::MatrixXd sums = Eigen::MatrixXd::Zero(gradient.size(), block_count(n, width));
  parallel_blocks(n, width, gram_work(*trial.kernel, rows, rows), [&](Index column, Index size) {
    const Rows<Scalar> columns = rows.segment(column, size);
    Matrix<Scalar> tile(std::min(tile_size, n - column), size);
    Eigen::VectorXd sum = Eigen::VectorXd::Zero(gradient.size());
    for (Index row = column; row < n; row += tile_size) {
      auto W = tile.topRows(std::min(tile_size, n - row));
      weights(row, column, W);
      if (row == column) W.topRows(size) /= 2;
      add_gram_gradient<Scalar>(trial, rows.segment(row, tile_size), columns, W, sum);
    }
    sums.col(column / width) = sum;
  });
  gradient += 2 * sums.rowwise().sum();
}
MERCER_PRECOMPILE(add_symmetric_gradient);

/// Adds Σ_i w_i ∂(a_i a_i k)/∂log θ to `gradient`.
template <class Scalar>
void add_diagonal_gradient(const Trial<Scalar>& trial, const Rows<Scalar>& rows, const ConstMatrixRef<Scalar>& w,
                           Eigen::VectorXd& gradient) {
  constexpr Index side = 16;  // squares this small waste little, and still hide the cost of a call
  const Index n = rows.size();
  Eigen::MatrixXd sums = Eigen::MatrixXd::Zero(gradient.size(), block_count(n, tile_size));
  const double work = trial.kernel->entry_work(rows.dimension()) * static_cast<double>(side * n);
  parallel_blocks(n, tile_size, work, [&](Index first, Index count) {
    Matrix<Scalar> square = Matrix<Scalar>::Zero(side, side);
    Eigen::VectorXd sum = Eigen::VectorXd::Zero(gradient.size());
    for (Index start = first; start < first + count; start += side) {
      const Rows<Scalar> some = rows.segment(start, side);
      square.diagonal().head(some.size()) = w.col(0).segment(start, some.size());
      add_gram_gradient<Scalar>(trial, some, some, square.topLeftCorner(some.size(), some.size()), sum);
    }
    sums.col(first / tile_size) = sum;
  });
  gradient += sums.rowwise().sum();
}
MERCER_PRECOMPILE(add_diagonal_gradient);

}  // namespace mercer
