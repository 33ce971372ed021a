// Solves a Gram system for given values, and judges the result by the system as the user posed it.
#pragma once

#include <algorithm>
#include <cmath>
#include <mercer/core/indices.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/solvers/gram/inverse.hpp>
#include <mercer/solvers/posterior.hpp>
#include <optional>
#include <utility>

namespace mercer {

namespace detail {

/// The unit in which each row's miss is measured: its deviation or, if it has none, the largest.
template <class Scalar>
Eigen::ArrayXd row_units(const GramSystem<Scalar>& system) {
  const Eigen::ArrayXd deviation = system.deviation.template cast<double>();
  return (deviation > 0).select(deviation, deviation.maxCoeff() > 0 ? deviation.maxCoeff() : 1);
}

template <class Scalar>
[[noreturn]] void throw_missed_row(const GramInverse<Scalar>& inverse, Index row, double value, double miss) {
  const GramSystem<Scalar>& system = inverse.system();
  if (system.deviation(row) == 0) throw unreachable_row(system.settings.call, row, value);
  throw NumericalError(system.settings.call, ": row ", row, " has the value ", value, ", and the fit misses it by ",
                       miss, ". The system's condition is too poor: its numerical rank is ",
                       inverse.rank() + std::ssize(system.anchors), " of ", system.size(),
                       ". Allow for noise, or use a shorter length scale, a rougher kernel or more modes.");
}

/// How many rows are recomputed when the backward error of a dense factor already vouches for all of them.
inline constexpr Index spot_checks = 32;

/// True if no row can be missed by `allowed` of its deviation: a Cholesky solve with a unit diagonal leaves residuals
/// below 3n ε ‖c‖₁ (Higham, Accuracy and Stability, theorem 10.4). Also, cᵀGc = cᵀy − cᵀNc must not cancel.
template <class Scalar>
bool is_vouched_for(const GramInverse<Scalar>& inverse, const Solution<Scalar>& solution, double allowed) {
  const GramSystem<Scalar>& system = inverse.system();
  const Index n = system.size();
  if (solution.report.solver != Solver::dense || inverse.rank() < n || n <= 4 * spot_checks) return false;
  const Eigen::ArrayXd c = solution.weights.template cast<double>();
  const double size = (c * system.deviation.array().template cast<double>()).abs().sum();
  const double in_noise = (c * system.noise.array().template cast<double>() * c).sum();
  return 3 * static_cast<double>(n) * machine_epsilon<Scalar> * size < allowed && in_noise < 0.999 * solution.quadratic;
}

/// G c, taken to be y − N c in all but the spot checks.
template <class Scalar>
Vector<Scalar> spot_checked(const GramSystem<Scalar>& system, const Vector<Scalar>& y, const Vector<Scalar>& c) {
  Vector<Scalar> explained = y - system.noise.cwiseProduct(c);
  const Indices some = spaced_indices(system.size(), spot_checks);
  scatter_rows<Scalar>(gram_product<Scalar>(*system.kernel, system.rows.select(some), system.rows, c), some, explained);
  return explained;
}

}  // namespace detail

/// Throws if the solution misses its data. A poor residual first replaces `inverse` by a more careful one.
template <class Scalar>
[[nodiscard]] Solution<Scalar> solve_gram_system(InversePointer<Scalar>& inverse, const Vector<Scalar>& y,
                                                 const ProgressCallback& progress) {
  const GramSystem<Scalar>& system = inverse->system();
  const Eigen::ArrayXd unit = detail::row_units(system);
  const Matrix<Scalar> contrasts = system.reduce(y);
  double detrended = 0;
  for (Index i = 0; i < contrasts.rows(); ++i)
    detrended = std::max(detrended, std::abs(contrasts(i)) / unit(system.active[i]));
  const double raw = (y.template cast<double>().array().abs() / unit).maxCoeff();
  const double scale = system.anchors.empty() ? raw : exact_row_scale<Scalar>(raw, detrended);
  const double exact_miss = exact_row_tolerance<Scalar> * scale;
  require_consistent(system.settings.call, system.duplicates, y, [&](Index row) { return exact_miss * unit(row); });

  const auto [weights, report] = inverse->solve(contrasts, progress);
  Solution<Scalar> solution{.weights = system.expand(weights), .trend = system.trend, .report = report};
  const Vector<Scalar>& c = solution.weights;

  const auto dot = [](const auto& a, const auto& b) {
    return a.template cast<double>().cwiseProduct(b.template cast<double>()).sum();
  };
  solution.quadratic = std::max(0.0, dot(weights, contrasts));

  const double noisy_share = std::sqrt(exact_row_tolerance<Scalar>);
  const bool vouched =
      detail::is_vouched_for(*inverse, solution, system.noise.minCoeff() > 0 ? noisy_share * scale : exact_miss);
  const Vector<Scalar> explained = vouched ? detail::spot_checked(system, y, c) : inverse->explained(c);
  Vector<Scalar> residual = y - explained - system.noise.cwiseProduct(c);
  if (!system.anchors.empty()) {
    const Eigen::VectorXd at_anchors = gather_rows<Scalar>(residual, system.anchors).template cast<double>();
    solution.trend_weights = linalg::product<double>(system.anchor_inverse, at_anchors).template cast<Scalar>();
    linalg::add_product<Scalar>(residual, -1, trend_matrix(system.trend, system.rows), solution.trend_weights);
  }

  // Rounding in G c is also the error of every prediction. Where there is noise it may be larger, but not visible.
  const Eigen::ArrayXd miss = residual.template cast<double>().array().abs() / unit;
  const bool full_rank = inverse->rank() == system.contrasts.size();
  const double noisy_miss = full_rank ? noisy_share * scale : exact_miss;
  const double iterated_miss = 10 * std::sqrt(system.size()) * inverse->accuracy() * scale;
  for (Index i = 0; i < system.size(); ++i) {
    if (miss(i) <= std::max(system.noise(i) > 0 ? noisy_miss : exact_miss, iterated_miss)) continue;
    InversePointer<Scalar> careful = system.deviation(i) > 0 ? inverse->more_careful() : nullptr;
    if (!careful) detail::throw_missed_row(*inverse, i, y(i), std::abs(residual(i)));
    inverse = std::move(careful);
    return solve_gram_system(inverse, y, progress);
  }

  solution.squared_norm = std::max(0.0, dot(c, explained));
  solution.freedom = inverse->rank();
  solution.report.rank = inverse->rank() + std::ssize(system.anchors);
  if (inverse->accuracy() == 0 && scale > 0) {
    solution.report.residual =
        (miss / scale).matrix().norm() / (y.template cast<double>().array() / unit / scale).matrix().norm();
    if (vouched) solution.report.residual *= std::sqrt(static_cast<double>(system.size()) / detail::spot_checks);
  }
  return solution;
}
MERCER_PRECOMPILE(solve_gram_system);

}  // namespace mercer
