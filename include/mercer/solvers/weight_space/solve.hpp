// Solves the system, factoring more of the modes whenever iterations promise to cost more than that would.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <mercer/core/memory.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/solvers/weight_space/factor.hpp>
#include <utility>

namespace mercer::weight_space {

inline constexpr Index default_iteration_limit = 10000;

/// The operations in filling and factoring a matrix of this size.
[[nodiscard]] constexpr double factor_work(Index size) { return linalg::product_work(size, size, size + 1000) / 6; }

/// The most modes that a factor may have. Half the memory is left for the rest.
[[nodiscard]] inline Index most_factored_modes(const Settings& settings) {
  return static_cast<Index>(std::sqrt(allowed_memory(settings.memory_limit) / 2 / sizeof(double)));
}

/// A solution v in the coordinates of its factor, and how it went.
template <class Real>
struct Solved {
  FactorPointer<Real> factor;
  Matrix<Real> v;
  Index iterations = 0;
  double residual = 0;
  double condition = 1;
  double amplification = 1;  ///< Of a relative error in the sums.
};

namespace detail {

template <class Real>
[[nodiscard]] Index first_low_modes(const System<Real>& system) {
  const Index modes = system.modes();
  // Each factor orthogonalises the kept rows anew, which may cost more than trying a small one can save.
  const Index kept = system.exact.rank() + std::ssize(system.noisy_rows);
  const bool factors_all = modes <= 512 || system.pooled.is_dense() || system.own.is_dense() ||
                           16 * linalg::product_work(modes, kept, kept + 100) > factor_work(modes);
  Index low = factors_all ? modes : 256;
  if (system.settings.solver == Solver::iterative) low = std::min<Index>(modes / 4, 256);
  return std::min(low, most_factored_modes(system.settings));
}

template <class Real>
[[nodiscard]] Index next_low_modes(const System<Real>& system, Index low) {
  const Index wanted = std::max<Index>(low < 1024 ? 4 * low : 2 * low, 256);
  const Index next = 3 * wanted > 2 * system.modes() ? system.modes() : std::min<Index>(wanted, 8192);
  return std::max(low, std::min(next, most_factored_modes(system.settings)));
}

/// How many iterations cost as much as a solve with `next` modes factored. Its iterations cost more, and there are
/// fewer by about 1.5 √(next / low): more on data with wide gaps, and less on clusters.
template <class Real>
[[nodiscard]] double iterations_worth_a_factor(const Factor<Real>& factor, Index next) {
  const double now = factor.iteration_work();
  const double growth = static_cast<double>(next) / static_cast<double>(std::max<Index>(factor.low(), 1));
  const double later = next == factor.system().modes() ? 0 : factor.iteration_work(next) / (1.5 * std::sqrt(growth));
  const double worth = factor_work(next) / std::max(now - later, now / 32);
  return std::max(worth, factor.system().settings.solver == Solver::iterative ? 200.0 : 12.0);
}

}  // namespace detail

/// `low` is how many modes to factor at first, if an earlier solve has shown that.
template <class Real>
[[nodiscard]] Solved<Real> solve_system(const SystemPointer<Real>& system, double noise, double tolerance,
                                        const ProgressCallback& progress, Index low = -1) {
  const Settings& settings = system->settings;
  const Index limit = settings.iteration_limit(default_iteration_limit);
  Index iterations = 0;
  for (low = low < 0 ? detail::first_low_modes(*system) : low;; low = detail::next_low_modes(*system, low)) {
    const auto factor = std::make_shared<const Factor<Real>>(system, noise, low, progress);
    const Index next = detail::next_low_modes(*system, low);
    const double worth = next > low ? detail::iterations_worth_a_factor(*factor, next) : infinite;

    Solved<Real> solved{factor, factor->meeting(system->kept_values())};
    Matrix<Real> b = factor->right_side();
    if (system->sums->kept.size() > 0) b -= factor->multiply(solved.v);
    // A correction to an origin is a small share of the whole solution, and needs fewer digits.
    double share = 1;
    if (!system->sums->origin.head(system->modes()).isZero(0) && !factor->is_exact()) {
      share = std::min(1.0, factor->project(b).norm() / factor->project(b + factor->origin_side()).norm());
    }
    const double goal = std::max(tolerance, std::min(1e-4, tolerance / share));
    linalg::PcgResult<Real> result = factor->solve(b, {goal, limit - iterations, progress, worth});
    result.iterations = iterations += result.iterations;
    if (!result.converged && next > low && iterations < limit) continue;
    if (!result.converged && iterations < limit && result.residual > 1e-3) throw PoorCondition(settings.call);
    result.require_converged(settings.call, "Raise max_iterations, memory_limit or tolerance, or allow more noise.");

    solved.v += result.X;
    factor->require_dropped_rows_met(solved.v);
    solved.iterations = iterations;
    solved.residual = share * result.residual;
    solved.amplification = factor->amplification();
    solved.condition = std::max(solved.amplification, factor->kept_condition());
    if (factor->is_exact()) {
      const double size = b.stableNorm() + solved.v.stableNorm();
      if (size > 0) solved.residual = factor->project(b - factor->multiply(result.X)).stableNorm() / size;
    } else if (const linalg::Tridiagonal& T = result.tridiagonals[0]; !T.diagonal.empty()) {
      const double least = linalg::gauss_rule(T).nodes.minCoeff();
      solved.amplification /= std::clamp(least, machine_epsilon<Real>, 1.0);
      solved.condition = linalg::condition_estimate(T);
    }
    return solved;
  }
}
MERCER_PRECOMPILE_DOUBLE(solve_system);

/// The covariance of v times B, to `tolerance` or as near to it as rounding allows.
template <class Real>
[[nodiscard]] linalg::PcgResult<Real> solve_again(const Factor<Real>& factor, const Matrix<Real>& B, double tolerance,
                                                  std::string_view call) {
  const Index limit = std::max(factor.system().settings.max_iterations, default_iteration_limit);
  const double attainable = std::min(1e-4, 100 * machine_epsilon<Real> * factor.amplification());
  linalg::PcgResult<Real> result = factor.solve(B, {std::max(tolerance, attainable), limit});
  result.require_converged(call, "Fit with a higher memory_limit or tolerance, or allow more noise.");
  return result;
}
MERCER_PRECOMPILE_DOUBLE(solve_again);

}  // namespace mercer::weight_space
