// What an estimator asks of a solver: solve (G + N) c + H b = y with Hᵀc = 0.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <mercer/core/progress.hpp>
#include <mercer/kernels/kernel_node.hpp>
#include <mercer/operators/observations.hpp>
#include <mercer/operators/trend_basis.hpp>
#include <mercer/solvers/report.hpp>
#include <optional>
#include <string>

namespace mercer {

template <class Scalar>
inline constexpr double default_tolerance = std::is_same_v<Scalar, float> ? 1e-4 : 1e-8;

/// By how much of their scale a direct solve may miss exact rows.
template <class Scalar>
inline constexpr double exact_row_tolerance = std::is_same_v<Scalar, float> ? 1e-3 : 1e-6;

/// That scale, for values of size `raw` of which a trend leaves `detrended`. An offset counts only by its rounding.
template <class Scalar>
[[nodiscard]] constexpr double exact_row_scale(double raw, double detrended) {
  return std::min(raw, detrended + 1e5 * machine_epsilon<Scalar> / exact_row_tolerance<Scalar> * raw);
}

/// The options that all estimators share, checked and with defaults filled in.
struct Settings {
  std::string call = "fit";  ///< Starts each message, as in "SobolevRidge::fit".
  Solver solver = Solver::automatic;
  double tolerance = default_tolerance<double>;
  Index max_iterations = 0;  ///< Zero leaves it to the solver.
  std::size_t memory_limit = 0;
  std::uint64_t seed = 0;
  ProgressCallback progress = {};

  /// What a posterior keeps: the callback may not outlive the fit.
  [[nodiscard]] Settings kept() const { return {call, solver, tolerance, max_iterations, memory_limit, seed}; }

  [[nodiscard]] Index iteration_limit(Index fallback) const { return max_iterations > 0 ? max_iterations : fallback; }
};

/// By the time a solver sees it, the data are finite, not empty, fit for the kernel, and less any known mean.
template <class Scalar>
struct Problem {
  KernelPointer<Scalar> kernel = {};
  Observations<Scalar> data = {};    ///< May borrow the caller's arrays.
  std::optional<double> noise = {};  ///< The variance of the pooled rows: n γ for a ridge. Unset: choose it by GCV.
  TrendBasis trend = {};             ///< Its terms are independent on the data.
  Settings settings = {};
};

}  // namespace mercer
