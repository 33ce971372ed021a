// Chooses the objective of an exact estimator, as its fit chooses a solver.
#pragma once

#include <mercer/core/memory.hpp>
#include <mercer/core/precompiled.hpp>
#include <mercer/selection/dense_objective.hpp>
#include <mercer/selection/iterative_objective.hpp>
#include <mercer/selection/spectral_objective.hpp>

namespace mercer {

template <class Scalar>
[[nodiscard]] ObjectivePointer<Scalar> exact_objective(const Problem<Scalar>& problem, Criterion criterion) {
  const Settings& settings = problem.settings;
  const Index n = problem.data.size();
  if (criterion != Criterion::likelihood || settings.solver == Solver::dense)
    return dense_objective(problem, criterion);
  const Index dimension = problem.data.dimension();
  if (eigenvalue_slopes(*problem.kernel, dimension) &&
      (settings.solver == Solver::spectral || 2 * n > problem.kernel->features(dimension)->size())) {
    return spectral_objective(problem);
  }
  // A gradient costs three factorisations, so iterating pays sooner than in a fit. Exact rows may need far more steps.
  constexpr Index large = 15000;
  const bool iterate = settings.solver == Solver::iterative ||
                       dense_objective_bytes<Scalar>(n) > allowed_memory(settings.memory_limit) ||
                       (n > large && problem.data.noise(problem.noise.value_or(1)).minCoeff() > 0);
  if (!iterate) return dense_objective(problem, criterion);
  constexpr Index too_slow = 100000;
  if (settings.solver != Solver::iterative && n > too_slow) {
    throw ResourceError("tune: the problem is too large: the exact likelihood of ", n, " rows would take hours to ",
                        "optimise. Tune Vfe, Vecchia or a SpectralKernel, or tune on fewer rows; or ask for ",
                        "Solver::iterative.");
  }
  return iterative_objective(problem);
}
MERCER_PRECOMPILE(exact_objective);

}  // namespace mercer
