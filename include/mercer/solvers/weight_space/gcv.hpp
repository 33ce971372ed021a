// The pooled noise that minimises the GCV score |y − ŷ|² / (n − trace of the hat matrix)², over the pooled rows.
//
// Let K be the pooled rows' share of the posterior precision at a noise s. Its eigenvalues h are those of the hat
// matrix, and at the noise s / t the precision is I + (t − 1) K.
#pragma once

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>
#include <functional>
#include <mercer/core/precompiled.hpp>
#include <mercer/solvers/gcv_search.hpp>
#include <mercer/solvers/weight_space/solve.hpp>

namespace mercer::weight_space {

struct ChosenNoise {
  double noise = 1;
  Index low = -1;  ///< How many modes were worth factoring.
};

namespace detail {

/// What rounding may have taken from the sum of squared residuals. The score must not chase it.
template <class Real>
[[nodiscard]] double misfit_floor(const System<Real>& system, double noise) {
  return system.sums_error() * system.pooled.squared_norm() / noise;
}

/// All the eigenvalues of K, with the squared components of g along their eigenvectors.
template <class Real>
[[nodiscard]] linalg::QuadratureRule spectral_measure(const Matrix<Real>& K, const Vector<Real>& g) {
  // Tridiagonalising [0 gᵀ; g K] turns g into the first axis.
  const Index n = K.rows();
  Matrix<Real> bordered = Matrix<Real>::Zero(n + 1, n + 1);
  bordered.col(0).tail(n) = g.stableNormalized();
  bordered.bottomRightCorner(n, n) = K;
  const Eigen::Tridiagonalization<Matrix<Real>> reduced(bordered);
  const Vector<Real> diagonal = reduced.diagonal();
  const Vector<Real> beside = reduced.subDiagonal();
  return linalg::gauss_rule(
      {{diagonal.begin() + 1, diagonal.end()}, {beside.begin() + 1, beside.end()}, g.squaredNorm()});
}

/// The whole curve, exactly, from one factor in the middle of the range.
template <class Real>
[[nodiscard]] double noise_from_spectrum(const SystemPointer<Real>& system, double lowest, double highest,
                                         const ProgressCallback& progress) {
  const double noise = std::sqrt(lowest * highest);
  const Solved<Real> solved = solve_system(system, noise, 0, progress, system->modes());
  const Factor<Real>& factor = *solved.factor;
  Matrix<Real> root(factor.size(), factor.size() + factor.trend_spread().cols());
  root << factor.project(Matrix<Real>::Identity(factor.size(), factor.size())), factor.trend_spread();
  const Matrix<Real> slope = factor.multiply(solved.v, 0, 1) - factor.right_side(0, 1);
  linalg::QuadratureRule rule =
      spectral_measure<Real>(linalg::product<Real>(root.transpose(), factor.multiply(root, 1, 0)),
                             linalg::product<Real>(root.transpose(), slope));
  for (double& h : rule.nodes) h = std::clamp(h, 0.0, 1.0);
  const double misfit = factor.pooled_misfit(solved.v);
  const auto rows = static_cast<double>(system->sums->totals.pooled_rows);
  const auto score = [&](double other) {
    const double t = noise / other;
    double left = rows;
    for (const double h : rule.nodes) left -= t * h / (1 + (t - 1) * h);
    const double gain = rule.integrate([&](double h) {
      const double step = (t - 1) / (1 + (t - 1) * h);
      return step * (2 - step * h);
    });
    const double floor = misfit_floor(*system, noise) + 1e-10 * misfit;
    return left > 1e-3 ? (std::max(misfit - gain, 0.0) + floor) / (left * left) : infinite;
  };
  return least_score_noise(system->settings.call, score, lowest, highest);
}

/// The logarithm of the rate at which more noise raises the numerator of the score over that for its denominator.
template <class Real>
[[nodiscard]] double score_imbalance(const Solved<Real>& solved) {
  const Factor<Real>& factor = *solved.factor;
  const System<Real>& system = factor.system();
  const Index rows = system.sums->totals.pooled_rows;
  // With many rows for each mode the minimum is flat, and the matrices are nearly diagonal, where one probe is exact.
  const Index probes = factor.is_exact() ? 32 : rows > 100 * system.modes() ? 1 : 4;
  const Matrix<Real> Z = random_signs<Real>(factor.size(), probes, system.settings.seed);
  Matrix<Real> B(factor.size(), 1 + 2 * probes);
  B << factor.multiply(solved.v, 0, 1) - factor.right_side(0, 1), Z, factor.multiply(Z, 1, 0);
  const Matrix<Real> X = solve_again(factor, B, 0.01, system.settings.call).X;
  const double trace = Z.cwiseProduct(X.rightCols(probes)).sum() / probes;  // Σ h
  const double turning =                                                    // Σ h (1 − h)
      factor.multiply(X.middleCols(1, probes), 0, 1).cwiseProduct(X.rightCols(probes)).sum() / probes;
  const double misfit = factor.pooled_misfit(solved.v) + misfit_floor(system, factor.noise());
  const double ratio = B.col(0).dot(X.col(0)) * (static_cast<double>(rows) - trace) / (misfit * turning);
  return ratio > 0 ? std::clamp(std::log(ratio), -20.0, 20.0) : -20;
}

/// A minimum by secant steps on the imbalance, which is nearly linear in log noise, with traces from random probes.
template <class Real>
[[nodiscard]] ChosenNoise noise_from_slopes(const SystemPointer<Real>& system, double start, double lowest,
                                            double highest, const ProgressCallback& progress) {
  constexpr int most_steps = 25;
  double below = std::log(lowest);
  double above = std::log(highest);
  double x = std::clamp(std::log(start), below, above);
  double step = 0;
  double before = 0;
  Index low = -1;
  for (int count = 0; count < most_steps; ++count) {
    report_progress(progress, "choosing gamma", count / (count + 3.0));
    const Solved<Real> solved = solve_system(system, std::exp(x), system->settings.tolerance, {}, low);
    low = solved.factor->low();
    const double imbalance = score_imbalance(solved);
    (imbalance > 0 ? above : below) = x;
    const double slope = count == 0 ? 1.5 : std::max((imbalance - before) / step, 0.1);
    step = std::clamp(-imbalance / slope, -3.0, 3.0);
    if (x + step <= below || x + step >= above) step = (below + above) / 2 - x;
    x += step;
    before = imbalance;
    if (std::abs(step) < (count == 0 ? 0.03 : 0.15)) break;
  }
  return {std::exp(x), low};
}

}  // namespace detail

template <class Real>
[[nodiscard]] ChosenNoise gcv_noise(const SystemPointer<Real>& system, const ProgressCallback& progress) {
  Vector<Real> diagonal = system->pooled_diagonal();
  if (diagonal.sum() == 0) return {};  // the pooled rows see no mode, so the fit does not depend on their noise
  const double highest = 100 * diagonal.sum();
  const double lowest = 1e-12 * diagonal.maxCoeff();
  const Index size = system->size() + std::ssize(system->noisy_rows);
  if (size <= std::min<Index>(1200, most_factored_modes(system->settings) / 2)) {
    return {detail::noise_from_spectrum(system, lowest, highest, progress)};
  }
  // Start where the fit would use a quarter of the modes, or an eighth of the rows.
  const Index used = std::min(system->modes() / 4, system->sums->totals.pooled_rows / 8);
  std::nth_element(diagonal.begin(), diagonal.begin() + used, diagonal.end(), std::greater<>());
  return detail::noise_from_slopes(system, std::max(diagonal(used), 1e4 * lowest), lowest, highest, progress);
}
MERCER_PRECOMPILE_DOUBLE(gcv_noise);

}  // namespace mercer::weight_space
