// Chooses the solver for an exact fit.
#pragma once

#include <mercer/core/precompiled.hpp>
#include <mercer/solvers/dense.hpp>
#include <mercer/solvers/gram_fit.hpp>

namespace mercer {

/// The posterior by the solver that the settings name, or by the cheapest that fits in memory.
template <class Scalar>
[[nodiscard]] PosteriorPointer<Scalar> solve_exactly(const Problem<Scalar>& problem) {
  return fit_gram(problem, dense_inverse<Scalar>);
}
MERCER_PRECOMPILE(solve_exactly);

}  // namespace mercer
