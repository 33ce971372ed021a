// Chooses between the two solvers that work with the Gram matrix.
#pragma once

#include <mercer/core/memory.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/solvers/gram/dense.hpp>
#include <mercer/solvers/gram/fit.hpp>
#include <mercer/solvers/gram/iterative.hpp>

namespace mercer {

/// Past this size, n³/3 exceeds a preconditioner and a hundred products. Exact rows may need far more products.
inline constexpr Index iterative_rows = 25000;

/// By the solver that the settings name; otherwise dense, unless it does not fit in memory or iterating costs less.
template <class Scalar>
[[nodiscard]] PosteriorPointer<Scalar> solve_in_function_space(const Problem<Scalar>& problem) {
  const Settings& settings = problem.settings;
  const Index n = problem.data.size();
  const bool dense_fits = dense_bytes<Scalar>(n) <= allowed_memory(settings.memory_limit);
  const bool iterate =
      settings.solver == Solver::automatic
          ? !dense_fits || (n > iterative_rows && problem.data.noise(problem.noise.value_or(1)).minCoeff() > 0)
          : settings.solver == Solver::iterative;
  if (!iterate) {
    require_dense_memory<Scalar>(n, settings);
    return fit_gram(problem, dense_inverse<Scalar>);
  }
  require_iterable<Scalar>(n, settings);
  return fit_gram(problem, iterative_inverse<Scalar>);
}
MERCER_PRECOMPILE(solve_in_function_space);

}  // namespace mercer
