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
#include <optional>
#include <utility>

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

/// The score at any noise, from the state of the fit at one.
struct ScoreCurve {
  linalg::QuadratureRule rule;  ///< The h, and the squared slope of the misfit along each eigenvector.
  double noise;
  double misfit;
  double floor;
  double rows;
  double least_left = 1e-3;  ///< The score is infinite where fewer degrees of freedom are left.

  double operator()(double other) const {
    const double t = noise / other;
    double left = rows;
    for (const double h : rule.nodes) left -= t * h / (1 + (t - 1) * h);
    const double gain = rule.integrate([&](double h) {
      const double step = (t - 1) / (1 + (t - 1) * h);
      return step * (2 - step * h);
    });
    return left > least_left ? (std::max(misfit - gain, 0.0) + floor) / (left * left) : infinite;
  }
};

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
  const ScoreCurve score{std::move(rule), noise, misfit, misfit_floor(*system, noise) + 1e-10 * misfit, rows};
  return least_score_noise(system->settings.call, score, lowest, highest);
}

/// A fit, with its score from random probes.
template <class Real>
struct Scored {
  Solved<Real> solved = {};
  double score = 0;
  double trace = 0;
  /// The logarithm of the rate at which more noise raises the numerator of the score over that for its denominator.
  double imbalance = 0;
};

template <class Real>
[[nodiscard]] Scored<Real> scored(Solved<Real> solved) {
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
  const double left = static_cast<double>(rows) - trace;
  const double ratio = B.col(0).dot(X.col(0)) * left / (misfit * turning);
  const double score = misfit * factor.noise() / (left * left);
  return {std::move(solved), score, trace, ratio > 0 ? std::clamp(std::log(ratio), -20.0, 20.0) : -20};
}

