// The dense solver: Cholesky after scaling to a unit diagonal, with pivoting when it must. It adds no jitter.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <mercer/core/gather.hpp>
#include <mercer/core/indices.hpp>
#include <mercer/core/memory.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/linalg/cholesky.hpp>
#include <mercer/linalg/growing_factor.hpp>
#include <mercer/linalg/pivoted_cholesky.hpp>
#include <mercer/solvers/gram/inverse.hpp>
#include <optional>
#include <utility>

namespace mercer {

/// The memory of a dense fit: the factor, and the blocks that predictions work in.
template <class Scalar>
[[nodiscard]] double dense_bytes(Index n) {
  return matrix_bytes<Scalar>(n, n + n / 6);
}

template <class Scalar>
void require_dense_memory(Index n, const Settings& settings) {
  require_memory(settings.call, "the dense factor", dense_bytes<Scalar>(n), settings.memory_limit,
                 "Use Solver::iterative, or an approximation: Vfe, or Vecchia in few dimensions.");
}

template <class Scalar>
[[nodiscard]] InversePointer<Scalar> dense_inverse(SystemPointer<Scalar> system, const ProgressCallback& progress);

template <class Scalar>
class DenseInverse final : public GramInverse<Scalar> {
  using Base = GramInverse<Scalar>;
  using Factor = linalg::GrowingFactor<Scalar>;

 public:
  /// L Lᵀ is the scaled matrix in the rows and columns `pivots`, or the whole of it if there are none.
  DenseInverse(SystemPointer<Scalar> system, Factor L, std::optional<Indices> pivots = {})
      : Base(std::move(system)), L_(std::move(L)), pivots_(std::move(pivots)) {}

  /// Only the lower triangle has a meaning.
  [[nodiscard]] auto factor() const { return L_.matrix(); }
  [[nodiscard]] const std::optional<Indices>& pivots() const { return pivots_; }

  /// Plain Cholesky, reusing the factor `known` of the first contrasts. Null if a pivot is of the size of rounding.
  [[nodiscard]] static InversePointer<Scalar> plain(SystemPointer<Scalar> system, const Factor& known,
                                                    const ProgressCallback& progress) {
    const Index n = system->contrasts.size();
    const Index old = known.size();
    const Index added = n - old;
    require_dense_memory<Scalar>(n, system->settings);
    bool is_definite = false;
    // One update is likely to be followed by more.
    Factor grown = known.grown(n, old > 0 ? 24 + old / 64 : 0, [&](MatrixRef<Scalar> L) {
      auto corner = L.bottomRightCorner(added, added);
      if (old == 0) {
        fill_scaled(*system, L);
      } else if (added > 0) {
        Matrix<Scalar> columns(n, added);
        fill_noisy_columns(*system, index_range(added, old), columns);
        linalg::solve_columns<Scalar>(known.matrix(), linalg::Triangle::lower, columns.topRows(old));
        L.bottomRows(added) = columns.transpose();
        linalg::add_lower_product<Scalar>(corner, -1, L.bottomLeftCorner(added, old), columns.topRows(old));
      }
      is_definite = linalg::factor_cholesky<Scalar>(corner, (4 + std::sqrt(n)) * machine_epsilon<Scalar>, progress);
    });
    return is_definite ? std::make_shared<DenseInverse>(std::move(system), std::move(grown)) : nullptr;
  }

  [[nodiscard]] static InversePointer<Scalar> pivoted(SystemPointer<Scalar> system, const ProgressCallback& progress) {
    const Vector<Scalar> noise = system->active_noise.cwiseProduct(system->unit.cwiseAbs2());
    const Vector<Scalar> diagonal = scaled_diagonal(*system->kernel, system->contrasts, system->unit) + noise;
    const auto columns = [&](std::span<const Index> chosen, MatrixRef<Scalar> out) {
      fill_noisy_columns(*system, chosen, out);
    };
    // Rounding is relative to the terms of a contrast, which are of size 1, and not to the contrast itself.
    const double floor = 4 * machine_epsilon<Scalar>;
    const double tolerance = floor / std::max<double>(diagonal.maxCoeff(), floor);
    auto found = linalg::pivoted_cholesky<Scalar>(diagonal, columns, {.tolerance = tolerance, .progress = progress});
    return std::make_shared<DenseInverse>(std::move(system), Factor(found.triangle()), std::move(found.pivots));
  }

  [[nodiscard]] typename Base::Solved solve(const Matrix<Scalar>& B,
                                            const ProgressCallback& /*progress*/) const override {
    Matrix<Scalar> X = unit().asDiagonal() * B;
    if (pivots_) X = gather_rows<Scalar>(X, *pivots_);
    linalg::solve_columns<Scalar>(factor(), linalg::Triangle::lower, X);
    const double energy = X.template cast<double>().squaredNorm();
    linalg::solve_columns<Scalar>(factor(), linalg::Triangle::transposed, X);
    const Report report{.solver = Solver::dense,
                        .condition = condition(X.template cast<double>().squaredNorm(), energy)};
    return {unit().asDiagonal() * in_system_order(std::move(X)), report};
  }

