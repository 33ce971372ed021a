// Posterior draws at more points than a covariance matrix could hold: draw from the prior at the data and the queries
// together, and subtract the fit to that draw's data (Matheron's rule).
#pragma once

#include <algorithm>
#include <cstdint>
#include <mercer/core/precompiled.hpp>
#include <mercer/core/random.hpp>
#include <mercer/linalg/draw_implicit.hpp>
#include <mercer/solvers/gram/inverse.hpp>

namespace mercer {

/// `count` draws less the mean, at one solve each. `variances` are the posterior's at a sample of the queries. The
/// covariance of the prior draws is right to a thousandth of the second least that is not rounding.
template <class Scalar>
[[nodiscard]] Matrix<Scalar> pathwise_deviations(const GramInverse<Scalar>& inverse, const Functionals<Scalar>& queries,
                                                 Index count, std::uint64_t seed, const Vector<Scalar>& variances) {
  const GramSystem<Scalar>& system = inverse.system();
  const KernelNode<Scalar>& kernel = *system.kernel;
  const Index n = system.contrasts.size();
  linalg::require_affordable_draws<Scalar>(queries.size(), count, n);
  const Contrasts<Scalar> asked = system.contrasts_of(queries);
  const double prior = (gram_diagonal(kernel, asked.rows) - paired_correction(asked, asked)).maxCoeff();
  if (!(prior > 0)) return Matrix<Scalar>::Zero(queries.size(), count);
  Vector<Scalar> unit(n + queries.size());
  unit << system.unit, Vector<Scalar>::Constant(queries.size(), static_cast<Scalar>(1 / std::sqrt(prior)));

  Eigen::ArrayXd shares = variances.template cast<double>() / prior;
  shares = (shares > 100 * machine_epsilon<Scalar>).select(shares, infinite);
  std::sort(shares.begin(), shares.end());
  // The products grow in number as the error falls, unless the whole matrix can be factored instead.
  const double memory = allowed_memory(system.settings.memory_limit);
  const double least = 3 * matrix_bytes<Scalar>(unit.size(), unit.size()) <= memory ? 0 : 1e-5;

  const Contrasts<Scalar> all = system.contrasts.joined(asked);
  const linalg::ImplicitCovariance<Scalar> scaled{
      .diagonal = scaled_diagonal(kernel, all, unit),
      .columns = [&](std::span<const Index> chosen,
                     MatrixRef<Scalar> out) { fill_scaled_columns(kernel, all, unit, chosen, out); },
      .multiply = [&](const Matrix<Scalar>& V) -> Matrix<Scalar> {
        return unit.asDiagonal() * contrast_product<Scalar>(kernel, all, unit.asDiagonal() * V);
      },
      .entry_work = kernel.entry_work(queries.dimension()),
      .error = 1e-3 * std::max(shares(1) < infinite ? shares(1) : 1e-5, least),
      .memory = memory};
  Random random(seed);
  const Matrix<Scalar> draws = unit.cwiseInverse().asDiagonal() * linalg::draw_implicit(scaled, count, random);
  const Matrix<Scalar> noisy = draws.topRows(n) + system.active_noise.cwiseSqrt().asDiagonal() *
                                                      random.matrix<Scalar>(n, count, &Random::normal);
  const Matrix<Scalar> weights = inverse.solve(noisy, {}).X;
  Matrix<Scalar> fitted = gram_product<Scalar>(kernel, asked.rows, system.contrasts.rows, weights);
  subtract_trend_product(asked, system.contrasts, weights, fitted);
  return draws.bottomRows(queries.size()) - fitted;
}
MERCER_PRECOMPILE(pathwise_deviations);

}  // namespace mercer