/// A minimum by secant steps on the imbalance, which is nearly linear in log noise, with traces from random probes.
/// Sets `last` to the last fit on the way.
template <class Real>
[[nodiscard]] ChosenNoise noise_from_slopes(const SystemPointer<Real>& system, double start, double lowest,
                                            double highest, const ProgressCallback& progress, Scored<Real>& last) {
  constexpr int most_steps = 25;
  double below = std::log(lowest);
  double above = std::log(highest);
  double x = std::clamp(std::log(start), below, above);
  double step = 0;
  double before = 0;
  Index low = -1;
  for (int count = 0; count < most_steps; ++count) {
    report_progress(progress, "choosing gamma", count / (count + 3.0));
    last = {};  // frees its factor
    last = scored(solve_system(system, std::exp(x), system->settings.tolerance, {}, low));
    low = last.solved.factor->low();
    const double imbalance = last.imbalance;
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

/// The curve as it would be if K were diagonal, which is enough to show signal in modes that the fit suppresses.
template <class Real>
[[nodiscard]] ScoreCurve diagonal_curve(const Solved<Real>& solved) {
  const Factor<Real>& factor = *solved.factor;
  const System<Real>& system = factor.system();
  const Matrix<Real> u = factor.backward(solved.v);
  const Indices kept = system.sums->kept.where(Noise::pooled);
  const Matrix<Real> columns = system.kept_columns(kept);
  const Matrix<Real> values = gather_rows<Real>(system.kept_values(), kept);
  Matrix<Real> slope = system.pooled.projection() - system.pooled.multiply(u);
  linalg::add_product<Real>(slope, 1, columns, Matrix<Real>(values - linalg::product<Real>(columns.transpose(), u)));

  const double noise = factor.noise();
  const Eigen::ArrayXd pooled = system.pooled_diagonal() / noise;
  const Eigen::ArrayXd precision = 1 + pooled + system.own.diagonal().head(system.modes()).array();
  const Eigen::ArrayXd h = pooled / precision;
  const Eigen::ArrayXd weights = (slope.col(0).head(system.modes()).array() / noise).square() / precision;
  const auto rows = static_cast<double>(system.sums->totals.pooled_rows);
  const double floor = 1e3 * system.sums_error() * (system.pooled.squared_norm() + values.squaredNorm()) / noise;
  return {{h, weights}, noise, factor.pooled_misfit(solved.v), floor, rows, rows / 4};
}

/// Data with detail on two scales have a minimum for each. This is a noise, a decade or more from the fit's, at which
/// the diagonal curve is lower by more than chance.
template <class Real>
[[nodiscard]] std::optional<double> rival_noise(const Scored<Real>& fit, double lowest, double highest) {
  const ScoreCurve curve = diagonal_curve(fit.solved);
  double least = curve(curve.noise) * (1 - 10 * std::sqrt(1 + std::max(fit.trace, 0.0)) / curve.rows);
  if (!(least < infinite) || curve.misfit < curve.floor) return std::nullopt;
  std::optional<double> rival;
  for (int decade = 0; decade < std::log10(highest / lowest); ++decade) {
    const double noise = highest / std::pow(10, decade);
    const double score = curve(noise);
    if (!(score < least) || std::abs(std::log10(noise / curve.noise)) < 1) continue;
    least = score;
    rival = noise;
  }
  return rival;
}

/// The better of the minimum `found`, near which `fit` lies, and its rival if it has one.
template <class Real>
[[nodiscard]] ChosenNoise better_minimum(const SystemPointer<Real>& system, ChosenNoise found, Scored<Real> fit,
                                         double lowest, double highest, const ProgressCallback& progress) {
  const std::optional<double> start = rival_noise(fit, lowest, highest);
  if (!start) return found;
  const double score = fit.score;
  try {
    const ChosenNoise rival = noise_from_slopes(system, *start, std::max(lowest, *start / 1e3), highest, progress, fit);
    const Factor<Real>& factor = *fit.solved.factor;
    const bool is_sound = system->sums_error() * fit.solved.amplification < 1e-4 &&
                          factor.pooled_misfit(fit.solved.v) > 1e3 * misfit_floor(*system, factor.noise());
    return is_sound && fit.score < score ? rival : found;
  } catch (const NumericalError&) {
    return found;  // where no fit can be computed, the score counts as infinite
  }
}

}  // namespace detail

template <class Real>
[[nodiscard]] ChosenNoise gcv_noise(const SystemPointer<Real>& system, const ProgressCallback& progress) {
  Vector<Real> diagonal = system->pooled_diagonal();
  if (diagonal.sum() == 0) return {};  // the pooled rows see no mode, so the fit does not depend on their noise
  const double highest = 100 * diagonal.sum();
  const double lowest = 1e-12 * diagonal.maxCoeff();
  // Less noise than `lowest` is tried only for a sign of signal in the faintest modes.
  const double faintest = std::clamp(diagonal.minCoeff() / 1e4, 1e-12 * lowest, lowest);
  const Index size = system->size() + std::ssize(system->noisy_rows);
  ChosenNoise found;
  detail::Scored<Real> fit;
  if (size <= std::min<Index>(1200, most_factored_modes(system->settings) / 2)) {
    found = {detail::noise_from_spectrum(system, lowest, highest, progress)};
    if (faintest == lowest) return found;
    fit = detail::scored(solve_system(system, found.noise, 0, progress, system->modes()));
  } else {
    // Start where the fit would use a quarter of the modes, or an eighth of the rows.
    const Index used = std::min(system->modes() / 4, system->sums->totals.pooled_rows / 8);
    std::nth_element(diagonal.begin(), diagonal.begin() + used, diagonal.end(), std::greater<>());
    found = detail::noise_from_slopes(system, std::max(diagonal(used), 1e4 * lowest), lowest, highest, progress, fit);
  }
  return detail::better_minimum(system, found, std::move(fit), faintest, highest, progress);
}
MERCER_PRECOMPILE_DOUBLE(gcv_noise);

}  // namespace mercer::weight_space