  [[nodiscard]] typename Base::Halves halves(Matrix<Scalar> R) const override {
    parallel_blocks(R.cols(), 64, 8 * static_cast<double>(R.size()), [&](Index start, Index size) {
      for (Index j = start; j < start + size; ++j) R.col(j) *= unit()(j);
    });
    if (pivots_) R = gather_columns(R, *pivots_);
    if (R.rows() >= 8) {
      linalg::solve_rows<Scalar>(factor(), linalg::Triangle::transposed, R);
      return {std::move(R)};
    }
    Matrix<Scalar> columns = R.transpose();
    linalg::solve_columns<Scalar>(factor(), linalg::Triangle::lower, columns);
    return {columns.transpose()};
  }

  [[nodiscard]] Estimate log_determinant() const override {
    return {linalg::log_determinant<Scalar>(factor()) - 2 * unit().template cast<double>().array().log().sum()};
  }

  [[nodiscard]] Vector<Scalar> diagonal() const override {
    return in_system_order(linalg::inverse_diagonal<Scalar>(factor())).cwiseProduct(unit().cwiseAbs2());
  }

  /// The whole of A⁻¹.
  [[nodiscard]] Matrix<Scalar> matrix() const {
    Matrix<Scalar> inverse = linalg::inverse_of_product<Scalar>(factor());
    if (pivots_) inverse = in_system_order(in_system_order(std::move(inverse)).transpose());
    for (Index j = 0; j < inverse.cols(); ++j) inverse.col(j).array() *= unit().array() * unit()(j);
    return inverse;
  }

  [[nodiscard]] Index rank() const override { return L_.size(); }

  [[nodiscard]] InversePointer<Scalar> for_system(SystemPointer<Scalar> system, bool extends) const override {
    InversePointer<Scalar> extended = extends && !pivots_ ? plain(system, L_, {}) : nullptr;
    return extended ? extended : dense_inverse<Scalar>(std::move(system), {});
  }

  [[nodiscard]] InversePointer<Scalar> more_careful() const override {
    return pivots_ || rank() == 0 ? nullptr : pivoted(this->system_pointer(), {});
  }

 private:
  [[nodiscard]] const Vector<Scalar>& unit() const { return this->system().unit; }

  /// Fills some columns of the scaled matrix.
  static void fill_noisy_columns(const GramSystem<Scalar>& system, std::span<const Index> chosen,
                                 MatrixRef<Scalar> out) {
    fill_scaled_columns(*system.kernel, system.contrasts, system.unit, chosen, out);
    for (Index k = 0; k < out.cols(); ++k) {
      out(chosen[k], k) += system.active_noise(chosen[k]) * (system.unit(chosen[k]) * system.unit(chosen[k]));
    }
  }

  /// Fills its lower triangle.
  static void fill_scaled(const GramSystem<Scalar>& system, MatrixRef<Scalar> A) {
    const Contrasts<Scalar>& all = system.contrasts;
    const Index n = all.size();
    const double work = system.kernel->entry_work(system.rows.dimension()) * static_cast<double>(n * n) / 2;
    parallel_blocks(n, 64, work, [&](Index column, Index width) {
      const Contrasts<Scalar> right = all.segment(column, width);
      for (Index row = column; row < n; row += 4 * tile_size) {
        const Index height = std::min(4 * tile_size, n - row);
        auto tile = A.block(row, column, height, width);
        fill_contrast_gram(*system.kernel, height == width && row == column ? right : all.segment(row, height), right,
                           tile);
        for (Index j = column; j < column + width; ++j) {
          if (j >= row) A(j, j) += system.active_noise(j);
          tile.col(j - column).array() *= system.unit.segment(row, height).array() * system.unit(j);
        }
      }
    });
  }

  [[nodiscard]] Matrix<Scalar> in_system_order(Matrix<Scalar> X) const {
    if (!pivots_) return X;
    Matrix<Scalar> all = Matrix<Scalar>::Zero(unit().size(), X.cols());
    scatter_rows<Scalar>(X, *pivots_, all);
    return all;
  }

  /// Each pivot, and the Rayleigh quotient of a solution, is above the least eigenvalue; no column of L is longer than
  /// the root of the greatest.
  [[nodiscard]] double condition(double squared_norm, double energy) const {
    if (rank() == 0) return 1;
    double least = std::pow(factor().diagonal().minCoeff(), 2);
    if (energy > 0 && squared_norm < infinite) least = std::min(least, energy / squared_norm);
    return std::max(1.0, factor().col(0).squaredNorm() / least);
  }

  Factor L_;
  std::optional<Indices> pivots_;
};

template <class Scalar>
InversePointer<Scalar> dense_inverse(SystemPointer<Scalar> system, const ProgressCallback& progress) {
  InversePointer<Scalar> inverse = DenseInverse<Scalar>::plain(system, {}, progress);
  return inverse ? inverse : DenseInverse<Scalar>::pivoted(std::move(system), progress);
}
MERCER_PRECOMPILE(dense_inverse);

}  // namespace mercer
