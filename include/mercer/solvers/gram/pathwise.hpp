// Posterior draws at more points than a covariance matrix could hold: draw from the prior at the data and the queries
// together, and subtract the fit to that draw's data (Matheron's rule).
#pragma once

#include <algorithm>
#include <cstdint>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/random.hpp>
#include <mercer/linalg/matrix_root.hpp>
#include <mercer/linalg/pivoted_cholesky.hpp>
#include <mercer/solvers/gram/inverse.hpp>

namespace mercer {

namespace detail {

/// Prior draws of the contrasts: a pivoted factor, plus the root of what it leaves. After scaling by `unit`, their
/// covariance is within `error` of the kernel's.
template <class Scalar>
Matrix<Scalar> draw_prior(const GramSystem<Scalar>& system, const Contrasts<Scalar>& contrasts,
                          const Vector<Scalar>& unit, Index count, Random& random, double error) {
  const KernelNode<Scalar>& kernel = *system.kernel;
  const Index n = contrasts.size();
  const auto columns = [&](std::span<const Index> chosen, MatrixRef<Scalar> out) {
    fill_scaled_columns(kernel, contrasts, unit, chosen, out);
  };
  const Matrix<Scalar> L =
      linalg::pivoted_cholesky<Scalar>(scaled_diagonal(kernel, contrasts, unit), columns,
                                       {deflation_rank<Scalar>(n, system.settings) / 2, error / static_cast<double>(n),
                                        linalg::Pivoting::random, system.settings.seed})
          .L;
  const auto rest = [&](const Matrix<Scalar>& V) {
    Matrix<Scalar> result = unit.asDiagonal() * contrast_product<Scalar>(kernel, contrasts, unit.asDiagonal() * V);
    linalg::add_product<Scalar>(result, -1, L, linalg::product<Scalar>(L.transpose(), V));
    return result;
  };
  const double rounding = 16 * machine_epsilon<Scalar> * L.squaredNorm();
  Matrix<Scalar> draws =
      linalg::apply_root<Scalar>(rest, random.matrix<Scalar>(n, count, &Random::normal), std::max(error, rounding));
  linalg::add_product<Scalar>(draws, 1, L, random.matrix<Scalar>(L.cols(), count, &Random::normal));
  return unit.cwiseInverse().asDiagonal() * draws;
}

}  // namespace detail

/// `count` draws less the mean, at one solve each. `typical_variance` is the posterior's among the queries, and the
/// covariance of the prior draws is right to a thousandth of it.
template <class Scalar>
[[nodiscard]] Matrix<Scalar> pathwise_deviations(const GramInverse<Scalar>& inverse, const Functionals<Scalar>& queries,
                                                 Index count, std::uint64_t seed, double typical_variance) {
  const GramSystem<Scalar>& system = inverse.system();
  const KernelNode<Scalar>& kernel = *system.kernel;
  const Index n = system.contrasts.size();
  if (queries.size() > most_iterative_rows) {
    throw ResourceError("sample: the problem is too large: joint draws at ", queries.size(),
                        " points would take hours. ", "Ask for at most ", most_iterative_rows,
                        ", or fit with Vecchia or a SpectralKernel.");
  }
  require_memory("sample", "the iteration for the draws", 8 * matrix_bytes<Scalar>(n + queries.size(), count), 0,
                 "Ask for fewer draws.");
  const Contrasts<Scalar> asked = system.contrasts_of(queries);
  const double prior = (gram_diagonal(kernel, asked.rows) - paired_correction(asked, asked)).maxCoeff();
  if (!(prior > 0)) return Matrix<Scalar>::Zero(queries.size(), count);
  Vector<Scalar> unit(n + queries.size());
  unit << system.unit, Vector<Scalar>::Constant(queries.size(), static_cast<Scalar>(1 / std::sqrt(prior)));

  Random random(seed);
  const Matrix<Scalar> draws = detail::draw_prior(system, system.contrasts.joined(asked), unit, count, random,
                                                  1e-3 * std::max(typical_variance / prior, 1e-5));
  const Matrix<Scalar> noisy = draws.topRows(n) + system.active_noise.cwiseSqrt().asDiagonal() *
                                                      random.matrix<Scalar>(n, count, &Random::normal);
  const Matrix<Scalar> weights = inverse.solve(noisy, {}).X;
  Matrix<Scalar> fitted = gram_product<Scalar>(kernel, asked.rows, system.contrasts.rows, weights);
  subtract_trend_product(asked, system.contrasts, weights, fitted);
  return draws.bottomRows(queries.size()) - fitted;
}
MERCER_PRECOMPILE(pathwise_deviations);

}  // namespace mercer
