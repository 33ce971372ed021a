// What a factor says beyond the mean: random draws, the determinant, and kept rows left out one at a time.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <mercer/core/precompiled.hpp>
#include <mercer/linalg/inverse_root.hpp>
#include <mercer/solvers/weight_space/solve.hpp>
#include <vector>

namespace mercer::weight_space {

/// Draws `first`, ..., `first + count − 1` of u less its mean.
template <class Real>
[[nodiscard]] Matrix<Real> draw_unknowns(const Factor<Real>& factor, Index first, Index count, std::uint64_t seed) {
  const Index lent = factor.trend_spread().cols();
  Matrix<Real> Z(factor.size() + lent, count);
  for (Index j = 0; j < count; ++j) Z.col(j) = Random(seed, 3 + first + j).matrix<Real>(Z.rows(), 1, &Random::normal);
  Matrix<Real> V = factor.project(Z.topRows(factor.size()));
  if (factor.is_exact()) {
    if (lent > 0) linalg::add_product<Real>(V, 1, factor.trend_spread(), Z.bottomRows(lent));
  } else {
    parallel_for(count, infinite, [&](Index j) {
      V.col(j) = linalg::inverse_root<Real>(factor.free_system(), V.col(j), {1e-4, default_iteration_limit}, "sample");
    });
  }
  return factor.backward(V);
}
MERCER_PRECOMPILE_DOUBLE(draw_unknowns);

/// log|Zᵀ(G + N)Z| over the independent rows, which is log|N| + log|A| − log|HᵀH| when none is exact.
template <class Real>
[[nodiscard]] Estimate restricted_log_determinant(const Factor<Real>& factor) {
  const System<Real>& system = factor.system();
  const Sums& sums = *system.sums;
  const Index terms = sums.trend_size();
  Matrix<Real> gram = sums.trend_gram;
  for (const Index pivot : system.exact.pivots) {
    const auto h = sums.kept.columns.col(system.exact_rows[pivot]).segment(system.modes(), terms);
    linalg::add_product<Real>(gram, 1, h, linalg::Factor<Real>(h).transpose());
  }
  if (!linalg::factor_cholesky<Real>(gram)) throw PoorCondition("log_marginal_likelihood");
  const Index pooled = sums.totals.rows - sums.totals.weighted_rows - sums.totals.exact_rows;

  Estimate result;
  if (!factor.is_exact()) {
    const Matrix<Real> probes = random_signs<Real>(factor.size(), 32, system.settings.seed);
    result =
        linalg::estimate_log_determinant(solve_again(factor, probes, 1e-4, "log_marginal_likelihood").tridiagonals);
  }
  result.value += factor.log_determinant() + sums.totals.log_noise - linalg::log_determinant<Real>(gram) -
                  2 * system.scale.tail(terms).array().log().sum();
  if (pooled > 0) result.value += static_cast<double>(pooled) * std::log(factor.noise());
  return result;
}
MERCER_PRECOMPILE_DOUBLE(restricted_log_determinant);

/// For each kept row, its value less its prediction from all other rows, and the variance of that.
template <class Real>
struct LeftOut {
  Vector<Real> error;
  Vector<Real> variance;
};

/// With z the solution for a value of 1 in a row and 0 in all others, the variance is 1 / zᵀÃz and the row's multiplier
/// is zᵀ(Ã v − b). No difference is taken, so this holds however little noise there is.
template <class Real>
[[nodiscard]] LeftOut<Real> leave_out_kept(const Factor<Real>& factor, double tolerance) {
  const System<Real>& system = factor.system();
  const Index count = system.sums->kept.size();

  // An exact row is known without it if it was dropped, or if a row that was dropped depends on it.
  std::vector<bool> known(count);
  Matrix<Real> shares = system.exact.L;
  linalg::solve_rows<Real>(system.exact.triangle(), linalg::Triangle::lower, shares);
  const Vector<Real> norms = system.exact.L.rowwise().norm();
  for (const Index row : system.exact_rows) known[row] = true;
  for (const Index pivot : system.exact.pivots) shares.row(pivot).setZero();
  for (Index k = 0; k < system.exact.rank(); ++k) {
    const Index pivot = system.exact.pivots[k];
    known[system.exact_rows[pivot]] = (shares.col(k).array().abs() * norms(pivot) > 1e-5 * norms.array()).any();
  }

  Matrix<Real> v = factor.meeting(system.kept_values());
  v += solve_again<Real>(factor, factor.right_side() - factor.multiply(v), tolerance, "leave_one_out").X;
  const Matrix<Real> gradient = factor.multiply(v) - factor.right_side();
  LeftOut<Real> result{Vector<Real>::Zero(count), Vector<Real>::Zero(count)};
  for (Index first = 0; first < count; first += 256) {
    const Index width = std::min<Index>(256, count - first);
    const Matrix<Real> shortest = factor.meeting(Matrix<Real>::Identity(count, count).middleCols(first, width));
    const Matrix<Real> Z = shortest - solve_again(factor, factor.multiply(shortest), tolerance, "leave_one_out").X;
    const Matrix<Real> AZ = factor.multiply(Z);
    for (Index j = 0; j < width; ++j) {
      const double precision = Z.col(j).dot(AZ.col(j));
      if (known[first + j]) continue;
      const bool determined = precision > 1e-20 * Z.col(j).squaredNorm();
      result.variance(first + j) = determined ? 1 / precision : infinite;
      result.error(first + j) = Z.col(j).dot(gradient.col(0)) / precision;
    }
  }
  return result;
}
MERCER_PRECOMPILE_DOUBLE(leave_out_kept);

}  // namespace mercer::weight_space
