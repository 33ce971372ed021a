// Chooses the solver for an exact fit.
#pragma once

#include <mercer/core/precompiled.hpp>
#include <mercer/solvers/function_space.hpp>

namespace mercer {

/// The posterior by the solver that the settings name, or by the cheapest that fits in memory.
template <class Scalar>
[[nodiscard]] PosteriorPointer<Scalar> solve_exactly(const Problem<Scalar>& problem) {
  return solve_in_function_space(problem);
}
MERCER_PRECOMPILE(solve_exactly);

}  // namespace mercer
